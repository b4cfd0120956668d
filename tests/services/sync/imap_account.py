"""A test driver for a small IMAP account that is fetched into a library."""

from collections import Counter
from dataclasses import replace

from nbdesk.core.enums import MovePurpose
from nbdesk.core.progress import Progress
from nbdesk.library.library import Library
from nbdesk.records.source_settings import AccountSettings
from nbdesk.services.accounts import account_registry
from nbdesk.services.accounts.credentials import CredentialStore
from nbdesk.services.labels import labelling
from nbdesk.services.moves import move_execution, move_planning
from nbdesk.services.moves.move_execution import MovePlan, MoveResult
from nbdesk.services.sync.sync_pass import SyncResult
from tests.support.dovecot_user import make_numbered_message
from tests.support.sync_helpers import find_id_by_subject, sync_all_sources

WORK_FOLDER = "Работа/Счета"


class ImapAccount:
    """Messages 1 to 4 are in the Inbox, 5 in `WORK_FOLDER`, 6 and 7 in Junk, and 8 is flagged \\Deleted."""

    def __init__(self, library: Library, user, port=None, should_sync=True):
        self.library, self.user, self.credential_store = library, user, CredentialStore()
        user.add_messages("INBOX", [make_numbered_message(1), make_numbered_message(2)])
        user.add_messages(
            "INBOX", [make_numbered_message(3), make_numbered_message(4)], [r"\Seen", r"\Flagged"]
        )
        user.add_messages("INBOX", [make_numbered_message(8)], [r"\Deleted"])
        user.add_messages(WORK_FOLDER, [make_numbered_message(5)])
        user.add_messages("Junk", [make_numbered_message(6), make_numbered_message(7)])
        self.initial_state = self.read_server_state()
        account = replace(user.account, port=port or user.account.port)
        self.settings = AccountSettings(account, ["INBOX", WORK_FOLDER, "Junk"], "Junk")
        self.source = account_registry.save_account(library, self.settings)
        self.credential_store.set_unverified_secret(account, user.password)
        if should_sync:
            assert self.run_sync().failure is None

    def read_server_state(self):
        """Return the multiset of messages in each fetched folder, by folder name."""
        return {
            name: Counter(self.user.fetch_messages(name).values()) for name in ("INBOX", WORK_FOLDER, "Junk")
        }

    def list_numbers(self, folder):
        """Return the sorted numbers of the messages in `folder` on the server."""
        return sorted(
            int(message.raw.split()[-1][:-1]) for message in self.user.fetch_messages(folder).values()
        )

    def run_sync(self) -> SyncResult:
        return sync_all_sources(self.library, self.credential_store)[0]

    def find_ids(self, *numbers):
        """Return the library's message id for each of `numbers`."""
        return [find_id_by_subject(self.library, f"Letter {number}") for number in numbers]

    def label_messages(self, label, *numbers):
        labelling.set_labels(self.library, self.find_ids(*numbers), label)

    def plan_move(self, is_rescue=False) -> MovePlan:
        return move_planning.plan_move_by_label(
            self.library, self.source.id, MovePurpose(is_rescue), self.credential_store, Progress()
        )

    def execute_move(self, plan=None) -> MoveResult:
        return move_execution.execute_move(
            self.library, plan or self.plan_move(), self.credential_store, Progress()
        )

    def revert_last_move(self) -> MoveResult:
        return move_execution.revert_move(
            self.library, move_execution.list_moves(self.library)[0], self.credential_store, Progress()
        )

    def move_externally(self, number, origin, destination, *, is_copy=False):
        """Move or copy message `number` as another mail client would."""
        with self.user.open_client() as client:
            client.select_folder(origin)
            uids = client.search(["BODY", f"letter {number}."])
            assert uids
            (client.copy if is_copy else client.move)(uids, destination)

    def delete_message(self, number, folder, *, expunge=True):
        """Flag message `number` as deleted in another mail client, and optionally expunge it."""
        with self.user.open_client() as client:
            client.select_folder(folder)
            client.add_flags(uids := client.search(["BODY", f"letter {number}."]), [r"\Deleted"])
            if expunge:
                client.uid_expunge(uids)
