"""The status bar, the notification banner that floats above it, and the progress bar widget."""

from collections.abc import Callable, Mapping
from typing import override

from PySide6.QtCore import QEvent, QObject, QTimer
from PySide6.QtWidgets import QProgressBar, QWidget

from nbdesk.core.text import sanitize_line
from nbdesk.gui.app.command_table import CommandRegistry
from nbdesk.gui.app.session import Session
from nbdesk.gui.widgets import theme
from nbdesk.gui.widgets.controls import Button, ElidedLabel, Panel, TextLabel, create_hbox
from nbdesk.library.change_set import ChangeSet
from nbdesk.presentation.model_text import format_model_summary

BANNER_WIDTH, BANNER_MARGIN = 640, 16


class ProgressBar(QProgressBar):
    """A progress bar without text."""

    def __init__(self, accessible_name: str) -> None:
        super().__init__()
        self.setAccessibleName(accessible_name)
        self.setTextVisible(False)

    def set_fraction(self, fraction: float | None) -> None:
        """Show `fraction`, from 0 to 1, or a busy indicator if it is None."""
        self.setRange(0, 0 if fraction is None else 1000)
        self.setValue(round(1000 * min(fraction or 0, 1)))


class StatusBar(Panel):
    """Shows the latest status message, the progress of the current task, and the model in use."""

    def __init__(self, session: Session, commands: CommandRegistry) -> None:
        self._session, self._commands, self._link_command = session, commands, ""
        self.message_label, self.task_label = ElidedLabel("", "small"), ElidedLabel("", "small")
        self.undo_link = Button("", lambda: commands[self._link_command].trigger(), "link")
        self.cancel_button = Button("Cancel", self._cancel_current_task, "link")
        self.model_button = Button("", commands["model"], "link")
        self._progress_bar = ProgressBar("Progress")
        self._progress_bar.setFixedWidth(120)
        self._progress_panel = Panel(create_hbox(self.task_label, self._progress_bar, self.cancel_button, 12))
        super().__init__(
            create_hbox(
                self.message_label,
                self.undo_link,
                None,
                self._progress_panel,
                self.model_button,
                margins=(14, 3),
            ),
            "bottom",
        )
        self.model_button.setStyleSheet("font-weight: 400")
        self.model_button.setToolTip("Choose the model and its caution")
        for button in (self.undo_link, self.cancel_button, self.model_button):
            button.setFont(theme.get_font(0.92))
        self._progress_timer = QTimer(self, interval=150)
        self._progress_timer.timeout.connect(self._update_progress)
        self._progress_timer.start()
        session.status_posted.connect(self._show_message)
        session.snapshot_changed.connect(self._update_model_button)
        session.snapshot_changed.connect(self._clear_stale_undo_link)
        session.jobs.tasks_changed.connect(self._update_progress)
        self._show_message("", "")
        self._update_model_button()
        self._update_progress()

    def _show_message(self, text: str, link_command: str) -> None:
        self._link_command = link_command
        self.message_label.setText(text)
        self.undo_link.setText(link_command.title())
        self.undo_link.setVisible(bool(link_command))

    def _clear_stale_undo_link(self, changes: ChangeSet) -> None:
        """Clear the message when the history changes, since its link would then act on a different batch."""
        if self._link_command and changes & ChangeSet.HISTORY:
            self._show_message("", "")

    def _cancel_current_task(self) -> None:
        for task in self._session.jobs.tasks[:1]:
            task.cancel()

    def _update_progress(self) -> None:
        session = self._session
        tasks, maintenance_progress = session.jobs.tasks, session.background_training.progress
        progress = (
            tasks[0]
            if tasks
            else maintenance_progress
            if maintenance_progress.text and maintenance_progress.remaining_time_text
            else None
        )
        self._progress_panel.setVisible(progress is not None)
        if progress:
            queue_text = f"{len(tasks) - 1} more waiting" if len(tasks) > 1 else ""
            parts = (
                ["Stopping…"]
                if progress.is_cancelled
                else [progress.text, progress.remaining_time_text, queue_text]
            )
            self.task_label.setText(" · ".join(filter(None, parts)))
            self._progress_bar.set_fraction(progress.fraction)
            self.cancel_button.setVisible(bool(tasks))

    def _update_model_button(self) -> None:
        snapshot = self._session.snapshot
        self.model_button.setText(format_model_summary(snapshot) if len(snapshot.ids) else "No mail yet")


class Banner(Panel):
    """A notification that stays until it is dismissed.

    It floats over `parent` above the right end of `anchor`. It is in no layout, so it moves no other widget.
    """

    def __init__(self, parent: QWidget, anchor: QWidget) -> None:
        self.text_label, self._links_layout, self._anchor = TextLabel(wrap=True), create_hbox(), anchor
        dismiss_button = Button("Dismiss", self.hide, "link")
        super().__init__(
            create_hbox(
                self.text_label,
                self._links_layout,
                dismiss_button,
                margins=(16, 10),
                stretch_item=self.text_label,
            ),
            "banner",
        )
        self.setParent(parent)
        self.hide()
        anchor.installEventFilter(self)

    def show_message(self, text: str, links: Mapping[str, Callable[[], object]]) -> None:
        """Replace the banner's content with `text` and `links`, which maps link texts to their handlers."""
        self.text_label.setText(sanitize_line(text))
        while (item := self._links_layout.takeAt(0)) and (previous_button := item.widget()):
            previous_button.hide()
            previous_button.deleteLater()
        for link_text, handler in links.items():
            self._links_layout.addWidget(button := Button(link_text, handler, "link"))
            button.show()
        self.show()
        self.raise_()
        self._update_geometry()

    @override
    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Move, QEvent.Type.Resize):
            self._update_geometry()
        return False

    def _update_geometry(self) -> None:
        anchor_rect = self._anchor.geometry()
        width = min(theme.scale_pixels(BANNER_WIDTH), anchor_rect.width() - 2 * BANNER_MARGIN)
        height = self.heightForWidth(width)
        left, top = anchor_rect.right() - BANNER_MARGIN - width, anchor_rect.top() - BANNER_MARGIN - height
        self.setGeometry(left, top, width, height)
