"""Descriptions of Review's progress."""

from nbdesk.core.text import format_count
from nbdesk.services.review.review_progress import ReviewProgress


def format_remaining_answers(progress: ReviewProgress) -> str:
    """Return "done", the number of remaining answers, or "" before the first training."""
    return (
        "done"
        if progress.is_done
        else f"{progress.remaining_count:,} to go"
        if progress.remaining_count
        else ""
    )


def format_review_progress(progress: ReviewProgress) -> str:
    """Return the answer count of `progress`, followed by the remaining count if that is known."""
    answers_text, remaining_text = (
        format_count(progress.answer_count, "answer"),
        format_remaining_answers(progress),
    )
    if not remaining_text:
        return answers_text
    return (
        f"{answers_text} · {remaining_text}"
        if progress.is_done
        else f"{answers_text} · about {remaining_text}"
    )


def get_review_advice(progress: ReviewProgress) -> str:
    """Return the user's next step at `progress`."""
    if not progress.is_done:
        return "Press S for spam or H for ham, the mail you want. Each answer sharpens every verdict."
    if progress.has_unlabelled_mail:
        return "More answers would change little. You can accept the predictions now."
    return "Every message that you received has a label."
