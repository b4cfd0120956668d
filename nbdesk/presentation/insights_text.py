"""Descriptions of the model's evaluation, and the confusion matrix of a fully labelled library."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nbdesk.core.arrays import Int64s
from nbdesk.core.text import format_count
from nbdesk.library.snapshot import Snapshot
from nbdesk.ml.evaluation.cross_validation import MIN_GROUPS_PER_CLASS
from nbdesk.ml.evaluation.metrics import compute_confusion_matrix
from nbdesk.ml.evaluation.report import ConfusionMatrix, Estimate
from nbdesk.presentation.estimate_text import is_fully_labelled
from nbdesk.services.training.model_evaluation import Evaluation

SAMPLING_CAVEAT_TEXT = (
    "A test on your labels does not tell how the whole mailbox stands. Review asks about the hardest mail, "
    "and the test trains another model, without your folders or accepted labels."
)


@dataclass(frozen=True)
class LibraryEvaluation:
    """The evaluation of a fully labelled library, with each message scored without its own label."""

    confusion_matrix: ConfusionMatrix
    ids: Int64s
    classes: NDArray[np.int8]
    has_positive_score: NDArray[np.bool_]

    def find_cell_ids(self, label: int, verdict: str) -> Int64s:
        """Return the ids of the messages of class `label` that were predicted `verdict`, "spam" or "ham"."""
        ids: Int64s = self.ids[(self.classes == label) & (self.has_positive_score == (verdict == "spam"))]
        return ids


def evaluate_library(snapshot: Snapshot) -> LibraryEvaluation | None:
    """Return the held-out evaluation of `snapshot`, or None unless it is fully labelled and trained."""
    model = snapshot.training_result.model
    if model is None or not snapshot.is_model_current or not is_fully_labelled(snapshot):
        return None
    is_trusted = snapshot.labels.is_trusted
    scores, classes = model.held_out_scores[is_trusted], snapshot.labels.classes[is_trusted]
    return LibraryEvaluation(
        compute_confusion_matrix(scores, classes), snapshot.ids[is_trusted], classes, scores > 0
    )


def format_library_accuracy(confusion_matrix: ConfusionMatrix) -> str:
    """Describe the message count and accuracy of `confusion_matrix`."""
    messages_text = format_count(
        confusion_matrix.ham.message_count + confusion_matrix.spam.message_count, "message"
    )
    accuracy_text = format_estimate(confusion_matrix.accuracy)
    return f"All {messages_text}, each scored without its own label: {accuracy_text} right."


def has_representative_labels(snapshot: Snapshot) -> bool:
    """Return whether over 90% of the received messages have a label other than an accepted one."""
    return bool(
        np.count_nonzero(snapshot.labels.is_trusted)
        > 0.9 * np.count_nonzero(~snapshot.message_folders.is_outgoing)
    )


def format_evaluation_summary(insights: Evaluation) -> str:
    """Describe the cross-validation result in `insights`, or the labels that it still needs."""
    report = insights.report
    if not (report.accuracy and report.ham and report.spam):
        return (
            f"There are too few labels to tell yet: {report.spam_labels:,} spam and "
            f"{report.ham_labels:,} ham. It takes {MIN_GROUPS_PER_CLASS} of each that do not look alike. "
            "Accepted labels do not count."
        )
    return (
        f"Tested on {len(insights.ids):,} of your labels without seeing them, the model leans the right "
        f"way on {report.accuracy.value:.1%}. It called {report.ham.called_spam:,} of "
        f"{format_count(report.ham_labels, 'wanted message')} spam, let {report.spam.called_ham:,} of "
        f"{report.spam_labels:,} spam through, and was unsure about "
        f"{report.ham.called_unsure + report.spam.called_unsure:,}."
    )


def get_sampling_caveat(snapshot: Snapshot) -> str:
    """Return `SAMPLING_CAVEAT_TEXT`, or "" if the labels in `snapshot` are representative."""
    return "" if has_representative_labels(snapshot) else SAMPLING_CAVEAT_TEXT


def format_estimate(estimate: Estimate | None) -> str:
    """Format `estimate` as a percentage with its confidence interval."""
    return (
        "none to count"
        if estimate is None
        else f"{estimate.value:.1%} ({100 * estimate.low:.1f}–{100 * estimate.high:.1f})"
    )
