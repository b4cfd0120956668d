"""The textbook models: plain multinomial and Bernoulli naive Bayes, as in scikit-learn."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nbdesk.core.arrays import HAM, SPAM, Floats, Ints, Keys
from nbdesk.ml.data.feature_matrix import FeatureMatrix, Sparse, build_csr, repeat_per_entry
from nbdesk.ml.data.folds import FOLD_COUNT, assign_folds
from nbdesk.ml.data.submatrix import build_submatrix, select_frequent_columns
from nbdesk.ml.data.supervision import Supervision
from nbdesk.ml.model_settings import ModelSettings
from nbdesk.ml.models import naive_bayes
from nbdesk.ml.models.label_noise import with_doubts_explained
from nbdesk.ml.models.linear_weights import LinearModel, sort_columns_by_key
from nbdesk.ml.models.spam_model import SpamModel

ALPHA_GRID = (1.0, 0.5, 2.0, 0.2, 5.0, 0.1, 0.03, 0.01, 0.001)
"""The smoothing values that tuning tries. The earlier one wins a tie."""


@dataclass(frozen=True, slots=True)
class TrainingCounts:
    """The sufficient statistics of a textbook model's training set."""

    settings: ModelSettings
    seen_columns: Ints
    """The columns of the words that occur in the training set. All others are ignored."""
    idf: Floats | None
    """(columns,): the inverse document frequency, or 0 for an unseen word. None without TF-IDF."""
    feature_counts: Floats
    """(classes, seen columns)."""
    class_counts: Ints
    """(classes,): the number of messages in each class."""

    def fit_log_probabilities(self, alpha: float) -> naive_bayes.FeatureLogProbabilities:
        """Return log P(word | class) with additive smoothing `alpha`."""
        if self.settings.kind == "bernoulli":
            return naive_bayes.fit_bernoulli(self.feature_counts, self.class_counts, alpha)
        return naive_bayes.fit_multinomial(self.feature_counts, alpha)

    def compute_log_prior(self) -> Floats:
        """Return log P(class), (classes,)."""
        return naive_bayes.compute_log_prior(self.class_counts, self.settings.smoothed_prior)

    def predict_joint_log_proba(self, word_counts: Sparse, alphas: Sequence[float]) -> Floats:
        """Return log P(class) + log P(message | class), (alphas, messages, classes), for `word_counts`."""
        values = _apply_weighting(word_counts, self.settings, self.idf)[:, self.seen_columns]
        return np.stack(
            [
                self.fit_log_probabilities(alpha).compute_log_likelihood(values) + self.compute_log_prior()
                for alpha in alphas
            ]
        )


def count_training_set(word_counts: Sparse, classes: Ints, settings: ModelSettings) -> TrainingCounts:
    """Sum `word_counts`, (messages, columns), by `classes`, (messages,). Rows of class -1 are skipped."""
    class_counts = np.bincount(classes[classes >= 0])
    document_frequency = _replace_values(word_counts, np.ones(word_counts.nnz, np.float32)).T @ (
        classes >= 0
    ).astype(np.float32)
    seen_columns = np.flatnonzero(document_frequency)
    idf = None
    if _get_weighting(settings) == "tfidf":
        idf = (document_frequency > 0) * (
            1 + np.log((1 + class_counts.sum()) / (1 + document_frequency.astype(np.float64)))
        )
    feature_counts = naive_bayes.count_features(
        _apply_weighting(word_counts, settings, idf), classes, len(class_counts)
    )
    return TrainingCounts(settings, seen_columns, idf, feature_counts[:, seen_columns], class_counts)


def _cross_validate(
    word_counts: Sparse, classes: Ints, folds: Ints, settings: ModelSettings
) -> tuple[float, Floats, dict[int, TrainingCounts]]:
    """Return the best alpha, each message's held-out log-odds, and the training counts without each fold.

    A fold that contains all of a class has no counts, and its scores are 0.
    """
    alphas = ALPHA_GRID if settings.alpha is None else (settings.alpha,)
    scores, counts_by_fold = np.zeros((len(alphas), len(classes))), {}
    for fold in range(FOLD_COUNT):
        test_mask = folds == fold
        if test_mask.any() and len(np.unique(classes[~test_mask])) == 2:
            counts_by_fold[fold] = count_training_set(word_counts, np.where(test_mask, -1, classes), settings)
            joint = counts_by_fold[fold].predict_joint_log_proba(word_counts[test_mask], alphas)
            scores[:, test_mask] = joint[..., SPAM] - joint[..., HAM]
    best_index = int(np.argmax(((scores > 0) == classes).sum(axis=1)))
    return alphas[best_index], scores[best_index], counts_by_fold


