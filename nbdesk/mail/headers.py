"""Parsing of header values: RFC 2047 encoded words, sender addresses and List-Id."""

import binascii
import re
from collections.abc import Mapping, Sequence
from itertools import groupby

from nbdesk.mail.charsets import decode_text
from nbdesk.mail.mime.transfer_encoding import decode_base64

_ENCODED_WORD_PATTERN = r"=\?([^?\s*]*)(?:\*[\w-]*)?\?([bq])\?([^?]*)\?="
_ENCODED_WORD = re.compile(_ENCODED_WORD_PATTERN, re.IGNORECASE)
_ENCODED_WORD_RUN = re.compile(rf"{_ENCODED_WORD_PATTERN}(?>\s*{_ENCODED_WORD_PATTERN})*+", re.IGNORECASE)
_BARE_ADDRESS = re.compile(r"""(?<![^\s<>(),;:"])[^\s<>(),;:"@]++@[^\s<>(),;:"]+""")
_BRACKETED = re.compile(r"<([^<>]+)>")
_QUOTED_NAME = re.compile(r'\s*"(?>[^"\\]|\\.)*+"')
_HOST = r"[\w-]++(?:(?:\.| dot )[\w-]++)++"
_AT_SIGN = r"(?: at | ?[\[({]at[\])}] ?|-{1,2}at-{1,2}|_at_)"
# List archives obfuscate the "@". Pipermail uses the list's language, and appends the display name.
_OBFUSCATED_ADDRESS = re.compile(
    rf"(?:^|(?<=<))([\w.+=%'-]{{1,64}}?)"
    rf"(?:{_AT_SIGN}({_HOST})(?=>|\Z| +\()| [^\W\d]{{1,3}} ({_HOST})(?= +\())",
    re.IGNORECASE,
)
_OUTLOOK_ADDRESS = re.compile(r"\[(?:mailto:|smtp:)?([^\s\[\]@]++@[^\s\[\]]++)\]\Z", re.IGNORECASE)
_HTML_TAG = re.compile(r"<(?:/?a\b|br\b|!--)[^<>]*+>", re.IGNORECASE)
_BRACKETED_ADDRESS = re.compile(r'<[^\s<>@"]++@[^\s<>"]++>')
_SENDER_HEADERS = ("from", "sender", "resent-from", "return-path", "x-envelope-from", "x-sender", "reply-to")


def _decode_run(run: re.Match[str]) -> str:
    # Senders split a multibyte character across words, so adjacent words are joined before decoding.
    chunks = []
    for charset, words in groupby(_ENCODED_WORD.findall(run[0]), key=lambda word: word[0].lower()):
        data = b"".join(
            decode_base64(text.encode()) if encoding in "bB" else binascii.a2b_qp(text.encode(), header=True)
            for _, encoding, text in words
        )
        chunks.append(decode_text(data, charset))
    return "".join(chunks).replace("\r", " ").replace("\n", " ")


def decode_encoded_words(text: str) -> str:
    """Decode the RFC 2047 encoded words at any position in `text`."""
    return _ENCODED_WORD_RUN.sub(_decode_run, text) if "=?" in text else text


def _strip_html(value: str) -> str:
    """Remove HTML tags and entities from `value`, unless it has an address in angle brackets."""
    from html import unescape

    return value if _BRACKETED_ADDRESS.search(value) else unescape(_HTML_TAG.sub("", value)).strip()


def _normalize_sender(value: str) -> str:
    """Undo address rewriting by archives and mail clients, unless `value` ends with an address in "<>"."""
    if "&lt;" in value or "&#64;" in value:
        value = _strip_html(value)
    if value.endswith(">") and "@" in value[value.rfind("<") :]:
        return value
    value = _OUTLOOK_ADDRESS.sub(r"<\1>", value)
    return _OBFUSCATED_ADDRESS.sub(
        lambda match: f"{match[1]}@{(match[2] or match[3]).replace(' dot ', '.')}", value, count=1
    )


def parse_sender(value: str) -> tuple[str, str]:
    """Return the display name and the lower-case address in the From header `value`."""
    value = _normalize_sender(value.strip())
    # An address in the quoted display name is a common spoof, so the search starts after that name.
    quoted_name = _QUOTED_NAME.match(value)
    start = quoted_name.end() if quoted_name and "@" in value[quoted_name.end() :] else 0
    open_index = value.rfind("<", start)
    close_index = value.find(">", open_index)
    if 0 <= open_index < close_index and ("@" in value[open_index:close_index] or "@" not in value):
        name, address = value[:open_index], value[open_index + 1 : close_index]
    elif bare_address := _BARE_ADDRESS.search(value, start):
        name, address = (
            (value[: bare_address.start()] + value[bare_address.end() :]).strip(" ()<>"),
            bare_address[0],
        )
    else:
        name, address = value, ""
    name = name.replace('\\"', '"').strip().removeprefix('"').removesuffix('"')
    return name.strip(), address.strip().lower()


def get_sender(headers: Mapping[str, Sequence[str]]) -> tuple[str, str]:
    """Return the display name and address in From, falling back on other `headers` if it has no address."""
    display_name = ""
    for header in _SENDER_HEADERS:
        for value in headers.get(header, ())[:1]:
            name, address = parse_sender(value)
            display_name = display_name or name
            if "@" in address or (address and header in ("from", "sender")):
                return display_name, address
    return display_name, ""


def parse_list_id(value: str) -> str:
    """Return the lower-case identifier in the List-Id header `value`, without its description."""
    bracketed = _BRACKETED.search(value) if value else None
    return (bracketed[1] if bracketed else value).lower()


def strip_subaddress(address: str) -> str:
    """Remove the "+tag" from the local part of `address` (RFC 5233). A leading "+" starts no tag."""
    if "+" not in address:
        return address
    local_part, _, domain = address.rpartition("@")
    user = local_part.partition("+")[0]
    return f"{user}@{domain}" if user else address


def make_sender_key(address: str, list_id: str) -> str:
    """Return the key that groups messages by sender: `list_id` or else `address`, without a subaddress."""
    return strip_subaddress(list_id or address)
