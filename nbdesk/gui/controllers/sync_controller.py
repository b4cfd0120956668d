"""Sync in the GUI: automatic passes, the Refresh command, error banners and password prompts."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import QObject, QTimer
from PySide6.QtWidgets import QWidget

from nbdesk.core.errors import UserError
from nbdesk.core.progress import Progress
from nbdesk.gui.app.command_table import CommandRegistry
from nbdesk.gui.app.jobs import Lookup
from nbdesk.gui.app.session import Session, describe_error
from nbdesk.gui.app.status_bar import Banner
from nbdesk.gui.dialogs.dialog import show_message
from nbdesk.gui.dialogs.password_dialog import PasswordDialog
from nbdesk.gui.dialogs.sign_in_dialog import SignInDialog
from nbdesk.gui.widgets.controls import Button
from nbdesk.network.auth.keyring_store import has_secure_keyring
from nbdesk.network.imap.connection import WrongPasswordError
from nbdesk.presentation.move_text import format_interrupted_move
from nbdesk.presentation.sync_text import format_sync_notification, format_sync_result
from nbdesk.records.sources import Source
from nbdesk.services.moves.keep_clean import MoveRateExceededError
from nbdesk.services.search import views
from nbdesk.services.sync import sync_pass
from nbdesk.services.sync.scheduler import is_authentication_error, is_transient_error
from nbdesk.services.sync.sync_pass import SyncResult
from nbdesk.services.sync.sync_service import TICK_SECONDS, SyncEvent


class SyncController(QObject):
    """Starts sync passes and reports their results.

    Except in `fetch_sources`, a pass is not a task, so it shows no progress bar and does not reload the list.
    """

    def __init__(self, parent: QWidget, session: Session, commands: CommandRegistry, banner: Banner) -> None:
        super().__init__(parent)
        self._parent = parent
        self._session = session
        self._refresh_action = commands["refresh"]
        self._banner = banner
        self.credential_store, self.scheduler = session.credential_store, session.scheduler
        self.refresh_button = Button("Refresh", self._refresh_action)
        self.refresh_button.setToolTip("Look for new mail (F5)")
        self._refresh_lookup = Lookup(session.jobs, self)
        self._banner_text_by_source_id: dict[int, str] = {}
        self.tick_timer = QTimer(self, interval=round(1000 * TICK_SECONDS))
        self.tick_timer.timeout.connect(session.sync_service.tick)
        session.sync_finished.connect(self._on_sync_finished)
        self.tick_timer.start()
        commands.connect_handlers({"refresh": self.refresh_sources})
        session.snapshot_changed.connect(self._update_actions)
        self._update_actions()
        session.sync_service.tick()

    @property
    def _live_sources(self) -> list[Source]:
        library = self._session.library
        return [] if library.is_read_only else sync_pass.list_live_sources(library)

    def _update_actions(self) -> None:
        self._refresh_action.setEnabled(bool(self._live_sources))

    def interrupt_sync(self, sources: Sequence[Source]) -> None:
        """Cancel a running refresh and the automatic passes of `sources`, to free them for other work."""
        self._refresh_lookup.cancel()
        for source in sources:
            self._session.sync_service.interrupt_pass(source.id)

    def refresh_sources(self, sources: Sequence[Source] = ()) -> None:
        """Sync `sources`, by default all live ones. If any has an unfinished import, run this as a task."""
        sources = sources or self._live_sources
        if all(source.import_summary.finished for source in sources):
            self._session.status_posted.emit("Looking for new mail…", "")
            self.scheduler.paused_source_ids -= {source.id for source in sources}
            self._refresh_lookup.submit(partial(self._sync_sources, sources), self.report_results)
        else:
            self.fetch_sources(sources, self.report_results)

    def fetch_sources(
        self, sources: Sequence[Source], on_success: Callable[[list[SyncResult]], object]
    ) -> None:
        """Sync `sources` as a cancellable task, and pause their automatic passes until it ends."""
        source_ids = {source.id for source in sources}

        def on_fetched(results: list[SyncResult]) -> None:
            self.scheduler.paused_source_ids -= source_ids
            on_success(results)

        self.scheduler.paused_source_ids |= source_ids
        self.interrupt_sync(sources)
        self._session.jobs.submit_task("Fetching mail", partial(self._sync_sources, sources), on_fetched)

    def _sync_sources(self, sources: Sequence[Source], progress: Progress) -> list[SyncResult]:
        return list(sync_pass.sync_sources(self._session.library, sources, self.credential_store, progress))

    def _update_banner(self, result: SyncResult) -> None:
        if result.interrupted_move:
            self._banner.show_message(format_interrupted_move(result.interrupted_move), {})
        if result.failure is None and not result.is_quick:
            self._hide_failure_banner(result.source)
        if notification := format_sync_notification(result):
            ham_view = views.build_selection_view(
                "Wanted, in Junk", "New, and looks wanted", result.ham_in_junk_ids
            )
            self._banner.show_message(
                notification, {"Show": partial(self._session.view_requested.emit, ham_view)}
            )

    def _on_sync_finished(self, event: SyncEvent) -> None:
        result, failure = event
        self._update_banner(result)
        if result.has_changes:
            self._session.status_posted.emit(format_sync_result(result), "")
        if failure and is_transient_error(failure):
            self._session.status_posted.emit(str(failure), "")
        elif failure:
            self._show_failure_banner(result.source, failure)

    def _show_failure_banner(self, source: Source, failure: UserError) -> None:
        link_text, handler = "Try again", partial(self._retry_sync, source)
        if is_authentication_error(failure):
            link_text = "Sign in" if source.imap.account.oauth else "Enter the password"
        elif isinstance(failure, MoveRateExceededError):
            link_text, handler = "Look at it", partial(self._session.keep_clean_requested.emit, source)
        self._banner.show_message(str(failure), {link_text: handler})
        self._banner_text_by_source_id[source.id] = self._banner.text_label.text()

    def _hide_failure_banner(self, source: Source) -> None:
        """Hide the banner if it still shows the failure of `source`."""
        if self._banner_text_by_source_id.pop(source.id, None) == self._banner.text_label.text():
            self._banner.hide()

    def _retry_sync(self, source: Source) -> None:
        self._banner.hide()
        self.refresh_sources([source])

    def report_results(self, results: list[SyncResult]) -> None:
        """Show the `results` of a sync that the user requested, and prompt for missing or wrong passwords."""
        for result in results:
            self._session.sync_service.record_result(result)
            self._update_banner(result)
            if isinstance(result.failure, MoveRateExceededError):
                self._show_failure_banner(result.source, result.failure)
        self._session.update_statuses()
        results = [result for result in results if not isinstance(result.failure, MoveRateExceededError)]
        self._session.status_posted.emit(
            " · ".join(format_sync_result(result) for result in results if not result.failure), ""
        )
        failures = [(result.source, result.failure) for result in results if result.failure]
        if error_messages := [
            describe_error(failure) for _, failure in failures if not is_authentication_error(failure)
        ]:
            show_message(self._parent, "Some mail could not be fetched", "\n\n".join(error_messages))
        self._prompt_for_passwords([pair for pair in failures if is_authentication_error(pair[1])], [])

    def _prompt_for_passwords(
        self, auth_failures: list[tuple[Source, UserError]], sources_to_retry: list[Source]
    ) -> None:
        """Prompt for each account in `auth_failures` in turn, then sync those that got credentials."""
        if not auth_failures:
            if sources_to_retry:
                self.refresh_sources(sources_to_retry)
            return
        (source, failure), *remaining_failures = auth_failures
        self.ensure_credentials(
            source,
            lambda: self._prompt_for_passwords(remaining_failures, [*sources_to_retry, source]),
            lambda: self._prompt_for_passwords(remaining_failures, sources_to_retry),
            str(failure) if isinstance(failure, WrongPasswordError) else "",
        )

    def ensure_credentials(
        self,
        source: Source,
        on_ready: Callable[[], object],
        on_declined: Callable[[], object] = lambda: None,
        error_text: str = "",
    ) -> None:
        """Call `on_ready` once `source` has credentials, prompting for a password or OAuth sign-in if needed.

        The prompt shows `error_text`. If the user cancels it, call `on_declined`.
        """
        account = source.imap.account

        def on_provided() -> None:
            self._hide_failure_banner(source)
            on_ready()

        def on_password_entered(password: str) -> None:
            self.credential_store.set_unverified_secret(account, password)
            on_provided()

        def prompt_if_missing(availability: tuple[bool, bool]) -> None:
            has_credentials, has_keyring = availability
            if has_credentials:
                on_ready()
            else:
                dialog = (
                    SignInDialog(
                        self._parent,
                        self._session.jobs,
                        self.credential_store,
                        account,
                        error_text,
                        on_provided,
                    )
                    if account.oauth
                    else PasswordDialog(
                        self._parent, source.name, has_keyring, error_text, on_password_entered
                    )
                )
                dialog.rejected.connect(on_declined)
                dialog.open()

        Lookup(self._session.jobs, self).submit(
            lambda _: (not self.credential_store.needs_secret(account), has_secure_keyring()),
            prompt_if_missing,
        )
