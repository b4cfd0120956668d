"""Data of the Overview page: the verdict groups to review, and message counts by month."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np

from nbdesk.core.arrays import Mask
from nbdesk.core.enums import Verdict
from nbdesk.library.library import Library
from nbdesk.library.snapshot import Snapshot
from nbdesk.records.messages import NO_DATE, MessageSummary
from nbdesk.services.reading import message_loading
from nbdesk.services.search import views
from nbdesk.services.search.views import View

EXAMPLE_COUNT = 3
MAX_MONTH_COUNT = 24


@dataclass(frozen=True)
class VerdictGroupSummary:
    """The counts and examples of one verdict group."""

    view: View
    message_count: int
    examples: Sequence[MessageSummary]
    """The most confidently classified messages, from different senders where possible."""
    unsure_count: int
    """The number of further messages with an unsure verdict whose score has the same sign."""
    pending_move_count: int
    """The number of messages that are labelled but still misfiled."""


@dataclass(frozen=True)
class MonthlyCounts:
    """The number of ham and spam messages received in one month."""

    first_day: date
    ham_count: int
    spam_count: int


def _summarize_group(
    library: Library, snapshot: Snapshot, view: View, folder_mask: Mask
) -> VerdictGroupSummary:
    sign = 1 if view.group_verdict == Verdict.SPAM else -1
    rows = np.flatnonzero(view.compute_mask(snapshot))
    top_ids = snapshot.ids[
        rows[np.argsort(-sign * snapshot.scores[rows], kind="stable")[: 10 * EXAMPLE_COUNT]]
    ]
    summaries = message_loading.load_summaries(library, top_ids)
    ranked_summaries = [summaries[message_id] for message_id in top_ids.tolist() if message_id in summaries]
    senders = [summary.sender_name or summary.sender_address for summary in ranked_summaries]
    example_indices = sorted(
        range(len(ranked_summaries)), key=lambda index: senders[index] in senders[:index]
    )
    is_unsure_with_same_sign = (
        folder_mask & snapshot.mask_predicted(Verdict.UNSURE) & (sign * snapshot.scores > 0)
    )
    if view.group_verdict == Verdict.HAM:
        is_unsure_with_same_sign &= ~snapshot.has_active_warning
    pending_move_count = len(views.find_pending_move_rows(snapshot, view.group_verdict))
    return VerdictGroupSummary(
        view,
        len(rows),
        [ranked_summaries[index] for index in example_indices[:EXAMPLE_COUNT]],
        int(is_unsure_with_same_sign.sum()),
        pending_move_count,
    )


def summarize_verdict_groups(
    library: Library, snapshot: Snapshot
) -> tuple[VerdictGroupSummary, VerdictGroupSummary]:
    """Return the spam and ham groups: the misfiled messages or, without folder roles, all predictions."""
    message_folders = snapshot.message_folders
    if message_folders.has_roles:
        return (
            _summarize_group(library, snapshot, views.MISSED_SPAM, message_folders.is_kept),
            _summarize_group(library, snapshot, views.LOST_MAIL, message_folders.is_in_junk),
        )
    full_mask = np.ones(len(snapshot.ids), np.bool_)
    return (
        _summarize_group(library, snapshot, views.LIKELY_SPAM, full_mask),
        _summarize_group(library, snapshot, views.LIKELY_HAM, full_mask),
    )


def count_messages_by_month(snapshot: Snapshot) -> list[MonthlyCounts]:
    """Return monthly counts of received messages, classed by label or else by the sign of the score."""
    dates = snapshot.message_rows.messages.dates
    is_counted = (
        (dates != NO_DATE)
        & ~snapshot.message_folders.is_outgoing
        & ~(snapshot.is_unlabelled & np.isnan(snapshot.scores))
    )
    if not is_counted.any():
        return []
    is_spam = snapshot.is_presumed_spam[is_counted]
    month_numbers = dates[is_counted].astype("datetime64[s]").astype("datetime64[M]").astype(np.int64)
    # Spam is often misdated, and a few outliers must not extend the chart's range.
    first_month, last_month = map(int, np.quantile(month_numbers, (0.01, 0.99), method="nearest"))
    first_month = max(first_month, last_month - MAX_MONTH_COUNT + 1)
    is_in_range = (first_month <= month_numbers) & (month_numbers <= last_month)
    ham_counts, spam_counts = (
        np.bincount(
            month_numbers[is_in_range & class_mask] - first_month, minlength=last_month - first_month + 1
        )
        for class_mask in (~is_spam, is_spam)
    )
    return [
        MonthlyCounts(
            np.datetime64(first_month + index, "M").item(), int(ham_counts[index]), int(spam_counts[index])
        )
        for index in range(last_month - first_month + 1)
    ]
