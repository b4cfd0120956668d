"""Views: the message lists that the user can open, and their sort orders."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from typing import Literal

import numpy as np

from nbdesk.core.arrays import Ids, Int64s, Mask
from nbdesk.core.enums import Label, LabelOrigin, Verdict
from nbdesk.core.progress import Progress
from nbdesk.library.library import Library
from nbdesk.library.message_rows import MessageRows
from nbdesk.library.snapshot import Snapshot
from nbdesk.records.sources import Source
from nbdesk.services.search.query_execution import match_query
from nbdesk.storage import messages

SortOrder = Literal["newest", "oldest", "spam", "ham", "unsure", "sender", "subject", "doubt"]


class ViewKind(StrEnum):
    """The type of a view. Its value is the prefix of `View.key`."""

    REVIEW = "review"
    ALL = "all"
    LIKELY_SPAM = "likely-spam"
    MISSED_SPAM = "missed-spam"
    LOST_MAIL = "lost-mail"
    SUSPICIOUS = "suspicious"
    UNSURE_MAIL = "unsure"
    LIKELY_HAM = "likely-ham"
    LABELLED_SPAM = "spam"
    LABELLED_HAM = "ham"
    DOUBTFUL = "doubtful"
    SOURCE = "source"
    FOLDER = "folder"
    CATEGORY = "category"
    SUGGESTED = "suggested"
    SELECTION = "chosen"


@dataclass(frozen=True)
class View:
    """A subset of the library's messages, with its default sort order."""

    kind: ViewKind
    compute_mask: Callable[[Snapshot], Mask]
    """Returns the mask of the view's messages in a snapshot."""
    sort_order: SortOrder = "newest"
    initial_message_id: int | None = None
    """The id of the message to open, or None for the first in the list."""
    group_verdict: Verdict = Verdict.NONE
    """The verdict of all its messages if they can be confirmed as a group, or else NONE."""
    suggested_category_id: int | None = None
    """The category that is suggested for all its messages, and can be accepted for them as a group."""

    target_id: int | None = None
    """The id of the source, folder or category that the view shows."""
    name: str = ""
    """The name of that target, or the title that the caller gave to a selection."""
    detail: str = ""
    """The path of the source or folder, or the description that the caller gave to a selection."""

    @property
    def key(self) -> str:
        return self.kind.value if self.target_id is None else f"{self.kind}-{self.target_id}"

    def has_pending_moves(self, snapshot: Snapshot) -> bool:
        """Return whether this is a view of misfiled messages, some of which are labelled but not moved."""
        return (
            self.key in (MISSED_SPAM.key, LOST_MAIL.key)
            and len(find_pending_move_rows(snapshot, self.group_verdict)) > 0
        )


@dataclass(frozen=True)
class ViewListing:
    """The sorted message ids of a view, and the snapshot that they were computed from."""

    ids: Int64s
    snapshot: Snapshot


def find_pending_move_rows(snapshot: Snapshot, verdict: Verdict) -> Int64s:
    """Return the misfiled rows that are labelled as `verdict`, except those that the user moved there."""
    labels = snapshot.labels
    return np.flatnonzero(
        snapshot.is_misfiled
        & ~snapshot.has_verdict_conflict
        & (labels.classes == verdict)
        & ~labels.is_contradicted_by_move
    )


def _mask_unresolved_warnings(snapshot: Snapshot) -> Mask:
    """Return a mask of messages with a warning, except those with a manual or spam label and spam in Junk."""
    labels = snapshot.labels
    is_resolved = (labels.origin == LabelOrigin.PERSON) | (labels.classes == Label.SPAM)
    is_resolved |= snapshot.message_folders.is_in_junk & (snapshot.verdicts == Verdict.SPAM)
    mask: Mask = snapshot.has_warning & ~is_resolved
    return mask


REVIEW = View(ViewKind.REVIEW, lambda snapshot: snapshot.is_unlabelled)
"""The candidates for questions. `services.review` selects among them."""
ALL = View(ViewKind.ALL, lambda snapshot: np.ones(len(snapshot.ids), bool))
LIKELY_SPAM = View(
    ViewKind.LIKELY_SPAM,
    lambda snapshot: snapshot.mask_predicted(Verdict.SPAM),
    "unsure",
    group_verdict=Verdict.SPAM,
)
MISSED_SPAM = View(
    ViewKind.MISSED_SPAM,
    lambda snapshot: snapshot.has_verdict_conflict & snapshot.message_folders.is_kept,
    "unsure",
    group_verdict=Verdict.SPAM,
)
LOST_MAIL = View(
    ViewKind.LOST_MAIL,
    lambda snapshot: snapshot.has_verdict_conflict & snapshot.message_folders.is_in_junk,
    "unsure",
    group_verdict=Verdict.HAM,
)
SUSPICIOUS = View(ViewKind.SUSPICIOUS, _mask_unresolved_warnings)
UNSURE_MAIL = View(ViewKind.UNSURE_MAIL, lambda snapshot: snapshot.mask_predicted(Verdict.UNSURE), "unsure")
LIKELY_HAM = View(
    ViewKind.LIKELY_HAM,
    lambda snapshot: snapshot.mask_predicted(Verdict.HAM),
    "unsure",
    group_verdict=Verdict.HAM,
)
LABELLED_SPAM = View(ViewKind.LABELLED_SPAM, lambda snapshot: snapshot.labels.classes == Label.SPAM)
LABELLED_HAM = View(ViewKind.LABELLED_HAM, lambda snapshot: snapshot.labels.classes == Label.HAM)
DOUBTFUL = View(
    ViewKind.DOUBTFUL,
    lambda snapshot: snapshot.message_rows.mask_ids(snapshot.suspected_label_error_ids),
    "doubt",
)


