"""Moves to a folder that the user chooses, and routing by sender."""

import pytest

from nbdesk.core.enums import FolderHint
from nbdesk.core.errors import UserError
from nbdesk.core.progress import Progress
from nbdesk.network.imap.server_folders import ImapFolder, find_archive_folder, make_server_folder_name
from nbdesk.presentation.move_text import format_move_result
from nbdesk.presentation.sync_text import format_sync_result
from nbdesk.services.moves import folder_routing, move_execution, move_planning
from tests.services.sync.imap_account import WORK_FOLDER, ImapAccount
from tests.services.sync.test_keep_clean import KeepCleanAccount, generate_message_from
from tests.support.dovecot_user import make_numbered_message
from tests.support.mail_builders import generate_message, get_labels_by_id
from tests.support.sync_helpers import count_messages_by_folder


def get_move_options(imap_account: ImapAccount, *numbers) -> move_planning.FolderMoveOptions:
    return move_planning.plan_folder_move(
        imap_account.library,
        imap_account.source.id,
        imap_account.find_ids(*numbers),
        imap_account.credential_store,
        Progress(),
    )


@pytest.mark.imap
def test_archiving_creates_folder_and_is_revertible(imap_account: ImapAccount, library):
    options = get_move_options(imap_account, 1, 3, 5, 6)
    assert options.destinations == ["Archive", "INBOX", WORK_FOLDER]
    assert (
        format_move_result(imap_account.execute_move(options.default_plan)) == "Moved 4 messages to Archive"
    )
    assert (imap_account.list_numbers("Archive"), imap_account.list_numbers("INBOX")) == (
        [1, 3, 5, 6],
        [2, 4, 8],
    )
    assert not imap_account.run_sync().import_summary.found and get_labels_by_id(library) == {}
    assert count_messages_by_folder(library) == {"Archive": 4, "INBOX": 2, "Junk": 1}
    assert (
        library.snapshot.message_folders.training_hints[
            library.snapshot.message_rows.find_row(*imap_account.find_ids(1))
        ]
        == FolderHint.KEPT
    )
    assert format_move_result(imap_account.revert_last_move()) == "Moved 4 messages back"
    assert (imap_account.read_server_state(), imap_account.run_sync().learned_move_count) == (
        imap_account.initial_state,
        0,
    )


@pytest.mark.imap
def test_plan_excludes_mail_in_destination_or_moved_to_junk_by_user(imap_account: ImapAccount):
    with imap_account.user.open_client() as client:
        client.select_folder("INBOX")
        client.add_flags(client.search(["BODY", "letter 1."]), [r"\Seen"])
    imap_account.move_externally(1, "INBOX", "Junk")
    imap_account.delete_message(2, "INBOX")
    imap_account.user.add_messages(WORK_FOLDER, [make_numbered_message(4)])
    options = get_move_options(imap_account, 1, 2, 3, 4, 5)
    assert (options.default_plan.excluded_count, options.absent_count) == (1, 1)
    assert [copy.message_id for copy in options.create_plan(WORK_FOLDER).copies] == imap_account.find_ids(
        3, 4
    )
    assert options.resolve_folder_name(f" {WORK_FOLDER.upper()} ") == WORK_FOLDER
    for name in ("junk", "a*"):
        with pytest.raises(UserError):
            options.resolve_folder_name(name)
    imap_account.execute_move(options.create_plan(options.resolve_folder_name("Bills / Gas")))
    assert (imap_account.list_numbers("Bills/Gas"), imap_account.list_numbers(WORK_FOLDER)) == (
        [3, 4, 5],
        [4],
    )


@pytest.mark.imap
def test_sender_rule_routes_ham_only_and_not_after_a_move_back(library, imap_user):
    imap_user.add_messages("News", [])
    account = KeepCleanAccount(library, imap_user, "News")
    account.enable_keep_clean()
    folder_routing.add_sender_route(
        library, account.source.id, ["news@example.org", "club.example.org", "seller6@deals.example"], "News"
    )
    list_message = b"List-Id: The club <Club.example.org>\n" + generate_message(155)
    account.deliver_messages(
        generate_message_from(b"news@example.org", 151),
        generate_message(153),
        generate_message(154),
        list_message,
    )
    assert format_sync_result(account.run_sync()).endswith("4 new messages, 1 moved to Junk, 2 filed")
    assert [move.is_automatic for move in move_execution.list_moves(library)] == [True, True]
    account.move_last_message("News", "INBOX")
    folder_routing.remove_sender_routes(library, ["news@example.org"])
    account.deliver_messages(generate_message_from(b"news@example.org", 157))
    assert (account.run_sync().routed_count, len(imap_user.fetch_messages("News"))) == (0, 1)
    assert get_labels_by_id(library) == {}


def test_new_folder_names_follow_server_hierarchy():
    nested_folders = [ImapFolder("INBOX", "."), ImapFolder("INBOX.Spam", ".")]
    assert (
        make_server_folder_name(nested_folders, "Bills/Gas"),
        make_server_folder_name(nested_folders[:1], "Bills"),
    ) == (
        "INBOX.Bills.Gas",
        "Bills",
    )
    assert find_archive_folder([ImapFolder("[Gmail]/All Mail", "/", is_all_mail=True)]) is None
    assert (
        find_archive_folder([ImapFolder("Archiv", "/"), ImapFolder("Old", "/", is_archive=True)]).name
        == "Old"
    )
