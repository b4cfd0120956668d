"""The reader for Outlook's .msg files."""

from nbdesk.mail import limits
from nbdesk.mail.containers import outlook_item
from nbdesk.mail.containers.msg import SIGNATURE, parse_item
from nbdesk.mail.limits import UnreadableMessageError
from nbdesk.mailboxes.readers import non_mail_files
from nbdesk.mailboxes.readers.file_entry import FileEntry, ItemIterator


def is_msg(entry: FileEntry) -> bool:
    """Return whether `entry` has the signature of a compound file, the container format of .msg."""
    return entry.head.startswith(SIGNATURE)


def read_msg(entry: FileEntry) -> ItemIterator:
    """Yield the message in `entry`, or an issue if the file is not mail."""
    item = parse_item(entry.open_seekable(), limits.MAX_MESSAGE_BYTES)
    if item is None and entry.suffix == "msg":
        raise UnreadableMessageError(limits.CORRUPT_REASON)
    if item is None:
        yield entry.create_skip_issue(non_mail_files.NOT_MAIL_REASON)
    elif reason := outlook_item.get_skip_reason(item.properties):
        yield entry.create_skip_issue(reason)
    else:
        yield entry.create_message(
            b"" if entry.context.count_only else outlook_item.render_mime(item), entry.folder
        )
