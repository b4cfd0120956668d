"""The textbook naive Bayes models, against scikit-learn and reference results."""

import numpy as np
import pytest
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import BernoulliNB, MultinomialNB

from nbdesk.core.arrays import apply_sigmoid
from nbdesk.features.descriptions import hash_term
from nbdesk.features.scheme import FeatureScheme
from nbdesk.ml.data.folds import assign_folds
from nbdesk.ml.data.submatrix import build_submatrix
from nbdesk.ml.model_settings import ModelSettings
from nbdesk.ml.models import textbook
from nbdesk.ml.models.spam_model import SpamModel
from tests.ml.mailbox import build_text_matrix, generate_mailbox, sum_terms, train_on_labels

VARIANTS = [
    ("bernoulli", "counts"),
    *(("multinomial", weighting) for weighting in ("counts", "presence", "tfidf")),
]


def predict_with_sklearn(mail, train_rows, kind, weighting, alpha=1.0, smoothed_prior=False):
    """Return scikit-learn's joint log-probabilities, (messages, classes), after fitting on `train_rows`."""
    values = DictVectorizer(sparse=False).fit_transform(
        [{str(key): count for key, count in row.items()} for row in mail.rows]
    )
    values = values[:, values[train_rows].any(axis=0)]
    if weighting == "presence":
        values = values > 0
    if weighting == "tfidf":
        values = TfidfTransformer().fit(values[train_rows]).transform(values)
    class_counts = np.bincount(mail.true_classes[train_rows]) + smoothed_prior
    model = (BernoulliNB if kind == "bernoulli" else MultinomialNB)(
        alpha=alpha, class_prior=class_counts / class_counts.sum()
    )
    return model.fit(values[train_rows], mail.true_classes[train_rows]).predict_joint_log_proba(values)


@pytest.mark.parametrize(("kind", "weighting"), VARIANTS)
@pytest.mark.parametrize(("alpha", "smoothed_prior"), [(1.0, False), (0.05, True)])
def test_scores_and_evidence_agree_with_scikit_learn(kind, weighting, alpha, smoothed_prior):
    mail = generate_mailbox(80)
    labels = mail.label_first(30)
    settings = {"kind": kind, "weighting": weighting, "alpha": alpha, "smoothed_prior": smoothed_prior}
    model = train_on_labels(mail.matrix, labels, textbook=True, **settings)
    expected = np.diff(predict_with_sklearn(mail, labels >= 0, **settings))[:, 0]
    assert model.scores == pytest.approx(expected, abs=1e-9)
    explanations = [
        model.explain_score(np.array(list(row)), np.array(list(row.values()))) for row in mail.rows
    ]
    assert [sum_terms(explanation) for explanation in explanations] == pytest.approx(expected, abs=1e-9)
    assert (explanations[0].absent_weight is not None) == (kind == "bernoulli")

    fold_rows = np.flatnonzero(assign_folds(labels[:30], np.arange(30)) == 0)
    expected_held_out = np.diff(
        predict_with_sklearn(mail, np.setdiff1d(np.arange(30), fold_rows), **settings)
    )[:, 0]
    assert model.held_out_scores[fold_rows] == pytest.approx(expected_held_out[fold_rows], abs=1e-4)


@pytest.mark.parametrize(("kind", "weighting"), VARIANTS)
def test_multiclass_agrees_with_scikit_learn(kind, weighting):
    mail = generate_mailbox(90, class_priors=(0.4, 0.3, 0.2, 0.1))
    labels = mail.label_first(50)
    word_counts = build_submatrix(mail.matrix, np.arange(90), np.arange(mail.matrix.vocabulary.size))
    training_counts = textbook.count_training_set(word_counts, labels, ModelSettings(kind, True, weighting))
    assert training_counts.predict_joint_log_proba(word_counts, [0.5])[0] == pytest.approx(
        predict_with_sklearn(mail, labels >= 0, kind, weighting, 0.5), abs=1e-9
    )


def test_tuning_selects_alpha_with_best_held_out_accuracy():
    mail = generate_mailbox(300, class_priors=(0.9, 0.1), signal_fraction=0.15)

    def train_with_alpha(alpha) -> SpamModel:
        return train_on_labels(mail.matrix, mail.true_classes, textbook=True, kind="bernoulli", alpha=alpha)

    correct_counts = {
        alpha: np.sum((train_with_alpha(alpha).held_out_scores > 0) == mail.true_classes)
        for alpha in textbook.ALPHA_GRID
    }
    best_alpha, tuned_model = max(correct_counts, key=correct_counts.get), train_with_alpha(None)
    assert correct_counts[best_alpha] > correct_counts[1.0]
    assert tuned_model.name == f"Bernoulli, textbook, α tuned to {best_alpha:g}"
    assert np.array_equal(tuned_model.scores, train_with_alpha(best_alpha).scores)


def test_bernoulli_matches_worked_example():
    texts = ["buy cheap now", "limited offer buy", "meet me now", "let's catch up", "buy now"]
    model = train_on_labels(
        build_text_matrix(texts, textbook=True), [1, 1, 0, 0, -1], textbook=True, kind="bernoulli"
    )
    keys = [key for word in ("buy", "now") for key in hash_term(word, FeatureScheme(textbook=True))]
    explanation = model.explain_score(np.array(keys), None)
    assert np.exp(explanation.key_weights) == pytest.approx([0.75 / 0.25, 1])
    assert np.exp(explanation.absent_weight) == pytest.approx(2.25)
    assert apply_sigmoid(model.scores[-1]) == pytest.approx(27 / 31)


def evaluate_splits(corpus_directory, positive_name, pattern, train_fraction, split_count, **settings):
    """Return the mean (accuracy, recall) of the Bernoulli and the multinomial model over random splits."""
    paths = sorted(corpus_directory.glob(pattern))
    matrix = build_text_matrix([path.read_text("latin-1") for path in paths], textbook=True)
    true_classes = np.array([path.parent.name == positive_name for path in paths])
    results = {"bernoulli": [], "multinomial": []}
    for seed in range(split_count):
        _, test_rows = train_test_split(
            range(len(paths)), train_size=train_fraction, stratify=true_classes, random_state=seed
        )
        test_mask = np.isin(np.arange(len(paths)), test_rows)
        for kind, metrics in results.items():
            model = train_on_labels(
                matrix, np.where(test_mask, -1, true_classes), textbook=True, kind=kind, **settings
            )
            is_correct = (model.scores > 0) == true_classes
            metrics.append((is_correct[test_mask].mean(), is_correct[test_mask & true_classes].mean()))
    return [np.mean(metrics, axis=0) for metrics in results.values()]


def test_reference_accuracy_on_enron1(extract_corpus):
    bernoulli, multinomial = evaluate_splits(
        extract_corpus("enron-spam") / "enron1", "spam", "*am/*.txt", 0.8, 3
    )
    assert bernoulli[0] == pytest.approx(0.85, abs=0.02)
    assert bernoulli[1] == pytest.approx(0.50, abs=0.06)
    assert multinomial[0] == pytest.approx(0.985, abs=0.01)


def test_reference_accuracy_on_movie_reviews(extract_corpus):
    bernoulli, multinomial = evaluate_splits(
        extract_corpus("movie-polarity"), "pos", "*/*", 0.7, 10, weighting="tfidf"
    )
    assert multinomial[0] == pytest.approx(0.774, abs=0.025)
    assert bernoulli[0] == pytest.approx(0.769, abs=0.025)
