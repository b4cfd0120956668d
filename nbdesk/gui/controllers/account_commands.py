"""Commands for IMAP accounts: adding and editing them, Keep it clean, and server-side moves and reverts."""

from collections.abc import Callable, Collection, Sequence
from functools import partial

import numpy as np
from PySide6.QtCore import QObject, QTimer

from nbdesk.core.enums import MovePurpose, Verdict
from nbdesk.core.progress import Progress
from nbdesk.gui.app.command_table import CommandRegistry
from nbdesk.gui.app.session import Session
from nbdesk.gui.app.sidebar import Sidebar
from nbdesk.gui.app.status_bar import Banner
from nbdesk.gui.controllers.sync_controller import SyncController
from nbdesk.gui.dialogs.account_dialog import AccountDialog
from nbdesk.gui.dialogs.dialog import Dialog, ask_confirmation, show_message
from nbdesk.gui.dialogs.folder_move_dialog import FolderMoveDialog, FolderMoveRequest
from nbdesk.gui.dialogs.keep_clean_dialog import KeepCleanDialog
from nbdesk.gui.dialogs.move_dialog import open_move_by_label_dialog
from nbdesk.gui.widgets.controls import Button, ValueComboBox
from nbdesk.network.auth.keyring_store import has_secure_keyring
from nbdesk.presentation.move_text import format_move_result, format_routing_rule
from nbdesk.records.moves import Move, RoutingRule
from nbdesk.records.source_settings import AccountSettings, KeepCleanState
from nbdesk.records.sources import Source
from nbdesk.services.accounts import account_registry
from nbdesk.services.importing.file_import import ImportResult
from nbdesk.services.importing.watching import source_watching
from nbdesk.services.moves import folder_routing, keep_clean_setup, move_execution
from nbdesk.services.moves.move_execution import MovePlan, MoveResult
from nbdesk.services.search import views
from nbdesk.services.sync.account_status import AccountState, AccountStatus
from nbdesk.services.sync.sync_pass import SyncResult

NOT_ON_SERVER_TEXT = (
    "nbdesk moves mail only in mail accounts, and never changes your files. File the mail in a category, and "
    "an export with folders puts it in a folder of that name."
)
PASSWORD_NOT_SAVED_TEXT = (
    "The system keyring did not take the password or sign-in, so nbdesk will ask for it again next time."
)


