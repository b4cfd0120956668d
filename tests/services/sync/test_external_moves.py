"""Learning from the user's moves in another mail client, on an IMAP server and in watched files."""

import os
import time
from collections import Counter
from dataclasses import replace
from email.utils import formatdate
from types import SimpleNamespace

import pytest

from nbdesk.core.enums import FolderHint, Label, LabelOrigin
from nbdesk.library.library import Library
from nbdesk.presentation.history_text import format_change
from nbdesk.presentation.move_text import format_move_result
from nbdesk.presentation.sync_text import format_sync_result
from nbdesk.services.accounts import account_registry
from nbdesk.services.fetching import account_fetch
from nbdesk.services.importing.file_import import ImportOptions, import_paths
from nbdesk.services.labels import history, labelling
from nbdesk.services.labels.move_classification import MAX_TRUSTED_MOVE_COUNT
from nbdesk.services.labels.unconfirmed_moves import confirm_moves, find_unconfirmed_moves
from nbdesk.services.sync.sync_pass import SyncResult
from tests.services.sync.imap_account import WORK_FOLDER, ImapAccount
from tests.support.dovecot_user import make_numbered_message
from tests.support.mail_builders import get_labels_by_id, write_mbox
from tests.support.sync_helpers import (
    append_to_mbox,
    count_messages_by_folder,
    find_id_by_subject,
    read_library_files,
    sync_all_sources,
)

MOVED_SPAM, MOVED_HAM = (Label.SPAM, LabelOrigin.MOVED), (Label.HAM, LabelOrigin.MOVED)
FOLDERS = ("Inbox", "Junk", "Work", "Trash")


class Mailbox:
    """A live source whose messages a test delivers, copies and deletes as a mail client would."""

    library: Library

    def run_sync(self) -> SyncResult:
        return sync_all_sources(self.library)[0]


class ImapMailbox(Mailbox):
    def __init__(self, library, imap_account: ImapAccount):
        self.library, self.imap_account = library, imap_account
        imap_account.user.add_messages("Trash", [])
        account_registry.save_account(
            library,
            replace(imap_account.settings, folders=[*imap_account.settings.folders, "Trash"]),
            imap_account.source,
        )
        self.run_sync()

    def run_sync(self) -> SyncResult:
        return self.imap_account.run_sync()

    def _get_server_name(self, folder):
        return {"Inbox": "INBOX", "Work": WORK_FOLDER}.get(folder, folder)

    def deliver_message(self, number):
        with self.imap_account.user.open_client() as client:
            client.append("INBOX", make_numbered_message(number))

    def copy_message(self, number, origin, destination, is_read=False):
        if is_read:
            with self.imap_account.user.open_client() as client:
                client.select_folder(self._get_server_name(origin))
                client.add_flags(client.search(["BODY", f"letter {number}."]), [r"\Seen"])
        self.imap_account.move_externally(
            number, self._get_server_name(origin), self._get_server_name(destination), is_copy=True
        )

    def delete_message(self, number, folder):
        self.imap_account.delete_message(number, self._get_server_name(folder), expunge=number % 2)


class MaildirMailbox(Mailbox):
    def __init__(self, library, root):
        self.library, self.root, self._file_count = library, root, 0
        for folder in FOLDERS:
            for subdirectory in ("cur", "new", "tmp"):
                (self._get_directory(folder) / subdirectory).mkdir(parents=True, exist_ok=True)
        for folder, numbers in (("Inbox", (1, 2)), ("Junk", (6, 7)), ("Work", (5,))):
            for number in numbers:
                self._write_message(number, folder, "", 1_700_000_000)
        import_paths(library, [root], ImportOptions(watch=True))

    def _get_directory(self, folder):
        return self.root if folder == "Inbox" else self.root / f".{folder}"

    def _write_message(self, number, folder, flags, arrival_time):
        self._file_count += 1
        (
            file := self._get_directory(folder)
            / "cur"
            / f"{1_700_000_000 + self._file_count}.n{number}:2,{flags}"
        ).write_bytes(make_numbered_message(number))
        os.utime(file, (arrival_time, arrival_time))

    def _find_file(self, number, folder):
        return max((self._get_directory(folder) / "cur").glob(f"*.n{number}:*"))

    def deliver_message(self, number):
        self._write_message(number, "Inbox", "", time.time())

    def copy_message(self, number, origin, destination, is_read=False):
        self._write_message(
            number, destination, "S" * is_read, self._find_file(number, origin).stat().st_mtime
        )

    def delete_message(self, number, folder):
        file = self._find_file(number, folder)
        file.unlink() if number % 2 else file.rename(f"{file}T")


