"""A read-only table view of arbitrary items, with a function per column."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, override

from PySide6.QtCore import QAbstractTableModel, QModelIndex, Qt, Signal
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QAbstractItemView, QHeaderView, QTableView

from nbdesk.core.text import sanitize_line
from nbdesk.gui.widgets import painting, theme
from nbdesk.gui.widgets.controls import format_tooltip
from nbdesk.gui.widgets.painting import ModelIndex

Role = Qt.ItemDataRole
_ROOT_INDEX = QModelIndex()


@dataclass(frozen=True)
class TableColumn[T]:
    """A table column: its title, and the functions that give an item's text and text color."""

    title: str
    get_text: Callable[[T], str]
    width: int = 0
    """In characters; 0 stretches to the remaining width."""
    is_numeric: bool = False
    get_color: Callable[[T], QColor | str | None] | None = None


class _TableModel(QAbstractTableModel):
    items: Sequence[Any] = ()
    columns: Sequence[TableColumn[Any]] = ()
    header_indicator = (-1, "")
    """A column index, and the text to append to its title."""

    @override
    def rowCount(self, parent: ModelIndex = _ROOT_INDEX) -> int:
        return 0 if parent.isValid() else len(self.items)

    @override
    def columnCount(self, parent: ModelIndex = _ROOT_INDEX) -> int:
        return 0 if parent.isValid() else len(self.columns)

    def _get_alignment(self, column: int) -> Qt.AlignmentFlag:
        return painting.ALIGN_RIGHT if self.columns[column].is_numeric else painting.ALIGN_LEFT

    @override
    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole) -> Any:
        if orientation != Qt.Orientation.Horizontal or not 0 <= section < len(self.columns):
            return None
        if role == Role.DisplayRole:
            title = sanitize_line(self.columns[section].title, 60)
            return f"{title} {self.header_indicator[1]}" if section == self.header_indicator[0] else title
        return self._get_alignment(section) if role == Role.TextAlignmentRole else None

    def data(self, index: ModelIndex, role: int = Role.DisplayRole) -> Any:
        if not index.isValid():
            return None
        column, item = self.columns[index.column()], self.items[index.row()]
        if role == Role.DisplayRole:
            return sanitize_line(column.get_text(item), 400)
        if role == Role.ToolTipRole:
            return format_tooltip(column.get_text(item))
        if role == Role.ForegroundRole and column.get_color and (color := column.get_color(item)):
            return QColor(color)
        return self._get_alignment(index.column()) if role == Role.TextAlignmentRole else None


class ItemTable[T](QTableView):
    """A read-only table with one row per item and single selection."""

    current_item_changed = Signal()
    """Emitted when the current item may have changed."""

    def __init__(self, accessible_name: str, columns: Sequence[TableColumn[T]] = ()) -> None:
        super().__init__()
        self._table_model = _TableModel(self)
        self.setModel(self._table_model)
        self.setAccessibleName(accessible_name)
        self.setProperty("role", "table")
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.setTabKeyNavigation(False)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.verticalHeader().hide()
        self.horizontalHeader().setHighlightSections(False)
        self.horizontalHeader().setSectionsClickable(False)
        self.selectionModel().currentRowChanged.connect(self.current_item_changed)
        self.set_columns(columns)
        theme.subscribe_to_changes(self._update_section_sizes)

    def set_columns(self, columns: Sequence[TableColumn[T]]) -> None:
        """Replace the columns, and remove all items."""
        self._table_model.beginResetModel()
        self._table_model.columns, self._table_model.items = columns, ()
        self._table_model.endResetModel()
        self._update_section_sizes()

    def _update_section_sizes(self) -> None:
        self.verticalHeader().setDefaultSectionSize(painting.get_line_height() + 16)
        header = self.horizontalHeader()
        for column_index, column in enumerate(self._table_model.columns):
            mode = QHeaderView.ResizeMode.Interactive if column.width else QHeaderView.ResizeMode.Stretch
            header.setSectionResizeMode(column_index, mode)
            if column.width:
                header.resizeSection(column_index, self.get_default_width(column))

    def get_default_width(self, column: TableColumn[T]) -> int:
        """Return the default width of `column` in pixels."""
        return column.width * self.fontMetrics().horizontalAdvance("0") + 20

    def set_header_indicator(self, column_index: int, indicator: str) -> None:
        """Append `indicator`, such as a sort arrow, to the title of `column_index` and of no other."""
        self._table_model.header_indicator = column_index, indicator
        self._table_model.headerDataChanged.emit(
            Qt.Orientation.Horizontal, 0, len(self._table_model.columns) - 1
        )

    @property
    def items(self) -> Sequence[T]:
        return self._table_model.items

    @property
    def current_item(self) -> T | None:
        index = self.currentIndex()
        return self.items[index.row()] if index.isValid() else None

    def set_items(self, items: Sequence[T], key: Callable[[T], object] = lambda item: item) -> None:
        """Replace the rows with `items`. Keep the scroll position and the current item, matched by `key`."""
        previous_item, scroll_position = self.current_item, self.verticalScrollBar().value()
        self._table_model.beginResetModel()
        self._table_model.items = items
        self._table_model.endResetModel()
        if previous_item is not None:
            previous_key = key(previous_item)
            self.selectRow(next((row for row, item in enumerate(items) if key(item) == previous_key), -1))
        self.verticalScrollBar().setValue(scroll_position)
        self.current_item_changed.emit()
