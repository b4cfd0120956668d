"""Splitting short text, such as a date or a column name, into normalized words for dictionary lookup."""

import re
import unicodedata

# Indic and Thai vowel signs, and Japanese voicing marks, are part of a word.
_WORD = re.compile(r"(?:[^\W_]|[\u0900-\u096f\u0971-\u0e7f\u3099\u309a])+")
_ACCENTS = re.compile("[\u0300-\u036f\u064b-\u065f]")
_MAX_TEXT_LENGTH = 60


def split_words(text: str) -> list[str]:
    """Return the words in the first 60 characters of `text`, case-folded and without accents."""
    text = text[:_MAX_TEXT_LENGTH].casefold()
    if not text.isascii():
        text = _ACCENTS.sub("", unicodedata.normalize("NFKD", text)).replace("ı", "i")
    return _WORD.findall(text)