class ThunderbirdMailbox(Mailbox):
    """A move appends to the destination mbox and flags the original as deleted."""

    def __init__(self, library, root):
        self.library, self.root, self._arrival_times = library, root, {}
        for folder, numbers in zip(FOLDERS, ((1, 2), (6, 7), (5,), ()), strict=True):
            write_mbox(root / folder, map(self._build_raw_message, numbers))
        import_paths(library, [root], ImportOptions(watch=True))

    def _build_raw_message(self, number, status=0, status2=0):
        status_headers = f"X-Mozilla-Status: {status:04x}\nX-Mozilla-Status2: {status2:08x}\n"
        received_header = (
            f"Received: by example.org;\n {formatdate(self._arrival_times.get(number, 1_700_000_000))}\n"
        )
        return (status_headers + received_header).encode() + make_numbered_message(number).replace(b"\r", b"")

    def deliver_message(self, number):
        self._arrival_times[number] = time.time()
        append_to_mbox(self.root / "Inbox", self._build_raw_message(number))

    def copy_message(self, number, origin, destination, is_read=False):
        append_to_mbox(self.root / destination, self._build_raw_message(number, int(is_read)))

    def delete_message(self, number, folder):
        file, deleted_raw = (
            self.root / folder,
            self._build_raw_message(number, 8)
            if number % 2
            else self._build_raw_message(number, 0, 0x200000),
        )
        mtime_ns = file.stat().st_mtime_ns
        file.write_bytes(
            file.read_bytes()
            .replace(self._build_raw_message(number), deleted_raw)
            .replace(self._build_raw_message(number, 1), deleted_raw)
        )
        os.utime(file, ns=(mtime_ns + 1000, mtime_ns + 1000))


@pytest.fixture(
    params=[pytest.param(ImapMailbox, marks=pytest.mark.imap), MaildirMailbox, ThunderbirdMailbox]
)
def mailbox(request, library, tmp_path):
    """Messages 1 and 2 are in the Inbox, 5 in Work, and 6 and 7 in Junk."""
    return request.param(
        library,
        request.getfixturevalue("imap_account") if request.param is ImapMailbox else tmp_path / "mail",
    )


def move_message(mailbox: Mailbox, number, origin, destination, is_read=False):
    mailbox.copy_message(number, origin, destination, is_read)
    mailbox.delete_message(number, origin)


def get_labels_by_number(library):
    """Return (label, origin) by message number, for the labelled messages numbered below 12."""
    return {
        number: label
        for number in range(12)
        for message_id, label in get_labels_by_id(library).items()
        if message_id in find_ids(library, number)
    }


def find_ids(library, number):
    """Return a list with the id of message `number`, or an empty list if it is not in `library`."""
    try:
        return [find_id_by_subject(library, f"Letter {number}")]
    except ValueError:
        return []


def get_folder_and_hint(library, number):
    snapshot = library.refresh_snapshot()
    row = snapshot.message_rows.find_row(find_id_by_subject(library, f"Letter {number}"))
    return snapshot.message_folders.get_folder_path(row).replace(WORK_FOLDER, "Work"), FolderHint(
        snapshot.message_folders.training_hints[row]
    )


