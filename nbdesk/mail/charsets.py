"""Charset detection and decoding for bodies, headers and tables."""

import re
from functools import lru_cache

import webencodings

from nbdesk.mail.body_cache import cache_short_inputs

# Charset labels in mail that the WHATWG Encoding Standard omits or rejects, and the supersets that senders
# actually use.
_CODECS = {
    "utf-7": "utf-7",
    "unicode-1-1-utf-7": "utf-7",
    "utf-16": "utf-16",
    "utf-32": "utf-32",
    "iso-2022-jp": "iso2022_jp_ext",
    "iso-2022-jp-2": "iso2022_jp_2",
    "iso-2022-kr": "iso2022_kr",
    "hz-gb-2312": "hz",
    "gbk": "gb18030",
    "euc-cn": "gb18030",
    "cp936": "gb18030",
    "cp932": "cp932",
    "cp949": "cp949",
    "cp950": "cp950",
    "cp850": "cp850",
    "ibm850": "cp850",
    "cp437": "cp437",
    "ibm437": "cp437",
}
# The candidates for charset-normalizer. Each additional one makes misdetection of short text more likely.
_LEGACY_CODECS = [
    "gb18030",
    "big5",
    "cp932",
    "euc_jp",
    "cp949",
    "koi8_r",
    "cp1251",
    "cp1252",
    "cp1253",
    "cp1255",
]
# Four consecutive 8-bit bytes, the first three distinct: a non-Latin word, not accents or a horizontal rule.
# Only such text goes to charset-normalizer, which detects "café" as Cyrillic and "£5" as Japanese.
_NON_LATIN_WORD = re.compile(rb"([\x80-\xff])(?!\1)([\x80-\xff])(?!\1|\2)[\x80-\xff]{2}")
UTF16_BOMS = (b"\xff\xfe", b"\xfe\xff")
_CODE_PAGES = {874: "windows-874", 20866: "koi8-r", 21866: "koi8-u", 51932: "euc-jp", 51949: "euc-kr"}
_CODE_PAGES |= dict.fromkeys((50220, 50221, 50222), "iso-2022-jp")
_CODE_PAGES |= {1200: "utf-16le", 54936: "gb18030", 65000: "utf-7", 65001: "utf-8"}
_SAMPLE_BYTES = 400  # A few sentences. In a whole body, markup or one invalid byte skews detection.
_SURROGATE = re.compile("[\ud800-\udfff]")


@lru_cache(maxsize=256)
def _lookup_codec(charset: str) -> str:
    """Return the Python codec for the label `charset`; empty if it is unknown, unsupported or ASCII."""
    name = charset.strip().lower()
    if name in _LEGACY_CODECS:
        return name
    if name in _CODECS:
        return _CODECS[name]
    encoding = webencodings.lookup(name) or webencodings.lookup(name.replace("_", "-"))
    if encoding is None or encoding.name in ("replacement", "x-user-defined") or "ascii" in name:
        return ""
    return _CODECS.get(encoding.name) or str(encoding.codec_info.name)


def _is_mostly_utf8(data: bytes) -> bool:
    """Return whether over 2/3 of the non-ASCII text in `data` is valid UTF-8, which is rarely accidental."""
    text = data.decode(errors="replace")
    return len(text) - len(text.encode("ascii", "ignore")) > 3 * text.count("\ufffd")


def _guess_codec(data: bytes) -> str:
    """Detect the codec of `data` from the lines around its first non-Latin word. The default is cp1252."""
    word = _NON_LATIN_WORD.search(data)
    if word is None:
        return "cp1252"
    start = data.rfind(b"\n", 0, word.start()) + 1
    end = data.find(b"\n", word.start() + _SAMPLE_BYTES)
    return _detect_legacy_codec(data[start : end if end > 0 else None])


@cache_short_inputs
def _detect_legacy_codec(sample: bytes) -> str:
    from charset_normalizer import from_bytes

    # Spam exceeds the default chaos threshold, and any charset that the text declares was already tried.
    best_match = from_bytes(
        sample, cp_isolation=_LEGACY_CODECS, threshold=1, preemptive_behaviour=False
    ).best()
    return best_match.encoding if best_match else "cp1252"


def get_code_page_charset(code_page: int) -> str:
    """Return the charset for the Windows `code_page`, or an empty string if it is unknown."""
    name = (
        f"iso-8859-{code_page - 28590}"
        if 28590 < code_page < 28606
        else _CODE_PAGES.get(code_page, f"cp{code_page}")
    )
    return name if _lookup_codec(name) else ""


def detect_codec(sample: bytes) -> str:
    """Return the codec of a file that starts with `sample`; empty if `sample` is ASCII or mostly UTF-8."""
    return "" if sample.isascii() or _is_mostly_utf8(sample) else _guess_codec(sample)


def decode_text(data: bytes, charset: str = "") -> str:
    """Decode `data` to text without NULs or lone surrogates. `charset` may be empty or unknown."""
    codec = _lookup_codec(charset)
    if data.startswith(UTF16_BOMS) and codec != "utf-32":
        codec = "utf-16"
    elif codec in ("", "cp1252", "utf-8"):  # Mail clients declare these regardless of the actual charset.
        if 0x1B in data and b"\x1b$" in data:
            codec = "iso2022_jp_ext"
        else:
            try:
                return data.decode().removeprefix("\ufeff").replace("\0", "")
            except UnicodeDecodeError:
                if codec != "cp1252":
                    codec = "utf-8" if _is_mostly_utf8(data) else _guess_codec(data)
    text = data.decode(codec, "replace").removeprefix("\ufeff").replace("\0", "")
    return _SURROGATE.sub("\ufffd", text) if codec == "utf-7" else text
