"""Fetching an IMAP account, and planning, executing and reverting moves."""

from dataclasses import replace
from datetime import date

import pytest

from nbdesk.core.enums import Label, LabelOrigin
from nbdesk.core.progress import Progress
from nbdesk.mail import limits
from nbdesk.network.imap.connection import ConnectionLostError, ImapCommandError, WrongPasswordError
from nbdesk.presentation.move_text import format_interrupted_move, format_move, format_move_result
from nbdesk.services.accounts import account_registry
from nbdesk.services.accounts.credentials import CredentialsRequiredError
from nbdesk.services.importing import source_removal
from nbdesk.services.labels import labelling
from nbdesk.services.moves import move_execution, move_journal
from tests.services.sync.imap_account import WORK_FOLDER, ImapAccount
from tests.support.dovecot_user import make_numbered_message
from tests.support.imitations import parametrize_providers
from tests.support.mail_builders import get_labels_by_id
from tests.support.sync_helpers import (
    count_messages_by_folder,
    read_library_files,
    read_raw_messages,
    sync_all_sources,
)

pytestmark = pytest.mark.imap


@parametrize_providers()
def test_fetch_is_incremental_and_read_only(imap_account: ImapAccount, library):
    assert count_messages_by_folder(library) == {"INBOX": 4, WORK_FOLDER: 1, "Junk": 2}
    assert get_labels_by_id(library) == {}
    previous_files = read_library_files(library)
    assert not imap_account.run_sync().import_summary.found
    assert (read_library_files(library), imap_account.read_server_state()) == (
        previous_files,
        imap_account.initial_state,
    )
    imap_account.user.add_messages("INBOX", [make_numbered_message(9)])
    assert imap_account.run_sync().import_summary.found == 1
    assert all(imap_account.user.password.encode() not in data for data in read_library_files(library))


def test_fetch_resumes_after_disconnect_at_any_offset(library, imap_user):
    raw_messages = [make_numbered_message(100 + number, 2000) for number in range(6)]
    imap_user.add_messages("INBOX", raw_messages)
    with imap_user.create_relay() as relay:
        imap_account, failure_count = ImapAccount(library, imap_user, relay.port, should_sync=False), 0
        for byte_limit in range(0, 30_000, 1500):
            relay.disconnect_after(byte_limit)
            failure_count += isinstance(imap_account.run_sync().failure, ConnectionLostError)
        relay.disconnect_after(None)
        assert failure_count and imap_account.run_sync().failure is None
    assert sorted(read_raw_messages(library)) == sorted(
        [*raw_messages, *map(make_numbered_message, range(1, 8))]
    )
    assert library.refresh_snapshot().contents.sources[0].import_summary.finished


def test_fetch_keeps_exact_bytes_and_skips_oversized_messages(
    imap_account: ImapAccount, library, monkeypatch
):
    monkeypatch.setattr(limits, "MAX_MESSAGE_BYTES", 5000)
    irregular_raw = b"Subject: caf\xe9\r\n\r\n{5}\r\n* 1 FETCH (UID 9)\r\nno line end"
    imap_account.user.add_messages("INBOX", [make_numbered_message(9, 9000), irregular_raw])
    with imap_account.user.record_commands() as commands:
        assert [imap_account.run_sync().import_summary.failed for _ in range(2)] == [1, 0]
    assert read_raw_messages(library)[-1] == irregular_raw
    assert [command for command in commands if "BODY" in command] == ["UID FETCH 7 (BODY.PEEK[])"]
    assert not any(command.startswith(("SELECT", "UID STORE")) for command in commands)


@parametrize_providers()
def test_external_moves_and_deletions_are_tracked(imap_account: ImapAccount, library):
    imap_account.label_messages(Label.SPAM, 1, 2, 3, 4)
    with imap_account.user.open_client() as client:
        client.select_folder("INBOX")
        client.move([1], "Junk")
        client.add_flags([2, 3], [r"\Deleted"])
        client.uid_expunge([2])
    assert [copy.message_id for copy in imap_account.plan_move().copies] == imap_account.find_ids(4)
    assert count_messages_by_folder(library) == {"INBOX": 1, WORK_FOLDER: 1, "Junk": 3}


