"""OAuth sign-in with Microsoft or Google in the browser: a reusable panel and a stand-alone dialog."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from PySide6.QtCore import Qt, QUrl, Signal
from PySide6.QtGui import QDesktopServices, QGuiApplication
from PySide6.QtWidgets import QWidget

from nbdesk.core.errors import UserError
from nbdesk.core.progress import Progress
from nbdesk.core.text import sanitize_line
from nbdesk.gui.app.jobs import JobRunner, Lookup
from nbdesk.gui.dialogs.dialog import Dialog, show_message
from nbdesk.gui.dialogs.form import build_form
from nbdesk.gui.dialogs.password_dialog import AutoHeightDialog
from nbdesk.gui.widgets.controls import Button, Panel, TextLabel, create_hbox, create_line_edit, create_vbox
from nbdesk.network.auth.keyring_store import has_secure_keyring
from nbdesk.network.auth.oauth import get_validated_service
from nbdesk.network.auth.oauth_clients import OAuthClient, load_client
from nbdesk.network.auth.providers import OAUTH_SERVICES
from nbdesk.network.imap.account import Account
from nbdesk.services.accounts.credentials import CredentialStore

SIGN_IN_NOTES_BY_HAS_KEYRING = {
    True: "The sign-in is kept in the system keyring, and never in the library.",
    False: "This computer has no keyring, so the sign-in lasts only until you quit.",
}
NOT_SAVED_TEXT = "The system keyring did not take it, so it lasts only until you quit."


class BrowserSignInPanel(Panel):
    """Asks for a client ID if none is configured, opens the browser, and waits for the redirect."""

    changed = Signal()
    """The client fields were edited, or waiting started or ended."""
    _url_received = Signal(object, str)

    def __init__(
        self, jobs: JobRunner, credential_store: CredentialStore, show_error: Callable[[Exception], object]
    ) -> None:
        super().__init__()
        self._credential_store, self._show_error = credential_store, show_error
        self._sign_in_job = Lookup(jobs, self)
        self._service, self._authorization_url = OAUTH_SERVICES["microsoft"], ""
        self.client_id_edit = create_line_edit("Client ID")
        self.client_secret_edit = create_line_edit("Client secret")
        self._description_label = TextLabel(wrap=True)
        self._storage_label = TextLabel("", "small", wrap=True)
        self._change_client_button = Button("Use another client ID…", self._show_client_fields)
        help_panel = Panel(create_hbox(Button("How to get one…", self._show_registration_steps), None))
        self._client_form = build_form(
            ("Client ID", self.client_id_edit), ("Client secret", self.client_secret_edit), ("", help_panel)
        )
        self._client_panel = Panel(self._client_form)
        self._idle_panel = Panel(
            create_vbox(
                self._description_label, self._client_panel, create_hbox(self._change_client_button, None)
            )
        )
        self._waiting_panel = Panel(
            create_vbox(
                TextLabel("Waiting for you to sign in, in your browser…", "strong", wrap=True),
                TextLabel("If no page has opened, paste its address into a browser.", wrap=True),
                create_hbox(
                    Button("Copy the address", self._copy_url),
                    Button("Stop waiting", self.cancel_sign_in),
                    None,
                ),
            )
        )
        self.setLayout(create_vbox(self._idle_panel, self._waiting_panel, self._storage_label))
        self._waiting_panel.hide()
        self._url_received.connect(self._open_url)
        for field in (self.client_id_edit, self.client_secret_edit):
            field.textEdited.connect(self.changed)
        Lookup(jobs, self).submit(
            lambda _: has_secure_keyring(),
            lambda has_keyring: self._storage_label.setText(SIGN_IN_NOTES_BY_HAS_KEYRING[has_keyring]),
        )

    @property
    def is_ready(self) -> bool:
        """Whether the client fields are complete and no sign-in is waiting for the browser."""
        client = self._entered_client
        return (
            bool(client.id and (client.secret or not self._service.needs_secret))
            and not self._authorization_url
        )

    @property
    def _entered_client(self) -> OAuthClient:
        return OAuthClient(self.client_id_edit.text().strip(), self.client_secret_edit.text().strip())

    def set_service(self, service_key: str) -> None:
        """Switch to the OAuth service with `service_key`, and load its saved client, if any."""
        self._service, client = OAUTH_SERVICES[service_key], OAuthClient("")
        try:
            client = load_client(service_key) or client
        except UserError as error:
            self._show_error(error)
        self.client_id_edit.setText(client.id)
        self.client_secret_edit.setText(client.secret)
        self._client_form.setRowVisible(self.client_secret_edit, self._service.needs_secret)
        self._description_label.setText(
            f"You sign in on {self._service.name}'s own page. nbdesk never sees your password."
        )
        self._client_panel.hide()
        self._change_client_button.show()
        if not self.is_ready:
            self._show_client_fields()

    def start_sign_in(
        self, account: Account, on_done: Callable[[str], object], on_failed: Callable[[Exception], object]
    ) -> None:
        """Sign in to `account`. `on_done` receives the grant after the mail server has accepted it."""
        client = self._entered_client

        def sign_in(progress: Progress) -> str:
            def emit_url(url: str) -> None:
                # The GUI thread may have deleted the dialog concurrently.
                with suppress(RuntimeError):
                    self._url_received.emit(progress, url)

            return self._credential_store.sign_in(account, client, emit_url, progress.check_cancelled)

        def finish(callback: Callable[[Any], object], result: object) -> None:
            self.cancel_sign_in()
            callback(result)

        self._sign_in_job.submit(sign_in, partial(finish, on_done), partial(finish, on_failed))

    def cancel_sign_in(self) -> None:
        """Cancel any running sign-in, and return to the idle state."""
        self._sign_in_job.cancel()
        if self._authorization_url:
            self._set_authorization_url("")

    def _open_url(self, progress: Progress, url: str) -> None:
        if not progress.is_cancelled:
            self._set_authorization_url(url)
            QDesktopServices.openUrl(QUrl.fromEncoded(url.encode()))

    def _set_authorization_url(self, url: str) -> None:
        """Show the waiting panel for `url`, or the idle panel if `url` is empty."""
        self._authorization_url = url
        self._idle_panel.setVisible(not url)
        self._waiting_panel.setVisible(bool(url))
        self.changed.emit()

    def _copy_url(self) -> None:
        QGuiApplication.clipboard().setText(self._authorization_url)

    def _show_client_fields(self) -> None:
        self._description_label.setText(
            f"{self._service.name} lets a program sign in only with a registered client ID."
        )
        self._change_client_button.hide()
        self._client_panel.show()

    def _show_registration_steps(self) -> None:
        service = self._service
        dialog = Dialog(self, f"Getting a client ID from {service.name}", "", 600)
        steps_label = TextLabel(
            "\n\n".join(f"{number}. {step}" for number, step in enumerate(service.registration_steps, 1)),
            wrap=True,
        )
        steps_label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        console_button = Button(
            f"Open {service.name}'s page", lambda: QDesktopServices.openUrl(service.console_url)
        )
        note = (
            "You do this once. For an account at work, your administrator may have to do it, or to consent."
        )
        dialog.build_layout(steps_label, TextLabel(note, "small", wrap=True), extra_buttons=(console_button,))
        dialog.open()


class SignInDialog(AutoHeightDialog):
    """Signs in again to a saved account whose grant expired or was not stored, then calls `on_complete`."""

    def __init__(
        self,
        parent: QWidget,
        jobs: JobRunner,
        credential_store: CredentialStore,
        account: Account,
        error_text: str,
        on_complete: Callable[[], object],
    ) -> None:
        service = get_validated_service(account)
        super().__init__(parent, f"Sign in as {account.user}", f"Sign in with {service.name}", 520)
        self._jobs = jobs
        self._credential_store = credential_store
        self._account = account
        self._on_complete = on_complete
        self.browser_panel = BrowserSignInPanel(jobs, credential_store, self.show_error)
        self.browser_panel.set_service(account.oauth or "")
        self.build_layout(self.browser_panel, None)
        self.error_label.set_text_or_hide(sanitize_line(error_text))
        self.browser_panel.changed.connect(self._update_accept_button)
        self.finished.connect(self.browser_panel.cancel_sign_in)
        self._update_accept_button()

    def _update_accept_button(self) -> None:
        self.accept_button.setEnabled(self.browser_panel.is_ready)

    def submit(self) -> None:
        """Start the sign-in. The dialog closes when it succeeds."""
        self.error_label.set_text_or_hide("")
        self.browser_panel.start_sign_in(self._account, self._save_grant, self.show_error)

    def _save_grant(self, grant: str) -> None:
        credential_store = self._credential_store
        account = self._account
        parent = self.parentWidget()
        on_complete = self._on_complete

        def on_saved(is_stored_as_announced: bool) -> None:
            on_complete()
            if not is_stored_as_announced:
                show_message(parent, "The sign-in was not saved", NOT_SAVED_TEXT)

        self.accept()
        Lookup(self._jobs, parent or self).submit(
            lambda _: credential_store.save_secret(account, grant) or not has_secure_keyring(), on_saved
        )
