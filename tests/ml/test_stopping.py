from dataclasses import fields, replace

import numpy as np
import pytest
from sklearn.metrics import confusion_matrix

from nbdesk.core.enums import LabelOrigin
from nbdesk.ml.active_learning.stopping import assess_progress
from nbdesk.ml.evaluation.metrics import compute_confusion_matrix
from tests.ml.mailbox import build_matrix, build_supervision, generate_mailbox, run_review, train_model


@pytest.mark.parametrize(
    ("shares", "hinted"), [((0.6, 0.4), False), ((0.6, 0.4), True), ((0.98, 0.02), False)]
)
def test_the_interval_holds_the_truth_and_done_means_that_each_class_is_found(shares, hinted):
    mail = generate_mailbox(1500, shares, signal_fraction=0.35)
    start = mail.build_unlabelled(hints=mail.build_hints()) if hinted else mail.build_unlabelled()
    for model, known in run_review(mail, start, 20):
        found = assess_progress(model, known)
        if found.wrong:
            right = np.where(known.labels >= 0, known.labels, model.scores > 0) == mail.true_classes
            assert found.wrong.low <= 1 - right.mean() <= found.wrong.high
        if found.is_done:
            break
    assert found.is_done and found.wrong.high - found.wrong.low < 0.04
    assert min(right[mail.true_classes == each].mean() for each in (0, 1)) >= 0.9

    new = generate_mailbox(10, shares, signal_fraction=0.35, seed=9)
    more = new.build_unlabelled(groups=np.arange(1500, 1510))
    grown = replace(
        known, **{f.name: np.append(getattr(known, f.name), getattr(more, f.name)) for f in fields(known)}
    )
    assert assess_progress(train_model(build_matrix([*mail.rows, *new.rows]), grown), grown).is_done


def test_a_few_labels_give_no_estimate_and_imported_ones_are_no_answers():
    mail = generate_mailbox(600)
    known = build_supervision(mail.label_first(12), LabelOrigin.IMPORT)
    found = assess_progress(train_model(mail.matrix, known), known)
    assert found.wrong is None and not found.is_done


def test_a_fully_labelled_data_set_is_done_and_has_a_table_of_all_of_it():
    mail = generate_mailbox(600, signal_fraction=0.15)
    known = build_supervision(mail.true_classes, LabelOrigin.IMPORT)
    model = train_model(mail.matrix, known)
    table = compute_confusion_matrix(model.held_out_scores, known.labels)
    cells = [[each.called_ham, each.called_spam] for each in (table.ham, table.spam)]
    assert cells == confusion_matrix(mail.true_classes, model.held_out_scores > 0).tolist()
    assert 0.8 < table.accuracy.value < 1 and assess_progress(model, known).is_done
