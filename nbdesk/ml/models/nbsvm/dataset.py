"""The part of a library that NB-SVM is trained on."""

from dataclasses import dataclass

import numpy as np

from nbdesk.core.arrays import HAM, SPAM, Floats, Ints, Keys, Mask
from nbdesk.ml.data.feature_matrix import FeatureMatrix, Sparse
from nbdesk.ml.data.folds import FOLD_COUNT, assign_folds
from nbdesk.ml.data.submatrix import build_submatrix, select_frequent_columns
from nbdesk.ml.models.linear_weights import compute_row_norms
from nbdesk.ml.models.nbsvm.weak_labels import Targets

MODELS = FOLD_COUNT + 1
"""They are trained side by side: one without each fold, and last the one that sees everything."""
_MOST_CLUES = 400_000
"""Bounds the time of a training and the size of the saved model."""
_SMALL_LIBRARY = 50
"""Up to this many messages, too few clues are shared to do without the others."""
_RARITY_POWER = 1.4
"""Of the inverse document frequency. Chosen by trial."""


@dataclass(frozen=True, slots=True)
class Messages:
    """Rows of the library, with arrays of (rows,)."""

    rows: Ints
    values: Sparse
    """(rows, clues): 1 / length where a clue is present."""
    lengths: Floats


@dataclass(frozen=True, slots=True)
class Dataset:
    columns: Ints
    """(clues,): where each is in the library's matrix."""
    rarity: Floats
    """(clues, 1): near 1 for the library's rarest, and near 0 for those in every message."""
    labelled: Messages
    others: Messages
    """Mail without a trusted label, which gets pseudo-labels."""
    classes: Ints
    """(labelled,), as are the next four."""
    weak: Mask
    withdrawn: Mask
    folds: Ints
    group_sizes: Ints
    """How many of the labelled messages are in the same group of look-alikes."""

    @property
    def in_training(self) -> Mask:
        """(labelled, MODELS): which model sees which label."""
        in_training: Mask = self.folds[:, None] != np.arange(MODELS)
        return in_training

    @property
    def testable(self) -> Mask:
        """(labelled,): false where holding out the fold leaves a class without labels."""
        in_training = self.in_training
        complete: Mask = in_training[self.classes == HAM].any(axis=0) & in_training[self.classes == SPAM].any(
            axis=0
        )
        return complete[self.folds]


def prepare(
    matrix: FeatureMatrix, found: Targets, groups: Ints, labelled: Ints, others: Ints, ignored: Keys
) -> Dataset:
    """`labelled` and `others` are ascending rows; `groups` is (messages,)."""
    frequencies = matrix.get_document_frequency()
    holders = frequencies if len(labelled) == len(matrix) else matrix.count_document_frequency(labelled)
    if len(others):
        # A clue needs a label or two pseudo-labels to get a weight.
        holders = holders + matrix.count_document_frequency(others) // 2
    if len(matrix) > _SMALL_LIBRARY:
        # A clue that no second message holds says nothing about other mail, yet it would let the
        # model explain away a label without learning from it.
        holders = holders * (frequencies > 1)
    columns = select_frequent_columns(matrix, holders, ignored, _MOST_CLUES)

    def messages(rows: Ints) -> Messages:
        lengths = compute_row_norms(matrix.get_row_lengths()[rows]).astype(np.float32)
        return Messages(rows, build_submatrix(matrix, rows, columns, normalize=True), lengths)

    classes, group_of = found.classes[labelled], groups[labelled]
    return Dataset(
        columns,
        _rarity(matrix, columns),
        messages(labelled),
        messages(others),
        classes,
        found.weak[labelled],
        found.withdrawn[labelled],
        assign_folds(classes, group_of),
        np.bincount(group_of)[group_of],
    )


def _rarity(matrix: FeatureMatrix, columns: Ints) -> Floats:
    inverse_frequency = 1 + np.log((len(matrix) + 1) / (matrix.get_document_frequency()[columns, None] + 0.5))
    return np.asarray((inverse_frequency / (1 + np.log(len(matrix) + 1))) ** _RARITY_POWER, np.float32)
