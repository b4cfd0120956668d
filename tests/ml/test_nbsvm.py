import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.sparse import random_array

from nbdesk.core.arrays import apply_sigmoid
from nbdesk.ml.model_settings import CUTOFFS_BY_CAUTION, DEFAULT_CAUTION
from nbdesk.ml.models import calibration
from nbdesk.ml.models.nbsvm import solver
from nbdesk.ml.models.spam_model import SpamModel
from tests.ml.mailbox import build_matrix, build_text_matrix, generate_mailbox, sum_terms, train_on_labels

HAM_BELOW, SPAM_ABOVE = CUTOFFS_BY_CAUTION[DEFAULT_CAUTION]
MAIL = generate_mailbox(1500)
KINDS = ["auto", "multinomial", "bernoulli"]
rows = st.tuples(
    st.dictionaries(st.integers(0, 12), st.integers(1, 3), max_size=5),
    st.integers(-1, 1),
    st.booleans(),
    st.integers(0, 1),
)


@given(st.lists(rows, min_size=2, max_size=9), st.sampled_from(KINDS), st.booleans())
def test_any_small_library_gives_scores_that_the_saved_evidence_adds_up_to(library, kind, textbook):
    clues, labels, trusted, groups = zip(*library, strict=True)
    model = train_on_labels(
        build_matrix(clues), labels, np.array(trusted), np.array(groups), kind=kind, textbook=textbook
    )
    if not {0, 1} <= set(labels):
        assert model is None
        return
    saved = SpamModel.from_bytes(model.to_bytes())
    sums = [
        sum_terms(saved.explain_score(np.array(list(row)), np.array(list(row.values())))) for row in clues
    ]
    assert sums == pytest.approx(model.scores, abs=1e-9)
    assert np.array_equal(np.isfinite(saved.held_out_scores), np.array(labels) >= 0)
    assert saved.name == model.name


