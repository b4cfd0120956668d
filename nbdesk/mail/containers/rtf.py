"""Conversion of Outlook's RTF message bodies to plain text or HTML."""

import re
from itertools import groupby

from nbdesk.mail.charsets import decode_text, get_code_page_charset

_TOKEN = re.compile(rb"\\([a-z]+)(-?\d{1,9})? ?|\\'([0-9a-fA-F]{2})|\\(.)|([{}])|([^\\{}\r\n]+)", re.DOTALL)
_CHARACTERS = {b"par": "\n", b"line": "\n", b"tab": "\t", b"bullet": "•", b"endash": "–", b"emdash": "—"}
_CHARACTERS |= {b"lquote": "‘", b"rquote": "’", b"ldblquote": "“", b"rdblquote": "”"}
_CHARACTERS |= {b"emspace": "\u2003", b"enspace": "\u2002", b"qmspace": "\u2005"}
# A no-break space, a no-break hyphen, and a backslash before a line ending, which is equivalent to \par.
_CHARACTERS |= {b"~": "\xa0", b"_": "\u2011", b"\n": "\n", b"\r": "\n"}
_FONT = re.compile(rb"\\f(\d+)[^;{}]{0,60}?\\fcharset(\d{1,3})")
_FONT_CODE_PAGES = {128: 932, 129: 949, 134: 936, 136: 950, 161: 1253, 162: 1254, 163: 1258, 177: 1255}
_FONT_CODE_PAGES |= {178: 1256, 186: 1257, 204: 1251, 222: 874, 238: 1250}
_NON_TEXT_DESTINATIONS = (b"fonttbl", b"colortbl", b"stylesheet", b"info", b"pict")


def _extract_html(rtf: bytes, default_charset: str) -> str:
    """Return the HTML that Outlook encapsulated in `rtf`, as specified in [MS-OXRTFEX]."""
    font_charsets = {
        font: get_code_page_charset(_FONT_CODE_PAGES.get(int(charset_id), 0))
        for font, charset_id in _FONT.findall(rtf)
    }
    chunks: list[tuple[str, bytes]] = []
    group_stack: list[tuple[bool, bool, int, str]] = []
    is_ignored, is_rtf_only, fallback_length, charset, skip_count = False, False, 1, default_charset, 0
    for control_word, number, hex_code, symbol, brace, text in _TOKEN.findall(rtf):
        if brace == b"{":
            group_stack.append((is_ignored, is_rtf_only, fallback_length, charset))
        elif brace and group_stack:
            is_ignored, is_rtf_only, fallback_length, charset = group_stack.pop()
        elif symbol == b"*" or control_word in _NON_TEXT_DESTINATIONS:
            is_ignored = True
        elif control_word == b"htmltag":
            is_ignored, is_rtf_only, charset = False, False, default_charset
        elif control_word == b"htmlrtf":
            is_rtf_only = number != b"0"
        elif control_word == b"uc":
            fallback_length = max(0, int(number or 1))
        elif control_word == b"f":
            charset = font_charsets.get(number) or default_charset
        elif is_ignored or is_rtf_only:
            continue
        elif control_word == b"u" and number:
            chunks.append(("utf-16be", (int(number) % 0x10000).to_bytes(2, "big")))
            skip_count = fallback_length
        elif character := _CHARACTERS.get(control_word or symbol):
            if not (skip_count and symbol):
                chunks.append(("utf-8", character.encode()))
            skip_count = max(0, skip_count - 1)
        else:
            data = bytes.fromhex(hex_code.decode()) or text or (symbol if symbol in b"\\{}" else b"")
            if data[skip_count:]:
                chunks.append((charset, data[skip_count:]))
            skip_count = max(0, skip_count - len(data))
    # A multibyte character can span two tokens, so adjacent chunks are joined before decoding.
    runs = groupby(chunks, key=lambda chunk: chunk[0])
    return "".join(decode_text(b"".join(data for _, data in run), run_charset) for run_charset, run in runs)


def parse_compressed_rtf(compressed: bytes) -> tuple[str, str]:
    """Decompress the RTF body `compressed`, and return (text, html) as `parse_rtf` does."""
    from compressed_rtf import decompress

    return parse_rtf(decompress(compressed).rstrip(b"\0"))


def parse_rtf(rtf: bytes) -> tuple[str, str]:
    """Convert `rtf` to (text, html). Only `html` is set if it encapsulates HTML, else only `text`."""
    from striprtf.striprtf import rtf_to_text

    code_page = re.search(rb"\\ansicpg(\d{1,5})", rtf[:200])
    charset = (code_page and get_code_page_charset(int(code_page[1]))) or "cp1252"
    if b"\\fromhtml1" in rtf[:200]:
        return "", _extract_html(rtf, charset)
    text: str = rtf_to_text(decode_text(rtf, charset), errors="replace")
    # RTF encodes a character outside the Basic Multilingual Plane as a surrogate pair.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"), ""
