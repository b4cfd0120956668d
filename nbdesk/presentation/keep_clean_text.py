"""Descriptions of Keep it clean's preview and of its status for an account."""

from nbdesk.core.text import format_count, sanitize_line
from nbdesk.services.moves.keep_clean_setup import PREVIEW_DAY_COUNT, KeepCleanPreview
from nbdesk.services.sync.account_status import AccountState, AccountStatus

MAX_REASON_LENGTH = 200

# Each state's predicate of "Keep it clean", default reason and remedy button text.
_TEXTS = {
    AccountState.OFF: ("is off", "", "Turn on…"),
    AccountState.ON: ("is on", "", "Settings…"),
    AccountState.PAUSED: ("is paused", "New spam stays in your Inbox for now.", "Resume"),
    AccountState.RATE_EXCEEDED: ("has stopped", "Unusually much new mail looks like spam.", "Look at it…"),
    AccountState.SIGNED_OUT: ("is not working", "The account is signed out.", "Sign in…"),
    AccountState.UNREACHABLE: (
        "is not working",
        "The server cannot be reached. nbdesk keeps trying.",
        "Try again",
    ),
    AccountState.SYNC_FAILED: ("has a problem", "The last look for new mail failed.", "Try again"),
    AccountState.FOLDER_NOT_FETCHED: ("is not working", "", "Account settings…"),
    AccountState.NO_MODEL: (
        "is waiting",
        "nbdesk cannot tell spam from wanted mail yet. New mail is judged as soon as it can.",
        "Teach it in Review",
    ),
}


def format_status_headline(status: AccountStatus) -> str:
    """Return the state in `status` as a clause, such as "Keep it clean is paused"."""
    return f"Keep it clean {_TEXTS[status.state][0]}"


def format_status_reason(status: AccountStatus) -> str:
    """Return `status.error_text`, or else the default reason for its state. It may be empty."""
    return sanitize_line(status.error_text, MAX_REASON_LENGTH) or _TEXTS[status.state][1]


def format_account_status(status: AccountStatus) -> str:
    """Return the headline and the reason of `status` as one line."""
    return f"{format_status_headline(status)}. {format_status_reason(status)}".rstrip()


def get_remedy_text(status: AccountStatus) -> str:
    """Return the text of the button that changes or remedies `status`."""
    return _TEXTS[status.state][2]


def format_keep_clean_preview(preview: KeepCleanPreview) -> str:
    """Describe what Keep it clean would have moved, according to `preview`."""
    if not preview.has_model:
        return "It would have moved nothing, since nbdesk cannot tell spam from wanted mail yet."
    period = f"last {PREVIEW_DAY_COUNT} days'" if preview.is_last_month else "latest"
    moved_text = f"{preview.moved_count:,}" if preview.moved_count else "none"
    outside_junk_text = format_count(preview.received_count - preview.junk_count, "message")
    sentences = [
        f"Of the {period} {outside_junk_text} outside Junk, it would have moved {moved_text}.",
        f"That includes {preview.moved_ham_count:,} labelled ham." * bool(preview.moved_ham_count),
        f"Of the {preview.junk_count:,} in Junk, it would have caught {preview.detected_junk_count:,}."
        * bool(preview.junk_count),
    ]
    return " ".join(filter(None, sentences))