@pytest.mark.parametrize("kind", KINDS)
def test_it_learns_which_clues_are_spammy(kind):
    labels = MAIL.label_first(150)
    model = train_on_labels(MAIL.matrix, labels, kind=kind)
    assert model.name == ("Bernoulli, refined" if kind == "bernoulli" else "Multinomial, refined")
    assert MAIL.measure_error_rate(model, labels) < 0.02
    strongest = model.keys[np.argsort(model.coefficients)]
    assert set(strongest[:20] // 1000) == {1} and set(strongest[-20:] // 1000) == {2}
    assert np.array_equal(model.scores, train_on_labels(MAIL.matrix, labels, kind=kind).scores)


def test_two_labels_lean_the_right_way_but_stay_unsure():
    texts = ["免费发票优惠代开", "明天开会讨论论文", "本公司优惠代开发票", "论文明天再讨论吧"]
    scores = train_on_labels(build_text_matrix(texts), [1, 0, -1, -1]).scores
    assert scores[3] < 0 < scores[2] < SPAM_ABOVE
    scores = train_on_labels(MAIL.matrix, MAIL.label_first(2)).scores
    assert scores.max() < SPAM_ABOVE and np.mean(scores > HAM_BELOW) > 0.7


def test_unlabelled_mail_helps():
    labels = MAIL.label_first(30)
    alone = train_on_labels(build_matrix(MAIL.rows[:30]), labels[:30])
    leanings = [sum_terms(alone.explain_score(np.array(list(row)), None)) > 0 for row in MAIL.rows]
    assert (
        MAIL.measure_error_rate(train_on_labels(MAIL.matrix, labels), labels)
        < np.mean(leanings != MAIL.true_classes) / 2
    )


def test_a_kind_without_a_label_does_not_convict_itself():
    labels = [*MAIL.label_first(100), *[-1] * 20]
    issues = [dict.fromkeys([*range(2000, 2004), *range(9000, 9040), 9100 + each], 1) for each in range(20)]
    alone = train_on_labels(build_matrix([*MAIL.rows, issues[0]]), labels[:1501]).scores[-1]
    together = train_on_labels(build_matrix([*MAIL.rows, *issues]), labels).scores[1500:]
    assert alone > 0 and together.max() < alone + 1


def test_self_training_does_not_swallow_a_rare_class():
    mail = generate_mailbox(2000, class_priors=(0.95, 0.05), signal_fraction=0.4)
    labels = mail.label_first(200)
    called_spam = train_on_labels(mail.matrix, labels).scores > 0
    assert (
        called_spam[mail.true_classes == 1].mean() > 0.8 and called_spam[mail.true_classes == 0].mean() < 0.01
    )


def test_probabilities_mean_what_they_say():
    mail = generate_mailbox(4000, signal_fraction=0.1)
    scores = train_on_labels(mail.matrix, mail.label_first(600)).scores[600:]
    sureness, right = apply_sigmoid(np.abs(scores)), (scores > 0) == mail.true_classes[600:]
    for low, high in ((0.6, 0.8), (0.8, 0.95), (0.95, 1)):
        band = (low < sureness) & (sureness <= high)
        assert band.sum() > 200 and right[band].mean() == pytest.approx(sureness[band].mean(), abs=0.05)


def test_random_labels_are_not_fitted_when_held_out_and_give_no_confidence():
    labels = np.where(np.arange(1500) < 400, np.random.default_rng(1).integers(2, size=1500), -1)
    model = train_on_labels(MAIL.matrix, labels)
    assert np.mean((model.held_out_scores[:400] > 0) == labels[:400]) < 0.58
    assert np.abs(model.scores[400:]).max() < 1.4


def test_accepted_labels_count_but_cannot_outvote_the_person():
    labels = MAIL.label_first(400)
    trusted, wrongly_accepted = np.arange(1500) < 100, np.arange(100, 130)
    without = train_on_labels(MAIL.matrix, MAIL.label_first(100))
    assert not np.allclose(train_on_labels(MAIL.matrix, labels, trusted).scores, without.scores)
    labels[wrongly_accepted] ^= 1
    held_out = train_on_labels(MAIL.matrix, labels, trusted).held_out_scores
    assert np.mean(((held_out > 0) == MAIL.true_classes)[wrongly_accepted]) > 0.9


@pytest.mark.parametrize("textbook", [False, True])
def test_an_ignored_clue_has_no_weight(textbook):
    model = train_on_labels(MAIL.matrix, MAIL.label_first(100), ignored=[2000, 77777], textbook=textbook)
    ignored, kept = model.explain_score(np.array([2000, 2001]), None).key_weights
    assert ignored == 0 < kept


def test_among_very_many_labels_a_correction_still_counts():
    size, chance = 42_000, np.random.default_rng(0)
    truth = np.arange(size) % 2
    keys = 1000 * (truth[:, None] + 1) + 10 * np.arange(6) + chance.integers(10, size=(size, 6))
    newsletter = dict.fromkeys([2000, 2010, 2020, *range(9000, 9020)], 1)
    matrix = build_matrix([*(dict.fromkeys(row, 1) for row in keys.tolist()), newsletter, newsletter])
    labels = [*truth, -1, -1]
    before = train_on_labels(matrix, labels)
    assert np.mean((before.held_out_scores[:size] > 0) == truth) > 0.98
    labels[-2] = 0
    assert train_on_labels(matrix, labels).scores[-1] < 0 < before.scores[-1]


def test_the_correction_reaches_the_minimum_that_it_states():
    chance = np.random.default_rng(0)
    values = random_array((20, 30), density=0.1, format="csr", rng=chance)
    base, variance = chance.normal(size=(30, 1)), chance.random((30, 1)) + 0.1
    variance /= np.mean(values.power(2) @ variance)
    signs, costs = chance.choice([-1.0, 1.0], (20, 1)), 5 * chance.random((20, 1))

    def objective(point):
        weights, start = point[:-1, None], point[-1]
        short = np.maximum(1 - signs * (values @ weights + start), 0)
        return np.sum((weights - base) ** 2 / variance) + start**2 / 0.01 + np.sum(costs * short**2)

    found = np.append(*solver.correct(values, base, variance, signs, costs, steps=60))
    assert found == pytest.approx(minimize(objective, np.zeros(31)).x, abs=1e-3)


@pytest.mark.parametrize("slips", [0.0, 0.05])
def test_calibration_recovers_a_known_line_and_the_rate_of_slips(slips):
    chance = np.random.default_rng(0)
    scores = chance.normal(size=20_000)
    classes = (chance.random(20_000) < apply_sigmoid(5 * scores - 1)) ^ (chance.random(20_000) < slips)
    line = calibration.calibrate(scores, classes.astype(np.int8), np.ones(20_000), np.zeros(20_000, bool))
    assert (line.slope, line.shift) == pytest.approx((5, -1), rel=0.1)
    assert line.slip_rate == pytest.approx(slips, abs=0.005)


def test_only_labels_that_are_harder_than_the_rest_sharpen_the_scores():
    scores = np.linspace(-1, 1, 200)
    assert calibration.selection_correction(7, 200, scores, np.tile(scores, 5)) == 7
    assert calibration.selection_correction(7, 200, scores / 4, np.tile(scores, 5)) > 14
