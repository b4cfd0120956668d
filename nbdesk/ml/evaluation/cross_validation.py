"""Cross-validation on the user's labels: accuracy report, learning curve and model comparison."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from nbdesk.core.arrays import HAM, SPAM, UNLABELLED, Ints, Keys, Mask
from nbdesk.core.enums import LabelOrigin
from nbdesk.ml.data.feature_matrix import FeatureMatrix
from nbdesk.ml.data.folds import FOLD_COUNT, assign_folds
from nbdesk.ml.data.supervision import Supervision
from nbdesk.ml.evaluation import metrics
from nbdesk.ml.evaluation.report import ComparedModel, CurvePoint, EvaluationReport
from nbdesk.ml.model_settings import ModelSettings
from nbdesk.ml.models.spam_model import SpamModel
from nbdesk.ml.models.training import train_spam_model

logger = logging.getLogger(__name__)

MIN_GROUPS_PER_CLASS = 10
"""The minimum number of near-duplicate groups in each class: two per fold."""
_SPLIT_COUNT = 10
"""Enough random splits to show the variance of the model comparison."""
_LARGE_LABEL_COUNT = 600
"""From this size, training sets vary little, and training is mostly arithmetic that two threads can share."""


@dataclass(frozen=True)
class EvaluationSet:
    """Labelled messages to train and test on. `labels` and `groups` are (messages,)."""

    matrix: FeatureMatrix
    textbook_matrix: FeatureMatrix
    """The same messages under the textbook scheme. Only textbook models use it."""
    labels: Ints
    groups: Ints
    settings: ModelSettings
    ignored_keys: Keys

    def train_models(
        self, train_masks: Sequence[Mask], settings: ModelSettings, check_cancelled: Callable[[], None]
    ) -> list[SpamModel]:
        """Return a model trained with `settings` on each of `train_masks`. `check_cancelled` may raise."""
        matrix = self.textbook_matrix if settings.textbook else self.matrix

        def train_on_mask(train_mask: Mask) -> SpamModel:
            check_cancelled()
            train_labels = np.where(train_mask, self.labels, UNLABELLED)
            model = train_spam_model(
                matrix,
                Supervision.from_labels(train_labels, self.groups, LabelOrigin.IMPORT),
                settings,
                self.ignored_keys,
            )
            assert model is not None, "train_mask must select labels of both classes"
            return model

        with ThreadPoolExecutor(1 if len(self.labels) < _LARGE_LABEL_COUNT else 2) as executor:
            return list(executor.map(train_on_mask, train_masks))

    def compute_accuracy(self, model: SpamModel, test_mask: Mask) -> float:
        """Return the fraction of the messages in `test_mask` whose score has the sign of their label."""
        return float(np.mean(((model.scores > 0) == self.labels)[test_mask]))


def cross_validate(
    eval_set: EvaluationSet, cutoffs: tuple[float, float], check_cancelled: Callable[[], None]
) -> EvaluationReport:
    """Return the k-fold report, without the much slower learning curve and comparison.

    `report.enough` is False if a class has fewer than MIN_GROUPS_PER_CLASS near-duplicate groups.
    """
    labels = eval_set.labels
    report = EvaluationReport(False, int(np.sum(labels == HAM)), int(np.sum(labels == SPAM)), cutoffs)
    group_labels = labels[np.unique(eval_set.groups, return_index=True)[1]]
    if np.bincount(group_labels, minlength=2).min() < MIN_GROUPS_PER_CLASS:
        return report
    logger.info("Cross-validating %s labels", len(labels))
    folds = assign_folds(labels, eval_set.groups)
    models = eval_set.train_models(
        [folds != fold for fold in range(FOLD_COUNT)], eval_set.settings, check_cancelled
    )
    scores = np.choose(folds, [model.scores for model in models])
    verdicts = metrics.compute_verdict_names(scores, cutoffs)
    return replace(
        report,
        enough=True,
        model=models[-1].name,
        scores=tuple(scores.tolist()),
        verdicts=tuple(verdicts),
        accuracy=metrics.estimate_proportion(int(np.sum((scores > 0) == labels)), len(labels)),
        ham=metrics.compute_class_metrics(verdicts, labels, HAM),
        spam=metrics.compute_class_metrics(verdicts, labels, SPAM),
        histogram=metrics.compute_histogram(scores, labels, cutoffs),
    )


def complete_report(
    eval_set: EvaluationSet, report: EvaluationReport, check_cancelled: Callable[[], None]
) -> EvaluationReport:
    """Return `report` with its learning curve and model comparison, or unchanged if it has no accuracy."""
    if report.accuracy is None:
        return report
    logger.info("Measuring the learning curve and comparing models on %s labels", len(eval_set.labels))
    last_point = CurvePoint(round(len(eval_set.labels) * (1 - 1 / FOLD_COUNT)), report.accuracy.value)
    curve = [
        *(
            _measure_curve_point(eval_set, fraction, check_cancelled)
            for fraction in (1 / 16, 1 / 8, 1 / 4, 1 / 2)
        ),
        last_point,
    ]
    train_masks = [
        assign_folds(eval_set.labels, eval_set.groups, 10, seed) < 7 for seed in range(1, _SPLIT_COUNT + 1)
    ]
    settings_by_name = {
        "Bernoulli": replace(eval_set.settings, kind="bernoulli", textbook=True),
        "Multinomial": replace(eval_set.settings, kind="multinomial", textbook=True),
        "Default": ModelSettings(),
    }
    test_masks = [~train_mask for train_mask in train_masks]
    return replace(
        report,
        learning_curve=tuple({point.labels: point for point in curve}.values()),
        comparison=tuple(
            ComparedModel(
                name,
                tuple(
                    map(
                        eval_set.compute_accuracy,
                        eval_set.train_models(train_masks, settings, check_cancelled),
                        test_masks,
                        strict=True,
                    )
                ),
            )
            for name, settings in settings_by_name.items()
        ),
    )


def _measure_curve_point(
    eval_set: EvaluationSet, fraction: float, check_cancelled: Callable[[], None]
) -> CurvePoint:
    """Return the mean size and held-out accuracy of training on `fraction` of a fold's training set."""
    labels, groups = eval_set.labels, eval_set.groups
    folds, repeat_count = assign_folds(labels, groups), FOLD_COUNT if len(labels) < _LARGE_LABEL_COUNT else 2
    train_masks = [
        _subsample_stratified(folds != fold, labels, fraction, fold) for fold in range(repeat_count)
    ]
    test_masks = [~np.isin(groups, groups[train_mask]) for train_mask in train_masks]
    accuracies = list(
        map(
            eval_set.compute_accuracy,
            eval_set.train_models(train_masks, eval_set.settings, check_cancelled),
            test_masks,
            strict=True,
        )
    )
    return CurvePoint(round(float(np.sum(train_masks)) / repeat_count), float(np.mean(accuracies)))


def _subsample_stratified(train_mask: Mask, labels: Ints, fraction: float, seed: int) -> Mask:
    """Return a mask of a random `fraction` of each class in `train_mask`, at least one message of each."""
    sample_mask = np.zeros_like(train_mask)
    for label in (HAM, SPAM):
        rows = np.random.default_rng(seed).permutation(np.flatnonzero(train_mask & (labels == label)))
        sample_mask[rows[: max(1, round(len(rows) * fraction))]] = True
    return sample_mask
