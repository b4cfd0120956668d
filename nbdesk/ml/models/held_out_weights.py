"""Score contributions of selected labelled messages, from the cross-validation models that excluded them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nbdesk.core.arrays import Floats, Ints, Keys
from nbdesk.ml.data.feature_matrix import FeatureMatrix
from nbdesk.ml.models.linear_weights import LinearModel


class HeldOutContributions(NamedTuple):
    """Per-message contributions in CSR layout. The five fold models are too large to keep whole."""

    rows: Ints = np.empty(0, np.intp)
    intercepts: Floats = np.empty(0)
    """(rows,)."""
    absent_weights: Floats = np.empty(0)
    """(rows,): the total contribution of absent features, or NaN."""
    indptr: Ints = np.zeros(1, np.intp)
    """(rows + 1,): the offset of each row's entries in `keys` and `weights`."""
    keys: Keys = np.empty(0, np.uint32)
    weights: Floats = np.empty(0)

    @classmethod
    def from_models(
        cls, matrix: FeatureMatrix, rows: Ints, get_held_out_model: Callable[[int], LinearModel]
    ) -> HeldOutContributions:
        """Explain each of `rows` with `get_held_out_model(row)`, the model that was trained without it."""
        if not len(rows):
            return cls()
        rows, explanations = np.sort(rows), []
        keys: list[Keys] = []
        for chunk in matrix.iter_chunks(rows):
            for low, high in zip(chunk.indptr, chunk.indptr[1:], strict=False):
                row_keys = matrix.vocabulary.keys[chunk.indices[low:high]]
                order = np.argsort(row_keys)
                explanations.append(
                    get_held_out_model(int(rows[len(keys)])).explain_score(
                        row_keys[order], chunk.data[low:high][order]
                    )
                )
                keys.append(row_keys[order])
        return cls(
            rows,
            np.array([explanation.intercept for explanation in explanations]),
            np.array(
                [
                    np.nan if explanation.absent_weight is None else explanation.absent_weight
                    for explanation in explanations
                ]
            ),
            np.cumsum([0, *map(len, keys)]),
            np.concatenate(keys),
            np.concatenate([explanation.key_weights for explanation in explanations], dtype=np.float32),
        )

    def get_row_model(self, row: int) -> LinearModel | None:
        """Return a model that is valid only for `row`, or None if that row is not stored."""
        for index in np.flatnonzero(self.rows == row).tolist():
            entries, absent_weight = slice(*self.indptr[index : index + 2]), float(self.absent_weights[index])
            intercept = float(self.intercepts[index])
            return LinearModel(
                self.keys[entries],
                self.weights[entries],
                intercept,
                absent_weight=None if np.isnan(absent_weight) else absent_weight,
            )
        return None
