"""Converting a table row into an RFC 5322 message."""

import re
from collections.abc import Sequence

from nbdesk.mail.mime import compose
from nbdesk.mail.mime.envelope import measure_headers
from nbdesk.mailboxes.readers.tables.column_detection import TableLayout, TableSample, is_thunderbird_export
from nbdesk.mailboxes.readers.tables.column_names import ColumnRole
from nbdesk.mailboxes.readers.tables.header_columns import EXCHANGE_DN, PartyColumns
from nbdesk.mailboxes.readers.tables.row_parsing import FORMULA_START, Row, format_continuation_name, get_cell
from nbdesk.mailboxes.readers.tables.table_options import ColumnMapping

_FORMULA_ESCAPE = re.compile(f"^'(?={FORMULA_START.pattern})")
_HTML_TAGS = (
    "html|head|body|meta|title|style|div|p|br|table|span|font|center|h[1-6]|ul|ol|a|b|i|strong|img|pre"
)
_HTML_START = re.compile(rf"(?i)[\s\ufeff]*<(?:!doctype html|!--|\?xml|(?:{_HTML_TAGS})(?:\s|/?>))")
_HTML_MARKUP = re.compile(rf"(?i)</(?:{_HTML_TAGS})>|<(?:html|body|img|br|p)(?:\s|/?>)")
_INLINE_HTML = re.compile(r"(?i)\S<br ?/?>|<br ?/?>\S|</(?:div|p|a|table|html)>\s*\Z")
_TRANSPORT_HEADER = re.compile(rb"(?im)^(?:received|message-id|mime-version):")
_SUBJECT_LINE = re.compile(r"Subject:(.*)\n*")
_FIELD_NAME = re.compile(r"\s*[^\s:]{1,20} ?:\s*")
_EMPTY_LINE = re.compile(r"\n\r?\n")


class CellReader:
    """Reads cell values, rejoining text that spans several cells."""

    def __init__(self, layout: TableLayout, columns: ColumnMapping) -> None:
        names = layout.rows[0] if columns.header else []
        self._delimiter, self._text_index = layout.delimiter, columns.text
        is_text_last = not any(names[columns.text + 1 :]) and (columns.label or 0) <= columns.text
        self._is_text_last = is_text_last and bool(names or columns.text == min(map(len, layout.rows)) - 1)
        self._continuation_indices: dict[int | None, list[int]] = {}
        for index, name in enumerate(names):
            part_indices: list[int] = []
            while (next_name := format_continuation_name(name, len(part_indices) + 2)) in names:
                part_indices = self._continuation_indices[index] = [*part_indices, names.index(next_name)]

    def get_value(self, row: Row, index: int | None) -> str:
        """Return the complete value of column `index` in `row` without formula escaping, or "" for None."""
        if index is None:
            return ""
        value = get_cell(row, index)
        if index == self._text_index and self._is_text_last:  # Unquoted text is split at its delimiters.
            value = self._delimiter.join([value, *filter(None, row[index + 1 :])])
        if value.startswith("'"):
            value = _FORMULA_ESCAPE.sub("", value)
        for part_index in self._continuation_indices.get(index, ()):
            value += _FORMULA_ESCAPE.sub("", get_cell(row, part_index))
        return value


def compose_message(fields: Sequence[tuple[str, str]], text: str, subtype: str = "plain") -> bytes:
    """Return a message with the header `fields` and `text` as its UTF-8 body of type text/`subtype`."""
    content_type = f"Content-Type: text/{subtype}; charset=utf-8\n\n"
    return compose.format_headers(fields) + f"{content_type}{text}\n".encode()


def _is_html(text: str) -> bool:
    """Return whether `text` is HTML, as opposed to plain text that mentions tags or an <address>."""
    if "<" not in text:
        return False
    if _HTML_START.match(text):
        return bool(_HTML_MARKUP.search(text))
    return "\n" not in text.strip() and bool(_INLINE_HTML.search(text))


def _strip_header_block(text: str, sender: str) -> str:
    """Remove the localized subject, sender and date lines that Thunderbird's export prepends to `text`."""
    blank_line, address = _EMPTY_LINE.search(text, 0, 10_000), sender.rpartition("<")[2].strip("> ").lower()
    has_header_block = (
        blank_line and _FIELD_NAME.match(text) and address in text[: blank_line.start()].lower()
    )
    return text[blank_line.end() :] if blank_line and has_header_block else text


class RowMessageBuilder:
    """Builds a message from each row of one table."""

    def __init__(self, layout: TableLayout, columns: ColumnMapping, sample: TableSample) -> None:
        self._columns, self.get_value = columns, CellReader(layout, columns).get_value
        self.header_columns = sample.detect_header_columns(columns.text, columns.label, columns.subject)
        self._has_header_blocks = is_thunderbird_export(sample, self.header_columns)
        self._html_index = (
            sample.find_column(ColumnRole.HTML)
            if sample.roles[columns.text : columns.text + 1] == [ColumnRole.TEXT]
            else None
        )

    def get_text_and_subject(self, row: Row) -> tuple[str, str]:
        """Return the body and the subject of `row`. The HTML column replaces an empty body."""
        text = self.get_value(row, self._columns.text) or self.get_value(row, self._html_index)
        return text, self.get_value(row, self._columns.subject)

    def _format_party(self, row: Row, party: PartyColumns) -> str:
        """Return the From or To header value from the columns of `party` in `row`."""
        name, address = self.get_value(row, party.name), self.get_value(row, party.address)
        if (
            address.startswith("/")
            and ";" not in address
            and (exchange_match := EXCHANGE_DN.match(address[:300]))
        ):
            return compose.format_mailbox(name or exchange_match[1], "")
        if not name or not address or "<" in address:
            return address or (name if party.address is None else compose.format_mailbox(name, ""))
        # Outlook separates recipients with semicolons, in both columns.
        names, addresses = name.split(";"), address.split(";")
        if len(names) != len(addresses):
            names = [name] if len(addresses) == 1 else [""] * len(addresses)
        pairs = zip(map(str.strip, names), map(str.strip, addresses), strict=True)
        return ", ".join(
            compose.format_mailbox(display_name, addr_spec if "@" in addr_spec else "")
            for display_name, addr_spec in pairs
        )

    def build_message(self, row: Row, text: str, subject: str, timestamp: int | None) -> bytes:
        """Return the raw message for `row`, given its body `text`, `subject` and Unix `timestamp`."""
        sender = self._format_party(row, self.header_columns.sender)
        has_headers = subject or sender or self.get_value(row, self.header_columns.date)
        if (not has_headers or ":" in text[:40]) and (header_size := measure_headers(raw := text.encode())):
            if not has_headers or _TRANSPORT_HEADER.search(raw, 0, header_size):
                return raw  # The cell holds a complete message, or a data set's "Subject:" line and body.
            if (
                self._columns.subject is None
                and not self._has_header_blocks
                and (subject_match := _SUBJECT_LINE.match(text))
            ):
                subject, text = subject_match[1], text[subject_match.end() :]
        if self._has_header_blocks and sender:
            text = _strip_header_block(text, sender)
        recipients = self._format_party(row, self.header_columns.recipients)
        fields = [
            ("From", sender),
            ("To", recipients),
            ("Date", compose.format_date(timestamp)),
            ("Subject", subject),
        ]
        return compose_message(fields, text, "html" if _is_html(text) else "plain")
