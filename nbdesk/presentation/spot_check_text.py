"""The description of the result of a spot check."""

from nbdesk.core.enums import Label, Verdict
from nbdesk.core.text import format_count
from nbdesk.services.labels.spot_check import SpotCheck


def format_spot_check(check: SpotCheck) -> str:
    """Describe the errors in `check` and the resulting error bound, or its progress if it is unfinished."""
    checked_count, skipped_count = len(check.answers), check.answers.count(Label.NONE)
    if not check.is_finished:
        return f"You checked {checked_count} of {len(check.sample_ids)}. Finish the sample to learn the risk."
    mistake_count = check.error_count - skipped_count
    errors_text = format_count(mistake_count, "mistake") if mistake_count else "no mistake"
    errors_text += f" ({skipped_count} skipped, counted as wrong)" if skipped_count else ""
    if not check.unsampled_count:
        return f"You checked all {checked_count} and found {errors_text}."
    opposite_class = "wanted mail" if check.verdict == Verdict.SPAM else "spam"
    return (
        f"You checked {checked_count} and found {errors_text}: at most {check.compute_max_error_percent()}% "
        f"of the other {check.unsampled_count:,} are {opposite_class}."
    )
