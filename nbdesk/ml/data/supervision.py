"""The training inputs other than features: labels, their origins, folder hints and near-duplicate groups."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from nbdesk.core.arrays import HAM, SPAM, UNLABELLED, Floats, Ints, Mask
from nbdesk.core.enums import FolderHint, LabelOrigin

_MAX_ANSWER_BATCH_SIZE = 10
"""One round of Review, which the command line may answer in one batch."""
_CLASS_BY_HINT = np.array([UNLABELLED, SPAM, HAM, HAM, UNLABELLED, HAM], np.int8)


@dataclass(frozen=True, eq=False)
class Supervision:
    """The strong and weak supervision of a library. Every array is (messages,)."""

    labels: Ints
    """HAM, SPAM or UNLABELLED."""
    origins: Ints
    """The `LabelOrigin` of each label. Ignored for unlabelled messages."""
    groups: Ints
    """Near duplicates share a group id, which is less than the message count."""
    hints: Ints
    """The `FolderHint` of each message."""
    correspondent: Mask
    """Whether the user has written to the sender, and the sender is not the user."""
    answer_order: Ints
    """For a manual label, a sequence number that increases with time. Labels of one batch share it."""
    score_before: Floats
    """For a manual label, the message's score just before it was labelled, or NaN."""
    confirmed: Mask
    """Whether the user has given the label twice, or confirmed it."""
    prior: Floats
    """The `seed_words` score: higher for likelier spam, on any scale. Used only for query selection."""

    @classmethod
    def from_labels(cls, labels: Ints, groups: Ints, origin: LabelOrigin = LabelOrigin.PERSON) -> Self:
        """Build supervision from one batch of `labels` with the same `origin`, and no folder hints."""
        message_count = len(labels)
        return cls(
            labels,
            np.full(message_count, origin, np.int8),
            groups,
            np.full(message_count, FolderHint.NONE, np.int8),
            np.zeros(message_count, np.bool_),
            np.zeros(message_count, np.int64),
            np.full(message_count, np.nan, np.float32),
            np.zeros(message_count, np.bool_),
            np.zeros(message_count, np.float32),
        )

    def is_labelled_by(self, *origins: LabelOrigin) -> Mask:
        """Return a mask of the messages that have a label from one of `origins`."""
        has_origin = np.zeros(len(self.labels), np.bool_)
        for origin in origins:
            has_origin |= self.origins == int(origin)
        return has_origin & (self.labels >= 0)

    @property
    def has_trusted_label(self) -> Mask:
        """Mask of the messages whose label is not an accepted prediction of the model."""
        return self.is_labelled_by(LabelOrigin.IMPORT, LabelOrigin.MOVED, LabelOrigin.PERSON)

    @cached_property
    def has_bulk_label(self) -> Mask:
        """Mask of the labels that were imported or given in a large batch, and so are not Review answers."""
        is_bulk, is_manual = self.is_labelled_by(LabelOrigin.IMPORT), self.is_labelled_by(LabelOrigin.PERSON)
        _, batch_indices, batch_sizes = np.unique(
            self.answer_order[is_manual], return_inverse=True, return_counts=True
        )
        is_bulk[is_manual] = batch_sizes[batch_indices] > _MAX_ANSWER_BATCH_SIZE
        return is_bulk

    @property
    def has_review_answer(self) -> Mask:
        """Mask of the manual labels that were given singly, or at most one round of Review at a time."""
        return self.is_labelled_by(LabelOrigin.PERSON) & ~self.has_bulk_label

    @property
    def weak_labels(self) -> Ints:
        """The class that each received message's folder implies, or UNLABELLED."""
        return _CLASS_BY_HINT[self.hints]

    @property
    def has_strong_label(self) -> Mask:
        """Mask of the low-noise labels: the user's labels and moves, and those of an imported data set.

        An imported label that only repeats its folder's weak label is not strong. Nor are imported labels
        that are all of one class, as when a Junk folder has an unrecognized name.
        """
        is_strong = self.is_labelled_by(LabelOrigin.MOVED, LabelOrigin.PERSON)
        is_imported = self.is_labelled_by(LabelOrigin.IMPORT) & (self.hints != FolderHint.SENT)
        if HAM in self.labels[is_imported] and SPAM in self.labels[is_imported]:
            is_strong |= is_imported & (self.labels != self.weak_labels)
        return is_strong