@pytest.mark.parametrize("disabled_capabilities", [[], ["MOVE"]], ids=["move", "copy"])
def test_spam_move_and_revert_change_no_label(library, create_imap_user, disabled_capabilities):
    imap_account = ImapAccount(library, create_imap_user(without=disabled_capabilities))
    imap_account.label_messages(Label.SPAM, 1, 5)
    labelling.accept_predictions(library, imap_account.find_ids(3), imap_account.find_ids(4))
    labels, plan = get_labels_by_id(library), imap_account.plan_move()
    assert imap_account.read_server_state() == imap_account.initial_state
    assert format_move_result(imap_account.execute_move(plan)) == "Moved 3 spam messages to Junk"
    assert (imap_account.list_numbers("INBOX"), imap_account.list_numbers("Junk")) == (
        [2, 4, 8],
        [1, 3, 5, 6, 7],
    )
    assert count_messages_by_folder(library) == {"INBOX": 2, "Junk": 5}
    for folder in ("Junk", "INBOX"):
        assert not imap_account.run_sync().import_summary.found
        imap_account.user.reset_uid_validity(folder)
    assert not imap_account.run_sync().import_summary.found
    assert get_labels_by_id(library) == labels and labels[imap_account.find_ids(3)[0]] == (
        Label.SPAM,
        LabelOrigin.ACCEPTED,
    )
    imap_account.user.reset_uid_validity("Junk")
    assert format_move_result(imap_account.revert_last_move()) == "Moved 3 messages back"
    assert (imap_account.read_server_state(), count_messages_by_folder(library)) == (
        imap_account.initial_state,
        {"INBOX": 4, WORK_FOLDER: 1, "Junk": 2},
    )
    assert move_execution.is_move_reverted(move_execution.list_moves(library)[0])


@parametrize_providers()
def test_rescued_ham_keeps_its_label(imap_account: ImapAccount, library):
    imap_account.label_messages(Label.HAM, 1, 7)
    assert (
        format_move_result(imap_account.execute_move(imap_account.plan_move(is_rescue=True)))
        == "Rescued 1 ham message to INBOX"
    )
    assert (imap_account.list_numbers("INBOX"), imap_account.list_numbers("Junk")) == (
        [1, 2, 3, 4, 7, 8],
        [6],
    )
    imap_account.revert_last_move()
    imap_account.run_sync()
    assert (imap_account.read_server_state(), get_labels_by_id(library)[imap_account.find_ids(7)[0]]) == (
        imap_account.initial_state,
        (Label.HAM, LabelOrigin.PERSON),
    )


@parametrize_providers()
def test_move_includes_only_planned_messages_still_labelled_spam(imap_account: ImapAccount):
    imap_account.label_messages(Label.SPAM, 1, 2)
    plan = imap_account.plan_move()
    imap_account.label_messages(Label.HAM, 2)
    imap_account.label_messages(Label.SPAM, 3)
    assert format_move_result(imap_account.execute_move(plan)) == "Moved 1 of 2 spam messages to Junk"
    assert imap_account.list_numbers("Junk") == [1, 6, 7]


def test_revert_leaves_duplicate_in_junk_and_reports_missing_messages(imap_account: ImapAccount):
    imap_account.user.add_messages("Junk", [make_numbered_message(1)])
    imap_account.label_messages(Label.SPAM, 1, 2)
    imap_account.execute_move()
    with imap_account.user.open_client() as client:
        client.select_folder("Junk")
        client.move([4], WORK_FOLDER)
    assert format_move_result(imap_account.revert_last_move()) == "Moved 1 message back; 1 had left Junk"
    assert (imap_account.list_numbers("INBOX"), imap_account.list_numbers("Junk")) == (
        [2, 3, 4, 8],
        [1, 6, 7],
    )