class AccountCommands(QObject):
    """Handles the account and move commands. `on_imported` receives the outcome of the fetch after a save."""

    def __init__(
        self,
        session: Session,
        commands: CommandRegistry,
        sidebar: Sidebar,
        banner: Banner,
        sync_controller: SyncController,
        on_imported: Callable[[ImportResult], object],
    ) -> None:
        super().__init__(sidebar)
        self._session, self._commands, self._sidebar, self._banner = session, commands, sidebar, banner
        self._sync_controller = sync_controller
        self._credential_store = sync_controller.credential_store
        self._on_imported = on_imported
        self.move_button = Button("Move spam to Junk…", commands["move_spam"])
        self.rescue_button = Button("Rescue…", commands["rescue_ham"], icon="rescue")
        self.rescue_button.setToolTip("Move the mail that you labelled ham out of Junk")
        self.rescue_button.hide()
        commands.connect_handlers(
            {
                "add_account": lambda: self._open_account_dialog(None),
                "account": lambda: self._choose_account(self._open_account_dialog),
                "keep_clean": lambda: self._choose_account(self._open_keep_clean_dialog),
                "move_spam": lambda: self._choose_account(partial(self._open_move_dialog, MovePurpose.SPAM)),
                "rescue_ham": lambda: self._choose_account(
                    partial(self._open_move_dialog, MovePurpose.RESCUE)
                ),
            }
        )
        session.move_revert_requested.connect(self._revert_move)
        session.folder_move_requested.connect(self._open_folder_move_dialog)
        session.keep_clean_requested.connect(self._open_keep_clean_dialog)
        session.remedy_requested.connect(self._apply_remedy)
        session.snapshot_changed.connect(self._update_actions)
        self._update_actions()
        QTimer.singleShot(0, self, self._update_actions)

    @property
    def _accounts(self) -> list[Source]:
        return [source for source in self._session.snapshot.contents.sources if source.is_account]

    def _update_actions(self) -> None:
        library = self._session.library
        is_writable = source_watching.supports_sync(library) and not library.is_read_only
        self._commands["add_account"].setEnabled(is_writable)
        for name in ("account", "keep_clean", "move_spam", "rescue_ham"):
            self._commands[name].setEnabled(is_writable and bool(self._accounts))
        # Showing a button that has no parent yet would open it as a top-level window.
        if self.rescue_button.parent():
            ham_count = self._count_ham_in_junk() if is_writable and self._accounts else 0
            self.rescue_button.setVisible(ham_count > 0)

    def _count_ham_in_junk(self) -> int:
        """Return the number of messages in accounts' Junk folders that are labelled ham and await a move."""
        snapshot = self._session.snapshot
        rows = views.find_pending_move_rows(snapshot, Verdict.HAM)
        folder_ids = [folder_id for source in self._accounts for folder_id in source.folders]
        return int(np.isin(snapshot.message_folders.folder_ids[rows], folder_ids).sum())

    def _choose_account(
        self, on_chosen: Callable[[Source], object], candidates: Sequence[Source] = ()
    ) -> None:
        """Call `on_chosen` with one of `candidates`, which default to all accounts.

        It is the account selected in the sidebar, or the only one, or else the one that the user picks in a
        dialog.
        """
        entry, accounts = self._sidebar.current_entry, candidates or self._accounts
        if entry and entry.source and entry.source.id in [source.id for source in accounts]:
            on_chosen(entry.source)
        elif len(accounts) == 1:
            on_chosen(accounts[0])
        else:
            dialog = Dialog(self._sidebar, "Which account?", "Continue", 400)
            account_box = ValueComboBox(
                "Account", {index: source.name for index, source in enumerate(accounts)}
            )
            dialog.build_layout(account_box)
            dialog.accepted.connect(lambda: on_chosen(accounts[account_box.value]))
            dialog.open()

    def _open_account_dialog(self, source: Source | None) -> None:
        AccountDialog(
            self._sidebar, self._session, self._credential_store, source, partial(self._save_account, source)
        ).open()

    def _save_account(self, source: Source | None, settings: AccountSettings, password: str) -> None:
        library = self._session.library

        def write_account() -> tuple[Source, bool]:
            # A sync pass may start as soon as the account is saved, and it needs the password.
            is_stored_as_expected = (
                self._credential_store.save_secret(settings.account, password) or not has_secure_keyring()
            )
            return account_registry.save_account(library, settings, source), is_stored_as_expected

        self._session.jobs.submit_task(
            "Saving the account", lambda _: write_account(), self._on_account_saved
        )

    def _on_account_saved(self, outcome: tuple[Source, bool]) -> None:
        source, is_stored_as_expected = outcome
        if not is_stored_as_expected:
            show_message(self._sidebar, "The password was not saved", PASSWORD_NOT_SAVED_TEXT)

        def on_fetched(results: list[SyncResult]) -> None:
            if results[0].import_summary.found and not results[0].failure:
                self._on_imported(ImportResult(results[0].import_summary, [source.id]))
            self._sync_controller.report_results(results)

        self._sync_controller.fetch_sources([source], on_fetched)

    def _apply_remedy(self, status: AccountStatus) -> None:
        source = self._session.account_statuses[status.source.id].source
        match status.state:
            case AccountState.OFF | AccountState.ON | AccountState.RATE_EXCEEDED:
                self._open_keep_clean_dialog(source)
            case AccountState.PAUSED:
                self._session.jobs.submit_write(
                    partial(keep_clean_setup.set_paused, self._session.library, False)
                )
            case AccountState.SIGNED_OUT | AccountState.UNREACHABLE | AccountState.SYNC_FAILED:
                self._sync_controller.refresh_sources([source])
            case AccountState.FOLDER_NOT_FETCHED:
                self._open_account_dialog(source)
            case AccountState.NO_MODEL:
                self._commands["review"].trigger()

    def _open_keep_clean_dialog(self, source: Source) -> None:
        def save_state(state: KeepCleanState | None, ids_to_move: Collection[int]) -> None:
            self._banner.hide()
            self._sync_controller.interrupt_sync([source])
            job = partial(
                keep_clean_setup.set_state,
                self._session.library,
                source.id,
                state,
                approved_message_ids=ids_to_move,
            )
            self._session.jobs.submit_task("Saving", job, lambda _: on_saved(state is not None))

        def on_saved(is_enabled: bool) -> None:
            self._session.status_posted.emit(
                f"Keep it clean is {'on' if is_enabled else 'off'} for {source.name}", ""
            )
            self._session.scheduler.request_quick_pass(source.id)

        KeepCleanDialog(self._sidebar, self._session, source.id, save_state).open()

    def _open_move_dialog(self, purpose: MovePurpose, source: Source) -> None:
        self._sync_controller.ensure_credentials(
            source,
            partial(
                open_move_by_label_dialog, self._sidebar, self._session, source, purpose, self._start_move
            ),
        )

    def _open_folder_move_dialog(self, request: FolderMoveRequest) -> None:
        """Open the move dialog for `request`. For mail in files, which cannot move, offer an export."""
        message_rows = self._session.snapshot.message_rows
        requested_mask = message_rows.mask_ids(request.ids)
        candidate_accounts = [
            source
            for source in self._accounts
            if (requested_mask & message_rows.mask_present_in_folders(source.folders)).any()
        ]
        if not candidate_accounts and request.sender_keys:
            candidate_accounts = self._accounts
        if not candidate_accounts or not self._commands["account"].isEnabled():
            ask_confirmation(
                self._sidebar,
                "This mail is not on a server",
                NOT_ON_SERVER_TEXT,
                "Export…",
                self._commands["export"].trigger,
            )
            return

        def open_dialog(source: Source) -> None:
            self._sync_controller.ensure_credentials(
                source,
                lambda: FolderMoveDialog(
                    self._sidebar, self._session, source, request, self._start_move
                ).open(),
            )

        self._choose_account(open_dialog, candidate_accounts)

    def _start_move(self, plan: MovePlan, senders: Sequence[str] = ()) -> None:
        """Execute `plan` as a task, and route future mail from any `senders` to its destination."""
        library = self._session.library

        def execute_move(progress: Progress) -> tuple[MoveResult, RoutingRule | None]:
            result = move_execution.execute_move(library, plan, self._credential_store, progress)
            if not senders:
                return result, None
            move_id = result.move.id if result.move else None
            return result, folder_routing.add_sender_route(
                library, plan.source_id, senders, plan.destination, move_id
            )

        self._session.jobs.submit_task(
            "Moving mail", execute_move, lambda outcome: self._on_move_finished(*outcome)
        )

    def _undo_rule(self, rule: RoutingRule) -> None:
        self._banner.hide()
        self._session.set_rule_undone(rule, True)

    def _revert_move(self, move: Move) -> None:
        self._banner.hide()
        job = partial(move_execution.revert_move, self._session.library, move, self._credential_store)
        for source in self._accounts:
            if source.id == move.source_id:
                self._sync_controller.ensure_credentials(
                    source,
                    lambda: self._session.jobs.submit_task("Moving mail back", job, self._on_move_finished),
                )

    def _on_move_finished(self, result: MoveResult, rule: RoutingRule | None = None) -> None:
        links: dict[str, Callable[[], None]] = {}
        if result.move:
            links["Take back"] = partial(self._revert_move, result.move)
        elif rule:
            links["Take back"] = partial(self._undo_rule, rule)
        result_text = format_move_result(result)
        self._banner.show_message(
            f"{result_text}. {format_routing_rule(rule)}" if rule else result_text, links
        )
        self._session.move_finished.emit()
        # Clear the status bar: its Undo link applies to labels, and could be mistaken for this move's.
        self._session.status_posted.emit("", "")
        if result.rejection_reason:
            show_message(
                self._sidebar, "The server stopped the move", f"{result_text}. {result.rejection_reason}"
            )
