"""The mail page: the message list, reader and evidence panel, synchronized on the selected message."""

import logging
from collections.abc import Sequence
from typing import override

from PySide6.QtCore import QPoint, QSettings, QTimer
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QStackedWidget

from nbdesk.core.progress import Progress
from nbdesk.core.text import format_count
from nbdesk.gui.app.command_table import CommandRegistry
from nbdesk.gui.app.jobs import Lookup
from nbdesk.gui.app.session import Session
from nbdesk.gui.controllers.label_commands import LabelCommands
from nbdesk.gui.mail.evidence_panel import EvidencePanel, ExplainedMessage
from nbdesk.gui.mail.label_bar import LabelBar
from nbdesk.gui.mail.list_pane import ListPane
from nbdesk.gui.mail.reader import MessageReader
from nbdesk.gui.widgets import theme
from nbdesk.gui.widgets.column_resizing import ColumnSplitter
from nbdesk.gui.widgets.controls import Button, EmptyState, Panel, create_vbox
from nbdesk.library.snapshot import Snapshot
from nbdesk.phishing.warning import MailWarning
from nbdesk.records.messages import MessageSummary
from nbdesk.services.explain.explanation import StoredMessageFeatures
from nbdesk.services.labels import labelling
from nbdesk.services.labels.history import LabelChange
from nbdesk.services.reading import message_loading

logger = logging.getLogger(__name__)

MIN_READER_WIDTH, MAX_SCALED_READER_WIDTH = 330, 480
"""The side columns shrink until the reader has this width: the first, scaled, capped at the second."""
PREFETCH_DELAY_MS = 20
MAX_SYNCHRONOUS_FEATURE_COUNT = 5000
"""A message with up to this many features is explained on the GUI thread, in 1 to 2 ms."""


def _get_warnings(explained: ExplainedMessage) -> Sequence[MailWarning]:
    classification = explained.classification
    return (
        classification.warnings
        if classification
        else explained.snapshot.compute_warnings(explained.loaded_message.message)
    )


