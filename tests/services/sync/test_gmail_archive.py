"""At Gmail, archived mail is only in All Mail."""

from dataclasses import replace

import pytest

from nbdesk.core.enums import FolderHint, Label, LabelOrigin, MovePurpose
from nbdesk.core.progress import Progress
from nbdesk.network.imap.default_folders import select_default_folders
from nbdesk.network.imap.server_folders import list_folders
from nbdesk.presentation.move_text import format_move_result
from nbdesk.records.source_settings import AccountSettings
from nbdesk.services.accounts import account_registry
from nbdesk.services.accounts.credentials import CredentialStore
from nbdesk.services.labels import labelling
from nbdesk.services.moves import move_execution, move_planning
from nbdesk.services.sync.sync_pass import SyncResult
from tests.support.dovecot_user import make_numbered_message
from tests.support.gmail_imitation import ALL_MAIL_FOLDER, SPAM_FOLDER, GmailImitation
from tests.support.mail_builders import get_labels_by_id
from tests.support.sync_helpers import find_id_by_subject, sync_all_sources

pytestmark = pytest.mark.imap


class GmailAccount:
    """Messages 1 and 2 are in the Inbox, 3 is archived, 4 is a draft and 5 is in Spam."""

    def __init__(self, library, user, gmail):
        self.library, self.user, self.gmail, self.credential_store = library, user, gmail, CredentialStore()
        user.add_messages("INBOX", [make_numbered_message(1), make_numbered_message(2)])
        user.add_messages(ALL_MAIL_FOLDER, [make_numbered_message(3)])
        user.add_messages(ALL_MAIL_FOLDER, [make_numbered_message(4)], [r"\Draft"])
        user.add_messages(SPAM_FOLDER, [make_numbered_message(5)])
        with user.connect(port=gmail.account.port) as server:
            folders = select_default_folders(
                [folder for folder in list_folders(server) if folder.is_selectable]
            )
        self.source = account_registry.save_account(
            library, AccountSettings(gmail.account, folders, SPAM_FOLDER)
        )
        self.credential_store.set_unverified_secret(gmail.account, user.password)
        self.run_sync()

    def run_sync(self) -> SyncResult:
        (result,) = sync_all_sources(self.library, self.credential_store)
        assert result.failure is None
        return result

    def move_message(self, number, origin, destination):
        with self.user.open_client() as client:
            client.select_folder(origin)
            client.move(client.search(["BODY", f"letter {number}."]), destination)

    def get_id(self, number):
        return find_id_by_subject(self.library, f"Letter {number}")

    def get_hint(self, number):
        """Return the message's hint, and whether it counts as kept mail."""
        snapshot = self.library.refresh_snapshot()
        row = snapshot.message_rows.find_row(self.get_id(number))
        return FolderHint(snapshot.message_folders.training_hints[row]), snapshot.message_folders.is_kept[row]


@pytest.fixture
def account(library, imap_user):
    with GmailImitation(imap_user) as gmail:
        yield GmailAccount(library, imap_user, gmail)


def test_archived_mail_is_fetched_and_kept(library, account: GmailAccount):
    assert len(library.refresh_snapshot().ids) == 4
    account.move_message(1, "INBOX", ALL_MAIL_FOLDER)
    account.move_message(5, SPAM_FOLDER, "INBOX")
    account.move_message(5, "INBOX", ALL_MAIL_FOLDER)
    account.run_sync()
    assert [account.get_hint(number) for number in (1, 2, 3, 5)] == [
        (FolderHint.KEPT, True),
        (FolderHint.INBOX, True),
        (FolderHint.KEPT, True),
        (FolderHint.KEPT, True),
    ]
    assert get_labels_by_id(library) == {account.get_id(5): (Label.HAM, LabelOrigin.MOVED)}


def test_spam_is_moved_once_from_the_inbox_or_the_archive(library, account: GmailAccount):
    labelling.set_labels(library, [account.get_id(1), account.get_id(3)], Label.SPAM)
    plan = move_planning.plan_move_by_label(
        library, account.source.id, MovePurpose.SPAM, account.credential_store, Progress()
    )
    result = move_execution.execute_move(library, plan, account.credential_store, Progress())
    assert (format_move_result(result), result.rejection_reason) == (
        f"Moved 2 spam messages to {SPAM_FOLDER}",
        None,
    )
    assert len(account.user.fetch_messages(SPAM_FOLDER)) == 3
    assert (
        format_move_result(
            move_execution.revert_move(library, result.move, account.credential_store, Progress())
        )
        == "Moved 2 messages back"
    )
    assert (len(account.user.fetch_messages("INBOX")), len(account.user.fetch_messages(ALL_MAIL_FOLDER))) == (
        2,
        4,
    )


def test_folder_move_never_expunges_from_all_mail(library, account: GmailAccount):
    options = move_planning.plan_folder_move(
        library, account.source.id, [account.get_id(3)], account.credential_store, Progress()
    )
    result = move_execution.execute_move(
        library, replace(options.default_plan, destination="Work"), account.credential_store, Progress()
    )
    assert (format_move_result(result), result.rejection_reason) == ("Moved 1 message to Work", None)
    assert not [command for command in account.gmail.commands if "EXPUNGE" in command or "STORE" in command]
    assert not account.run_sync().import_summary.imported
    assert account.get_hint(3) == (FolderHint.KEPT, True)
