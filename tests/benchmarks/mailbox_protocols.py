"""Accuracy protocols for realistic mailboxes: provider folders, class imbalance and label errors.

Each protocol returns one corpus's results, by table and column.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tests.benchmarks import mailbox_peers
from tests.benchmarks.corpora import Corpus, downsample_class
from tests.benchmarks.corpus_library import CorpusLibrary, ReviewStage
from tests.benchmarks.peers import ScikitLearn

type Results = dict[str, dict[str, Any]]
"""Values by table and column."""
type ScikitFactory = Callable[[], ScikitLearn]
"""Returns the corpus's `ScikitLearn`, which is built on first use."""

MAX_MESSAGE_COUNT = 10_000
MAX_COMMON_ERROR_RATE = 0.005
"""Predictions of the rare class count only if the common class's error rate is at most this."""


@dataclass(frozen=True)
class EstimateQuality:
    """The accuracy of the error estimate and of the "done" state over one run of Review."""

    absolute_error: float | None
    """Of the last estimate, in percentage points, like `interval_width`. None without an estimate."""
    interval_width: float | None
    is_covered: list[bool]
    """For each stage, whether the interval contained the true error rate or there was no estimate."""
    done_answer_count: int | None
    is_done_prematurely: bool


def evaluate_estimates(stages: Mapping[int, ReviewStage]) -> EstimateQuality:
    """Compare the estimates in `stages`, which are keyed by answer count, with the true error rates."""

    def is_covered(stage: ReviewStage) -> bool:
        estimate = stage.error_estimate
        return not estimate or estimate.low <= stage.error_mask.mean() <= estimate.high

    *_, last_stage = stages.values()
    last_estimate = last_stage.error_estimate
    return EstimateQuality(
        100 * abs(last_estimate.value - last_stage.error_mask.mean()) if last_estimate else None,
        100 * (last_estimate.high - last_estimate.low) if last_estimate else None,
        [is_covered(stage) for stage in stages.values()],
        next((answer_count for answer_count, stage in stages.items() if stage.is_review_done), None),
        any(stage.is_review_done and stage.min_recall < 0.9 for stage in stages.values()),
    )


def _compute_max_false_positive_percent(stages: Mapping[int, ReviewStage], in_junk: np.ndarray) -> float:
    """Return the highest percentage, over `stages`, of ham outside Junk that has a spam verdict."""
    return max(
        100 * stage.has_spam_verdict[~stage.is_spam & ~in_junk[stage.corpus_indices]].mean()
        for stage in stages.values()
    )


def _create_filtered_mailbox(
    corpus: Corpus, get_scikit: ScikitFactory, seed: int
) -> tuple[Corpus, np.ndarray]:
    """Return the first `MAX_MESSAGE_COUNT` messages, and the mask of those that a provider puts in Junk."""
    corpus = corpus.take_first(MAX_MESSAGE_COUNT)
    tfidf = get_scikit().compute_tfidf(np.arange(len(corpus)))
    return corpus, mailbox_peers.simulate_provider_filter(tfidf, corpus.is_spam, seed)


def measure_folders(corpus: Corpus, work_directory: Path, get_scikit: ScikitFactory, seed: int) -> Results:
    """Measure the error rate on an unlabelled Inbox and Junk, after 0 and 50 answers."""
    corpus, in_junk = _create_filtered_mailbox(corpus, get_scikit, seed)
    with CorpusLibrary(corpus, work_directory) as library:
        library.import_messages(np.arange(len(corpus)), np.where(in_junk, "Junk", "Inbox"))
        stages = library.simulate_review(50)
    indices = stages[0].corpus_indices
    is_spam, tfidf = corpus.is_spam[indices], get_scikit().compute_tfidf(indices)
    svm_predictions = mailbox_peers.run_folder_svm(tfidf, in_junk[indices], is_spam, 50)
    error_rates = {"Provider": 100 * np.mean(in_junk[indices] != is_spam)}
    for answer_count, predictions in zip((0, 50), svm_predictions, strict=True):
        error_rates[f"SVM, {answer_count} answers"] = 100 * np.mean(predictions != is_spam)
        error_rates[f"nbdesk, {answer_count} answers"] = 100 * stages[answer_count].error_mask.mean()
    return {
        "folders": error_rates,
        "max false positives": {"Folders": _compute_max_false_positive_percent(stages, in_junk)},
        "estimates": {"Folders": [evaluate_estimates(stages)]},
    }


