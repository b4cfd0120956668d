"""The Senders page's table: cell text and painting, sorting, filtering and selection."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import override

import numpy as np
from PySide6.QtCore import (
    QDate,
    QDateTime,
    QItemSelection,
    QItemSelectionModel,
    QModelIndex,
    QRect,
    Qt,
    Signal,
)
from PySide6.QtGui import QFontMetrics, QMouseEvent, QPainter, QResizeEvent
from PySide6.QtWidgets import QAbstractItemView, QStyledItemDelegate, QStyleOptionViewItem

from nbdesk.core.arrays import Int64s
from nbdesk.core.enums import Label, get_label_name
from nbdesk.gui.widgets import date_text, painting, theme
from nbdesk.gui.widgets.painting import Badge, ModelIndex
from nbdesk.gui.widgets.table_view import ItemTable, TableColumn
from nbdesk.library.library import Library
from nbdesk.library.snapshot import Snapshot
from nbdesk.presentation.sender_listing import SenderListing, SenderSortKey, format_size
from nbdesk.records.messages import NO_DATE
from nbdesk.services.labels.sender_rule_edits import find_rule_label
from nbdesk.services.senders.unsubscribing import mask_eligible

SORT_ORDERS: tuple[SenderSortKey, ...] = ("name", "kind", "messages", "size", "opened", "latest")
"""The sort order of each sortable column, by column index."""
NAME_COLUMN, KIND_COLUMN, MESSAGES_COLUMN, SIZE_COLUMN, OPENED_COLUMN, LATEST_COLUMN, UNSUBSCRIBE_COLUMN = (
    range(7)
)
UNSUBSCRIBE_BUTTON_TEXT = "Unsubscribe…"
MIN_NAME_WIDTH = 170


def _format_day(timestamp: int) -> str:
    day = QDateTime.fromSecsSinceEpoch(timestamp).date()
    age_days = day.daysTo(QDate.currentDate())
    return day.toString("d MMM" if age_days < date_text.RECENT_DAYS else "MMM yyyy") if age_days else "today"


@dataclass(frozen=True)
class SenderRows:
    """The senders and their unsubscribe state. Both arrays have shape (sender_count,)."""

    senders: SenderListing
    unsubscribe_message_ids: Int64s
    """The id of the message whose headers are used to unsubscribe from each sender, or 0."""
    counts_since_unsubscribe: Int64s
    """The number of messages that each sender has sent since the unsubscribe request."""

    @classmethod
    def from_snapshot(cls, library: Library, snapshot: Snapshot) -> SenderRows:
        """Group the messages of `snapshot` by sender. This reads a row of `library` for every message."""
        senders = SenderListing(library, snapshot)
        request_times = {key: request.time for key, request in snapshot.contents.unsubscribe_requests.items()}
        return cls(
            senders,
            senders.find_unsubscribe_message_ids(mask_eligible(snapshot)),
            senders.count_messages_since(request_times),
        )

    def format_unsubscribe_status(self, sender_index: int) -> str:
        """Return the status of the unsubscribe request, or else the button's text, or "" for no button."""
        request = self.senders.snapshot.contents.unsubscribe_requests.get(self.senders.keys[sender_index])
        if request is None:
            return UNSUBSCRIBE_BUTTON_TEXT if self.unsubscribe_message_ids[sender_index] else ""
        status_text = (
            f"{'Unsubscribed' if request.is_confirmed else 'Asked to stop'} {_format_day(request.time)}"
        )
        return (
            f"{status_text}; {self.counts_since_unsubscribe[sender_index]:,} since"
            if self.counts_since_unsubscribe[sender_index]
            else status_text
        )

    def format_rules(self, sender_index: int) -> str:
        """Return the text for the sender rule and the routing rules that apply to `sender_index`."""
        snapshot, key = self.senders.snapshot, self.senders.keys[sender_index]
        label = find_rule_label(snapshot, self.senders.get_rule_address(sender_index))
        folder_ids = (source.settings.filed_senders.get(key, 0) for source in snapshot.contents.sources)
        folders_by_id = snapshot.message_folders.folders
        routing_texts = [
            f"New mail to {folders_by_id[folder_id].path}"
            for folder_id in folder_ids
            if folder_id in folders_by_id
        ]
        return " · ".join(
            routing_texts if label is None else [f"Always {get_label_name(label, {})}", *routing_texts]
        )