def train_textbook_model(
    matrix: FeatureMatrix, supervision: Supervision, settings: ModelSettings, ignored_keys: Keys
) -> SpamModel:
    """Train on the labelled rows, which must include both classes, and score every row of `matrix`."""
    rows = np.flatnonzero(supervision.labels >= 0)
    columns, classes = (
        select_frequent_columns(matrix, matrix.count_document_frequency(rows), ignored_keys),
        supervision.labels[rows],
    )
    word_counts = build_submatrix(matrix, rows, columns)
    held_out_scores = np.full(len(supervision.labels), np.nan, np.float32)
    folds = np.full(len(supervision.labels), -1)
    folds[rows] = assign_folds(classes, supervision.groups[rows])
    alpha, held_out_scores[rows], counts_by_fold = _cross_validate(
        word_counts, classes, folds[rows], settings
    )
    folds[~np.isin(folds, list(counts_by_fold))] = -1
    linear_model, key_columns = _build_linear_model(
        matrix, columns, count_training_set(word_counts, classes, settings), alpha
    )
    name = "Bernoulli, textbook" if settings.kind == "bernoulli" else "Multinomial, textbook"
    if settings.alpha is None:
        name += f", α tuned to {alpha:g}"
    model = SpamModel(name, linear_model.compute_scores(matrix, key_columns), held_out_scores, linear_model)
    return with_doubts_explained(
        model,
        matrix,
        supervision,
        folds,
        lambda fold: _build_linear_model(matrix, columns, counts_by_fold[fold], alpha)[0],
    )


def _build_linear_model(
    matrix: FeatureMatrix, columns: Ints, training_counts: TrainingCounts, alpha: float
) -> tuple[LinearModel, Ints]:
    """Return the linear form of the model, and the column in `matrix` of each of its keys."""
    likelihood = training_counts.fit_log_probabilities(alpha)
    log_prior = training_counts.compute_log_prior()
    columns = columns[training_counts.seen_columns]
    keys, order = sort_columns_by_key(matrix, columns)

    def compute_log_odds(log_probabilities: Floats) -> Floats:
        return np.asarray(log_probabilities[SPAM] - log_probabilities[HAM])[order]

    idf = None if training_counts.idf is None else training_counts.idf[training_counts.seen_columns][order]
    linear_model = LinearModel(
        keys,
        compute_log_odds(likelihood.present) * (1.0 if idf is None else idf),
        float(log_prior[SPAM] - log_prior[HAM]),
        uses_counts=_get_weighting(training_counts.settings) != "presence",
        idf=idf,
        absent_coefficients=None if likelihood.absent is None else compute_log_odds(likelihood.absent),
        feature_probabilities=np.exp(likelihood.present[:, order]).astype(np.float32),
    )
    return linear_model, columns[order]


def _get_weighting(settings: ModelSettings) -> str:
    return "presence" if settings.kind == "bernoulli" else settings.weighting


def _apply_weighting(word_counts: Sparse, settings: ModelSettings, idf: Floats | None) -> Sparse:
    """Return `word_counts` as presence, raw counts or L2-normalized TF-IDF, according to `settings`."""
    if _get_weighting(settings) == "presence":
        return _replace_values(word_counts, np.ones(word_counts.nnz))
    if idf is None:
        return _replace_values(word_counts, word_counts.data.astype(np.float64))
    values = idf[word_counts.indices]
    values *= word_counts.data
    norms = np.sqrt(_replace_values(word_counts, values**2) @ np.ones(word_counts.shape[1]))
    values /= repeat_per_entry(np.where(norms > 0, norms, 1.0), word_counts.indptr)
    return _replace_values(word_counts, values)


def _replace_values(word_counts: Sparse, values: Floats) -> Sparse:
    """Return a CSR array with the sparsity structure of `word_counts` and the data `values`."""
    return build_csr(values, word_counts.indices, word_counts.indptr, word_counts.shape[1])