def measure_labelled_junk(
    corpus: Corpus, work_directory: Path, get_scikit: ScikitFactory, seed: int
) -> Results:
    """Measure the Inbox's error rate when the import labels Junk as spam, with and without folder roles."""
    corpus, in_junk = _create_filtered_mailbox(corpus, get_scikit, seed)
    error_rates, false_positive_rates, runs = {}, [], []
    for variant, (junk, inbox) in {"Named": ("Junk", "Inbox"), "Unnamed": ("b", "a")}.items():
        with CorpusLibrary(corpus, work_directory) as library:
            library.import_messages(np.arange(len(corpus)), np.where(in_junk, junk, inbox), {junk: "spam"})
            stages = library.simulate_review(50)
        for answer_count in (20, 50):
            stage = stages[answer_count]
            inbox_errors = stage.error_mask[~in_junk[stage.corpus_indices]]
            error_rates[f"{variant}, {answer_count} answers"] = 100 * inbox_errors.mean()
        false_positive_rates.append(_compute_max_false_positive_percent(stages, in_junk))
        runs.append(evaluate_estimates(stages))
    return {
        "junk": error_rates,
        "max false positives": {"Junk labelled": max(false_positive_rates)},
        "estimates": {"Junk labelled": runs},
    }


def measure_rare_class(corpus: Corpus, work_directory: Path, get_scikit: ScikitFactory, seed: int) -> Results:
    """Measure the recall of the rare class, 1% spam or 2% ham, after 50 and 100 answers."""
    corpus, recall_tables, runs = corpus.take_first(MAX_MESSAGE_COUNT), [], []
    for rare_is_spam, fraction in ((True, 0.01), (False, 0.02)):
        with CorpusLibrary(corpus, work_directory) as library:
            library.import_messages(downsample_class(corpus.is_spam, rare_is_spam, fraction, seed))
            stages = library.simulate_review(100)
        is_rare = stages[0].is_spam == rare_is_spam
        tfidf = get_scikit().compute_tfidf(stages[0].corpus_indices)
        queried_rows = mailbox_peers.run_continuous_active_learning(tfidf, is_rare, 100, seed)
        recalls = {}
        for answer_count in (50, 100):
            stage = stages[answer_count]
            is_counted = ~stage.is_unlabelled | (stage.error_mask[~is_rare].mean() <= MAX_COMMON_ERROR_RATE)
            recalls[f"Peer, {answer_count}"] = (
                100 * is_rare[queried_rows[:answer_count]].sum() / is_rare.sum()
            )
            recalls[f"nbdesk, {answer_count}"] = 100 * (~stage.error_mask & is_counted)[is_rare].mean()
        recall_tables.append(recalls)
        runs.append(evaluate_estimates(stages))
    return {"rare spam": recall_tables[0], "rare ham": recall_tables[1], "estimates": {"Rare": runs}}


def measure_label_errors(
    corpus: Corpus, work_directory: Path, get_scikit: ScikitFactory, seed: int
) -> Results:
    """Measure recall and error rate after 200 answers, each wrong with probability 5%."""
    corpus = corpus.take_first(MAX_MESSAGE_COUNT)
    with CorpusLibrary(corpus, work_directory) as library:
        library.import_messages(np.arange(len(corpus)))
        stages = library.simulate_review(200, label_error_rate=0.05, seed=seed)
    stage = stages[200]
    false_positive_rate = _compute_max_false_positive_percent(stages, np.zeros(len(corpus), bool))
    return {
        "label errors": {
            "% of spam called spam": 100 * stage.has_spam_verdict[stage.is_spam & stage.is_unlabelled].mean(),
            "% of the mailbox wrong": 100 * stage.error_mask.mean(),
        },
        "max false positives": {"Slips": false_positive_rate},
        "estimates": {"Slips": [evaluate_estimates(stages)]},
    }
