"""Dialog that prompts for an account's password."""

from collections.abc import Callable

from PySide6.QtCore import QEvent
from PySide6.QtWidgets import QLineEdit, QWidget

from nbdesk.core.text import sanitize_line
from nbdesk.gui.dialogs.dialog import Dialog
from nbdesk.gui.widgets.controls import TextLabel, create_line_edit

PASSWORD_NOTES_BY_HAS_KEYRING = {
    True: "It is kept in the system keyring, and never in the library.",
    False: "This computer has no keyring, so nbdesk forgets it when you quit and asks again.",
}


def create_password_edit() -> QLineEdit:
    """Return a line edit that masks its input."""
    password_edit = create_line_edit("Password", "Password or app password")
    password_edit.setEchoMode(QLineEdit.EchoMode.Password)
    return password_edit


class AutoHeightDialog(Dialog):
    """A small dialog that grows with its contents, because a server's error message can be long."""

    def event(self, event: QEvent) -> bool:
        is_handled = super().event(event)
        if event.type() == QEvent.Type.LayoutRequest:
            self.resize(self.width(), max(self.height(), self.heightForWidth(self.width())))
        return is_handled


class PasswordDialog(AutoHeightDialog):
    """Prompts for the password of `account_name`, and passes it to `on_entered`."""

    def __init__(
        self,
        parent: QWidget,
        account_name: str,
        has_keyring: bool,
        error_text: str,
        on_entered: Callable[[str], object],
    ) -> None:
        super().__init__(parent, f"Password for {account_name}", "Sign in", 460)
        self._on_entered, self.password_edit = on_entered, create_password_edit()
        self.build_layout(
            self.password_edit, TextLabel(PASSWORD_NOTES_BY_HAS_KEYRING[has_keyring], "small", wrap=True)
        )
        self.error_label.set_text_or_hide(sanitize_line(error_text))
        self.accept_button.setEnabled(False)
        self.password_edit.textChanged.connect(lambda text: self.accept_button.setEnabled(bool(text)))
        self.password_edit.setFocus()

    def submit(self) -> None:
        """Close the dialog, then call `on_entered`."""
        password = self.password_edit.text()
        self.accept()
        self._on_entered(password)
