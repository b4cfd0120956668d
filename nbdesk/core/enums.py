"""The enums that every layer shares. They are integers, so that arrays can hold them."""

from collections.abc import Mapping
from enum import IntEnum


class _TextEnum(IntEnum):
    @property
    def text(self) -> str:
        """The member's name in JSON, on the command line and in the library file."""
        return self.name.lower()


class Label(_TextEnum):
    """The class assigned to a message. Category ids, which are subclasses of ham, follow these values."""

    NONE = -1
    HAM = 0
    SPAM = 1


FIRST_CATEGORY_ID = 2
LABELS_BY_NAME = {label.text: label for label in (Label.HAM, Label.SPAM, Label.NONE)}


def get_label_name(label: int, categories: Mapping[int, str]) -> str:
    """Return the name of `label` in JSON and queries: "spam", its name in `categories`, or else "ham"."""
    return "spam" if label == Label.SPAM else categories.get(label, "ham")


class Verdict(_TextEnum):
    """The classifier's prediction. HAM and SPAM equal the `Label` values that accepting them assigns."""

    NONE = -1
    HAM = 0
    SPAM = 1
    UNSURE = 2


class LabelOrigin(_TextEnum):
    """The source of a label. A higher value takes precedence: a lower one never replaces it."""

    NONE = -1
    ACCEPTED = 0
    """The user accepted the classifier's verdict."""
    IMPORT = 1
    MOVED = 2
    """The user moved the message into or out of Junk in their mail client."""
    PERSON = 3
    """A manual label by the user. The name is part of the stored and printed formats."""


class LocationOrigin(IntEnum):
    """How a message came to be in a folder. The library file stores these values."""

    INITIAL = 0
    """It was in the folder when nbdesk first saw it."""
    AWAITING_CLASSIFICATION = 1
    """It is new in an Inbox with Keep it clean enabled, and has not been classified yet."""
    MOVED_BY_NBDESK = 2
    COPIED = 3
    """Another client copied it from another folder. This becomes a move once it has left that folder."""
    COPIED_UNREAD = 4
    """Like COPIED, for an unread message, which a filter may have moved."""
    UNTRACKED = 5
    """nbdesk's move of it was interrupted, so its departure is not the user's action."""
    LEFT_IN_INBOX = 6
    """Keep it clean classified it and left it in the Inbox."""
    IMPLICIT_HAM = 7
    """Like LEFT_IN_INBOX, and the user has since moved spam out of that Inbox but not this message."""
    UNREAD_MOVED = 8
    """Another client moved it into Junk unread. This becomes a label only once the user confirms it."""
    BULK_MOVED = 9
    """Another client moved it into or out of Junk in bulk. Its `FolderHint` is the previous location's."""
    FOLDER_REMOVED = 10
    """It left because its folder was deleted or renamed, or its UIDVALIDITY changed."""
    MOVE_APPROVED = 11
    """The user approved its move to Junk in the preview of Keep it clean, and the move is pending."""


class MovePurpose(IntEnum):
    """The reason why nbdesk moves mail. The library file stores these values."""

    SPAM = 0
    RESCUE = 1
    FOLDER_MOVE = 2


class FolderRole(_TextEnum):
    """The function of a mail folder. A message's folder gives only a weak label."""

    NONE = -1
    """The folder is not part of a mailbox, and gives no weak label."""
    INBOX = 0
    JUNK = 1
    SENT = 2
    DRAFTS = 3
    TRASH = 4
    ARCHIVE = 5
    OTHER = 6
    """Any other folder of a mailbox in which the user keeps mail."""


KEPT_ROLES = (FolderRole.INBOX, FolderRole.ARCHIVE, FolderRole.OTHER)
"""The roles of folders that hold received mail which the user keeps."""


class FolderHint(_TextEnum):
    """The weak label that a message's folder gives to training."""

    NONE = 0
    JUNK = 1
    INBOX = 2
    KEPT = 3
    """Archive, or another folder in which the user keeps mail."""
    SENT = 4
    """Sent or Drafts: mail that the user wrote."""
    IMPLICIT_HAM = 5
    """See `LocationOrigin.IMPLICIT_HAM`. It is used for training, but adds no weight to the score."""
