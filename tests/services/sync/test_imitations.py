"""The account workflows on plain Dovecot and on the imitations of Gmail and Outlook."""

import pytest

from nbdesk.core.enums import Label, LabelOrigin
from nbdesk.core.progress import Progress
from nbdesk.library.library import Library
from nbdesk.network.imap.server_folders import find_junk_folder, list_folders, open_folder
from nbdesk.network.imap.server_messages import fetch_message_infos
from nbdesk.presentation.move_text import format_move_result
from nbdesk.services.moves import move_execution
from tests.services.sync.imap_account import ImapAccount
from tests.services.sync.test_keep_clean import KeepCleanAccount
from tests.support.dovecot_user import DovecotUser, make_numbered_message
from tests.support.gmail_imitation import ALL_MAIL_FOLDER, SPAM_FOLDER, GmailImitation, compute_message_id
from tests.support.imitations import parametrize_providers
from tests.support.mail_builders import generate_message, get_labels_by_id

pytestmark = pytest.mark.imap


@parametrize_providers()
def test_spam_is_moved_and_the_move_is_reverted(imap_account: ImapAccount) -> None:
    imap_account.label_messages(Label.SPAM, 1, 3, 5)
    assert format_move_result(imap_account.execute_move()) == "Moved 3 spam messages to Junk"
    assert (imap_account.list_numbers("INBOX"), imap_account.list_numbers("Junk")) == (
        [2, 4, 8],
        [1, 3, 5, 6, 7],
    )
    assert not imap_account.run_sync().import_summary.found
    assert format_move_result(imap_account.revert_last_move()) == "Moved 3 messages back"
    assert imap_account.read_server_state() == imap_account.initial_state


@parametrize_providers()
def test_moves_in_another_client_become_labels(imap_account: ImapAccount, library: Library) -> None:
    imap_account.move_externally(3, "INBOX", "Junk")
    imap_account.move_externally(6, "Junk", "INBOX")
    assert imap_account.run_sync().learned_move_count == 2
    spam_id, ham_id = imap_account.find_ids(3, 6)
    assert get_labels_by_id(library) == {
        spam_id: (Label.SPAM, LabelOrigin.MOVED),
        ham_id: (Label.HAM, LabelOrigin.MOVED),
    }


@parametrize_providers()
def test_keep_it_clean_moves_new_spam_once(library: Library, imap_user: DovecotUser) -> None:
    account = KeepCleanAccount(library, imap_user)
    account.enable_keep_clean()
    account.deliver_messages(generate_message(156), generate_message(157))
    assert (account.run_sync().junked_count, account.junked_numbers) == (1, [156])
    move_execution.revert_move(
        library, move_execution.list_moves(library)[0], account.credential_store, Progress()
    )
    assert (account.run_sync().junked_count, account.junked_numbers) == (0, [])


def test_gmail_imitation_keeps_all_mail_consistent_with_labels(imap_user: DovecotUser) -> None:
    def get_bodies(folder: str) -> dict[int, bytes]:
        return {uid: message.raw for uid, message in imap_user.fetch_messages(folder).items()}

    with GmailImitation(imap_user) as gmail:
        imap_user.add_messages(
            "INBOX", [make_numbered_message(1), make_numbered_message(2), make_numbered_message(3)]
        )
        all_mail_bodies = get_bodies(ALL_MAIL_FOLDER)
        assert list(all_mail_bodies.values()) == [
            make_numbered_message(1),
            make_numbered_message(2),
            make_numbered_message(3),
        ]
        with imap_user.open_client() as client:
            client.select_folder("INBOX")
            client.move([1], ALL_MAIL_FOLDER)
            client.move([2], SPAM_FOLDER)
            client.add_flags([3], [r"\Seen"])
        assert (get_bodies("INBOX"), get_bodies(SPAM_FOLDER)) == (
            {3: make_numbered_message(3)},
            {1: make_numbered_message(2)},
        )
        assert get_bodies(ALL_MAIL_FOLDER) == {1: make_numbered_message(1), 3: make_numbered_message(3)}
        with imap_user.connect(port=gmail.account.port) as connection:
            folders = list_folders(connection)
            open_folder(connection, ALL_MAIL_FOLDER)
            (info,) = fetch_message_infos(connection, [3])
    assert [folder.name for folder in folders if folder.is_all_mail] == [ALL_MAIL_FOLDER]
    assert find_junk_folder(folders).name == SPAM_FOLDER
    assert (info.gmail_id, rb"\seen" in info.flags) == (compute_message_id(make_numbered_message(3)), True)
