"""Helpers that build messages, mailboxes and archives, and read them with the mailbox readers."""

import io
import tarfile
import zipfile

from nbdesk.mail.parser import parse_message
from nbdesk.mailboxes.file_walk import MailFile, walk_files
from nbdesk.mailboxes.items import ImportIssue, RawMessage
from nbdesk.mailboxes.readers.dispatch import read_mail_file

MBOX_SEPARATOR = b"From ann@example.org Mon Jan  5 10:00:00 2015\n"


def build_message(subject="Hello", body="See you at noon.\n", extra=""):
    """Return a minimal message. `extra` is prepended to its headers."""
    return f"{extra}From: Ann <ann@example.org>\nSubject: {subject}\n\n{body}".encode()


def build_mbox(*messages, separator=MBOX_SEPARATOR):
    """Return an mbox of `messages`, without escaping."""
    return b"".join(separator + message + b"\n" for message in messages)


def build_zip(files, method=zipfile.ZIP_DEFLATED):
    """Return a zip archive of `files`, which maps names to contents."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def build_tgz(files):
    """Return a gzip-compressed tar archive of `files`, which maps names to contents."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, content in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


def write_files(root, files):
    """Write `files`, which maps relative paths to contents, under `root`, and return `root`."""
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    return root


def read_items(path, **options):
    """Return all messages and issues at or under `path`. `options` are passed to `read_mail_file`."""
    return [
        item
        for file in walk_files(path)
        for item in (read_mail_file(file, **options) if isinstance(file, MailFile) else [file])
    ]


def write_and_read(root, name, content, **options):
    """Write `content` to the file `name` in `root`, and return its messages and issues."""
    return read_items(write_files(root, {name: content}) / name, **options)


def filter_messages(results):
    return [item for item in results if isinstance(item, RawMessage)]


def filter_issues(results):
    return [item for item in results if isinstance(item, ImportIssue)]


def parse_subjects(results):
    return [parse_message(item.raw).subject for item in filter_messages(results)]


def get_folder_by_subject(results):
    return {parse_message(item.raw).subject: item.folder for item in filter_messages(results)}
