"""The linear form that every trained model is reduced to, which yields both scores and explanations."""

from dataclasses import dataclass

import numpy as np

from nbdesk.core.arrays import Floats, Ints, Keys
from nbdesk.ml.data.feature_matrix import FeatureMatrix


@dataclass(frozen=True, slots=True, eq=False)
class Explanation:
    """The additive terms of one message's score."""

    key_weights: Floats
    """(keys,): the contribution of each key; 0 for a key that is unknown to the model."""
    intercept: float
    """The score before any feature is counted."""
    absent_weight: float | None
    """The total contribution of absent features. Only the textbook Bernoulli model has one."""


@dataclass(frozen=True, slots=True, eq=False)
class LinearModel:
    """score = intercept + sum(coefficient * count) / norm + the sum of `absent_coefficients` of absent keys.

    The arrays are (features,) unless stated.
    """

    keys: Keys
    """Ascending."""
    coefficients: Floats
    intercept: float
    uses_counts: bool = False
    """Whether features are weighted by term count rather than by presence."""
    idf: Floats | None = None
    """Set for TF-IDF, where the norm is the L2 norm of idf * count. `coefficients` already include it."""
    normalizes_length: bool = False
    """Whether the norm is `compute_row_norms` of the feature count. Without this or `idf`, it is 1."""
    absent_coefficients: Floats | None = None
    """The contribution of each feature when it is absent, for the textbook Bernoulli model."""
    feature_probabilities: Floats | None = None
    """(2, features): a textbook model's P(feature | ham) and P(feature | spam), for display."""
    absent_weight: float | None = None
    """In a model for one message only, the precomputed total that replaces `absent_coefficients`."""

    def explain_score(self, keys: Keys, counts: Ints | None) -> Explanation:
        """Return the terms of the score of a message with unique `keys` and their `counts`, both (keys,)."""
        keys = np.asarray(keys, np.uint32)
        values = (
            np.asarray(counts, np.float64) if self.uses_counts and counts is not None else np.ones(len(keys))
        )
        key_weights = self._look_up_values(self.coefficients, keys) * values
        if self.idf is not None:
            key_weights /= np.linalg.norm(self._look_up_values(self.idf, keys) * values) or 1.0
        if self.normalizes_length:
            key_weights /= compute_row_norms(np.array(len(keys)))
        absent_weight = self.absent_weight
        if self.absent_coefficients is not None:
            absent_weight = float(
                self.absent_coefficients.sum() - self._look_up_values(self.absent_coefficients, keys).sum()
            )
        return Explanation(key_weights, self.intercept, absent_weight)

    def compute_scores(self, matrix: FeatureMatrix, columns: Ints) -> Floats:
        """Return the score of every row of `matrix`, (messages,). `columns` has the column of each key."""

        def sum_per_row(values: Floats, power: int) -> Floats:
            column_values = np.zeros(matrix.vocabulary.size)
            column_values[columns] = values
            return matrix.dot(column_values, power * self.uses_counts)

        scores = sum_per_row(self.coefficients, 1)
        if self.idf is not None:
            squared_norms = sum_per_row(self.idf**2, 2)
            scores /= np.sqrt(np.where(squared_norms > 0, squared_norms, 1.0))
        if self.normalizes_length:
            scores /= compute_row_norms(matrix.get_row_lengths())
        if self.absent_coefficients is not None:
            scores += self.absent_coefficients.sum() - sum_per_row(self.absent_coefficients, 0)
        return scores + self.intercept

    def get_coefficients(self, keys: Keys) -> Floats:
        """Return the coefficient of each of `keys`, or 0 for an unknown key."""
        return self._look_up_values(self.coefficients, keys)

    def get_probabilities(self, keys: Keys) -> Floats | None:
        """Return (2, keys) probabilities, 0 for an unknown key, or None unless this is a textbook model."""
        return (
            None
            if self.feature_probabilities is None
            else np.stack(
                [
                    self._look_up_values(class_probabilities, keys)
                    for class_probabilities in self.feature_probabilities
                ]
            )
        )

    def _look_up_values(self, values: Floats, keys: Keys) -> Floats:
        """Return the entry of `values`, (features,), for each of `keys`, or 0 for an unknown key."""
        if not len(self.keys):
            return np.zeros(len(keys))
        indices = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        return np.where(self.keys[indices] == keys, values[indices].astype(np.float64), 0.0)


def compute_row_norms(feature_counts: Ints) -> Floats:
    """Return sqrt(`feature_counts` + 1), the divisor that scales a binary row to about unit L2 norm."""
    return np.asarray(np.sqrt(feature_counts + 1.0))


def sort_columns_by_key(matrix: FeatureMatrix, columns: Ints) -> tuple[Keys, Ints]:
    """Return the keys of `columns`, ascending, and the permutation of `columns` that sorts them so."""
    # Sorting packed (key, index) integers is several times faster than argsort.
    packed = matrix.vocabulary.keys[columns].astype(np.uint64) << np.uint64(32)
    packed |= np.arange(len(columns), dtype=np.uint64)
    packed.sort()
    return (packed >> np.uint64(32)).astype(np.uint32), packed.astype(np.uint32).astype(np.intp)
