"""The system tray icon, which is visible while Keep it clean is enabled for an account."""

from collections.abc import Callable, Collection

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication, QMenu, QSystemTrayIcon

from nbdesk.core.text import sanitize_line
from nbdesk.gui.app import autostart
from nbdesk.presentation.keep_clean_text import format_account_status
from nbdesk.services.sync.account_status import AccountStatus

POLL_INTERVAL_MS = 2000
"""A system tray can start after nbdesk, or exit, and Qt has no signal for either."""


class TrayIcon(QSystemTrayIcon):
    """The tray icon with its context menu, status tooltip and notifications."""

    def __init__(
        self, on_open: Callable[[], object], on_pause: Callable[[bool], object], on_quit: Callable[[], object]
    ) -> None:
        super().__init__(QApplication.windowIcon())
        self.context_menu = QMenu()
        self.context_menu.addAction("Open nbdesk", on_open)
        self.pause_action, self.autostart_action = (
            self.context_menu.addAction("Pause"),
            self.context_menu.addAction("Start at login"),
        )
        for action, handler in (
            (self.pause_action, on_pause),
            (self.autostart_action, autostart.set_enabled),
        ):
            action.setCheckable(True)
            action.triggered.connect(lambda checked, handler=handler: handler(checked))
        self.context_menu.addSeparator()
        self.context_menu.addAction("Quit", on_quit)
        self.context_menu.aboutToShow.connect(
            lambda: self.autostart_action.setChecked(autostart.is_enabled())
        )
        self.setContextMenu(self.context_menu)
        self.activated.connect(
            lambda reason: reason == QSystemTrayIcon.ActivationReason.Trigger and on_open()
        )
        self.messageClicked.connect(on_open)
        self._is_needed = False
        self._poll_timer = QTimer(self, interval=POLL_INTERVAL_MS)
        self._poll_timer.timeout.connect(self.update_visibility)
        self._poll_timer.start()

    def show_statuses(self, statuses: Collection[AccountStatus]) -> None:
        """Update the tooltip, the Pause action and the icon's visibility from `statuses`."""
        keep_clean_states = [status.source.settings.keep_clean for status in statuses]
        self._is_needed = any(keep_clean_states)
        self.pause_action.setChecked(any(state.paused for state in keep_clean_states if state))
        lines = [
            f"{sanitize_line(status.source.name, 60)}: {format_account_status(status)}" for status in statuses
        ]
        self.setToolTip(_escape_markup("\n".join(lines)))
        self.update_visibility()

    def update_visibility(self) -> bool:
        """Show the icon if it is needed and a system tray exists now. Return whether it is visible."""
        self.setVisible(self._is_needed and self.isSystemTrayAvailable())
        return self.isVisible()

    def remove_icon(self) -> None:
        """Hide the icon and stop polling for a system tray."""
        self._poll_timer.stop()
        self.hide()

    def show_notification(self, text: str) -> None:
        """Show `text` as a desktop notification, if the icon is visible."""
        if self.isVisible():
            self.showMessage("nbdesk", _escape_markup(text), self.icon())


def _escape_markup(text: str) -> str:
    """Some desktops parse notifications and tooltips as markup."""
    return text.replace("<", "‹").replace(">", "›")
