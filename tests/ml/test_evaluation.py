"""Cross-validation reports and their metrics."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, astuple

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import precision_recall_fscore_support

from nbdesk.ml.evaluation import cross_validation, metrics
from nbdesk.ml.evaluation.cross_validation import EvaluationSet, complete_report, cross_validate
from nbdesk.ml.model_settings import ModelSettings
from tests.ml.mailbox import NO_KEYS, build_matrix, generate_mailbox


def build_report(matrix, labels, groups=None, check_cancelled=lambda: None, **settings):
    """Return the complete report for `labels`, with cut-offs of -1 and 2."""
    groups = np.arange(len(labels)) if groups is None else groups
    eval_set = EvaluationSet(matrix, matrix, labels, groups, ModelSettings(**settings), NO_KEYS)
    return complete_report(eval_set, cross_validate(eval_set, (-1, 2), check_cancelled), check_cancelled)


def test_report_metrics_match_held_out_verdicts():
    mail = generate_mailbox(240, signal_fraction=0.2)
    report = build_report(mail.matrix, mail.true_classes)
    json.dumps(asdict(report), allow_nan=False)
    assert report.enough and report.model == "Multinomial, refined"
    scores, names = np.array(report.scores), np.array(["ham", "spam"])[mail.true_classes]
    assert report.verdicts == tuple(np.select([scores < -1, scores > 2], ["ham", "spam"], "unsure"))
    expected = precision_recall_fscore_support(names, report.verdicts, labels=["ham", "spam"], average=None)
    for result, expected_metrics in zip((report.ham, report.spam), zip(*expected, strict=True), strict=True):
        support = result.called_ham + result.called_unsure + result.called_spam
        assert (result.precision.value, result.recall.value, result.f1.value, support) == pytest.approx(
            expected_metrics
        )
        assert result.f1.low < result.f1.value < result.f1.high
    assert (sum(report.histogram.ham), sum(report.histogram.spam)) == (report.ham_labels, report.spam_labels)
    first, *_, last = report.learning_curve
    assert (first.labels, last.labels) == (
        12,
        192,
    ) and first.accuracy < last.accuracy == report.accuracy.value
    assert [(compared.name, len(compared.accuracies)) for compared in report.comparison] == [
        ("Bernoulli", 10),
        ("Multinomial", 10),
        ("Default", 10),
    ]
    assert all(len(set(compared.accuracies)) > 1 for compared in report.comparison)


def test_near_duplicates_do_not_leak_across_folds():
    originals = generate_mailbox(60, class_priors=(0.5, 0.5), signal_fraction=0)
    matrix, labels = build_matrix(originals.rows * 4), np.tile(originals.true_classes, 4)
    assert build_report(matrix, labels, textbook=True).accuracy.value > 0.9
    report = build_report(matrix, labels, np.tile(np.arange(60), 4), textbook=True)
    assert report.accuracy.value < 0.7
    assert max(point.accuracy for point in report.learning_curve) < 0.7
    assert max(np.mean(compared.accuracies) for compared in report.comparison) < 0.7


@pytest.mark.parametrize("size", [0, 1, 15])
def test_report_flags_insufficient_labels(size):
    mail = generate_mailbox(15)
    report = build_report(build_matrix(mail.rows[:size]), mail.true_classes[:size])
    assert not report.enough and report.ham_labels + report.spam_labels == size


def test_report_is_independent_of_thread_count(monkeypatch):
    mail = generate_mailbox(80, signal_fraction=0.2)
    monkeypatch.setattr(cross_validation, "_LARGE_LABEL_COUNT", 1)
    parallel_report = build_report(mail.matrix, mail.true_classes)
    monkeypatch.setattr(cross_validation, "ThreadPoolExecutor", lambda _: ThreadPoolExecutor(1))
    assert build_report(mail.matrix, mail.true_classes) == parallel_report


@pytest.mark.parametrize("model_count", [2, 9])
def test_cancellation_is_checked_before_each_model(model_count):
    mail, remaining_checks = generate_mailbox(80), [None] * model_count
    with pytest.raises(IndexError, match="pop from empty list"):
        build_report(mail.matrix, mail.true_classes, check_cancelled=remaining_checks.pop)


@pytest.mark.parametrize(("success_count", "trial_count"), [(0, 5), (7, 9), (40, 40)])
def test_proportion_interval_matches_scipy_wilson(success_count, trial_count):
    interval = binomtest(success_count, trial_count).proportion_ci(method="wilson")
    assert astuple(metrics.estimate_proportion(success_count, trial_count)) == pytest.approx(
        (success_count / trial_count, *interval), abs=1e-6
    )
