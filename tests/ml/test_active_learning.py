from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nbdesk.ml.active_learning.query_selection import select_queries
from nbdesk.ml.data.similarity import select_novel
from tests.ml.mailbox import (
    build_matrix,
    build_supervision,
    generate_mailbox,
    run_review,
    train_model,
    train_on_labels,
)

rows = st.tuples(
    st.sets(st.integers(0, 9), max_size=4),
    st.sampled_from([-1, -1, -1, 0, 1]),
    st.integers(0, 40),
    st.booleans(),
)


def answered(mail, rounds):
    *_, (model, known) = run_review(mail, mail.build_unlabelled(), rounds)
    return known.labels, model


@given(st.lists(rows, min_size=1, max_size=60), st.integers(0, 40))
def test_each_open_message_is_asked_once_and_near_copies_last(library, count):
    matrix = build_matrix([dict.fromkeys(row[0], 1) for row in library])
    labels, groups, skipped = (np.array(column) for column in list(zip(*library, strict=True))[1:])
    groups %= len(library)
    known = build_supervision(labels, groups=groups, confirmed=labels >= 0)
    asked = select_queries(matrix, train_model(matrix, known), known, skipped, count).tolist()
    is_open = (labels < 0) & ~skipped
    assert len(set(asked)) == len(asked) == min(count, is_open.sum())
    assert is_open[asked].all()
    fresh = set(groups[is_open]) - set(groups[~is_open])
    first = groups[asked[: len(fresh)]]
    assert len(set(first)) == len(first) and set(first) <= fresh


def test_a_rare_class_is_found_in_the_first_round():
    for seed in range(5):
        labels, _ = answered(
            generate_mailbox(900, class_priors=(0.98, 0.02), signal_fraction=0.8, seed=seed), 1
        )
        assert (labels == 1).any()


def test_chosen_labels_teach_more_than_as_many_random_ones():
    mail = generate_mailbox(1200, signal_fraction=0.25)
    labels, model = answered(mail, 10)
    random = mail.label_first(100)
    assert mail.measure_error_rate(model, labels) < 0.6 * mail.measure_error_rate(
        train_on_labels(mail.matrix, random), random
    )


@pytest.mark.parametrize(("shares", "rare"), [((0.98, 0.02), 1), ((0.02, 0.98), 0)])
def test_most_of_a_rare_class_is_found_and_little_else_leans_its_way(shares, rare):
    mail = generate_mailbox(1500, shares, signal_fraction=0.5)
    labels, model = answered(mail, 6)
    taken = np.where(labels >= 0, labels, model.scores > 0) == rare
    assert taken[mail.true_classes == rare].mean() > 0.9 and taken[mail.true_classes != rare].mean() < 0.005


def test_a_slip_is_asked_about_again_until_it_is_confirmed():
    mail, nothing = generate_mailbox(600, signal_fraction=0.5), np.zeros(600, bool)
    labels = mail.label_first(100)
    labels[50] ^= 1
    known = build_supervision(labels)
    for confirmed in (nothing, np.arange(600) == 50):
        known = replace(known, confirmed=confirmed)
        asked = select_queries(mail.matrix, train_model(mail.matrix, known), known, nothing, 10)
        assert (50 in asked) != confirmed[50]


def test_kinds_without_a_label_are_asked_about_largest_first():
    mail = generate_mailbox(300, signal_fraction=0.5)
    small, large = (
        [dict.fromkeys(range(first, first + 30), 1)] * size for first, size in ((7000, 8), (8000, 20))
    )
    matrix = build_matrix([*mail.rows, *small, *large])
    first, second = select_novel(matrix, np.arange(250, 328), np.arange(250), 2)
    assert 300 <= second < 308 <= first


def test_with_slips_most_spam_is_called_spam_and_no_ham():
    mail = generate_mailbox(1500, signal_fraction=0.4)
    for model, known in run_review(mail, mail.build_unlabelled(), 20, label_error_rate=0.05):
        called = (model.scores > 6.2 if model else np.zeros(1500, bool))[known.labels < 0]
        truth = mail.true_classes[known.labels < 0]
        assert called[truth == 0].mean() <= 0.002
    assert called[truth == 1].mean() > 0.9
