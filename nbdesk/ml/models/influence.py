"""Finds the labelled messages that most influenced a message's score."""

import numpy as np

from nbdesk.core.arrays import HAM, SPAM, Ints, find_smallest_indices
from nbdesk.ml.data.feature_matrix import FeatureMatrix
from nbdesk.ml.models.linear_weights import compute_row_norms
from nbdesk.ml.models.spam_model import SpamModel


def find_influential_rows(
    matrix: FeatureMatrix, model: SpamModel, labels: Ints, row: int, count: int
) -> Ints:
    """Return up to `count` labelled rows that most support the sign of the score of `row`, strongest first.

    The contribution of each supporting feature is divided among the messages of the predicted class that have
    it. For a suspected label error, the held-out score is used.
    """
    held_out_model = model.held_out_weights.get_row_model(row)
    predicted_class = SPAM if (model.held_out_scores if held_out_model else model.scores)[row] > 0 else HAM
    class_rows = np.flatnonzero(labels[: len(model.scores)] == predicted_class)
    candidates: Ints = class_rows[class_rows != row]
    columns = matrix.get_row_columns(row)
    contributions = (held_out_model or model.weights).explain_score(
        matrix.get_row_keys(row), None
    ).key_weights * (1 if predicted_class == SPAM else -1)
    columns, contributions = columns[contributions > 0], contributions[contributions > 0]
    if not len(candidates) or not len(columns):
        return candidates[:0]
    presence = matrix.build_presence_matrix(candidates, columns)
    inverse_norms = 1 / compute_row_norms(matrix.get_row_lengths()[candidates])
    influence = inverse_norms * (presence @ (contributions / np.maximum(presence.T @ inverse_norms, 1e-12)))
    top_indices = find_smallest_indices(-influence, count)
    influential_rows: Ints = candidates[top_indices[influence[top_indices] > 0]]
    return influential_rows