@pytest.mark.parametrize("disabled_capabilities", [[], ["MOVE"]], ids=["move", "copy"])
@pytest.mark.parametrize("byte_limit", [0, 2600])
def test_interrupted_move_resumes_on_next_connection(
    library, create_imap_user, monkeypatch, disabled_capabilities, byte_limit
):
    user, execute_uid_move = create_imap_user(without=disabled_capabilities), move_journal.execute_uid_move
    with user.create_relay() as relay:
        imap_account = ImapAccount(library, user, relay.port)
        imap_account.label_messages(Label.SPAM, 1, 3, 5)
        with monkeypatch.context() as patch, pytest.raises(ConnectionLostError, match="History shows"):
            patch.setattr(
                move_journal,
                "execute_uid_move",
                lambda *arguments: relay.disconnect_after(byte_limit) or execute_uid_move(*arguments),
            )
            imap_account.execute_move()
        assert move_execution.list_moves(library)[0].is_interrupted
        assert "Finished an interrupted move of 2 messages" in format_interrupted_move(
            imap_account.run_sync().interrupted_move
        )
        assert (imap_account.list_numbers("INBOX"), imap_account.list_numbers("Junk")) == (
            [2, 4, 8],
            [1, 3, 6, 7],
        )
        assert format_move(move_execution.list_moves(library)[0]) == "Moved 2 of 3 spam messages to Junk"
        imap_account.revert_last_move()
    assert imap_account.read_server_state() == imap_account.initial_state


@parametrize_providers()
def test_rejected_move_reports_reason_and_is_not_recorded(imap_account: ImapAccount, library):
    imap_account.label_messages(Label.SPAM, 1)
    imap_account.user.set_rights("Junk", "lr")
    result = imap_account.execute_move()
    assert (
        format_move_result(result) == "Nothing was moved" and "would not move mail" in result.rejection_reason
    )
    assert (imap_account.read_server_state(), move_execution.list_moves(library)) == (
        imap_account.initial_state,
        [],
    )


def test_unreadable_folder_does_not_stop_other_folders(imap_account: ImapAccount):
    imap_account.user.set_rights(WORK_FOLDER, "l")
    imap_account.user.add_messages("Junk", [make_numbered_message(9)])
    result = imap_account.run_sync()
    assert isinstance(result.failure, ImapCommandError) and WORK_FOLDER in str(result.failure)
    assert result.import_summary.imported == 1


@pytest.mark.parametrize("is_renamed", [True, False])
@parametrize_providers()
def test_revert_handles_renamed_or_deleted_origin(imap_account: ImapAccount, is_renamed):
    imap_account.label_messages(Label.SPAM, 1, 5)
    imap_account.execute_move()
    with imap_account.user.open_client() as client:
        client.rename_folder(WORK_FOLDER, "Bills") if is_renamed else client.delete_folder(WORK_FOLDER)
    result = imap_account.revert_last_move()
    assert (result.rejection_reason, imap_account.list_numbers("Junk")) == (None, [6, 7])
    if is_renamed:
        assert (imap_account.list_numbers("Bills"), format_move_result(result)) == (
            [5],
            "Moved 2 messages back",
        )
    else:
        assert 5 in imap_account.list_numbers("INBOX") and "1 went to the Inbox" in format_move_result(result)
    assert imap_account.run_sync().failure is None


def test_mail_before_since_date_is_skipped_until_it_is_cleared(library, imap_user):
    imap_account = ImapAccount(library, imap_user, should_sync=False)
    with imap_user.open_client() as client:
        client.append("INBOX", make_numbered_message(9))
    account_registry.save_account(
        library, replace(imap_account.settings, since=date(2024, 1, 1)), imap_account.source
    )
    assert (imap_account.run_sync().missing_count, read_raw_messages(library)) == (
        0,
        [make_numbered_message(9)],
    )
    account_registry.save_account(library, imap_account.settings, imap_account.source)
    assert imap_account.run_sync().import_summary.imported == 7


def test_password_is_stored_after_login_and_deleted_with_account(library, imap_user, memory_keyring):
    imap_account = ImapAccount(library, imap_user, should_sync=False)
    imap_account.credential_store.set_unverified_secret(imap_account.settings.account, "wrong")
    assert [type(imap_account.run_sync().failure) for _ in range(2)] == [
        WrongPasswordError,
        CredentialsRequiredError,
    ]
    assert not memory_keyring.passwords
    imap_account.credential_store.set_unverified_secret(imap_account.settings.account, imap_user.password)
    imap_account.run_sync()
    assert sync_all_sources(library)[0].failure is None
    imap_account.label_messages(Label.SPAM, 1)
    imap_account.execute_move()
    source_removal.remove_source(library, imap_account.source.id, Progress())
    assert (memory_keyring.passwords, len(library.snapshot.ids), imap_account.list_numbers("Junk")) == (
        {},
        0,
        [1, 6, 7],
    )
