"""Titles, descriptions and empty-state texts of views."""

from typing import NamedTuple

from nbdesk.core.arrays import Ids
from nbdesk.core.enums import Verdict
from nbdesk.core.text import format_count
from nbdesk.library.snapshot import Snapshot
from nbdesk.services.search.views import View, ViewKind, build_selection_view


class _ViewText(NamedTuple):
    """`title` and `description` are format strings for `View.name` and `View.detail`."""

    title: str
    description: str
    empty_text: str


_NO_PREDICTIONS = "Mail appears here once the model has seen some spam and some ham. Label a few in Review."
_NO_IMPORTED_MAIL = "No mail came from here. Source > Show the receipt says what was found."
_TEXTS = {
    ViewKind.REVIEW: _ViewText(
        "Review",
        "The messages that would teach the model most",
        "Every message has a label or was skipped. Export writes the sorted mailbox.",
    ),
    ViewKind.ALL: _ViewText("All mail", "Everything in this library", "Mail appears here as it is imported."),
    ViewKind.LIKELY_SPAM: _ViewText("Likely spam", "Predicted spam, not labelled yet", _NO_PREDICTIONS),
    ViewKind.MISSED_SPAM: _ViewText(
        "Spam in your mail",
        "Looks like spam, and is not in Junk",
        "No spam is waiting outside Junk. Unsure holds the mail that the model cannot call.",
    ),
    ViewKind.LOST_MAIL: _ViewText(
        "Wanted, in Junk",
        "Looks wanted, and is in Junk",
        "No wanted mail is waiting in Junk. Unsure holds the mail that the model cannot call.",
    ),
    ViewKind.SUSPICIOUS: _ViewText(
        "Suspicious",
        "Forged senders, lying links and disguised programs",
        "No mail with a warning is waiting for you. "
        "Search for is:suspicious to see what has been dealt with.",
    ),
    ViewKind.UNSURE_MAIL: _ViewText("Unsure", "The model would rather leave these to you", _NO_PREDICTIONS),
    ViewKind.LIKELY_HAM: _ViewText("Likely ham", "Predicted wanted mail, not labelled yet", _NO_PREDICTIONS),
    ViewKind.LABELLED_SPAM: _ViewText(
        "Spam", "Labelled or accepted as spam", "Press S on a message that you do not want."
    ),
    ViewKind.LABELLED_HAM: _ViewText(
        "Ham", "Labelled or accepted as wanted mail", "Press H on a message that you want."
    ),
    ViewKind.DOUBTFUL: _ViewText(
        "Doubtful labels", "These may be slips: fix or keep each", "No label looks wrong. Carry on in Review."
    ),
    ViewKind.SOURCE: _ViewText("{name}", "{detail}", _NO_IMPORTED_MAIL),
    ViewKind.FOLDER: _ViewText("{name}", "{detail}", _NO_IMPORTED_MAIL),
    ViewKind.CATEGORY: _ViewText(
        "{name}", "Filed here", "Press this category's number on a message to file it here."
    ),
    ViewKind.SUGGESTED: _ViewText(
        "Likely {name}", "Suggested for it, and not filed yet", "File a few examples, and more are suggested."
    ),
    ViewKind.SELECTION: _ViewText("{name}", "{detail}", "There are none."),
}


def format_view_title(view: View) -> str:
    """Return the title of `view`."""
    return _TEXTS[view.kind].title.format(name=view.name)


def format_view_description(view: View) -> str:
    """Return the one-line description of `view`."""
    return _TEXTS[view.kind].description.format(detail=view.detail)


def format_empty_view(view: View, snapshot: Snapshot) -> str:
    """Return the text to show when `view` has no messages in `snapshot`."""
    empty_text = _TEXTS[view.kind].empty_text
    if empty_text == _NO_PREDICTIONS and snapshot.training_result.model:
        return "No unlabelled mail has this verdict now. Look at the other views, or export the result."
    if view.has_pending_moves(snapshot):
        location = "outside Junk" if view.group_verdict == Verdict.SPAM else "in Junk"
        return f"All are checked. The mail that you marked stays {location} for now."
    return empty_text


def build_feature_view(feature_text: str, message_ids: Ids) -> View:
    """Return a titled view of `message_ids`, the messages that contain a feature."""
    return build_selection_view(
        f"“{feature_text}”", f"{format_count(len(message_ids), 'message')} with this clue", message_ids
    )
