"""Tests that exports preserve message flags from each source format that records them."""

import mailbox

import pytest

from nbdesk.core.progress import Progress
from nbdesk.services.export.exporting import export_messages
from nbdesk.services.importing.file_import import ImportOptions, import_paths
from tests.mailboxes.reading import build_mbox, build_message, write_files
from tests.mailboxes.thunderbird import READ, STARRED, ImapFolder
from tests.support.sync_helpers import sync_all_sources

PLIST = b'<?xml version="1.0"?>\n<plist><dict><key>flags</key><integer>21</integer></dict></plist>\n'


def export_flags(library, export_format, output_path):
    """Return the Maildir flags of the only message, as Python's `mailbox` module reads the export."""
    snapshot = library.refresh_snapshot()
    export_messages(library, snapshot, snapshot.ids, export_format, output_path, Progress())
    reader = mailbox.Maildir(output_path) if export_format == "maildir" else mailbox.mbox(output_path)
    (message,) = reader
    reader.close()
    return mailbox.MaildirMessage(message).get_flags()


@pytest.mark.parametrize("export_format", ["maildir", "mbox"])
@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("cur/1.host:2,FRS", build_message(), "FRS"),
        ("cur/1.host:2,", build_message(extra="X-Status: F\n"), ""),
        ("Inbox", build_mbox(build_message(extra="Status: RO\nX-Status: AF\n")), "FRS"),
        ("Inbox", build_mbox(build_message(extra="X-Mozilla-Status: 0006\n")), "FR"),
        ("Inbox", build_mbox(build_message(extra="X-Gmail-Labels: Posteingang,Markiert,Ungelesen\n")), "F"),
        ("1.emlx", b"%d\n%s%s" % (len(build_message()), build_message(), PLIST), "FRS"),
    ],
    ids=["maildir", "cleared", "mbox", "thunderbird", "takeout", "apple"],
)
def test_flags_are_exported(library, tmp_path, export_format, name, content, expected):
    import_paths(library, [write_files(tmp_path / "source", {name: content})])
    assert export_flags(library, export_format, tmp_path / "export") == expected


def test_thunderbird_summary_flags_are_exported(library, tmp_path):
    ImapFolder(tmp_path / "profile", "INBOX").add(1, READ | STARRED)
    import_paths(library, [tmp_path / "profile"])
    assert export_flags(library, "maildir", tmp_path / "export") == "FS"


def test_changed_maildir_flags_are_exported(library, tmp_path):
    source = write_files(tmp_path / "source", {"cur/1.host:2,F": build_message()})
    import_paths(library, [source], ImportOptions(watch=True))
    (source / "cur/1.host:2,F").rename(source / "cur/1.host:2,RS")
    sync_all_sources(library)
    assert export_flags(library, "maildir", tmp_path / "export") == "RS"
