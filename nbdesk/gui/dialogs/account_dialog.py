"""Dialog for adding an IMAP account or editing its login, folders and fetch period."""

from collections.abc import Callable
from dataclasses import replace
from datetime import date, timedelta
from functools import partial
from itertools import pairwise

from PySide6.QtWidgets import QScrollArea, QWidget

from nbdesk.core.errors import UserError
from nbdesk.core.progress import Progress
from nbdesk.core.text import format_count
from nbdesk.gui.app.jobs import Lookup
from nbdesk.gui.app.session import Session
from nbdesk.gui.dialogs.dialog import Dialog
from nbdesk.gui.dialogs.form import build_form
from nbdesk.gui.dialogs.login_form import LoginForm
from nbdesk.gui.dialogs.sign_in_dialog import BrowserSignInPanel
from nbdesk.gui.widgets.controls import (
    Button,
    CheckBox,
    Panel,
    TextLabel,
    ValueComboBox,
    create_hbox,
    create_vbox,
    format_button_text,
)
from nbdesk.network.auth import password_command
from nbdesk.network.auth.keyring_store import has_secure_keyring
from nbdesk.network.auth.providers import OAUTH_SERVICES
from nbdesk.network.imap.account import Account
from nbdesk.network.imap.default_folders import select_default_folders
from nbdesk.network.imap.server_folders import ImapFolder, find_junk_folder
from nbdesk.records.source_settings import AccountSettings
from nbdesk.records.sources import Source
from nbdesk.services.accounts import credentials
from nbdesk.services.accounts.account_registry import INBOX
from nbdesk.services.accounts.credentials import CredentialStore

PERIOD_TEXTS_BY_DAYS = {
    31: "The last month",
    92: "The last 3 months",
    366: "The last year",
    1096: "The last 3 years",
}
"""The selectable fetch periods."""