def build_source_view(source: Source) -> View:
    """Return a view of all messages imported from `source`."""

    def compute_mask(snapshot: Snapshot) -> Mask:
        # The source may have gained folders since this view was built.
        current_source = next((other for other in snapshot.contents.sources if other.id == source.id), None)
        return snapshot.message_rows.mask_in_folders(current_source.folders if current_source else ())

    return View(ViewKind.SOURCE, compute_mask, target_id=source.id, name=source.name, detail=source.path)


def build_folder_view(source: Source, folder_id: int, name: str) -> View:
    """Return a view, titled `name`, of the messages that are now in `folder_id` of `source`."""
    return View(
        ViewKind.FOLDER,
        lambda snapshot: snapshot.message_rows.mask_present_in_folders([folder_id]),
        target_id=folder_id,
        name=name,
        detail=source.folders[folder_id],
    )


def build_category_view(category_id: int, name: str) -> View:
    """Return a view of the messages labelled with `category_id`, whose name is `name`."""
    return View(
        ViewKind.CATEGORY,
        lambda snapshot: snapshot.labels.label == category_id,
        target_id=category_id,
        name=name,
    )


def build_suggestion_view(category_id: int, name: str) -> View:
    """Return a view of the messages for which `category_id`, whose name is `name`, is suggested."""
    return View(
        ViewKind.SUGGESTED,
        lambda snapshot: snapshot.suggested_categories == category_id,
        suggested_category_id=category_id,
        target_id=category_id,
        name=name,
    )


def build_selection_view(
    title: str, description: str, ids: Ids, initial_message_id: int | None = None
) -> View:
    """Return a view of the messages `ids` that opens at `initial_message_id`."""
    return View(
        ViewKind.SELECTION,
        lambda snapshot: snapshot.message_rows.mask_ids(ids),
        initial_message_id=initial_message_id,
        name=title,
        detail=description,
    )


def list_view(
    library: Library, snapshot: Snapshot, view: View, query: str, sort_order: SortOrder, progress: Progress
) -> ViewListing:
    """Return the messages of `view` that match `query`, in `sort_order`."""
    query_mask, _ = match_query(library, snapshot, query, progress)
    rows = _sort_rows(library, snapshot, view.compute_mask(snapshot) & query_mask, sort_order)
    return ViewListing(snapshot.ids[rows], snapshot)


def _sort_rows(library: Library, snapshot: Snapshot, mask: Mask, sort_order: SortOrder) -> Int64s:
    if sort_order == "doubt":
        rows = np.searchsorted(snapshot.ids, snapshot.suspected_label_error_ids)
    elif sort_order == "sender" or sort_order == "subject":
        rows = _sort_alphabetically(library, snapshot.message_rows, sort_order)
    else:
        rows = snapshot.message_rows.rows_newest_first[:: -1 if sort_order == "oldest" else 1]
    rows = rows[mask[rows]]
    if sort_order in ("spam", "ham", "unsure"):
        scores = snapshot.scores[rows]
        rows = rows[
            np.argsort({"spam": -scores, "ham": scores, "unsure": np.abs(scores)}[sort_order], kind="stable")
        ]
    return rows


def precompute_sort_orders(library: Library) -> None:
    """Cache the alphabetical sort orders, which are too slow to compute on a click."""
    for column in ("sender", "subject"):
        _sort_alphabetically(library, library.snapshot.message_rows, column)


@lru_cache(maxsize=2)
def _sort_alphabetically(
    library: Library, message_rows: MessageRows, column: Literal["sender", "subject"]
) -> Int64s:
    with library.read() as connection:
        ids = messages.read_sorted_ids(connection, column)
    row_by_id = np.full(max(ids.max(initial=0), message_rows.ids.max(initial=0)) + 1, -1)
    row_by_id[message_rows.ids] = np.arange(len(message_rows.ids))
    rows = row_by_id[ids]
    present_rows: Int64s = rows[rows >= 0]
    return present_rows