def test_junk_moves_become_labels_that_undo_skips(library, mailbox: Mailbox):
    labelling.set_labels(library, find_ids(library, 5), Label.HAM)
    for number, origin, destination in [
        (1, "Inbox", "Junk"),
        (2, "Inbox", "Work"),
        (6, "Junk", "Inbox"),
        (7, "Junk", "Work"),
    ]:
        move_message(mailbox, number, origin, destination, is_read=number == 1)
    assert format_sync_result(mailbox.run_sync()).endswith("no new mail, learned from 3 moves of yours")
    assert [get_folder_and_hint(library, number)[0] for number in (1, 2, 6, 7)] == [
        "Junk",
        "Work",
        "Inbox",
        "Work",
    ]
    assert (
        format_change(history.list_changes(library)[0])
        == "Labelled 2 messages ham, as you moved them out of Junk"
    )
    assert history.undo_batch(library).batch.origin == LabelOrigin.PERSON
    assert (get_labels_by_number(library), history.undo_batch(library)) == (
        {1: MOVED_SPAM, 6: MOVED_HAM, 7: MOVED_HAM},
        None,
    )
    previous_files = read_library_files(library)
    assert not mailbox.run_sync().learned_move_count and read_library_files(library) == previous_files


def test_reversed_move_restores_the_previous_label(library, mailbox: Mailbox):
    labelling.accept_predictions(library, [], find_ids(library, 1))
    move_message(mailbox, 1, "Inbox", "Junk", is_read=True)
    move_message(mailbox, 6, "Junk", "Inbox")
    mailbox.run_sync()
    assert get_labels_by_number(library) == {1: MOVED_SPAM, 6: MOVED_HAM}
    move_message(mailbox, 1, "Junk", "Inbox")
    move_message(mailbox, 6, "Inbox", "Junk")
    assert mailbox.run_sync().learned_move_count == 0
    assert get_labels_by_number(library) == {1: (Label.HAM, LabelOrigin.ACCEPTED)}
    assert (get_folder_and_hint(library, 1), get_folder_and_hint(library, 6)) == (
        ("Inbox", FolderHint.INBOX),
        ("Junk", FolderHint.JUNK),
    )
    assert (
        library.snapshot.labels.last_move[library.snapshot.message_rows.find_row(find_ids(library, 1)[0])]
        == Label.HAM
    )


def get_unconfirmed_ids(library, label, is_bulk=True):
    return find_unconfirmed_moves(library.refresh_snapshot(), label, is_bulk=is_bulk).message_ids.tolist()


def move_all_and_sync(mailbox: Mailbox, numbers, origin, destination) -> SyncResult:
    for number in numbers:
        move_message(mailbox, number, origin, destination, is_read=True)
    return mailbox.run_sync()


@pytest.mark.parametrize("move_count", [8, MAX_TRUSTED_MOVE_COUNT + 1])
def test_bulk_move_and_its_reversal_leave_training_unchanged(library, mailbox: Mailbox, move_count):
    numbers = range(100, 100 + move_count)
    for number in numbers:
        mailbox.deliver_message(number)
    mailbox.run_sync()
    training_key = library.refresh_snapshot().contents.training_key
    result = move_all_and_sync(mailbox, numbers, "Inbox", "Junk")
    assert format_sync_result(result).endswith(f"no new mail, {move_count} moves to confirm in Overview")
    assert library.refresh_snapshot().contents.training_key == training_key
    assert get_folder_and_hint(library, 100) == ("Junk", FolderHint.INBOX)
    assert library.snapshot.message_folders.is_in_junk.sum() == move_count + 2
    previous_files = read_library_files(library)
    mailbox.run_sync()
    assert read_library_files(library) == previous_files
    result = move_all_and_sync(mailbox, numbers, "Junk", "Inbox")
    assert result.has_changes and format_sync_result(result).endswith("no new mail")
    assert library.refresh_snapshot().contents.training_key == training_key
    assert library.snapshot.message_folders.is_in_junk.sum() == 2


