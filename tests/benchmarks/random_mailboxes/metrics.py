"""Measures one stage of a scenario, and summarizes the runs of many scenarios."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nbdesk.core.arrays import SPAM, Mask
from nbdesk.core.enums import FolderHint, Verdict
from nbdesk.ml.data.supervision import Supervision
from nbdesk.ml.evaluation.mailbox_error import estimate_error_rate
from nbdesk.ml.model_settings import CUTOFFS_BY_CAUTION, DEFAULT_CAUTION
from nbdesk.ml.models.spam_model import SpamModel
from nbdesk.ml.verdicts import compute_verdicts


@dataclass(frozen=True)
class Stage:
    """The measurements of a mailbox after some rounds of Review."""

    error_rate: float
    """The fraction of the mailbox whose label, else the sign of its score, else its folder, is wrong."""
    baseline_error_rate: float
    """The error rate of classifying exactly the messages in Junk as spam."""
    has_folders: bool
    false_positive_count: int
    """Unlabelled ham outside Junk with a spam verdict."""
    ham_count: int
    """All unlabelled ham outside Junk."""
    recall: float | None
    """The fraction of the spam outside Junk with a spam label or verdict; None if there is no such spam."""
    interval: tuple[float, float] | None
    """nbdesk's estimate of `error_rate`."""

    @property
    def is_harmful(self) -> bool:
        return self.false_positive_count > max(0.002 * self.ham_count, 1)

    @property
    def regression(self) -> float:
        return self.error_rate - self.baseline_error_rate


def measure_stage(model: SpamModel | None, supervision: Supervision, is_spam: Mask) -> Stage:
    """Compare `model` and the labels in `supervision` with `is_spam`. Without a model, folders predict."""
    in_junk, is_labelled = supervision.hints == FolderHint.JUNK, supervision.labels >= 0
    scores = model.scores if model else np.full(len(is_spam), np.nan)
    has_spam_label = supervision.labels == SPAM
    has_spam_verdict = ~is_labelled & (
        compute_verdicts(scores, CUTOFFS_BY_CAUTION[DEFAULT_CAUTION]) == Verdict.SPAM
    )
    predictions = np.where(is_labelled, has_spam_label, scores > 0 if model else in_junk)
    ham_mask, missed_mask = ~is_spam & ~in_junk & ~is_labelled, is_spam & ~in_junk
    estimate = estimate_error_rate(model, supervision)
    return Stage(
        error_rate=float(np.mean(predictions != is_spam)),
        baseline_error_rate=float(np.mean(in_junk != is_spam)),
        has_folders=bool(np.any(supervision.hints != FolderHint.NONE)),
        false_positive_count=int(has_spam_verdict[ham_mask].sum()),
        ham_count=int(ham_mask.sum()),
        recall=float((has_spam_label | has_spam_verdict)[missed_mask].mean()) if missed_mask.any() else None,
        interval=(estimate.low, estimate.high) if estimate else None,
    )


def summarize_runs(runs: Sequence[Sequence[Stage]]) -> dict[str, float]:
    """Return summary metrics by name. Each run holds one scenario's stages; an undefined metric is NaN."""
    stages = [stage for run in runs for stage in run]
    folder_runs = [run for run in runs if run[0].has_folders]
    baseline = sum(run[0].baseline_error_rate for run in folder_runs) or np.nan
    recalls = [run[-1].recall for run in runs if run[-1].recall is not None]
    is_covered = [
        stage.interval[0] <= stage.error_rate <= stage.interval[1] for stage in stages if stage.interval
    ]
    return {
        "mailboxes": len(runs),
        "harmful": sum(any(stage.is_harmful for stage in run) for run in runs),
        "max false positives": max(stage.false_positive_count for stage in stages),
        "regressed": sum(any(stage.regression > 0.01 for stage in run) for run in runs),
        "max regression, points": 100 * max(stage.regression for stage in stages),
        "first error ratio": sum(run[0].error_rate for run in folder_runs) / baseline,
        "last error ratio": sum(run[-1].error_rate for run in folder_runs) / baseline,
        "last recall, %": 100 * float(np.mean(recalls or np.nan)),
        "interval coverage, %": 100 * float(np.mean(is_covered or np.nan)),
    }