class MailPage(ColumnSplitter):
    """Opens and explains the selected message, and prefetches the next one."""

    def __init__(self, session: Session, commands: CommandRegistry) -> None:
        super().__init__()
        self._session, self._commands = session, commands
        self._summary: MessageSummary | None = None
        self._current_features: StoredMessageFeatures | None = None
        self._prefetched_features: StoredMessageFeatures | None = None
        self._open_job, self._prefetch_job = Lookup(session.jobs, self), Lookup(session.jobs, self)
        self._prefetch_timer = QTimer(self, interval=PREFETCH_DELAY_MS, singleShot=True)
        self._prefetch_timer.timeout.connect(self._prefetch_next)
        self.list_pane, self.label_bar = ListPane(session, commands), LabelBar(commands)
        self.reader, self.evidence_panel = MessageReader(session), EvidencePanel(session, commands)
        self.message_list = self.list_pane.message_list
        self._bulk_buttons = (
            Button("Accept predictions  A", commands["accept"]),
            Button("Remove labels  U", commands["unlabel"]),
        )
        self.empty_state = EmptyState(*self._bulk_buttons)
        self._center_stack = QStackedWidget()
        self._center_stack.addWidget(self.empty_state)
        self._center_stack.addWidget(self.reader)
        self.label_commands = LabelCommands(session, commands, self.list_pane, self.label_bar)
        center_panel = Panel(
            create_vbox(self.label_bar, self._center_stack, spacing=0, stretch_item=self._center_stack)
        )
        self.add_columns(
            {"list": (self.list_pane, 304), "evidence": (self.evidence_panel, 290)}, center_panel
        )
        theme.subscribe_to_changes(self._update_min_width)
        self.message_list.selection_changed.connect(self._show_selection)
        self.message_list.list_model.rowsInserted.connect(lambda: self._prefetch_timer.start())
        self.message_list.customContextMenuRequested.connect(self._show_context_menu)
        self.reader.feature_clicked.connect(self.evidence_panel.evidence_tree.select_feature)
        self.reader.unsubscribe_panel.unsubscribe_button.clicked.connect(commands["unsubscribe"].trigger)
        self.reader.load_delayed.connect(self._clear_stale_evidence)
        self.evidence_panel.highlights_changed.connect(self.reader.highlight_evidence)
        self.evidence_panel.feature_selected.connect(self.reader.select_feature)
        commands["evidence"].setCheckable(True)
        commands["evidence"].setEnabled(False)
        commands["evidence"].triggered.connect(self._set_evidence_shown)
        commands["evidence"].setChecked(str(QSettings().value("evidence")) != "hidden")
        self._set_evidence_shown(commands["evidence"].isChecked())
        session.snapshot_changed.connect(self._on_library_changed)
        session.move_finished.connect(self._on_mail_moved)
        session.undo_state_changed.connect(self._on_undo_or_redo)
        self._show_selection()

    def _update_min_width(self) -> None:
        self._center_stack.setMinimumWidth(min(theme.scale_pixels(MIN_READER_WIDTH), MAX_SCALED_READER_WIDTH))

    @override
    def showEvent(self, event: QShowEvent) -> None:
        self._commands["evidence"].setEnabled(True)
        super().showEvent(event)

    @override
    def hideEvent(self, event: QHideEvent) -> None:
        self._commands["evidence"].setEnabled(False)

    def _set_evidence_shown(self, is_shown: bool) -> None:
        QSettings().setValue("evidence", "shown" if is_shown else "hidden")
        self.evidence_panel.setHidden(not is_shown)
        self.reader.set_highlights_enabled(is_shown)

    def _show_context_menu(self, point: QPoint) -> None:
        self._commands.menus["&Message"].popup(self.message_list.viewport().mapToGlobal(point))

    def _show_selection(self) -> None:
        summary = self.message_list.selected_summary
        if summary is None:
            self._summary = None
            self._open_job.cancel()
            self._show_selection_summary()
        elif summary != self._summary:
            self._summary = summary
            # Update the header synchronously, so that a key always labels the message on screen.
            self.reader.show_summary(summary)
            self._center_stack.setCurrentWidget(self.reader)
            self._explain_message()

    def _clear_stale_evidence(self) -> None:
        """Clear the previous message's evidence while a slow message is loading."""
        if self._summary:
            self.evidence_panel.show_placeholder("", "Waiting for the message to open.")

    def _show_selection_summary(self) -> None:
        selected_ids = self.message_list.selected_ids
        for button in self._bulk_buttons:
            button.setVisible(len(selected_ids) > 1)
        self._center_stack.setCurrentWidget(self.empty_state)
        if len(selected_ids) < 2:
            self.empty_state.set_message("", "No message is selected.")
            self.evidence_panel.show_placeholder("", "The verdict and its evidence appear here.")
            return
        groups = labelling.group_by_verdict(self._session.snapshot, selected_ids)
        self.empty_state.set_message(
            f"{format_count(len(selected_ids), 'message')} selected",
            "Spam and Ham label them all, as one step to undo.",
        )
        counts_text = (
            f"{len(groups.spam_ids):,} likely spam\n"
            f"{len(groups.unsure_ids):,} unsure\n"
            f"{len(groups.ham_ids):,} likely ham"
        )
        labelled_count = int(
            (
                ~self._session.snapshot.is_unlabelled[
                    self._session.snapshot.message_rows.mask_ids(selected_ids)
                ]
            ).sum()
        )
        self.evidence_panel.show_placeholder(
            "In the selection", f"{labelled_count:,} labelled\n{counts_text}"
        )

    def _explain_message(self) -> None:
        summary, snapshot = self._summary, self._session.snapshot
        if summary is None or snapshot.message_rows.find_row(summary.id) is None:
            return
        cached = self._get_cached_message(summary.id)
        if cached and len(cached.features) <= MAX_SYNCHRONOUS_FEATURE_COUNT:
            self._open_job.cancel()
            self._show_message((cached, ExplainedMessage.build(snapshot, cached)))
            return

        def load(_: Progress) -> tuple[StoredMessageFeatures, ExplainedMessage]:
            stored_features = cached or self._load_message(snapshot, summary.id)
            return stored_features, ExplainedMessage.build(snapshot, stored_features)

        self._open_job.submit(load, self._show_message)

    def _get_cached_message(self, message_id: int) -> StoredMessageFeatures | None:
        """Return the current or prefetched message if it has `message_id` and the current feature scheme."""
        scheme = self._session.snapshot.training_result.scheme
        candidates = (
            candidate
            for candidate in (self._current_features, self._prefetched_features)
            if candidate and candidate.scheme == scheme
        )
        return next(
            (candidate for candidate in candidates if candidate.loaded_message.summary.id == message_id), None
        )

    def _load_message(self, snapshot: Snapshot, message_id: int) -> StoredMessageFeatures:
        return StoredMessageFeatures(
            message_loading.load_message(self._session.library, message_id), snapshot.training_result.scheme
        )

    def _show_message(self, result: tuple[StoredMessageFeatures, ExplainedMessage]) -> None:
        self._current_features, explained = result
        warnings = _get_warnings(explained)
        if self.reader.loaded_message is not explained.loaded_message:
            self.reader.show_message(explained.loaded_message, warnings)
        else:
            self.reader.show_warnings(warnings)
        self.reader.unsubscribe_panel.show_message(
            explained.snapshot, explained.loaded_message, has_warnings=bool(warnings)
        )
        self.evidence_panel.show_explanation(explained)
        self._prefetch_timer.start()
        if explained.snapshot is not self._session.snapshot:
            self._explain_message()

    def _prefetch_next(self) -> None:
        """Load the next message in advance, so that a label key only has to paint it."""
        snapshot, index = self._session.snapshot, self.message_list.currentIndex().row() + 1
        if index < len(self.message_list.ids) and not self._get_cached_message(
            message_id := int(self.message_list.ids[index])
        ):
            # A failure is shown to the user when the message is selected.
            self._prefetch_job.submit(
                lambda _: self._load_message(snapshot, message_id),
                self._on_prefetched,
                lambda error: logger.debug("Prefetching message %s failed: %s", message_id, error),
            )

    def _on_prefetched(self, stored_features: StoredMessageFeatures) -> None:
        self._prefetched_features = stored_features

    def _on_library_changed(self) -> None:
        if self._summary is None:
            self._show_selection_summary()
        elif self.reader.loaded_message or not self._open_job.is_running:
            self._explain_message()

    def _on_mail_moved(self) -> None:
        if not self.list_pane.is_reviewing:
            self.list_pane.reload_list()
        if self._summary:
            self.reader.show_folder(self._summary)

    def _on_undo_or_redo(self, change: LabelChange) -> None:
        """Select the message that `change` affected, or reload the list."""
        message_id = change.batch.first_message_id if change.batch.message_count == 1 else None
        index = self.message_list.find_index(message_id) if message_id else None
        if index is not None:
            self.message_list.select_index(index)
        elif self.list_pane.is_reviewing and message_id and change.batch.is_undone:
            self.list_pane.repeat_question(message_id)
        elif not self.list_pane.is_reviewing:
            self.list_pane.reload_list()
