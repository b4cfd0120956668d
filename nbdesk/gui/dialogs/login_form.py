"""The account dialog's form for the server, user name and authentication method."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtGui import QIntValidator

from nbdesk.core.errors import UserError
from nbdesk.gui.dialogs.form import build_form
from nbdesk.gui.dialogs.password_dialog import PASSWORD_NOTES_BY_HAS_KEYRING, create_password_edit
from nbdesk.gui.dialogs.sign_in_dialog import BrowserSignInPanel
from nbdesk.gui.widgets import file_dialogs
from nbdesk.gui.widgets.controls import (
    Button,
    Panel,
    TextLabel,
    ValueComboBox,
    create_hbox,
    create_line_edit,
    create_vbox,
)
from nbdesk.network.auth import password_command
from nbdesk.network.auth.oauth import make_oauth_account
from nbdesk.network.auth.oauth_clients import load_client
from nbdesk.network.auth.providers import (
    OAUTH_SERVICES,
    MailProvider,
    find_provider_by_address,
    find_provider_by_host,
)
from nbdesk.network.imap.account import Account

DEFAULT_PORTS_BY_STARTTLS = {False: "993", True: "143"}
PASSWORD_METHOD, COMMAND_METHOD = "password", "command"
DEFAULT_PASSWORD_ADVICE = "Many providers want an app password instead of your usual one."
COMMAND_NOTE = "The command prints it at each login, and nbdesk never stores it."


class LoginForm(Panel):
    """Edits the login of `saved_account`, or of a new account if it is None."""

    changed = Signal()

    def __init__(self, browser_panel: BrowserSignInPanel, saved_account: Account | None) -> None:
        super().__init__()
        self.browser_panel, self._saved_account, self._has_keyring = browser_panel, saved_account, False
        self._edited_fields: set[str] = set()
        """The fields that the user has set. A guess from the address never replaces them."""
        self.user_edit = create_line_edit("Address or user name", "you@example.org, or your user name")
        self.password_edit = create_password_edit()
        oauth_options = {
            key: f"{service.name}, in the browser"
            for key, service in OAUTH_SERVICES.items()
            if not saved_account or saved_account.host.lower() == service.imap_host
        }
        self.method_combo = ValueComboBox(
            "Sign in with",
            {PASSWORD_METHOD: "A password", **oauth_options, COMMAND_METHOD: "A password command"},
        )
        self.command_edit = create_line_edit("Password command", "pass show mail")
        self.host_edit, self.port_edit = (
            create_line_edit("Server", "imap.example.org"),
            create_line_edit("Port"),
        )
        self.encryption_combo = ValueComboBox("Encryption", {False: "TLS", True: "STARTTLS"})
        self.ca_file_edit = create_line_edit("CA file", "For a private server")
        self._note_label = TextLabel("", "small", wrap=True)
        self.port_edit.setValidator(QIntValidator(1, 65535, self))
        self.port_edit.setText(DEFAULT_PORTS_BY_STARTTLS[False])
        self.port_edit.setFixedWidth(self.fontMetrics().horizontalAdvance("0" * 9))
        self._build_layout()
        if saved_account:
            self._load_account(saved_account)
        self.user_edit.textEdited.connect(self._guess_server)
        self.host_edit.textEdited.connect(lambda: self._on_field_edited("server", self._guess_method))
        self.encryption_combo.activated.connect(self._on_encryption_selected)
        self.method_combo.activated.connect(lambda: self._on_field_edited("method", self._on_method_changed))
        for field in (
            self.user_edit,
            self.password_edit,
            self.command_edit,
            self.host_edit,
            self.port_edit,
            self.ca_file_edit,
        ):
            field.textChanged.connect(self.changed)
        self._on_method_changed()

    def _build_layout(self) -> None:
        encryption_panel = Panel(
            create_hbox(
                self.encryption_combo,
                4,
                TextLabel("Port"),
                self.port_edit,
                stretch_item=self.encryption_combo,
            )
        )
        ca_file_panel = Panel(create_hbox(self.ca_file_edit, Button("Choose…", self._choose_ca_file)))
        self._server_rows = (self._note_label, self.host_edit, encryption_panel, ca_file_panel)
        self._form = build_form(
            ("Address", self.user_edit),
            ("Sign in with", self.method_combo),
            ("Password", self.password_edit),
            ("Command", self.command_edit),
            ("", self._note_label),
            ("Server", self.host_edit),
            ("Encryption", encryption_panel),
            ("CA file", ca_file_panel),
        )
        self.setLayout(create_vbox(TextLabel("SIGN IN", "caption"), self._form, 2, self.browser_panel, None))

    def _load_account(self, account: Account) -> None:
        self.host_edit.setText(account.host)
        self.port_edit.setText(str(account.port))
        self.encryption_combo.select_value(account.starttls)
        self.user_edit.setText(account.user)
        self.ca_file_edit.setText(str(account.ca_file or ""))
        self.method_combo.select_value(
            account.oauth or (COMMAND_METHOD if account.password_command else PASSWORD_METHOD)
        )
        # A connection test approves the command, so one from another user's library must be retyped.
        if password_command.is_approved(account):
            self.command_edit.setText(account.password_command or "")
        # A different host or user would be a different account, with different UIDs.
        for field in (self.host_edit, self.user_edit):
            field.setEnabled(False)

    @property
    def oauth_service_key(self) -> str | None:
        """The key of the selected OAuth service, or None for a password or a password command."""
        return self.method_combo.value if self.method_combo.value in OAUTH_SERVICES else None

    @property
    def is_complete(self) -> bool:
        """Whether every field that the selected method requires has a value."""
        if self.oauth_service_key:
            return bool(self.user_edit.text().strip()) and self.browser_panel.is_ready
        secret_edit = self.command_edit if self.method_combo.value == COMMAND_METHOD else self.password_edit
        return all(
            field.text().strip() for field in (self.user_edit, secret_edit, self.host_edit, self.port_edit)
        )

    def build_account(self) -> Account:
        """Return the account that the fields describe. Raise `UserError` if they are invalid."""
        user, ca_file = self.user_edit.text().strip(), self.ca_file_edit.text().strip()
        if self.oauth_service_key:
            account = make_oauth_account(self.oauth_service_key, user)
        else:
            account = Account(
                self.host_edit.text().strip(),
                user,
                int("".join(filter(str.isdecimal, self.port_edit.text())) or 0),
                self.encryption_combo.value,
                Path(ca_file).expanduser().absolute() if ca_file else None,
                password_command=self.command_edit.text().strip()
                if self.method_combo.value == COMMAND_METHOD
                else None,
            )
        return replace(account, timeout=self._saved_account.timeout) if self._saved_account else account

    def set_has_keyring(self, has_keyring: bool) -> None:
        """Update the note on whether the password will be stored."""
        self._has_keyring = has_keyring
        self._update_rows()

    def _on_field_edited(self, field_name: str, update: Callable[[], None]) -> None:
        self._edited_fields.add(field_name)
        update()

    def _guess_server(self) -> None:
        if "server" not in self._edited_fields or not self.host_edit.text():
            self._edited_fields.discard("server")
            provider = find_provider_by_address(self.user_edit.text())
            self.host_edit.setText(provider.host if provider else "")
            self._guess_method()

    def _guess_method(self) -> None:
        if (
            "method" not in self._edited_fields
            and (method := _get_default_method(find_provider_by_host(self.host_edit.text())))
            != self.method_combo.value
        ):
            self.method_combo.select_value(method)
            self._on_method_changed()
        self._update_rows()

    def _on_method_changed(self) -> None:
        self.browser_panel.cancel_sign_in()
        if self.oauth_service_key:
            self.browser_panel.set_service(self.oauth_service_key)
        self._update_rows()
        self.changed.emit()

    def _update_rows(self) -> None:
        method, provider = self.method_combo.value, find_provider_by_host(self.host_edit.text())
        self._form.setRowVisible(self.password_edit, method == PASSWORD_METHOD)
        self._form.setRowVisible(self.command_edit, method == COMMAND_METHOD)
        for field in self._server_rows:
            self._form.setRowVisible(field, not self.oauth_service_key)
        self.browser_panel.setVisible(bool(self.oauth_service_key))
        advice = provider.password_instructions if provider else DEFAULT_PASSWORD_ADVICE
        password_note = PASSWORD_NOTES_BY_HAS_KEYRING[self._has_keyring]
        self._note_label.setText(f"{advice} {COMMAND_NOTE if method == COMMAND_METHOD else password_note}")

    def _on_encryption_selected(self) -> None:
        if self.port_edit.text() in ("", *DEFAULT_PORTS_BY_STARTTLS.values()):
            self.port_edit.setText(DEFAULT_PORTS_BY_STARTTLS[self.encryption_combo.value])
        self.changed.emit()

    def _choose_ca_file(self) -> None:
        if path := file_dialogs.ask_open_path(
            self, "Choose a CA file", "Certificates (*.pem *.crt);;All files (*)"
        ):
            self.ca_file_edit.setText(str(path))


def _get_default_method(provider: MailProvider | None) -> str:
    """Return the method to preselect for `provider`. An app password is simpler than registering a client."""
    with suppress(UserError):
        if (
            provider
            and provider.oauth_service_key
            and (not provider.accepts_passwords or load_client(provider.oauth_service_key))
        ):
            return provider.oauth_service_key
    return PASSWORD_METHOD
