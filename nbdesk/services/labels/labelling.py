"""Setting labels and accepting predictions. Each write is one batch, except `confirm_verdict_group`."""

from dataclasses import dataclass

import numpy as np

from nbdesk.core.arrays import Ids, Int64s, Mask
from nbdesk.core.enums import Label, LabelOrigin, Verdict
from nbdesk.library.library import Library
from nbdesk.library.snapshot import Snapshot
from nbdesk.records.label_batches import Action
from nbdesk.services.labels.history import LabelChange, record_batch
from nbdesk.storage import label_log
from nbdesk.storage.database import Connection

MAX_RECORDED_SCORE_COUNT = 1000
"""A larger batch was not labelled message by message, so its labels cannot evaluate the verdicts."""


@dataclass(frozen=True)
class VerdictGroups:
    """The ids of unlabelled messages by verdict, at the time when their counts were displayed."""

    spam_ids: Int64s
    ham_ids: Int64s
    unsure_ids: Int64s


@dataclass(frozen=True)
class SuggestedCategories:
    """Message ids, and the id of the category suggested for each."""

    ids: Int64s
    category_ids: Int64s

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot, ids: Ids) -> SuggestedCategories:
        """Return the suggestions for those of `ids` that have one in `snapshot`."""
        mask = snapshot.message_rows.mask_ids(ids) & (snapshot.suggested_categories != Label.NONE)
        return cls(snapshot.ids[mask], snapshot.suggested_categories[mask])

    def select_ids(self, ids: Ids) -> SuggestedCategories:
        """Return the suggestions for the messages in `ids`."""
        mask = np.isin(self.ids, ids)
        return SuggestedCategories(self.ids[mask], self.category_ids[mask])


def _record_labels(
    library: Library, origin: LabelOrigin, action: Action, *entry_groups: tuple[Ids, Ids]
) -> LabelChange | None:
    """Record `entry_groups`, pairs of message ids and labels, as one batch. Return None if all are empty."""
    if not any(len(ids) for ids, _ in entry_groups):
        return None
    snapshot = library.snapshot

    def write_entries(connection: Connection, batch_id: int) -> None:
        for ids, labels in entry_groups:
            label_log.add_entries(connection, batch_id, ids, labels)
            if origin == LabelOrigin.PERSON and len(ids) <= MAX_RECORDED_SCORE_COUNT:
                label_log.record_scores(connection, batch_id, _get_scores_before_labelling(snapshot, ids))

    return record_batch(library, origin, action, write_entries)


def _get_scores_before_labelling(snapshot: Snapshot, ids: Ids) -> dict[int, float]:
    """Return the scores by id of those of `ids` that have a score and no manual label yet."""
    rows = np.flatnonzero(snapshot.message_rows.mask_ids(ids))
    rows = rows[(snapshot.labels.origin[rows] != LabelOrigin.PERSON) & ~np.isnan(snapshot.scores[rows])]
    scores = snapshot.scores[rows]
    if (has_warning := snapshot.has_active_warning[rows]).any() and (model := snapshot.training_result.model):
        # These scores evaluate the model, so they exclude the effect of warnings.
        scores[has_warning] = snapshot.align_values(model.scores, np.nan)[rows[has_warning]]
    return dict(zip(snapshot.ids[rows].tolist(), scores.tolist(), strict=True))


def mask_bulk_labellable(snapshot: Snapshot, ids: Ids, label_value: int) -> Mask:
    """Return a mask over `snapshot` of those of `ids` that may get `label_value` in bulk.

    A message with an active warning may only be labelled spam that way.
    """
    mask: Mask = snapshot.message_rows.mask_ids(ids) & (
        (label_value == Label.SPAM) | ~snapshot.has_active_warning
    )
    return mask


def _build_entries(ids: Int64s, label_value: int) -> tuple[Int64s, Int64s]:
    return ids, np.full(len(ids), label_value)


def set_labels(library: Library, ids: Ids, label_value: int, action: Action = "label") -> LabelChange | None:
    """Give `ids` the manual label `label_value`, or remove theirs with NONE. Return None if none changes."""
    snapshot = library.refresh_snapshot()
    labels = snapshot.labels
    is_unchanged = labels.label == label_value
    if label_value != Label.NONE:
        # Repeating a label is a change if it confirms a label that is being rechecked.
        needs_confirmation = snapshot.message_rows.mask_ids(snapshot.recheck_ids) | (action == "confirm")
        is_unchanged &= (
            (labels.origin == LabelOrigin.PERSON)
            & ~labels.is_category_accepted
            & (labels.is_confirmed | ~needs_confirmation)
        )
    return _record_labels(
        library,
        LabelOrigin.PERSON,
        action,
        _build_entries(snapshot.ids[snapshot.message_rows.mask_ids(ids) & ~is_unchanged], label_value),
    )


