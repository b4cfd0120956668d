"""Generic text functions: pluralized counts, and masking of control and bidi characters."""

import re
import unicodedata

PLACEHOLDER = "\u2060"
"""Has no width or direction. It replaces a removed character, so that offsets are preserved."""

# Bidi overrides, embeddings and isolates, and Qt's internal object and frame markers.
_CONTROL_CHARACTER = re.compile("[\u202a-\u202e\u2066-\u2069\ufffc\ufdd0\ufdd1]")
# These invisible characters act as right-to-left letters, so they can display "exe.pdf" as "pdf.exe".
_RTL_MARK = re.compile("[\u200f\u061c]")
_RTL_MARKS_IN_WORD = re.compile(f"(?<=[!-~])(?>{_RTL_MARK.pattern}|{PLACEHOLDER})++(?=[!-~])")
_LTR_MARK = "\u200e"

# Control characters, lone surrogates from file names, and bidi controls.
_UNPRINTABLE_RANGES = "\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
_UNPRINTABLE_IN_TEXT = re.compile(f"[{_UNPRINTABLE_RANGES}]")
_UNPRINTABLE_IN_LINE = re.compile(f"[\t\n{_UNPRINTABLE_RANGES}]")


def _has_right_to_left_letter(text: str) -> bool:
    return any(char.isalpha() and unicodedata.bidirectional(char) in ("R", "AL") for char in set(text))


def _mask_rtl_marks(line: str) -> str:
    """Mask the RTL marks inside ASCII words, or all of them if `line` has no right-to-left letter."""
    if _has_right_to_left_letter(line):
        return _RTL_MARKS_IN_WORD.sub(lambda marks: PLACEHOLDER * len(marks[0]), line)
    return _RTL_MARK.sub(PLACEHOLDER, line)


def mask_bidi_controls(text: str) -> str:
    """Mask bidi controls in `text`, keeping its length, so that only RTL scripts run from right to left."""
    text = _CONTROL_CHARACTER.sub(PLACEHOLDER, text)
    return "\n".join(map(_mask_rtl_marks, text.split("\n"))) if _RTL_MARK.search(text) else text


def isolate_bidi(text: str) -> str:
    """Return `text`, a field such as a name, so that it cannot be reordered with the rest of its line."""
    text = _RTL_MARK.sub("", _CONTROL_CHARACTER.sub("", text))
    return f"{_LTR_MARK}{text}{_LTR_MARK}" if _has_right_to_left_letter(text) else text


def sanitize_text(text: str) -> str:
    """Return `text` with its control characters masked, keeping its length, tabs and line feeds."""
    return mask_bidi_controls(_UNPRINTABLE_IN_TEXT.sub(" ", text))


def sanitize_line(text: str, max_length: int = 1000) -> str:
    """Return `text` as one printable line, truncated with an ellipsis to `max_length` characters."""
    line = mask_bidi_controls(_UNPRINTABLE_IN_LINE.sub(" ", text[:max_length]))
    return line[:-1] + "…" if len(text) > max_length else line


def format_count(number: int, noun: str) -> str:
    """Format `number` with `noun`, pluralized unless `number` is 1: "1,200 messages"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
