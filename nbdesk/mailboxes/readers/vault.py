"""Gmail labels from the metadata file of a Google Vault export, for messages without a labels header.

The export NAME consists of NAME-1.zip, with a NAME-….mbox for each account, and NAME-metadata.csv, which is
keyed by Message-ID. The classic export has NAME-metadata.xml, keyed by the name in the mbox separator.
"""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress

from nbdesk.mail.charsets import decode_text
from nbdesk.mail.limits import UnreadableMessageError
from nbdesk.mailboxes.readers import gmail, safe_xml
from nbdesk.mailboxes.readers.file_entry import FileEntry
from nbdesk.mailboxes.sidecar_files import get_sibling_path

_SEPARATOR = re.compile(rb"From ([^\s@]+)")
_MESSAGE_ID = re.compile(rb"\n(?i:message-id):\s*<?([^\s>]+)")


def _parse_csv_labels(content: bytes) -> Iterator[tuple[str, str]]:
    """Yield the Message-ID and label list of each row in `content`."""
    for row in csv.DictReader(io.StringIO(decode_text(content).lstrip("\ufeff"), newline="")):
        if (key := row.get("Rfc822MessageId")) and (labels := row.get("Labels")) is not None:
            yield key.strip("<> "), labels


def _parse_xml_labels(content: bytes) -> Iterator[tuple[str, str]]:
    """Yield the separator name and label list of each document in `content`."""
    # Parse one document at a time: the tree of a whole export needs far more memory than its text.
    for fragment in content.split(b"</Document>")[:-1]:
        start = max(fragment.rfind(b"<Document "), fragment.rfind(b"<Document>"))
        document = safe_xml.parse_xml(fragment[start:] + b"</Document>")
        labels, file = document.find(".//Tag[@TagName='Labels']"), document.find(".//ExternalFile")
        if labels is not None and file is not None:
            yield file.get("FileName", ""), labels.get("TagValue", "")


def _generate_export_prefixes(entry: FileEntry) -> Iterator[str]:
    """Yield the candidates for the export's path, from the name of `entry` and of its directory."""
    for path in (entry.virtual_path, entry.virtual_path.rpartition("/")[0]):
        name = path.rpartition("/")[2]
        delimiter_indexes = [match.start() for match in re.finditer(r"[-_]", name)]
        yield from (get_sibling_path(path, name[:index]) for index in reversed(delimiter_indexes))


def _load_folders(entry: FileEntry | None) -> dict[bytes, str]:
    """Return the folder by message key, from the metadata of `entry` or of an enclosing archive."""
    folders: dict[bytes, str] = {}
    while entry and not folders:
        for prefix in _generate_export_prefixes(entry):
            for suffix, parse_labels in (("csv", _parse_csv_labels), ("xml", _parse_xml_labels)):
                if not folders and (content := entry.read_sidecar(f"{prefix}-metadata.{suffix}")):
                    with suppress(csv.Error, UnreadableMessageError):  # Rows before the error are kept.
                        for key, labels in parse_labels(content):
                            folders[key.encode()] = gmail.select_folder(labels)
        entry = entry.archive
    return folders


def find_subfolder(entry: FileEntry, head: bytes) -> str:
    """Return the folder of the message in `entry` with separator and headers `head`, or "" if unlisted."""
    if entry.suffix != "mbox":
        return ""
    if (folders := entry.context.vault_folders.get(entry.virtual_path)) is None:
        folders = _load_folders(entry)
        entry.context.vault_folders = {entry.virtual_path: folders}
    if not folders:
        return ""
    key_matches = (pattern.search(head) for pattern in (_SEPARATOR, _MESSAGE_ID))
    return next((folders[match[1]] for match in key_matches if match and match[1] in folders), "")