def label_with_group(
    library: Library, message_id: int, member_ids: Ids, label_value: int
) -> LabelChange | None:
    """Give `label_value` to `message_id`, and to the unlabelled, bulk-labellable `member_ids`."""
    snapshot = library.refresh_snapshot()
    unlabelled_ids = snapshot.ids[
        mask_bulk_labellable(snapshot, member_ids, label_value) & snapshot.is_unlabelled
    ]
    return set_labels(library, np.append(unlabelled_ids, message_id), label_value, "alike")


def confirm_labels(library: Library, ids: Ids) -> LabelChange | None:
    """Confirm the current labels of `ids`, so that they are no longer suspected label errors."""
    snapshot = library.refresh_snapshot()
    mask = snapshot.message_rows.mask_ids(ids) & ~snapshot.is_unlabelled & ~snapshot.labels.is_confirmed
    return _record_labels(
        library,
        LabelOrigin.PERSON,
        "confirm",
        (snapshot.ids[mask], snapshot.labels.label[mask].astype(int)),
    )


def group_by_verdict(snapshot: Snapshot, ids: Ids) -> VerdictGroups:
    """Return the unlabelled messages among `ids`, grouped by verdict."""
    mask = snapshot.message_rows.mask_ids(ids)
    return VerdictGroups(
        *(
            snapshot.ids[mask & snapshot.mask_predicted(verdict)]
            for verdict in (Verdict.SPAM, Verdict.HAM, Verdict.UNSURE)
        )
    )


def accept_predictions(
    library: Library, spam_ids: Ids, ham_ids: Ids, suggested: SuggestedCategories | None = None
) -> LabelChange | None:
    """Record accepted labels for those of `spam_ids` and `ham_ids` that are still unlabelled.

    The categories in `suggested` apply only to the ham that this call accepts.
    """
    snapshot = library.refresh_snapshot()
    spam_ids = snapshot.ids[mask_bulk_labellable(snapshot, spam_ids, Label.SPAM) & snapshot.is_unlabelled]
    ham_ids = snapshot.ids[mask_bulk_labellable(snapshot, ham_ids, Label.HAM) & snapshot.is_unlabelled]
    entry_groups = [_build_entries(spam_ids, Label.SPAM), _build_entries(ham_ids, Label.HAM)]
    if suggested:
        suggested = suggested.select_ids(ham_ids)
        entry_groups.append((suggested.ids, suggested.category_ids))
    return _record_labels(library, LabelOrigin.ACCEPTED, "accept", *entry_groups)


def accept_categories(library: Library, suggested: SuggestedCategories) -> LabelChange | None:
    """Accept the `suggested` categories of ham and unlabelled messages. A ham label keeps its origin."""
    snapshot = library.refresh_snapshot()
    unlabelled_ids = snapshot.ids[
        mask_bulk_labellable(snapshot, suggested.ids, Label.HAM) & snapshot.is_unlabelled
    ]
    suggested = suggested.select_ids(
        np.append(snapshot.ids[snapshot.labels.label == Label.HAM], unlabelled_ids)
    )
    return _record_labels(
        library,
        LabelOrigin.ACCEPTED,
        "file",
        _build_entries(unlabelled_ids, Label.HAM),
        (suggested.ids, suggested.category_ids),
    )


def confirm_verdict_group(library: Library, ids: Ids, verdict: Verdict) -> LabelChange | None:
    """Accept `verdict` for `ids`, a verdict group that the user has reviewed.

    An accepted label cannot replace one given to a whole folder on import, so such messages get a manual
    label, in a separate batch.
    """
    snapshot = library.refresh_snapshot()
    has_import_label = mask_bulk_labellable(snapshot, ids, verdict) & (
        snapshot.labels.origin == LabelOrigin.IMPORT
    )
    correction = set_labels(library, snapshot.ids[has_import_label], Label(verdict))
    return accept_predictions(library, *((ids, ()) if verdict == Verdict.SPAM else ((), ids))) or correction
