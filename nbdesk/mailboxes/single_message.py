"""Reading a single message from a file, to classify it without importing it."""

from pathlib import Path

from nbdesk.core.errors import UserError
from nbdesk.mailboxes.file_walk import MailFile, walk_files
from nbdesk.mailboxes.items import RawMessage
from nbdesk.mailboxes.readers.dispatch import read_mail_file


def read_first_message(path: Path) -> bytes:
    """Return the bytes of the first message at `path`, in any importable format, or raise `UserError`."""
    reason = "It holds no message."
    for file in walk_files(path):
        for item in read_mail_file(file) if isinstance(file, MailFile) else [file]:
            if isinstance(item, RawMessage):
                return item.raw
            reason = item.reason
    raise UserError(f"No message could be read from “{path.name}”. {reason}")
