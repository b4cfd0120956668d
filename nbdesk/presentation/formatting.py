"""Display names of folder roles, and formatting of probabilities."""

import math

from nbdesk.core.enums import FolderRole

ROLE_NAMES = {
    FolderRole.INBOX: "Inbox",
    FolderRole.JUNK: "Junk",
    FolderRole.SENT: "Sent",
    FolderRole.DRAFTS: "Drafts",
    FolderRole.TRASH: "Trash",
    FolderRole.ARCHIVE: "Archive",
    FolderRole.OTHER: "Other mail that I keep",
    FolderRole.NONE: "Nothing to learn from",
}


def format_probability(probability: float) -> str:
    """Format `probability` as a percentage that is never rounded to 0% or 100%."""
    if not 0.0005 <= probability < 0.9995:
        return ">99.9%" if probability > 0.5 else "<0.1%"
    if probability > 0.99:
        # Round down, or an unsure message could display the probability of the spam cutoff.
        return f"{math.floor(round(probability * 1000, 1)) / 1000:.1%}"
    return f"{probability:.0%}" if probability >= 0.01 else f"{probability:.1%}"
