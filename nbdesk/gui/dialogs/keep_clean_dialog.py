"""The Keep it clean dialog: previews it for one account, or resumes it after the move rate was exceeded."""

from collections.abc import Callable, Collection
from functools import partial

import numpy as np
from PySide6.QtWidgets import QSystemTrayIcon, QWidget

from nbdesk.core.progress import Progress
from nbdesk.core.text import format_count
from nbdesk.gui.app import autostart
from nbdesk.gui.app.jobs import Lookup
from nbdesk.gui.app.session import Session, describe_error
from nbdesk.gui.dialogs.dialog import Dialog
from nbdesk.gui.dialogs.message_picker import MessagePicker
from nbdesk.gui.widgets.controls import (
    Button,
    CheckBox,
    ElidedLabel,
    TextLabel,
    create_hbox,
    retain_size_when_hidden,
)
from nbdesk.presentation.keep_clean_text import (
    format_account_status,
    format_keep_clean_preview,
    get_remedy_text,
)
from nbdesk.records.source_settings import KeepCleanState
from nbdesk.services.moves import keep_clean_setup
from nbdesk.services.moves.keep_clean_setup import KeepCleanPreview
from nbdesk.services.sync.account_status import AccountState

DESCRIPTION = (
    "New mail that is clearly spam goes to Junk as it arrives. Unsure mail stays, and so does mail from "
    "people you write to. Nothing is deleted, and History can take back every move."
)
PENDING_SPAM_TEXT = (
    "This unread spam is in your Inbox now, and will be moved too. Leave out any that should stay."
)
RATE_EXCEEDED_TEXT = (
    "It has stopped, because unusually much new mail looks like spam. This is what it held back. "
    "Leave out any that should stay."
)
BACKGROUND_TEXTS_BY_HAS_TRAY = {
    True: "It goes on when you close the window: nbdesk then stays in the system tray.",
    False: "This desktop has no system tray, so it works only while the window is open.",
}


