"""Folder names, keywords and UIDs that differ between providers and mail clients."""

import json
from collections.abc import Callable

import pytest

from nbdesk.core.enums import Label
from nbdesk.core.progress import Progress
from nbdesk.library.library import Library
from nbdesk.network.imap.default_folders import select_default_folders
from nbdesk.network.imap.server_folders import ImapFolder, list_folders, make_server_folder_name, open_folder
from nbdesk.network.imap.uid_move import UidMovePlan
from nbdesk.presentation.move_text import format_move_result
from nbdesk.services.moves import move_execution, move_planning
from tests.services.sync.imap_account import WORK_FOLDER, ImapAccount
from tests.services.sync.test_keep_clean import KeepCleanAccount
from tests.support.dovecot_user import DovecotUser, make_numbered_message
from tests.support.gmail_imitation import GmailImitation
from tests.support.mail_builders import generate_message
from tests.support.outlook_imitation import NON_MAIL_FOLDERS, OutlookImitation
from tests.support.sync_helpers import count_messages_by_folder

pytestmark = pytest.mark.imap


def test_inbox_is_normalized_and_its_children_still_open(imap_user: DovecotUser) -> None:
    imap_user.add_messages("INBOX/Work", [make_numbered_message(1)])
    with OutlookImitation(imap_user, ()) as outlook, imap_user.connect(port=outlook.account.port) as server:
        assert select_default_folders(list_folders(server)) == ["INBOX", "Inbox/Work", "Junk"]
        assert open_folder(server, "Inbox/Work").message_count == 1


def test_a_format_2_journal_is_read_with_inbox_normalized() -> None:
    journal = {
        "source": "Junk",
        "source_validity": 1,
        "destination": "Inbox",
        "destination_validity": 2,
        "destination_uid_next": 3,
        "originals": [{"uid": 4, "size": 500}],
    }
    plan = UidMovePlan.from_json(json.dumps(journal))
    assert (plan.destination, plan.originals[0].uid) == ("INBOX", 4)


@pytest.mark.parametrize(
    ("non_mail_folders", "mail_folders"),
    [
        (NON_MAIL_FOLDERS, ["Agenda", "Contacts 2024", "Work/Tasks"]),
        (["Kalender", "Kontakte", "Aufgaben", "Synchronisierungsprobleme/Konflikte"], ["Tasks"]),
    ],
)
def test_non_mail_folders_are_skipped_only_on_exchange(
    imap_user: DovecotUser, non_mail_folders: list[str], mail_folders: list[str]
) -> None:
    def list_default_folders(port: int) -> set[str]:
        with imap_user.connect(port=port) as server:
            return set(
                select_default_folders([folder for folder in list_folders(server) if folder.is_selectable])
            )

    for name in mail_folders:
        imap_user.add_messages(name, [make_numbered_message(1)])
    expected = {"INBOX", "Junk", *mail_folders}
    with OutlookImitation(imap_user, non_mail_folders) as outlook:
        assert list_default_folders(outlook.account.port) == expected
    assert list_default_folders(imap_user.account.port) == {*expected, *non_mail_folders}


def test_copy_and_expunge_creates_no_duplicates_with_storage_sizes(
    library: Library, create_imap_user: Callable[..., DovecotUser]
) -> None:
    user = create_imap_user(without=["MOVE"])
    with OutlookImitation(user) as outlook:
        imap_account = ImapAccount(library, user, outlook.account.port)
        imap_account.label_messages(Label.SPAM, 1)
        assert format_move_result(imap_account.execute_move()) == "Moved 1 spam message to Junk"
    assert (imap_account.list_numbers("INBOX"), imap_account.list_numbers("Junk")) == (
        [2, 3, 4, 8],
        [1, 6, 7],
    )


@pytest.mark.parametrize("reports_existing_uid", [True, False])
def test_a_move_to_a_gmail_label_that_the_message_has_is_recorded(
    library: Library, imap_user: DovecotUser, reports_existing_uid: bool
) -> None:
    with GmailImitation(imap_user, "Junk") as gmail:
        gmail.reports_existing_uid = reports_existing_uid
        imap_account = ImapAccount(library, imap_user, gmail.account.port)
        for number in (1, 2):
            imap_account.move_externally(number, "INBOX", WORK_FOLDER, is_copy=True)
        options = move_planning.plan_folder_move(
            library,
            imap_account.source.id,
            imap_account.find_ids(1, 2, 3),
            imap_account.credential_store,
            Progress(),
        )
        assert (
            format_move_result(imap_account.execute_move(options.create_plan(WORK_FOLDER)))
            == f"Moved 3 messages to {WORK_FOLDER}"
        )
        assert (imap_account.list_numbers("INBOX"), imap_account.list_numbers(WORK_FOLDER)) == (
            [4, 8],
            [1, 2, 3, 5],
        )
        assert (
            not imap_account.run_sync().import_summary.found
            and move_execution.list_moves(library)[0].moved_count == 3
        )
        assert count_messages_by_folder(library) == {"INBOX": 1, WORK_FOLDER: 4, "Junk": 2}
        imap_account.revert_last_move()
    assert imap_account.list_numbers("INBOX") == [1, 2, 3, 4, 8]


def test_thunderbirds_nonjunk_keyword_does_not_exempt_spam(library: Library, imap_user: DovecotUser) -> None:
    account = KeepCleanAccount(library, imap_user)
    account.enable_keep_clean()
    for number, keyword in [(153, "NonJunk"), (156, "$NotJunk"), (159, "NotJunk")]:
        account.deliver_messages(generate_message(number), flags=[keyword])
    account.run_sync()
    assert account.junked_numbers == [153]


@pytest.mark.parametrize(
    ("typed_name", "expected"),
    [("Bills/Gas", "Folders/Bills/Gas"), ("folders/Bills", "Folders/Bills"), ("Labels/Due", "Labels/Due")],
)
def test_new_folders_go_under_proton_bridges_roots(typed_name: str, expected: str) -> None:
    roots = [ImapFolder(name, "/", is_selectable=False) for name in ("Folders", "Labels")]
    assert (
        make_server_folder_name([ImapFolder("INBOX", "/"), ImapFolder("Archive", "/"), *roots], typed_name)
        == expected
    )