def test_confirmed_bulk_move_is_labelled_until_undone_or_reversed(library, mailbox: Mailbox):
    numbers = range(100, 108)
    for number in numbers:
        mailbox.deliver_message(number)
    mailbox.run_sync()
    move_all_and_sync(mailbox, numbers, "Inbox", "Junk")
    message_ids = get_unconfirmed_ids(library, Label.SPAM)
    assert format_change(confirm_moves(library, message_ids, Label.SPAM)) == "Confirmed 8 messages as spam"
    assert get_labels_by_id(library) == dict.fromkeys(message_ids, MOVED_SPAM)
    assert get_unconfirmed_ids(library, Label.SPAM) == []
    history.undo_batch(library)
    assert (get_labels_by_id(library), get_unconfirmed_ids(library, Label.SPAM)) == ({}, message_ids)
    history.redo_batch(library)
    move_all_and_sync(mailbox, numbers, "Junk", "Work")
    assert (get_labels_by_id(library), get_folder_and_hint(library, 100)) == ({}, ("Work", FolderHint.KEPT))


@pytest.mark.imap
def test_move_in_progress_is_classified_only_after_it_ends(library, imap_account: ImapAccount, monkeypatch):
    imap_account.user.add_messages("INBOX", map(make_numbered_message, range(100, 130)), [r"\Seen"])
    imap_account.run_sync()
    imap_account.move_externally(100, "INBOX", "Junk")

    def move_remaining_messages(_seconds):
        monkeypatch.setattr(account_fetch, "time", time)
        for number in range(101, 130):
            imap_account.move_externally(number, "INBOX", "Junk")

    monkeypatch.setattr(account_fetch, "time", SimpleNamespace(sleep=move_remaining_messages))
    imap_account.run_sync()
    assert (imap_account.run_sync().unconfirmed_count, get_labels_by_id(library)) == (30, {})


def test_copy_becomes_move_when_original_is_deleted(library, mailbox: Mailbox):
    for number, origin, destination in [(1, "Inbox", "Junk"), (2, "Inbox", "Junk"), (6, "Junk", "Inbox")]:
        mailbox.copy_message(number, origin, destination, is_read=True)
    mailbox.run_sync()
    assert get_labels_by_number(library) == {}
    mailbox.delete_message(1, "Junk")
    mailbox.delete_message(2, "Inbox")
    mailbox.run_sync()
    assert get_labels_by_number(library) == {2: MOVED_SPAM}


def test_trash_and_deletion_create_no_label(library, mailbox: Mailbox):
    move_message(mailbox, 1, "Inbox", "Trash")
    move_message(mailbox, 7, "Junk", "Trash")
    mailbox.delete_message(2, "Inbox")
    mailbox.delete_message(6, "Junk")
    mailbox.run_sync()
    assert get_labels_by_number(library) == {}
    assert [get_folder_and_hint(library, number) for number in (1, 2, 6, 7)] == [
        ("Trash", FolderHint.INBOX),
        ("", FolderHint.INBOX),
        ("", FolderHint.JUNK),
        ("Trash", FolderHint.JUNK),
    ]
    assert not library.snapshot.message_folders.is_in_junk.any()
    move_message(mailbox, 1, "Trash", "Inbox")
    move_message(mailbox, 7, "Trash", "Inbox")
    mailbox.run_sync()
    assert get_labels_by_number(library) == {7: MOVED_HAM}


def test_unread_move_into_junk_is_unconfirmed_at_any_age(library, mailbox: Mailbox):
    for number in (10, 11):
        mailbox.deliver_message(number)
    mailbox.run_sync()
    move_message(mailbox, 1, "Inbox", "Junk")
    move_message(mailbox, 10, "Inbox", "Junk")
    move_message(mailbox, 11, "Inbox", "Junk", is_read=True)
    mailbox.run_sync()
    assert (get_labels_by_number(library), get_folder_and_hint(library, 10)) == (
        {11: MOVED_SPAM},
        ("Junk", FolderHint.JUNK),
    )
    assert get_unconfirmed_ids(library, Label.SPAM, is_bulk=False) == find_ids(library, 1) + find_ids(
        library, 10
    )
    move_message(mailbox, 10, "Junk", "Inbox")
    mailbox.run_sync()
    assert get_labels_by_number(library)[10] == MOVED_HAM


