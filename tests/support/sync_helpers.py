"""Fixtures and helpers for tests that sync watched sources and IMAP accounts."""

from collections import Counter

import keyring.core
import pytest
from keyring.backends import fail

from nbdesk.core.progress import Progress
from nbdesk.services.accounts.credentials import CredentialStore
from nbdesk.services.fetching import account_fetch
from nbdesk.services.importing.watching import watched_files
from nbdesk.services.moves import move_journal
from nbdesk.services.reading.message_loading import load_summaries
from nbdesk.services.sync import sync_pass
from nbdesk.storage import messages
from tests.support.mail_builders import generate_message
from tests.support.memory_keyring import MemoryKeyring

MBOX_SEPARATOR = b"From MAILER-DAEMON Mon Oct  5 10:00:00 2026\n"


@pytest.fixture(autouse=True)
def no_delays_or_keyring(monkeypatch):
    """Set the sync delays to zero and disable the system keyring."""
    monkeypatch.setattr(watched_files, "STABLE_SECONDS", 0)
    monkeypatch.setattr(account_fetch, "MOVE_DEBOUNCE_SECONDS", 0)
    monkeypatch.setattr(move_journal, "RESUME_DELAY_SECONDS", 0)
    monkeypatch.setattr(keyring.core, "_keyring_backend", fail.Keyring())


@pytest.fixture
def memory_keyring(monkeypatch, no_delays_or_keyring):
    """Install and return an empty `MemoryKeyring`."""
    monkeypatch.setattr(keyring.core, "_keyring_backend", backend := MemoryKeyring())
    return backend


def append_bytes(path, data):
    with path.open("ab") as file:
        file.write(data)


def append_to_mbox(path, *raw_messages):
    """Append `raw_messages` to the mbox file `path`."""
    append_bytes(path, b"".join(MBOX_SEPARATOR + raw + b"\n" for raw in raw_messages))


def sync_all_sources(library, credential_store=None, *, quick=False):
    """Run one sync pass over the live sources of `library`, and return the list of results."""
    sources = sync_pass.list_live_sources(library)
    return list(
        sync_pass.sync_sources(
            library, sources, credential_store or CredentialStore(), Progress(), is_quick=quick
        )
    )


def read_raw_messages(library):
    """Return the stored bytes of every message in `library`."""
    with library.read() as connection:
        return list(messages.read_raw_messages(connection, library.refresh_snapshot().ids).values())


def find_id_by_subject(library, subject):
    """Return the id of the only message with `subject`."""
    (message_id,) = [
        summary.id
        for summary in load_summaries(library, library.refresh_snapshot().ids).values()
        if summary.subject == subject
    ]
    return message_id


def count_messages_by_folder(library):
    """Return the number of non-deleted message locations, by folder name."""
    snapshot = library.refresh_snapshot()
    folder_names = {
        folder_id: name for source in snapshot.contents.sources for folder_id, name in source.folders.items()
    }
    return Counter(
        folder_names[folder_id].partition("/")[2]
        for folder_id in snapshot.message_rows.locations.folder_ids[
            ~snapshot.message_rows.locations.is_deleted
        ].tolist()
    )


def read_library_files(library):
    """Return the bytes of the database and its WAL file, which change with any write."""
    return [path.read_bytes() for path in (library.path, library.path.with_name(f"{library.path.name}-wal"))]


def add_presorted_messages(user):
    """Fill the Inbox of `user` with ham and Junk with spam, except for the spam Offer 150 in the Inbox."""
    user.add_messages(
        "INBOX", [generate_message(number) for number in range(151) if number % 3 or number == 150]
    )
    user.add_messages("Junk", map(generate_message, range(0, 150, 3)))
    return user
