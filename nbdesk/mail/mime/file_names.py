"""Extraction of an attachment's file name from Content-Disposition and Content-Type parameters."""

import re
from collections.abc import Mapping, Sequence
from urllib.parse import unquote_to_bytes

from nbdesk.mail.charsets import decode_text
from nbdesk.mail.headers import decode_encoded_words

_MAX_HEADER_LENGTH = 20_000
# Senders omit quotes and escapes, so a value ends only at the next parameter or the end of the header.
_VALUE_END = r"(?=;[\s;]*+(?:[\w*.-]++\s*+=|\Z)|\Z)"
_PARAMETER = re.compile(
    r"(?:^|[;\s])([\w.-]++)(?:\*(\d{1,4}))?(\*?)\s*+=\s*+"
    rf'(?:"((?>[^"\\]|\\.)*+)"(?=\s*+(?:[;(]|\Z)|\s++[\w*.-]++=)|(.*?){_VALUE_END})',
    re.DOTALL,
)
_ESCAPE = re.compile(r'\\(["\\])')
_CHARSET = re.compile(r"([\w.:-]*)'[\w-]*'")


def _parse_parameter(header: str, parameter_name: str) -> str:
    """Return the value of `parameter_name` in `header`, joining and percent-decoding RFC 2231 sections."""
    plain_value, sections = "", dict[int, tuple[bool, str]]()
    for name, section_number, encoding_marker, quoted_value, bare_value in _PARAMETER.findall(
        header[:_MAX_HEADER_LENGTH]
    ):
        if name.lower() == parameter_name:
            value = _ESCAPE.sub(r"\1", quoted_value) or bare_value.strip().removeprefix('"').removesuffix('"')
            if section_number or encoding_marker:
                sections.setdefault(int(section_number or 0), (bool(encoding_marker), value))
            else:
                plain_value = plain_value or value
    charset, data = "", b""
    for _, (is_encoded, value) in sorted(sections.items()):
        if is_encoded and not data and (charset_match := _CHARSET.match(value)):
            charset, value = charset_match[1], value[charset_match.end() :]
        data += unquote_to_bytes(value) if is_encoded else value.encode()
    return decode_text(data, charset) or plain_value


def get_file_name(headers: Mapping[str, Sequence[str]]) -> str:
    """Return the file name in a part's `headers`, which have lower-case keys, or an empty string."""
    for header, parameter in (("content-disposition", "filename"), ("content-type", "name")):
        for value in headers.get(header, ())[:1]:
            if parameter in value.lower() and (name := _parse_parameter(value, parameter)):
                return decode_text(decode_encoded_words(name).encode()).strip()
    return ""
