"""Parsing of untrusted XML, with a size limit and without entity declarations."""

import re
from typing import TYPE_CHECKING

from nbdesk.mail import limits
from nbdesk.mail.charsets import decode_text
from nbdesk.mail.limits import UnreadableMessageError

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

# Only a document type can declare entities, and it must come before the first element.
_DOCUMENT_TYPE = re.compile(r"(?s)(?>[^<]+|<\?.*?\?>|<!--.*?-->)*+<!DOCTYPE")
_REFERENCE = r"&#(?:[0-9]{1,7}|x[0-9A-Fa-f]{1,6});"
_REFERENCES = re.compile(f"{_REFERENCE}(?:{_REFERENCE})*")  # A literal prefix makes the search much faster.
_FORBIDDEN_CHARACTER = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def _sanitize_references(references: re.Match[str]) -> str:
    """Return a run of character `references` with surrogates joined and forbidden characters as spaces."""
    code_points = (
        int(digits[1:], 16) if digits[0] == "x" else int(digits)
        for digits in references[0][2:-1].split(";&#")
    )
    # An emoji may be written as a UTF-16 surrogate pair.
    text = "".join(chr(min(code_point, 0x10FFFF)) for code_point in code_points)
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return "".join(f"&#{ord(character)};" for character in _FORBIDDEN_CHARACTER.sub(" ", text))


def parse_xml(content: bytes) -> Element:
    """Return the root element of `content`, or raise `UnreadableMessageError`.

    Characters that XML forbids, which exporters copy from messages, become spaces.
    """
    from xml.etree import ElementTree  # Slow to load.

    text = decode_text(content).lstrip("\ufeff \t\r\n")
    if _DOCUMENT_TYPE.match(text):
        raise UnreadableMessageError("Its XML declares a document type, which is not safe to read.")
    if text.count("<") > 2 * limits.MAX_ELEMENT_COUNT:
        raise UnreadableMessageError(
            f"Its XML has more than the limit of {limits.MAX_ELEMENT_COUNT:,} elements."
        )
    try:
        return ElementTree.fromstring(
            _REFERENCES.sub(_sanitize_references, _FORBIDDEN_CHARACTER.sub(" ", text))
        )
    except ElementTree.ParseError:
        raise UnreadableMessageError(limits.CORRUPT_REASON) from None
