"""Model, delegate and view of the message list. It stores IDs, and loads only rows near the viewport."""

from typing import Any, override

import numpy as np
from PySide6.QtCore import QAbstractListModel, QItemSelectionModel, QModelIndex, Qt, Signal
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QAbstractItemView,
    QHeaderView,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
)

from nbdesk.core.arrays import Ids, Int64s, compute_probability
from nbdesk.core.enums import LabelOrigin, Verdict, get_label_name
from nbdesk.gui.app.session import Session
from nbdesk.gui.mail import list_row
from nbdesk.gui.mail.list_row import RowContent
from nbdesk.gui.mail.row_loader import RowLoader
from nbdesk.gui.widgets import date_text, painting, theme
from nbdesk.gui.widgets.controls import format_tooltip
from nbdesk.gui.widgets.painting import Badge, ModelIndex
from nbdesk.library.snapshot import Snapshot
from nbdesk.presentation.formatting import format_probability
from nbdesk.records.messages import MessageSummary

NO_SUBJECT = "(no subject)"
SUSPICIOUS_BADGE = Badge("Suspicious", Verdict.NONE, "warning")
_ROOT_INDEX = QModelIndex()
_TEXT_ROLES = (Qt.ItemDataRole.AccessibleTextRole, Qt.ItemDataRole.ToolTipRole)


def format_short_sender(summary: MessageSummary) -> str:
    """Return the sender's name from `summary`, or else the address, or else a placeholder."""
    return summary.sender_name or summary.sender_address or "Unknown sender"


def get_label_badge(snapshot: Snapshot, row_index: int) -> Badge | None:
    """Return the badge for the label at `row_index`, or else for its verdict, or None.

    A warning takes precedence over everything except a manual label.
    """
    labels = snapshot.labels
    if snapshot.has_warning[row_index] and (
        snapshot.is_unlabelled[row_index] or labels.origin[row_index] != LabelOrigin.PERSON
    ):
        return SUSPICIOUS_BADGE
    if not snapshot.is_unlabelled[row_index]:
        name = get_label_name(int(labels.label[row_index]), snapshot.contents.categories)
        class_id = int(labels.classes[row_index])
        if labels.is_trusted[row_index] and labels.is_category_accepted[row_index]:
            return Badge(f"✓ Ham, accepted as {name}", class_id, "solid")
        if labels.is_trusted[row_index]:
            return Badge(f"✓ {name[0].upper()}{name[1:]}", class_id, "solid")
        return Badge(f"Accepted {name}", class_id, "outline")
    verdict = int(snapshot.verdicts[row_index])
    if verdict == Verdict.NONE:
        return None
    name = Verdict(verdict).text.title()
    return Badge(f"{name} by rule" if snapshot.is_ruled[row_index] else name, verdict)


def _format_status(snapshot: Snapshot, row_index: int) -> str:
    """Return the badge's text, with the spam probability if the message is unlabelled."""
    badge = get_label_badge(snapshot, row_index)
    text = badge.text if badge else "Not labelled"
    if snapshot.is_unlabelled[row_index] and snapshot.verdicts[row_index] != Verdict.NONE:
        return f"{text}: {format_probability(compute_probability(snapshot.scores[row_index]))} spam"
    return text


def _build_row_content(
    snapshot: Snapshot, row_index: int, summary: MessageSummary, preview: str
) -> RowContent:
    notes, badge = [], get_label_badge(snapshot, row_index)
    if suggestion := snapshot.contents.categories.get(int(snapshot.suggested_categories[row_index])):
        notes.append(f"{suggestion}?")
    if snapshot.is_unlabelled[row_index] and summary.id in snapshot.contents.skipped_ids:
        notes.append("skipped")
    if snapshot.near_duplicate_counts[row_index]:
        notes.append(f"+{snapshot.near_duplicate_counts[row_index]:,} alike")
    return RowContent(
        format_short_sender(summary),
        date_text.format_short_date(summary.date),
        summary.subject or NO_SUBJECT,
        badge,
        preview,
        " · ".join(notes),
        summary.attachment_count > 0,
        bool(snapshot.has_warning[row_index]) and badge is not SUSPICIOUS_BADGE,
    )


