"""Stratified group k-fold assignment for cross-validation."""

import numpy as np

from nbdesk.core.arrays import Ints, hash_integers

FOLD_COUNT = 5
"""The usual trade-off: each model trains on 80% of the labels, and each fold costs one more model."""


def assign_folds(classes: Ints, groups: Ints, fold_count: int = FOLD_COUNT, seed: int = 0) -> Ints:
    """Return the fold of each message. `classes`, `groups` and the result are (messages,).

    A near-duplicate group stays in one fold, and each class is spread over all folds.
    """
    group_ids, first_rows, group_indices = np.unique(groups, return_index=True, return_inverse=True)
    order = np.lexsort((hash_integers(hash_integers(group_ids) + seed), classes[first_rows]))
    fold_of_group = np.empty(len(group_ids), np.intp)
    fold_of_group[order] = np.arange(len(group_ids)) % fold_count
    return fold_of_group[group_indices]
