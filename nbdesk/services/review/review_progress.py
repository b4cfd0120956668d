"""Progress of Review, and the labels that training still needs."""

from dataclasses import dataclass

import numpy as np

from nbdesk.core.enums import Label, LabelOrigin
from nbdesk.library.snapshot import Snapshot


@dataclass(frozen=True)
class ReviewProgress:
    """The number of answers given in Review, and the estimate of those remaining."""

    answer_count: int
    """Manual labels plus their confirmations. Imported and accepted labels do not count."""
    remaining_count: int | None
    """The estimated number of further answers needed, or None before the first training."""
    has_unlabelled_mail: bool
    """Whether any received message has no label."""

    @property
    def is_done(self) -> bool:
        return self.remaining_count == 0

    @property
    def completed_fraction(self) -> float:
        return (
            1.0
            if self.is_done
            else self.answer_count / (self.answer_count + self.remaining_count)
            if self.remaining_count
            else 0.0
        )


def _can_use_folder_hints(snapshot: Snapshot) -> bool:
    return not snapshot.contents.preferences.model.textbook and bool(
        snapshot.message_folders.is_in_junk.any()
    )


def can_train(snapshot: Snapshot) -> bool:
    """Return whether `snapshot` has messages. Training computes warnings even if it can fit no model."""
    return len(snapshot.ids) > 0


def _can_fit_model(snapshot: Snapshot) -> bool:
    return Label.SPAM in snapshot.labels.classes or _can_use_folder_hints(snapshot)


def find_missing_labels(snapshot: Snapshot) -> list[Label] | None:
    """Return the classes that need a first label before a model can be trained.

    The list is empty if both have labels but these do not suffice. None means that no label is needed.
    """
    if snapshot.training_result.model or (_can_fit_model(snapshot) and not snapshot.is_model_current):
        return None
    missing = [label for label in (Label.SPAM, Label.HAM) if label not in snapshot.labels.classes]
    if not snapshot.contents.preferences.model.textbook and snapshot.message_folders.is_kept.any():
        return missing[:1]
    return missing


def compute_review_progress(snapshot: Snapshot) -> ReviewProgress:
    """Return Review's progress in `snapshot`."""
    training_result = snapshot.training_result
    is_manual = snapshot.labels.origin == LabelOrigin.PERSON.value
    answer_count = int(
        np.count_nonzero(is_manual) + np.count_nonzero(is_manual & snapshot.labels.is_confirmed)
    )
    remaining_count = training_result.assessment.to_go if len(training_result.ids) else None
    has_unlabelled_mail = bool((snapshot.is_unlabelled & ~snapshot.message_folders.is_outgoing).any())
    return ReviewProgress(answer_count, remaining_count, has_unlabelled_mail)
