"""Detecting tables that list mail without its text, such as export metadata or a server log."""

import re

from nbdesk.mailboxes.readers.tables.column_detection import TableLayout, TableSample, is_thunderbird_export
from nbdesk.mailboxes.readers.tables.column_names import ColumnRole, make_key, make_keys
from nbdesk.mailboxes.readers.tables.label_column import is_label_column_name, parse_label
from nbdesk.mailboxes.readers.tables.row_parsing import get_cell, get_nonblank_cells

# Column names from Google Vault, Microsoft Purview, and Exchange's message trace and tracking log.
_PRODUCT_COLUMN_KEYS = make_keys("""
    Rfc822MessageId, GmailMessageId, SuccessCount, MessageErrorCount, Item Identity, Sender or Created by,
    Recipients in To line, Export Item Path, Immutable ID, Compound path, MessageTraceId,
    origin_timestamp_utc, recipient_status, Network message ID""")
_METADATA_COLUMN = re.compile(
    r"(?:message|msg|queue|item|document|event|conversation|thread)id$|(?:size(?:[km]b)?|bytes|status|path|count)$"
    r"|^(?:from|to|client|server|sender|source)?ip(?:address)?$"
    r"|^(?:filename|relay|dsn|delay|event|action|direction|custodian|md5|sha\d+|grosse|taille|tamano)$"
)
_REMARK_COLUMN_KEYS = make_keys("detail, details, reason, response, reply, result, error, info")
_SMTP_REPLY = re.compile(r"(?i)(?:smtp; ?)?[245]\d\d[ -](?:[245]\.\d|ok\b)|.*\b(?:status=\w|queued as )")
_MIN_SENTENCE_WORD_COUNT, _MIN_PARAGRAPH_WORD_COUNT = 3, 12


def is_mail_index(layout: TableLayout, sample: TableSample) -> bool:
    """Return whether the table has mail metadata but no body column. Labelled subjects count as mail."""
    columns, texts = layout.columns, get_nonblank_cells(sample.body, layout.columns.text)
    metadata_indices = [
        index for index, name in enumerate(sample.column_names) if _METADATA_COLUMN.search(make_key(name))
    ]
    if sample.roles[columns.text] in (ColumnRole.TEXT, ColumnRole.HTML):
        # In a log, the "message" column holds the server's reply.
        return (
            bool(metadata_indices) and sum(bool(_SMTP_REPLY.match(text)) for text in texts) > len(texts) / 2
        )
    if _PRODUCT_COLUMN_KEYS.intersection(map(make_key, layout.rows[0])):
        return True
    if _is_labelled(sample, columns.label, bool(metadata_indices)) or any("\n" in text for text in texts):
        return False
    headers = sample.detect_header_columns(columns.label, columns.subject)
    if is_thunderbird_export(sample, headers):
        return columns.subject is None
    party_count = sum(party != (None, None) for party in (headers.sender, headers.recipients))
    if not party_count and not (len(metadata_indices) > 1 and ColumnRole.SUBJECT in sample.roles):
        return False
    is_metadata_column = sample.roles[columns.text] is ColumnRole.SUBJECT or columns.text in (
        *headers.indices,
        *metadata_indices,
    )
    is_metadata_column |= (
        bool(metadata_indices)
        and make_key(get_cell(sample.column_names, columns.text)) in _REMARK_COLUMN_KEYS
    )
    min_word_count = _MIN_PARAGRAPH_WORD_COUNT if len(metadata_indices) > 1 else _MIN_SENTENCE_WORD_COUNT
    is_short = sample.get_mean_word_count(columns.text) < min_word_count
    return party_count + (headers.date is not None) + len(metadata_indices) > 1 and (
        is_metadata_column or is_short
    )


def _is_labelled(sample: TableSample, label_index: int | None, has_metadata: bool) -> bool:
    """Return whether column `label_index` holds labels.

    If `has_metadata`, its name must agree: a log's "Action" column and Gmail's labels contain "spam" too.
    """
    name, values = get_cell(sample.column_names, label_index), get_nonblank_cells(sample.body, label_index)
    label_count = sum(bool(parse_label(value, name)) for value in values)
    return is_label_column_name(name) and label_count > len(values) / 2 if has_metadata else label_count > 0
