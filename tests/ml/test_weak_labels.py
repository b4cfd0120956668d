from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nbdesk.core.enums import FolderHint, LabelOrigin
from nbdesk.ml.active_learning.query_selection import select_queries
from nbdesk.ml.active_learning.stopping import assess_progress
from nbdesk.ml.models.label_noise import find_suspected_label_errors
from nbdesk.ml.models.spam_model import SpamModel
from tests.ml.mailbox import (
    build_matrix,
    build_supervision,
    generate_mailbox,
    run_review,
    sum_terms,
    train_model,
)

MAIL = generate_mailbox(1500, signal_fraction=0.4)
FOLDERS = MAIL.build_hints()
IN_JUNK = FOLDERS == FolderHint.JUNK
rows = st.tuples(
    st.sets(st.integers(0, 12), max_size=5),
    st.sampled_from([-1, -1, 0, 1]),
    st.sampled_from(LabelOrigin),
    st.sampled_from(FolderHint),
    st.booleans(),
    st.integers(0, 30),
)


@given(st.lists(rows, min_size=1, max_size=30))
def test_any_small_mailbox_has_exact_evidence_sound_questions_and_an_assessment(library):
    clues, *columns = zip(*library, strict=True)
    labels, origins, hints, correspondent, groups = map(np.array, columns)
    known = build_supervision(
        labels, origins=origins, hints=hints, correspondent=correspondent, groups=groups % len(clues)
    )
    matrix = build_matrix([dict.fromkeys(row, 1) for row in clues])
    model = train_model(matrix, known)
    asked = select_queries(matrix, model, known, np.zeros(len(clues), bool), 10)
    assert len(set(asked)) == len(asked) and FolderHint.SENT not in hints[asked]
    assert 0 <= assess_progress(model, known).to_go <= len(clues)
    if model:
        saved = SpamModel.from_bytes(model.to_bytes())
        sums = np.array([sum_terms(saved.explain_score(np.array(list(row)), None)) for row in clues])
        sums += saved.hint_weights[hints] + saved.correspondent_weight * correspondent
        assert sums == pytest.approx(model.scores, abs=1e-9)


@pytest.mark.parametrize("size", [150, 1500])
def test_folders_alone_sort_the_mail_better_than_the_provider(size):
    mail = generate_mailbox(size, signal_fraction=0.4)
    known = mail.build_unlabelled(hints=mail.build_hints())
    model = train_model(mail.matrix, known)
    assert mail.measure_error_rate(model, known.labels) < np.mean(known.weak_labels != mail.true_classes) / 2
    assert (
        model.hint_weights[FolderHint.INBOX]
        < 0
        == model.hint_weights[FolderHint.NONE]
        < model.hint_weights[FolderHint.JUNK]
    )
    assert train_model(mail.matrix, known, textbook=True) is None


def test_the_clues_alone_classify_new_mail():
    model = train_model(MAIL.matrix, MAIL.build_unlabelled(hints=FOLDERS))
    new = generate_mailbox(300, signal_fraction=0.4, seed=5)
    scores = np.array([sum_terms(model.explain_score(np.array(list(row)), None)) for row in new.rows])
    assert np.mean((scores > 0) != new.true_classes) < 0.02 and scores[new.true_classes == 0].max() < 6.2


@pytest.mark.parametrize("hints", [FOLDERS, np.zeros(1500, int)])
@pytest.mark.parametrize("origin", [LabelOrigin.IMPORT, LabelOrigin.PERSON])
def test_labelling_only_junk_does_not_turn_the_inbox_into_spam(hints, origin):
    known = replace(
        MAIL.build_unlabelled(hints=hints), labels=np.where(IN_JUNK, 1, -1), origins=np.full(1500, origin)
    )
    for model, now in run_review(MAIL, known, 2):
        assert MAIL.measure_error_rate(model, now.labels) < 0.03
        assert model.scores[(MAIL.true_classes == 0) & ~IN_JUNK].max() < 6.2


def test_wanted_mail_that_was_imported_as_spam_is_doubted():
    known = build_supervision(np.where(IN_JUNK, 1, -1), LabelOrigin.IMPORT, hints=FOLDERS)
    listed = find_suspected_label_errors(train_model(MAIL.matrix, known), known)
    lost = np.flatnonzero(IN_JUNK & (MAIL.true_classes == 0))
    assert np.isin(lost, listed).mean() > 0.8 and np.isin(listed, lost).mean() > 0.8


def test_a_label_overrules_the_hints_of_its_near_duplicates():
    newsletter = dict.fromkeys([*range(2000, 2006), *range(9000, 9030)], 1)
    matrix, hints = build_matrix([*MAIL.rows, *[newsletter] * 10]), np.append(FOLDERS, [FolderHint.JUNK] * 10)
    known = build_supervision([-1] * 1510, hints=hints, groups=np.minimum(np.arange(1510), 1500))
    assert train_model(matrix, known).scores[-1] > 0
    known.labels[1500] = 0
    assert train_model(matrix, known).scores[-1] < 0


def test_sent_mail_is_ham_and_does_not_vouch_for_the_own_address():
    own = dict.fromkeys(range(9000, 9010), 1)
    sent = [row | own for row in generate_mailbox(200, signal_fraction=0.4, seed=3).rows]
    matrix, hints = build_matrix([*MAIL.rows, *sent]), np.append(FOLDERS, [FolderHint.SENT] * 200)
    model = train_model(matrix, build_supervision([-1] * 1700, hints=hints))
    assert model.scores[1500:].max() < -5
    assert not model.explain_score(np.array(list(own)), None).key_weights.any()


def test_having_written_to_the_sender_counts_for_a_message():
    known = MAIL.build_unlabelled(hints=FOLDERS)
    row = int(np.flatnonzero(MAIL.true_classes == 0)[5])
    before = train_model(MAIL.matrix, known).scores[row]
    assert (
        train_model(MAIL.matrix, replace(known, correspondent=np.arange(1500) == row)).scores[row]
        < before - 2
    )


@pytest.mark.parametrize("in_junk", [0, 5])
def test_an_inbox_that_nothing_has_sorted_is_learned_from_answers(in_junk):
    hints = np.full(1500, FolderHint.INBOX)
    hints[np.flatnonzero(MAIL.true_classes)[:in_junk]] = FolderHint.JUNK
    (first, known), *_, (last, answered) = run_review(MAIL, MAIL.build_unlabelled(hints=hints), 8)
    assert assess_progress(first, known).wrong is None
    assert MAIL.measure_error_rate(last, answered.labels) < 0.03


def test_confirming_the_missed_spam_leaves_the_model_as_sure_as_it_was():
    known = MAIL.build_unlabelled(hints=FOLDERS)
    before = train_model(MAIL.matrix, known)
    pile = ~IN_JUNK & (before.scores > np.median(before.scores[~IN_JUNK & (MAIL.true_classes == 1)]))
    confirmed = replace(known, labels=np.where(pile, 1, -1), origins=np.full(1500, LabelOrigin.ACCEPTED))
    after = train_model(MAIL.matrix, confirmed)
    assert after.hint_weights == pytest.approx(before.hint_weights, abs=0.1)
    assert np.median(after.scores / before.scores) == pytest.approx(1, abs=0.05)
