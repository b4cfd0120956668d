"""Descriptions of the model's training state."""

import numpy as np

from nbdesk.core.enums import FolderHint
from nbdesk.core.text import format_count
from nbdesk.library.snapshot import Snapshot
from nbdesk.ml.model_settings import ModelSettings
from nbdesk.services.review.review_progress import find_missing_labels


def format_missing_labels(snapshot: Snapshot) -> str:
    """Ask for the labels that the first model needs. Return "" if it needs none."""
    if (missing_labels := find_missing_labels(snapshot)) is None:
        return ""
    names = [label.text for label in missing_labels] or ["more spam"]
    return f"Label one {' and one '.join(names)} to start the model"


def _format_training_inputs(snapshot: Snapshot) -> str:
    training_result = snapshot.training_result
    label_count = int(np.count_nonzero(training_result.classes >= 0))
    uses_folders = (
        training_result.model is not None
        and training_result.model.is_calibrated
        and FolderHint.JUNK in training_result.hints
    )
    return " and ".join(
        ["your folders"] * uses_folders + [format_count(label_count, "label")] * bool(label_count)
    )


def format_model_summary(snapshot: Snapshot, *, include_name: bool = False) -> str:
    """Describe the model's training inputs and whether it is current, or else the labels that it needs.

    The name of a model other than the default is shown regardless of `include_name`.
    """
    if snapshot.training_result.has_retraining_failed:
        return "Training failed · trying again"
    if snapshot.training_result.model is None:
        return format_missing_labels(snapshot) or "Training…"
    include_name = include_name or snapshot.contents.preferences.model != ModelSettings()
    prefix = f"{snapshot.training_result.model.name} · learned" if include_name else "Learned"
    state = "up to date" if snapshot.is_model_current else "updating…"
    return f"{prefix} from {_format_training_inputs(snapshot)} · {state}"