class MessageListModel(QAbstractListModel):
    """A list model over an array of message IDs, with lazily loaded summaries."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session, self.row_loader = session, RowLoader(session, self)
        self.ids: Int64s = np.empty(0, np.int64)

    @override
    def rowCount(self, parent: ModelIndex = _ROOT_INDEX) -> int:
        return 0 if parent.isValid() else len(self.ids)

    def get_summary(self, index: int) -> MessageSummary | None:
        """Return the summary at `index`, or None if the message has been removed."""
        return self.row_loader.get_summary(self.ids, index)

    def data(self, index: ModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role not in _TEXT_ROLES or not (summary := index.isValid() and self.get_summary(index.row())):
            return None
        row_index = self.session.snapshot.message_rows.find_row(summary.id)
        status_text = "" if row_index is None else _format_status(self.session.snapshot, row_index)
        if role == Qt.ItemDataRole.ToolTipRole:
            return format_tooltip(f"{summary.subject[:200] or NO_SUBJECT} · {status_text}")
        return f"{format_short_sender(summary)}: {summary.subject}. {status_text}"

    def set_ids(self, ids: Int64s) -> None:
        """Reset the model to `ids`."""
        self.beginResetModel()
        self.ids = ids
        self.endResetModel()

    def append_ids(self, ids: Int64s) -> None:
        """Add `ids` after the last row, keeping the selection."""
        if len(ids):
            self.beginInsertRows(_ROOT_INDEX, len(self.ids), len(self.ids) + len(ids) - 1)
            self.ids = np.concatenate([self.ids, ids])
            self.endInsertRows()


class _MessageDelegate(QStyledItemDelegate):
    def __init__(self, model: MessageListModel) -> None:
        super().__init__(model)
        self._model = model

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: ModelIndex) -> None:
        summary, snapshot = self._model.get_summary(index.row()), self._model.session.snapshot
        if summary is not None and (row_index := snapshot.message_rows.find_row(summary.id)) is not None:
            content = _build_row_content(
                snapshot, row_index, summary, self._model.row_loader.previews.get(summary.id, "")
            )
            is_selected, has_focus = painting.is_selected(option), painting.has_focus(option)
            list_row.draw_row(painter, option.rect, content, is_selected=is_selected, has_focus=has_focus)


class MessageList(QTableView):
    """A one-column table, because unlike `QListView` it lays out a million rows without visiting them."""

    selection_changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.list_model = MessageListModel(session)
        self.list_model.setParent(self)
        self.setModel(self.list_model)
        self.setItemDelegate(_MessageDelegate(self.list_model))
        self.setAccessibleName("Messages")
        self.setShowGrid(False)
        self.setTabKeyNavigation(False)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        self.setVerticalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        theme.subscribe_to_changes(self._update_row_height)
        for header in (self.horizontalHeader(), self.verticalHeader()):
            header.hide()
            # A header that shares the selection model iterates over every selected row, even if hidden.
            header.setSelectionModel(QItemSelectionModel(self.list_model, self))
        self.selectionModel().selectionChanged.connect(self.selection_changed)
        session.snapshot_changed.connect(self._update_viewport)
        self.list_model.row_loader.previews_loaded.connect(self._update_viewport)

    def _update_row_height(self) -> None:
        self.verticalHeader().setDefaultSectionSize(list_row.get_row_height())

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        first_index, last_index = self.rowAt(0), self.rowAt(self.viewport().height())
        self.list_model.row_loader.set_visible_range(
            self.ids, max(first_index, 0), len(self.ids) if last_index < 0 else last_index + 1
        )

    def _update_viewport(self) -> None:
        self.viewport().update()

    @override
    def keyboardSearch(self, search: str) -> None:
        """Disable type-ahead search: letter keys are shortcuts, and it would load every row."""

    @override
    def moveCursor(self, action: QTableView.CursorAction, modifiers: Qt.KeyboardModifier) -> QModelIndex:
        """Make Home and End go to the first and last row, not to the ends of the current row."""
        if action in (self.CursorAction.MoveHome, self.CursorAction.MoveEnd):
            modifiers |= Qt.KeyboardModifier.ControlModifier
        return super().moveCursor(action, modifiers)

    @property
    def ids(self) -> Int64s:
        return self.list_model.ids

    @property
    def selected_indices(self) -> Int64s:
        """The indices of the selected rows, in ascending order."""
        index_ranges = [
            np.arange(selection_range.top(), selection_range.bottom() + 1)
            for selection_range in self.selectionModel().selection().toList()
        ]
        return np.sort(np.concatenate([np.empty(0, np.int64), *index_ranges]))

    @property
    def selected_ids(self) -> Int64s:
        return self.ids[self.selected_indices]

    @property
    def selected_summary(self) -> MessageSummary | None:
        """The summary of the selected message, or None unless exactly one is selected."""
        indices = self.selected_indices
        return self.list_model.get_summary(int(indices[0])) if len(indices) == 1 else None

    def select_index(self, index: int) -> None:
        """Select the row at `index`, clamped to the list, and scroll to it."""
        if len(self.ids):
            model_index = self.list_model.index(max(0, min(index, len(self.ids) - 1)))
            self.selectionModel().setCurrentIndex(
                model_index, QItemSelectionModel.SelectionFlag.ClearAndSelect
            )
            # Keep the next row visible too.
            self.scrollTo(self.list_model.index(min(model_index.row() + 1, len(self.ids) - 1)))
            self.scrollTo(model_index)

    def exclude_selected(self) -> None:
        """Remove the selected rows from the list, and select the next remaining row."""
        if len(indices := self.selected_indices):
            self.set_ids(np.delete(self.ids, indices), self.ids[indices[0] :])

    def find_index(self, message_id: int) -> int | None:
        """Return the last index of `message_id`, which Review may list twice, or None."""
        matches = np.flatnonzero(self.ids == message_id)
        return int(matches[-1]) if len(matches) else None

    def set_ids(self, ids: Int64s, preferred_ids: Ids = ()) -> None:
        """Show `ids`, and select the first of `preferred_ids` that is among them, or else the top row."""
        candidate_ids = np.asarray(preferred_ids, np.int64)
        present_ids = candidate_ids[np.isin(candidate_ids, ids)]
        self.list_model.set_ids(ids)
        self.updateGeometries()
        self.select_index(self.find_index(int(present_ids[0])) or 0 if len(present_ids) else 0)
        if not len(ids):
            self.selection_changed.emit()
