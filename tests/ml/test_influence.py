"""Tracing a score to the labelled messages that influenced it."""

import numpy as np
import pytest

from nbdesk.ml.models.influence import find_influential_rows
from tests.ml.mailbox import build_text_matrix, train_on_labels


@pytest.mark.parametrize("textbook", [False, True])
def test_rows_sharing_decisive_features_rank_first(textbook):
    texts = [
        "cheap watches for sale",
        "win the lottery prize claim for cash",
        "minutes of the budget meeting",
        "lunch on friday",
        "claim the lottery prize",
        "budget meeting moved",
        "zzz",
    ]
    matrix, labels = build_text_matrix(texts, textbook), np.array([1, 1, 0, 0, -1, -1, -1])
    model = train_on_labels(matrix, labels, textbook=textbook)
    influential_rows = [find_influential_rows(matrix, model, labels, row, 3).tolist() for row in (4, 5, 1, 6)]
    assert influential_rows == [[1], [2], [0], []]
