"""Templated messages give the SVM a low-rank kernel, on which it converges before its last step."""

import numpy as np
import pytest

from nbdesk.core.enums import FolderHint
from nbdesk.features.extraction import extract_features
from nbdesk.features.scheme import FeatureScheme
from nbdesk.mail.parser import parse_message
from nbdesk.ml.data.feature_matrix import FeatureMatrix
from nbdesk.ml.data.near_duplicates import group_near_duplicates
from tests.ml.mailbox import build_supervision, train_model

TEMPLATE = "From: a@example.org\nSubject: m {0}\nMessage-ID: <{0}@x>\n\nbody {0}\n"


@pytest.mark.parametrize("inbox_count", [700, 1100, 1500])
def test_one_template_in_inbox_and_junk_gives_finite_scores(inbox_count: int) -> None:
    block = extract_features(
        [parse_message(TEMPLATE.format(index).encode()) for index in range(2200)], FeatureScheme()
    )
    matrix = FeatureMatrix()
    matrix.append_rows(block.row_lengths, block.keys, block.counts)
    hints = np.where(np.arange(2200) < inbox_count, FolderHint.INBOX, FolderHint.JUNK)
    model = train_model(
        matrix, build_supervision([-1] * 2200, hints=hints, groups=group_near_duplicates(block.signatures))
    )
    assert np.abs(model.scores).max() < 20
