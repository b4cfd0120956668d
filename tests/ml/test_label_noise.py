import numpy as np

from nbdesk.ml.models.label_noise import find_suspected_label_errors
from tests.ml.mailbox import build_supervision, generate_mailbox, run_review, train_on_labels

MAIL = generate_mailbox(600, signal_fraction=0.5)
APART = np.arange(600)


def test_flipped_labels_come_first_and_clean_ones_give_a_short_list():
    assert (
        len(
            find_suspected_label_errors(
                train_on_labels(MAIL.matrix, MAIL.true_classes), build_supervision(MAIL.true_classes)
            )
        )
        <= 2
    )
    labels, flipped = MAIL.true_classes.copy(), np.arange(10, 600, 50)
    labels[flipped] ^= 1
    model = train_on_labels(MAIL.matrix, labels)
    assert set(find_suspected_label_errors(model, build_supervision(labels))[:12]) == set(flipped)
    assert 10 not in find_suspected_label_errors(model, build_supervision(labels, confirmed=APART == 10))


def test_the_smaller_side_of_look_alikes_labelled_both_ways_is_doubted():
    ham, spam = (np.flatnonzero(MAIL.true_classes == each) for each in (0, 1))
    groups = APART.copy()
    groups[[*ham[:3], spam[0]]] = ham[0]
    groups[[ham[5], spam[5]]] = ham[5]
    model = train_on_labels(MAIL.matrix, MAIL.true_classes, groups=groups)
    added = set(
        find_suspected_label_errors(model, build_supervision(MAIL.true_classes, groups=groups))
    ) - set(find_suspected_label_errors(model, build_supervision(MAIL.true_classes)))
    assert added == {spam[0], ham[5], spam[5]}


def test_right_answers_are_not_doubted_for_being_hard_cases():
    mail = generate_mailbox(1500, signal_fraction=0.15)
    *_, (model, known) = run_review(mail, mail.build_unlabelled(), 12)
    contradicted = (model.held_out_scores > 0) != known.labels
    assert contradicted[known.has_trusted_label].sum() > max(
        15, 5 * len(find_suspected_label_errors(model, known))
    )