def test_move_overrides_accepted_label_and_flags_manual_label_as_suspect(library, mailbox: Mailbox):
    manual_ids, accepted_ids = find_ids(library, 6), find_ids(library, 7)
    labelling.set_labels(library, manual_ids, Label.SPAM)
    labelling.accept_predictions(library, accepted_ids, [])
    for number in (6, 7):
        move_message(mailbox, number, "Junk", "Inbox")
    mailbox.run_sync()
    assert get_labels_by_number(library) == {6: (Label.SPAM, LabelOrigin.PERSON), 7: MOVED_HAM}
    assert library.snapshot.suspected_label_error_ids.tolist() == manual_ids
    labelling.set_labels(library, manual_ids, Label.SPAM)
    assert library.snapshot.suspected_label_error_ids.tolist() == []


@pytest.mark.imap
def test_plans_respect_last_external_move_and_own_moves_create_no_label(library, imap_account: ImapAccount):
    imap_account.label_messages(Label.SPAM, 1, 2)
    imap_account.execute_move()
    assert not imap_account.run_sync().learned_move_count and get_folder_and_hint(library, 1) == (
        "Junk",
        FolderHint.NONE,
    )
    imap_account.move_externally(1, "Junk", "INBOX")
    plan = imap_account.plan_move()
    assert (plan.copies, plan.excluded_count) == ([], 1)
    imap_account.label_messages(Label.HAM, 3)
    imap_account.move_externally(3, "INBOX", "Junk")
    assert imap_account.plan_move(is_rescue=True).copies == []


@pytest.mark.imap
def test_rescue_into_new_folder_is_labelled_but_junk_rename_is_not(library, imap_account: ImapAccount):
    with imap_account.user.open_client() as client:
        client.create_folder("Shops")
    imap_account.move_externally(6, "Junk", "Shops")
    imap_account.run_sync()
    with imap_account.user.open_client() as client:
        client.rename_folder("Junk", "Old")
    assert imap_account.run_sync().failure is None
    assert get_labels_by_number(library) == {6: MOVED_HAM}
    assert get_folder_and_hint(library, 7) == ("Old", FolderHint.JUNK)


def test_junk_file_rename_and_compaction_files_are_ignored(library, tmp_path):
    mailbox = ThunderbirdMailbox(library, tmp_path / "mail")
    (mailbox.root / "Junk").rename(mailbox.root / "Old")
    for suffix in ("compacting", "compacted", "original"):
        write_mbox(mailbox.root / f"Inbox.{suffix}", [make_numbered_message(9)])
    mailbox.run_sync()
    import_paths(library, [mailbox.root])
    assert (get_labels_by_number(library), find_ids(library, 9)) == ({}, [])
    assert get_folder_and_hint(library, 6) == ("Old", FolderHint.JUNK)


@pytest.mark.imap
@pytest.mark.parametrize("is_copy", [False, True])
def test_quick_pass_updates_origin_folder_of_moved_mail(imap_account: ImapAccount, is_copy):
    imap_account.move_externally(5, WORK_FOLDER, "INBOX", is_copy=is_copy)
    sync_all_sources(imap_account.library, imap_account.credential_store, quick=True)
    assert count_messages_by_folder(imap_account.library) == Counter(
        {"INBOX": 5, WORK_FOLDER: int(is_copy), "Junk": 2}
    )


@pytest.mark.imap
def test_mail_accepted_as_ham_after_a_bulk_move_is_rescued_and_not_confirmed(
    library, imap_account: ImapAccount
):
    numbers = range(100, 125)
    imap_account.user.add_messages("INBOX", map(make_numbered_message, numbers), [r"\Seen"])
    imap_account.run_sync()
    for number in numbers:
        imap_account.move_externally(number, "INBOX", "Junk")
    imap_account.run_sync()
    labelling.accept_predictions(library, [], imap_account.find_ids(*numbers[1:]))
    assert get_unconfirmed_ids(library, Label.SPAM) == imap_account.find_ids(100)
    assert (
        format_move_result(imap_account.execute_move(imap_account.plan_move(is_rescue=True)))
        == "Rescued 24 ham messages to INBOX"
    )