def _split_into_lines(rect: QRect) -> tuple[QRect, QRect]:
    """Return the rectangles of two text lines that are vertically centered in `rect`."""
    height = painting.get_line_height()
    upper_rect = QRect(rect.left(), rect.center().y() - height, rect.width(), height)
    return upper_rect, upper_rect.translated(0, height + 1)


def _get_button_rect(cell_rect: QRect) -> QRect:
    width = QFontMetrics(theme.get_font(bold=True)).horizontalAdvance(UNSUBSCRIBE_BUTTON_TEXT) + 26
    height = painting.get_line_height() + 14
    return QRect(
        cell_rect.right() - 10 - width, cell_rect.top() + (cell_rect.height() - height) // 2, width, height
    )


class _SenderDelegate(QStyledItemDelegate):
    """Paints the two-line cells, the kind badge and the unsubscribe button."""

    def __init__(self, table: SendersTable) -> None:
        super().__init__(table)
        self._table = table

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: ModelIndex) -> None:
        colors, rows, sender_index = theme.get_colors(), self._table.rows, self._table.items[index.row()]
        senders, text, cell_rect = rows.senders, index.data(), option.rect
        content_rect = cell_rect.adjusted(10, 0, -10, 0)
        upper_rect, lower_rect = _split_into_lines(content_rect)
        painter.fillRect(cell_rect, colors.selected if painting.is_selected(option) else colors.background)
        painter.fillRect(cell_rect.left(), cell_rect.bottom(), cell_rect.width(), 1, colors.separator)
        with painting.enable_antialiasing(painter):
            if index.column() == NAME_COLUMN:
                name, detail = (
                    senders.get_display_name(sender_index),
                    senders.get_display_address(sender_index),
                )
                painting.draw_text(
                    painter,
                    upper_rect if name != detail else content_rect,
                    name,
                    colors.text,
                    theme.get_font(bold=True),
                )
                painting.draw_text(painter, lower_rect, detail if name != detail else "", colors.muted)
            elif index.column() == KIND_COLUMN:
                sender_kind, rules_text = senders.sender_types[sender_index], rows.format_rules(sender_index)
                if name := senders.get_type_name(sender_index):
                    badge_label = Label.SPAM if sender_kind == Label.SPAM else Label.NONE
                    painting.draw_badge(
                        painter,
                        upper_rect.translated(0, -1) if rules_text else content_rect,
                        Badge(name, badge_label),
                    )
                painting.draw_text(
                    painter,
                    lower_rect.translated(0, 1) if name else content_rect,
                    rules_text,
                    colors.muted,
                    theme.get_font(0.92),
                )
            elif index.column() != UNSUBSCRIBE_COLUMN:
                align = painting.ALIGN_LEFT if index.column() == LATEST_COLUMN else painting.ALIGN_RIGHT
                painting.draw_text(painter, content_rect, text, colors.text, align=align)
            elif text == UNSUBSCRIBE_BUTTON_TEXT:
                painting.draw_rounded_rect(
                    painter, _get_button_rect(cell_rect), colors.background, 7, colors.border
                )
                painting.draw_text(
                    painter,
                    _get_button_rect(cell_rect),
                    text,
                    colors.text,
                    theme.get_font(bold=True),
                    painting.ALIGN_CENTER,
                )
            else:
                status_text, _, since_text = text.partition("; ")
                color, font = colors.spam_text if since_text else colors.muted, theme.get_font(0.92)
                painting.draw_text(
                    painter,
                    upper_rect if since_text else content_rect,
                    status_text,
                    color,
                    font,
                    painting.ALIGN_RIGHT,
                )
                painting.draw_text(painter, lower_rect, since_text, color, font, painting.ALIGN_RIGHT)


