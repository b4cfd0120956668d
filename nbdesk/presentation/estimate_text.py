"""Descriptions of the estimated accuracy over the whole mailbox."""

import numpy as np

from nbdesk.core.text import format_count
from nbdesk.library.snapshot import Snapshot
from nbdesk.presentation.model_text import format_missing_labels


def is_fully_labelled(snapshot: Snapshot) -> bool:
    """Return whether `snapshot` has messages and each received one has a trusted (not accepted) label."""
    return len(snapshot.ids) > 0 and bool(
        (snapshot.labels.is_trusted | snapshot.message_folders.is_outgoing).all()
    )


def format_overview_headline(snapshot: Snapshot) -> str:
    """Return the number of messages in `snapshot`, and whether they have been classified."""
    training_result, messages_text = snapshot.training_result, format_count(len(snapshot.ids), "message")
    if training_result.model is None:
        return (
            f"{messages_text}, not sorted yet"
            if format_missing_labels(snapshot)
            else f"Sorting {messages_text}…"
        )
    is_unvalidated = training_result.model.is_calibrated and training_result.assessment.wrong is None
    return f"{messages_text}, roughly sorted" if is_unvalidated else f"{messages_text}, sorted"


def format_accuracy_estimate(snapshot: Snapshot) -> str:
    """Describe the estimated accuracy in `snapshot` with its interval, or why there is no estimate."""
    model, error_rate = snapshot.training_result.model, snapshot.training_result.assessment.wrong
    if model is None:
        missing_labels_text = format_missing_labels(snapshot)
        return f"{missing_labels_text}." if missing_labels_text else "Training…"
    if not model.is_calibrated:
        return "There is no telling how much of your mail a textbook model gets wrong: it is too sure."
    if error_rate is None:
        return "There is no telling yet how much of your mail is sorted right. Answers in Review will show."
    # Round outwards, so that the displayed interval contains the exact one.
    low_percent = np.floor(1000 * (1 - error_rate.high)) / 10
    high_percent = np.ceil(1000 * (1 - error_rate.low)) / 10
    accuracy_percent = min(100 * (1 - error_rate.value), 99.9)
    participle = "labelled" if is_fully_labelled(snapshot) else "sorted"
    return (
        f"About {accuracy_percent:.1f}% of all your mail is {participle} right, "
        f"and very likely {low_percent:g}% to {high_percent:g}%."
    )
