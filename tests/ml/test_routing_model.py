"""The precision and recall of the routing model."""

import numpy as np
import pytest

from nbdesk.ml.models.routing_model import CategoryExamples, RoutingModel, train_routing_model
from tests.ml.mailbox import generate_mailbox

MAIL = generate_mailbox(1500, class_priors=(0.4, 0.1, 0.25, 0.25), signal_fraction=0.8)
ROWS = np.arange(1500)
IS_NEW = ROWS >= 1000


def train_and_route(is_example) -> tuple[RoutingModel, np.ndarray]:
    """Return a model for category 2 and the new rows that it routes. Class 1 is absent from training."""
    classes = np.where(IS_NEW | (MAIL.true_classes == 1), -1, 2 * is_example)
    examples = CategoryExamples(classes, classes == 0, ROWS < 0)
    model = train_routing_model(MAIL.matrix, examples, [2], classes, ROWS)
    return model, np.array(
        [row for row in ROWS[IS_NEW] if model.predict_category(MAIL.matrix.get_row_keys(row))], int
    )


@pytest.mark.parametrize(("unsorted_tenths", "min_recall"), [(0, 0.9), (3, 0.3)])
def test_routing_is_precise_despite_unsorted_positives(unsorted_tenths, min_recall):
    model, rows = train_and_route((MAIL.true_classes == 2) & (unsorted_tenths <= ROWS % 10))
    assert np.mean(MAIL.true_classes[rows] == 2) >= 0.98
    recall = len(rows) / np.sum(IS_NEW & (MAIL.true_classes == 2))
    assert recall > min_recall and model.recall[0] == pytest.approx(recall, abs=0.2)


@pytest.mark.parametrize("stride", [3, 10, 50])
def test_category_of_unrelated_mail_is_never_predicted(stride):
    assert not len(train_and_route(ROWS % stride == 0)[1])
