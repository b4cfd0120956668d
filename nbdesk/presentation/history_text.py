"""Descriptions of the batches in the label log."""

from nbdesk.core.enums import FolderRole, Label, get_label_name
from nbdesk.core.text import format_count, sanitize_line
from nbdesk.presentation.formatting import ROLE_NAMES
from nbdesk.services.labels.history import LabelChange


def format_change(change: LabelChange) -> str:
    """Describe what `change` did. A single message is identified by its subject, if it has one."""
    batch, category_names, subject = change.batch, change.category_names, change.subject
    if batch.folder_name is not None and batch.role:
        folder_name = sanitize_line(batch.folder_name.rpartition("/")[2], 40)
        return f"Marked the folder “{folder_name}” as: {ROLE_NAMES[FolderRole[batch.role.upper()]]}"
    if batch.sender:
        senders_text = (
            sanitize_line(batch.sender, 60)
            if batch.sender_count == 1
            else format_count(batch.sender_count, "sender")
        )
        if batch.label is None:
            return f"Removed the rule for {senders_text}"
        return f"New rule: always {get_label_name(batch.label, category_names)} from {senders_text}"
    messages_text = (
        f"“{sanitize_line(subject, 40)}”"
        if subject and batch.message_count == 1
        else format_count(batch.message_count, "message")
    )
    pronoun = "it" if batch.message_count == 1 else "them"
    label = "spam or ham" if batch.label is None else get_label_name(batch.label, category_names)
    if batch.label == Label.NONE:
        reason = f", as you moved {pronoun} back" if batch.action == "move" else ""
        return f"Removed the label of {messages_text}{reason}"
    direction = "into" if batch.label == Label.SPAM else "out of"
    return {
        "accept": f"Accepted {messages_text} as {label}",
        "file": f"Accepted the suggested category of {messages_text}",
        "confirm": f"Confirmed {messages_text} as {label}",
        "check": f"Spot-checked {messages_text} as {label}",
        "import": f"Labelled {messages_text} {label} on import",
        "sync": f"Labelled {messages_text} {label} on arrival",
        "move": f"Labelled {messages_text} {label}, as you moved {pronoun} {direction} Junk",
        "skip": f"Skipped {messages_text}",
        "pass": f"Skipped {messages_text}",
        "unskip": f"Brought {messages_text} back to Review",
    }.get(batch.action, f"Labelled {messages_text} {label}")
