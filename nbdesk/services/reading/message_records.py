"""Message records: dictionaries of plain values, for JSON and table output."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np

from nbdesk.classifier.message_classifier import Classification
from nbdesk.core.arrays import Int64s, compute_probability
from nbdesk.core.enums import Label, LabelOrigin, Verdict, get_label_name
from nbdesk.library.library import Library
from nbdesk.library.snapshot import Snapshot
from nbdesk.mail.message import Message
from nbdesk.records.messages import MessageSummary
from nbdesk.services.reading.message_loading import load_summaries

RECORD_FIELDS = (
    "id",
    "source",
    "sender",
    "subject",
    "date",
    "label",
    "origin",
    "verdict",
    "probability",
    "score",
    "folder",
)
_EPOCH = datetime.fromtimestamp(0, UTC)
_PAGE_SIZE = 1000


def convert_to_datetime(seconds: int) -> datetime:
    """Return the UTC datetime of the Unix time `seconds`."""
    return _EPOCH + timedelta(seconds=seconds)


def format_sender(message: MessageSummary | Message) -> str:
    """Return the sender of `message` as "name <address>", or whichever of the two it has."""
    name, address = message.sender_name, message.sender_address
    return f"{name} <{address}>" if name and address else name or address


def build_verdict_fields(verdict: int, score: float) -> dict[str, Any]:
    """Return the record fields for `verdict` and `score`, the log-odds of spam."""
    return {"verdict": Verdict(verdict).text, "probability": compute_probability(score), "score": score}


def _build_record(message: MessageSummary | Message, verdict: int, score: float) -> dict[str, Any]:
    record: dict[str, Any] = dict.fromkeys(RECORD_FIELDS) | {
        "sender": format_sender(message),
        "subject": message.subject,
    }
    if message.date is not None:
        record["date"] = convert_to_datetime(message.date).isoformat()
    if verdict != Verdict.NONE:
        record |= build_verdict_fields(verdict, score)
    return record


def build_external_record(message: Message, classification: Classification | None) -> dict[str, Any]:
    """Return the record of a `message` that is not in the library."""
    return (
        _build_record(message, classification.verdict, classification.score)
        if classification
        else _build_record(message, Verdict.NONE, 0)
    )


def iter_records(library: Library, snapshot: Snapshot, ids: Int64s) -> Iterator[dict[str, Any]]:
    """Yield a record with the keys `RECORD_FIELDS` for each message in `ids`, in that order."""
    arrays = (snapshot.ids, snapshot.labels.label, snapshot.labels.origin, snapshot.verdicts, snapshot.scores)
    for start in range(0, len(ids), _PAGE_SIZE):
        page_ids = ids[start : start + _PAGE_SIZE]
        summaries, rows = load_summaries(library, page_ids), np.searchsorted(snapshot.ids, page_ids)
        columns = (rows.tolist(), *(array[rows].tolist() for array in arrays))
        for row, message_id, label, origin, verdict, score in zip(*columns, strict=True):
            if summary := summaries.get(message_id):
                record = _build_record(summary, verdict, score) | {"id": message_id, "source": summary.path}
                record["folder"] = snapshot.message_folders.get_folder_path(row) or None
                if label != Label.NONE:
                    record["label"] = get_label_name(label, snapshot.contents.categories)
                    record["origin"] = LabelOrigin(origin).text
                yield record
