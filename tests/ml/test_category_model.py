"""The multinomial naive Bayes model that suggests categories."""

import numpy as np

from nbdesk.ml.models.category_model import train_category_model
from tests.ml.mailbox import generate_mailbox, sum_terms

MAIL = generate_mailbox(900, class_priors=(0.55, 0.15, 0.15, 0.15), signal_fraction=0.8)


def label_examples(*counts):
    """Return classes with `counts[i]` labelled examples of class i, and -1 elsewhere."""
    classes = np.full(900, -1, np.int16)
    for class_id, count in enumerate(counts):
        classes[np.flatnonzero(MAIL.true_classes == class_id)[:count]] = class_id
    return classes


def test_small_categories_keep_recall_under_class_imbalance():
    model = train_category_model(MAIL.matrix, label_examples(200, 6, 6, 6))
    for class_id in range(4):
        assert np.mean(model.best_classes[MAIL.true_classes == class_id] == class_id) > 0.7


def test_explanation_favours_higher_ranked_class():
    model = train_category_model(MAIL.matrix, label_examples(9, 0, 9, 9))
    assert set(model.best_classes) | set(model.second_classes) == {0, 2, 3}
    for row in range(50):
        keys, best, second = MAIL.matrix.get_row_keys(row), model.best_classes[row], model.second_classes[row]
        third = 5 - best - second
        assert sum_terms(model.explain_score(keys, None, best, second)) > 0
        assert sum_terms(model.explain_score(keys, None, second, third)) > 0


def test_single_class_gives_no_model():
    assert train_category_model(MAIL.matrix, label_examples(0, 9)) is None
