"""Reader for single-message files: EML, Maildir and MH messages, and the text files of data sets."""

import re

from nbdesk.mail.limits import UnreadableMessageError
from nbdesk.mail.mime.envelope import has_few_control_bytes, is_text, measure_headers, strip_envelope
from nbdesk.mailboxes.readers import non_mail_files
from nbdesk.mailboxes.readers.file_entry import FileEntry, ItemIterator

_TEXT_SUFFIX = re.compile(r"|txt|text|eml|msg|mail|email|spam|ham|.*\d.*\d.*|\d|.*[:,!;].*")


def has_headers(entry: FileEntry) -> bool:
    """Return whether `entry` starts with a plain-text block of mail headers."""
    message = strip_envelope(entry.head)
    headers = message[: measure_headers(message)]
    # A database may store a message after a short binary prefix, which resembles a corrupt first line.
    first_line = headers.partition(b"\n")[0]
    return bool(headers) and has_few_control_bytes(first_line) and has_few_control_bytes(headers)


def read_message(entry: FileEntry) -> ItemIterator:
    """Yield the content of `entry` as one message."""
    yield entry.create_message(entry.read_content(), entry.folder)


def read_unrecognized(entry: FileEntry) -> ItemIterator:
    """Yield `entry`, which matches no other format, as a headerless message, or skip it.

    Raises `UnreadableMessageError` if its name indicates mail but its content does not.
    """
    is_mail_by_name = entry.suffix == "eml" or entry.virtual_path.split("/")[-2:-1] == ["cur"]
    is_binary = not (is_text(entry.head) and has_few_control_bytes(strip_envelope(entry.head)))
    if not entry.head.strip(b"\xef\xbb\xbf\r\n\t "):
        yield entry.create_skip_issue("It is empty.")
    elif entry.suffix in ("mbox", "pst", "ost", "olm", "zip", "gz", "tgz") or (
        entry.suffix in ("eml", "emlx", "msg") and is_binary
    ):
        raise UnreadableMessageError(
            f"It is named as a .{entry.suffix} file, but it is damaged or holds something else."
        )
    elif is_mail_by_name and is_binary:
        raise UnreadableMessageError(
            "It lies in a Maildir, but it is damaged, encrypted or holds something else."
        )
    elif is_mail_by_name:
        yield from read_message(entry)
    elif is_binary or not _TEXT_SUFFIX.fullmatch(entry.suffix) or non_mail_files.is_auxiliary_file(entry):
        yield entry.create_skip_issue(non_mail_files.NOT_MAIL_REASON)
    else:
        yield from read_message(entry)