class AccountDialog(Dialog):
    """Edits the account of `source`, or a new one if it is None.

    After a successful connection test, saving calls `on_save` with the settings and the secret.
    """

    def __init__(
        self,
        parent: QWidget,
        session: Session,
        credential_store: CredentialStore,
        source: Source | None,
        on_save: Callable[[AccountSettings, str], object],
    ) -> None:
        title, action_text = (
            (f"Settings for {source.name}", "Save") if source else ("Add a mail account", "Add")
        )
        super().__init__(parent, title, action_text, 880)
        self._credential_store, self._on_save = credential_store, on_save
        self._saved_settings = source.imap if source else None
        self._tested_login: tuple[Account, str] | None = None
        """The account and secret that passed the connection test, or None after any edit."""
        self.folder_checkboxes: dict[str, CheckBox] = {}
        self._test_job = Lookup(session.jobs, self)
        self.browser_panel = BrowserSignInPanel(session.jobs, credential_store, self.show_error)
        self.login_form = LoginForm(
            self.browser_panel, self._saved_settings.account if self._saved_settings else None
        )
        self.status_label = TextLabel("", "muted", wrap=True)
        self.test_button = Button("", self._test_connection)
        self._folder_area = QScrollArea(widgetResizable=True)
        self.junk_combo = ValueComboBox("Junk folder", {None: "None"})
        self._folder_area.setAccessibleName("Folders to fetch")
        since = self._saved_settings.since if self._saved_settings else None
        self.since_combo = ValueComboBox("How far back to fetch", _build_period_options(since), since)
        # Scrollable, because a long error with a large font on a small screen leaves too little height.
        login_area = QScrollArea(widgetResizable=True)
        login_area.setWidget(self.login_form)
        body = create_hbox(login_area, self._build_folder_panel(), spacing=26)
        body.setStretch(0, 6)
        body.setStretch(1, 5)
        self.build_layout(body, grow=body, extra_buttons=(self.test_button,), height=540)
        self.login_form.changed.connect(self._reset_test)
        self.browser_panel.changed.connect(self._update_controls)
        self.finished.connect(self._reset_test)
        self._reset_test()
        (self.login_form.password_edit if source else self.login_form.user_edit).setFocus()
        Lookup(session.jobs, self).submit(self._read_keyring, self._on_keyring_read)

    def _build_folder_panel(self) -> Panel:
        card = Panel(create_vbox(self._folder_area, margins=6), "card")
        options_form = build_form(("Junk folder", self.junk_combo), ("How far back", self.since_combo))
        note = "nbdesk learns from the mail that you move between these folders. Unread mail stays unread."
        heading_label = TextLabel("FOLDERS TO FETCH", "caption")
        return Panel(
            create_vbox(
                heading_label,
                self.status_label,
                card,
                options_form,
                TextLabel(note, "small", wrap=True),
                stretch_item=card,
            )
        )

    def _read_keyring(self, progress: Progress) -> tuple[bool, str | None]:
        """Return whether a secure keyring exists, and the saved account's secret, if any."""
        if not self._saved_settings or self._saved_settings.account.password_command:
            return has_secure_keyring(), None
        return has_secure_keyring(), self._credential_store.get_secret(
            self._saved_settings.account, progress.check_cancelled
        )

    def _on_keyring_read(self, keyring_result: tuple[bool, str | None]) -> None:
        """Test a saved account immediately with its stored secret or approved password command."""
        has_keyring, secret = keyring_result
        login_form = self.login_form
        login_form.set_has_keyring(has_keyring)
        if not self._saved_settings or self._tested_login or self._test_job.is_running:
            return
        account = self._saved_settings.account
        if account.oauth:
            if secret and login_form.oauth_service_key:
                self._list_folders(account, secret)
        elif secret and not login_form.password_edit.text():
            login_form.password_edit.setText(secret)
            if not login_form.oauth_service_key:
                self._test_connection()
        elif (
            password_command.is_approved(account)
            and login_form.command_edit.text() == account.password_command
        ):
            self._list_folders(account, "")

    def _reset_test(self) -> None:
        self._test_job.cancel()
        self.browser_panel.cancel_sign_in()
        self._tested_login = None
        oauth_service_key = self.login_form.oauth_service_key
        self.test_button.setText(
            f"Sign in with {OAUTH_SERVICES[oauth_service_key].name}"
            if oauth_service_key
            else "Test connection"
        )
        self.status_label.setText(
            f"{'Sign in' if oauth_service_key else 'Test the connection'} to see the folders."
        )
        self._update_controls()

    def _update_controls(self) -> None:
        is_tested = self._tested_login is not None
        self.test_button.setEnabled(self.login_form.is_complete)
        self.accept_button.setEnabled(is_tested and bool(self._checked_folders))
        (self.accept_button if is_tested else self.test_button).setDefault(True)
        for widget in (self._folder_area, self.junk_combo, self.since_combo):
            widget.setEnabled(is_tested)

    @property
    def _checked_folders(self) -> list[str]:
        return [name for name, checkbox in self.folder_checkboxes.items() if checkbox.isChecked()]

    def _test_connection(self) -> None:
        self._reset_test()
        self.error_label.set_text_or_hide("")
        try:
            account = self.login_form.build_account()
            password_command.approve_command(account)
        except UserError as error:
            self.show_error(error)
            return
        if account.oauth:
            self.browser_panel.start_sign_in(
                account, partial(self._list_folders, account), self._on_test_failed
            )
        else:
            self._list_folders(
                account, "" if account.password_command else self.login_form.password_edit.text()
            )

    def _list_folders(self, account: Account, secret: str) -> None:
        credential_store = self._credential_store

        def connect(progress: Progress) -> list[ImapFolder]:
            if account.oauth:
                return credential_store.verify_login(account, progress.check_cancelled)
            password = secret or password_command.run_command(account, progress.check_cancelled)
            return credentials.verify_password(account, password, progress.check_cancelled)

        self.status_label.setText("Connecting…")
        self._test_job.submit(connect, partial(self._on_connected, account, secret), self._on_test_failed)

    def _on_test_failed(self, error: Exception) -> None:
        self._reset_test()
        self.show_error(error)

    def _on_connected(self, account: Account, secret: str, folders: list[ImapFolder]) -> None:
        self._tested_login = account, secret
        self.status_label.setText(
            f"Connected securely. The account has {format_count(len(folders), 'folder')}."
        )
        if (names := [folder.name for folder in folders]) != list(self.folder_checkboxes):
            detected_junk = find_junk_folder(folders)
            junk_name = (
                self._saved_settings.junk
                if self._saved_settings
                else detected_junk.name
                if detected_junk
                else None
            )
            checked_folders = (
                self._saved_settings.folders if self._saved_settings else select_default_folders(folders)
            )
            self.folder_checkboxes = {
                name: CheckBox(format_button_text(name), name in checked_folders) for name in names
            }
            self._folder_area.setWidget(
                Panel(create_vbox(*self.folder_checkboxes.values(), None, spacing=4, margins=(6, 4)), "page")
            )
            for previous_widget, checkbox in pairwise([self._folder_area, *self.folder_checkboxes.values()]):
                self.setTabOrder(previous_widget, checkbox)
            for checkbox in self.folder_checkboxes.values():
                checkbox.toggled.connect(self._update_controls)
            self.junk_combo.set_options(
                {None: "None"} | {name: name for name in names if name != INBOX}, junk_name
            )
        self._update_controls()

    def submit(self) -> None:
        """Pass the tested account's settings and secret to `on_save`."""
        if self._tested_login:
            account, secret = self._tested_login
            settings = replace(
                self._saved_settings or AccountSettings(account, [], None),
                account=account,
                folders=self._checked_folders,
                junk=self.junk_combo.value,
                since=self.since_combo.value,
            )
            self._on_save(settings, secret)
            self.accept()


def _build_period_options(saved_date: date | None) -> dict[date | None, str]:
    """Return the text for each selectable start date, including `saved_date` so that it can be kept."""
    options: dict[date | None, str] = {None: "All mail"}
    options |= {date.today() - timedelta(day_count): text for day_count, text in PERIOD_TEXTS_BY_DAYS.items()}
    if saved_date:
        options.setdefault(saved_date, f"Since {saved_date.day} {saved_date:%b %Y}")
    return options