class KeepCleanDialog(Dialog):
    """Turns Keep it clean on or off for the account with `source_id`.

    `set_state` receives the new state, or None to turn it off, and the IDs of the spam to move now.
    """

    def __init__(
        self,
        parent: QWidget,
        session: Session,
        source_id: int,
        set_state: Callable[[KeepCleanState | None, Collection[int]], object],
    ) -> None:
        self._source = source = next(
            source for source in session.snapshot.contents.sources if source.id == source_id
        )
        self._state = state = source.settings.keep_clean
        super().__init__(parent, f"Keep {source.name} clean", "Save" if state else "Turn on", 960)
        self._session = session
        self._set_state = set_state
        self._is_rate_exceeded = bool(state and state.stopped)
        self._preview: KeepCleanPreview | None = None
        self.message_picker = MessagePicker(session)
        self.outcome_label = TextLabel("", "strong", wrap=True)
        self._pending_spam_label = TextLabel("", "small", wrap=True)
        self.autostart_checkbox = CheckBox("Start nbdesk when I log in", autostart.is_enabled())
        turn_off_button = Button("Turn off", self._disable_keep_clean)
        self._accept_text = "Go on" if self._is_rate_exceeded else self.accept_button.text()
        self.exclude_all_button = Button(
            f"{self._accept_text}, and leave them all", partial(self._enable_and_move, [])
        )
        description_label = TextLabel(
            RATE_EXCEEDED_TEXT if self._is_rate_exceeded else DESCRIPTION, "muted", wrap=True
        )
        background_label = TextLabel(
            BACKGROUND_TEXTS_BY_HAS_TRAY[QSystemTrayIcon.isSystemTrayAvailable()], "small", wrap=True
        )
        extra_buttons = (turn_off_button, self.message_picker.exclude_button, self.exclude_all_button)
        self._status_label = ElidedLabel("", "strong")
        self.remedy_button = Button("", self._request_remedy, "small")
        retain_size_when_hidden(self.remedy_button)
        self.accept_button.reserve_width(f"{self._accept_text}, and move 8,888 messages")
        self.build_layout(
            create_hbox(self._status_label, self.remedy_button, None),
            description_label,
            self.outcome_label,
            self._pending_spam_label,
            self.message_picker,
            self.autostart_checkbox,
            background_label,
            grow=self.message_picker,
            extra_buttons=extra_buttons,
            height=640,
        )
        turn_off_button.setVisible(state is not None)
        self.exclude_all_button.hide()
        self.message_picker.exclude_button.hide()
        self.message_picker.empty_state.set_message("Learning from your mail…")
        self.accept_button.setEnabled(False)
        # Enter alone must not move mail.
        self.close_button.setDefault(True)
        self.message_picker.message_list.selection_changed.connect(self._update_accept_text)
        self._preview_job = Lookup(session.jobs, self)
        self.finished.connect(lambda: self._preview_job.cancel())
        session.snapshot_changed.connect(self._load_preview)
        session.statuses_changed.connect(self._show_status)
        self._show_status()
        self._load_preview()

    def _show_status(self) -> None:
        if status := self._session.account_statuses.get(self._source.id):
            self._status_label.setText(format_account_status(status))
            self.remedy_button.setText(get_remedy_text(status))
            # For these states, the remedy is this dialog.
            self.remedy_button.setVisible(
                status.state not in (AccountState.OFF, AccountState.ON, AccountState.RATE_EXCEEDED)
            )

    def _request_remedy(self) -> None:
        self.reject()
        self._session.remedy_requested.emit(self._session.account_statuses[self._source.id])

    def _load_preview(self) -> None:
        """Load the preview and the pending spam once, as soon as the model is up to date."""
        library, snapshot = self._session.library, self._session.snapshot
        if self._preview or self._preview_job.is_running or not snapshot.is_model_current:
            return

        def load(progress: Progress) -> tuple[KeepCleanPreview, list[int]]:
            preview = keep_clean_setup.compute_preview(library, snapshot, self._source)
            include_old = self._state is None
            return preview, keep_clean_setup.find_pending_spam(
                library, self._source, progress, include_old=include_old
            )

        self._preview_job.submit(
            load,
            lambda result: self._show_preview(*result),
            lambda error: self.message_picker.empty_state.set_message(
                "It cannot be turned on yet", describe_error(error)
            ),
        )

    def _show_preview(self, preview: KeepCleanPreview, spam_ids: list[int]) -> None:
        self._preview = preview
        self.outcome_label.set_text_or_hide(
            "" if self._is_rate_exceeded else format_keep_clean_preview(preview)
        )
        self._pending_spam_label.set_text_or_hide(
            PENDING_SPAM_TEXT if spam_ids and not self._is_rate_exceeded else ""
        )
        self.message_picker.empty_state.set_message(
            "Nothing is held back" if self._is_rate_exceeded else "No mail will be moved now"
        )
        self.message_picker.message_list.set_ids(np.array(spam_ids, np.int64))
        for button in (self.message_picker.exclude_button, self.exclude_all_button):
            button.setVisible(bool(spam_ids))
        self.accept_button.setEnabled(True)
        self._update_accept_text()

    def _update_accept_text(self) -> None:
        message_count = len(self.message_picker.message_list.ids)
        self.accept_button.setText(
            f"{self._accept_text}, and move {format_count(message_count, 'message')}"
            if message_count
            else self._accept_text
        )

    def submit(self) -> None:
        """Turn on or resume Keep it clean, and move the listed messages."""
        self._enable_and_move(self.message_picker.message_list.ids.tolist())

    def _enable_and_move(self, ids_to_move: list[int]) -> None:
        if self._preview:
            if self.autostart_checkbox.isChecked() != autostart.is_enabled():
                self._session.jobs.submit_write(
                    partial(autostart.set_enabled, self.autostart_checkbox.isChecked())
                )
            if self._is_rate_exceeded or not self._state or ids_to_move:
                self._set_state(self._preview.state, ids_to_move)
            self.accept()

    def _disable_keep_clean(self) -> None:
        if len(self._session.snapshot.contents.keep_clean_sources) == 1 and autostart.is_enabled():
            self._session.jobs.submit_write(partial(autostart.set_enabled, False))
        self._set_state(None, [])
        self.accept()
