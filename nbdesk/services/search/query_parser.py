"""Parser of the search query language."""

import re
from dataclasses import dataclass
from datetime import datetime

from nbdesk.core.errors import UserError
from nbdesk.core.text import sanitize_line
from nbdesk.features.language import separate_unspaced_characters

FILTER_DESCRIPTIONS = {
    "from": "a name or an address",
    "to": "a name or an address",
    "subject": "a word or a phrase in quotes",
    "is": "a state, such as spam, unsure or unlabelled",
    "in": "a folder, such as inbox or junk",
    "has": "attachment",
    "label": "spam, ham, none or a category",
    "before": "a date, such as 2026-01-31",
    "after": "a date, such as 2026-01-31",
}
"""The description of each filter's expected value, by filter name."""
MAX_WORD_COUNT = 200
"""The search index allocates memory for each word of a phrase."""
_QUOTES = '"“”„«»'
_TERM = re.compile(
    rf"(?=\S)(?P<negated>-)?(?:(?P<field>{'|'.join(FILTER_DESCRIPTIONS)})[:：](?:\s+(?![\s-]))?)?"
    rf"(?:[{_QUOTES}](?P<phrase>[^{_QUOTES}]*)(?P<closed>[{_QUOTES}])?|(?P<word>[^\s{_QUOTES}]*))",
    re.IGNORECASE | re.ASCII,
)
_WORD = re.compile(r"[^\W_]+")
# A colon is plain text in a URL, in a time and before a port number. Any other colon indicates a filter.
_URL = re.compile(r"\W*(?:[a-z][a-z\d+.-]*://|(?:mailto|tel):\S)", re.IGNORECASE)
_TIME_OR_PORT = re.compile(r"(?:(?<=\d)|\.\w+)[:：](?=\d)")
_YEAR_FIRST_FORMATS = ("%Y %m %d", "%Y%m%d", "%Y %m", "%Y")
_MONTH_NAME_FORMATS = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%b %Y", "%B %Y")
_YEAR_LAST_FORMATS = ("%d %m %Y", "%m %d %Y")


class InvalidQueryError(UserError):
    """Part of a query is invalid. Ignoring that part could widen the set that is modified or exported."""


class IncompleteQueryError(InvalidQueryError):
    """Part of a query is incomplete, as it is during typing."""


@dataclass(frozen=True)
class QueryTerm:
    """One word, phrase or filter of a query."""

    field: str
    """A key of `FILTER_DESCRIPTIONS`, or "" for text that may occur in any field."""
    value: str
    is_quoted: bool = False
    is_negated: bool = False


def parse_query(query: str) -> list[QueryTerm]:
    """Return the terms of `query`, all of which must match. Raise `InvalidQueryError` on bad syntax."""
    if len(_WORD.findall(separate_unspaced_characters(query))) > MAX_WORD_COUNT:
        raise InvalidQueryError(f"A search can have at most {MAX_WORD_COUNT} words.")
    if re.search(r"[\ud800-\udfff]", query):
        raise InvalidQueryError("The search holds bytes that are not text.")
    return [_parse_term(match) for match in _TERM.finditer(re.sub(r"\s", " ", query))]


def _parse_term(match: re.Match[str]) -> QueryTerm:
    field, is_quoted = (match["field"] or "").lower(), match["phrase"] is not None
    value = (match["phrase"] if is_quoted else match["word"]).strip()
    if is_quoted and not match["closed"]:
        raise IncompleteQueryError("A quote is not closed.")
    if field and not value:
        raise IncompleteQueryError(f"After {field}: comes {FILTER_DESCRIPTIONS[field]}.")
    if not (field or is_quoted) and value[:1] in ("", "-"):
        raise IncompleteQueryError("Right after a minus comes the word or filter to leave out.")
    return QueryTerm(field, value, is_quoted, bool(match["negated"]))


def validate_text_term(term: QueryTerm) -> None:
    """Raise `InvalidQueryError` if `term` has no indexable word, or looks like a mistyped filter."""
    display_value = sanitize_line(term.value, 40)
    if not _WORD.search(term.value):
        raise InvalidQueryError(f"“{display_value}” has no letter or digit to search for.")
    if term.is_quoted or _URL.match(term.value) or not re.search("[:：]", _TIME_OR_PORT.sub("", term.value)):
        return
    if term.field:
        reason = (
            f"After {term.field}: comes {FILTER_DESCRIPTIONS[term.field]}, "
            f"but “{display_value}” looks like a filter."
        )
    else:
        reason = f"“{display_value}” is not a filter. The filters are {', '.join(FILTER_DESCRIPTIONS)}."
    raise InvalidQueryError(f"{reason} To search for it as text, put it in quotes.")


def parse_date_candidates(text: str) -> set[int]:
    """Return the Unix times of the local midnights that `text` may denote: none, one, or two (01/02/2024)."""
    normalized_text = " ".join(re.split(r"[\s,./-]+", text.strip()))
    # With dots, the day always comes first.
    for date_formats in (
        *zip(_YEAR_FIRST_FORMATS + _MONTH_NAME_FORMATS),
        _YEAR_LAST_FORMATS[:1] if "." in text else _YEAR_LAST_FORMATS,
    ):
        timestamps = set()
        for date_format in date_formats:
            try:
                timestamps.add(int(datetime.strptime(normalized_text, date_format).timestamp()))
            except ValueError, OverflowError, OSError:
                continue
        if timestamps:
            return timestamps
    return set()