class SendersTable(ItemTable[int]):
    """A sortable multi-selection table whose items are sender indices into `rows`."""

    rows: SenderRows
    unsubscribe_requested = Signal(int)
    """Carries the index of the sender whose button was clicked."""
    selection_changed = Signal()

    def __init__(self) -> None:
        super().__init__("Senders")
        self._query, self._pressed_button_index = "", QModelIndex()
        self.set_columns(
            [
                TableColumn(
                    "Sender",
                    self._combine_formatters(
                        lambda index: self.rows.senders.get_display_name(index), self._format_detail
                    ),
                ),
                TableColumn(
                    "Kind",
                    self._combine_formatters(self._format_kind, lambda index: self.rows.format_rules(index)),
                    17,
                ),
                TableColumn(
                    "Messages",
                    lambda index: f"{self.rows.senders.message_counts[index]:,}",
                    11,
                    is_numeric=True,
                ),
                TableColumn(
                    "Size",
                    lambda index: format_size(self.rows.senders.total_bytes[index]),
                    7,
                    is_numeric=True,
                ),
                TableColumn("Opened", self._format_read_fraction, 8, is_numeric=True),
                TableColumn("Latest", self._format_latest_date, 11),
                TableColumn("", lambda index: self.rows.format_unsubscribe_status(index), 19),
            ]
        )
        self.setItemDelegate(_SenderDelegate(self))
        self.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        self.selectionModel().selectionChanged.connect(self.selection_changed)
        header = self.horizontalHeader()
        # A header that shares the selection model queries every selected row on each repaint.
        header.setSelectionModel(QItemSelectionModel(self.model(), self))
        header.setSectionsClickable(True)
        header.sectionPressed.disconnect()
        header.sectionEntered.disconnect()
        header.sectionClicked.connect(self._on_header_clicked)
        self._sort_column, self._is_descending = MESSAGES_COLUMN, True
        self._update_sort_indicator()

    @staticmethod
    def _combine_formatters(*formatters: Callable[[int], str]) -> Callable[[int], str]:
        """Return a function that joins the distinct, non-empty results of `formatters` with commas."""
        return lambda sender_index: ", ".join(
            dict.fromkeys(filter(None, (formatter(sender_index) for formatter in formatters)))
        )

    def _format_detail(self, sender_index: int) -> str:
        return self.rows.senders.get_display_address(sender_index)

    def _format_kind(self, sender_index: int) -> str:
        return self.rows.senders.get_type_name(sender_index)

    def _format_read_fraction(self, sender_index: int) -> str:
        fraction = self.rows.senders.read_fractions[sender_index]
        return "" if math.isnan(fraction) else "<1%" if 0 < fraction < 0.01 else f"{fraction:.0%}"

    def _format_latest_date(self, sender_index: int) -> str:
        timestamp = int(self.rows.senders.latest_dates[sender_index])
        return date_text.format_short_date(None if timestamp == NO_DATE else timestamp)

    def _update_section_sizes(self) -> None:
        super()._update_section_sizes()
        self.verticalHeader().setDefaultSectionSize(2 * painting.get_line_height() + 16)
        self._hide_overflowing_columns()

    @override
    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._hide_overflowing_columns()

    def _hide_overflowing_columns(self) -> None:
        """Hide the size column, and then the date column, if the name column would be too narrow."""
        widths = [self.get_default_width(column) for column in self._table_model.columns[KIND_COLUMN:]]
        spare_width = self.viewport().width() - sum(widths) - theme.scale_pixels(MIN_NAME_WIDTH)
        for column_index in (SIZE_COLUMN, LATEST_COLUMN) if widths else ():
            self.setColumnHidden(column_index, spare_width < 0)
            spare_width += widths[column_index - KIND_COLUMN]

    def _update_sort_indicator(self) -> None:
        self.set_header_indicator(self._sort_column, "▾" if self._is_descending else "▴")

    def _on_header_clicked(self, column: int) -> None:
        if column < len(SORT_ORDERS) and self.items:
            self._is_descending = (
                not self._is_descending if column == self._sort_column else column >= MESSAGES_COLUMN
            )
            self._sort_column = column
            self._update_sort_indicator()
            self.set_query(self._query)

    def set_query(self, query: str) -> None:
        """Show only the senders that match `query`, in the current sort order, and scroll to the top."""
        self._query = query
        if hasattr(self, "rows"):
            self._reset_model(
                self.rows,
                self.rows.senders.list_senders(SORT_ORDERS[self._sort_column], self._is_descending, query),
            )
            self.scrollToTop()

    def show_rows(self, rows: SenderRows) -> None:
        """Show `rows`. Re-sort only if the mail changed, so that labelling and training move no row."""
        previous_senders, current_senders = self.rows.senders if self.items else None, rows.senders
        if (
            previous_senders
            and previous_senders.keys == current_senders.keys
            and np.array_equal(previous_senders.total_bytes, current_senders.total_bytes)
        ):
            self._reset_model(rows, list(self.items))
        else:
            self._reset_model(
                rows,
                current_senders.list_senders(
                    SORT_ORDERS[self._sort_column], self._is_descending, self._query
                ),
            )

    def _reset_model(self, rows: SenderRows, sender_indices: list[int]) -> None:
        """Replace the table's content, preserving the selection, the current row and the scroll position."""
        selected_keys = {self.rows.senders.keys[index] for index in self.selected_senders}
        current_key = None if self.current_item is None else self.rows.senders.keys[self.current_item]
        scroll_position, model = self.verticalScrollBar().value(), self._table_model
        model.beginResetModel()
        self.rows, model.items = rows, sender_indices
        model.endResetModel()
        keys = [rows.senders.keys[index] for index in sender_indices] if selected_keys or current_key else []
        if current_key in keys:
            flag = QItemSelectionModel.SelectionFlag.NoUpdate
            self.selectionModel().setCurrentIndex(model.index(keys.index(current_key), NAME_COLUMN), flag)
        range_bounds = np.flatnonzero(
            np.diff([False, *(key in selected_keys for key in keys), False])
        ).tolist()
        selection = QItemSelection()
        for start, end in zip(range_bounds[::2], range_bounds[1::2], strict=True):
            selection.select(model.index(start, NAME_COLUMN), model.index(end - 1, UNSUBSCRIBE_COLUMN))
        self.selectionModel().select(selection, QItemSelectionModel.SelectionFlag.Select)
        self.updateGeometries()
        self.verticalScrollBar().setValue(scroll_position)
        self.selection_changed.emit()

    @property
    def selected_senders(self) -> list[int]:
        """The indices of the selected senders, in display order."""
        selection = self.selectionModel().selection()
        row_ranges = sorted(
            (selection.at(index).top(), selection.at(index).bottom() + 1)
            for index in range(selection.count())
        )
        return list(
            dict.fromkeys(sender_index for start, end in row_ranges for sender_index in self.items[start:end])
        )

    def _find_clicked_button(self, event: QMouseEvent) -> QModelIndex:
        """Return the index of the cell whose button the left-button `event` hits, or an invalid index."""
        index = self.indexAt(point := event.position().toPoint())
        is_button = index.column() == UNSUBSCRIBE_COLUMN and index.data() == UNSUBSCRIBE_BUTTON_TEXT
        is_hit = is_button and _get_button_rect(self.visualRect(index)).contains(point)
        return index if is_hit and event.button() == Qt.MouseButton.LeftButton else QModelIndex()

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        """A press on a row's button applies only to that row, and does not change the selection."""
        self._pressed_button_index = self._find_clicked_button(event)
        if not self._pressed_button_index.isValid():
            super().mousePressEvent(event)

    @override
    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if not self._pressed_button_index.isValid():
            super().mouseMoveEvent(event)

    @override
    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        pressed_index, self._pressed_button_index = self._pressed_button_index, QModelIndex()
        if not pressed_index.isValid():
            super().mouseReleaseEvent(event)
        elif pressed_index == self._find_clicked_button(event):
            self.unsubscribe_requested.emit(self.items[pressed_index.row()])
