"""The sidebar widget: a tree of pages, views and folders with their message counts."""

from typing import override

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QMouseEvent, QPainter
from PySide6.QtWidgets import QStyle, QStyledItemDelegate, QStyleOptionViewItem, QTreeWidget, QTreeWidgetItem

from nbdesk.gui.app.session import Session
from nbdesk.gui.app.sidebar_entries import SidebarEntry, build_sidebar_entries
from nbdesk.gui.widgets import icons, painting, theme
from nbdesk.gui.widgets.controls import format_tooltip
from nbdesk.gui.widgets.painting import ModelIndex
from nbdesk.presentation.view_text import format_view_description
from nbdesk.services.search import views

KEY_ROLE, DETAIL_ROLE = Qt.ItemDataRole.UserRole, Qt.ItemDataRole.AccessibleDescriptionRole
ICON_ROLE = Qt.ItemDataRole.UserRole + 1
MARGIN, INDENT = 18, 12


class _SidebarDelegate(QStyledItemDelegate):
    """Paints a section heading, or an entry's icon, title and right-aligned detail text."""

    @override
    def sizeHint(self, option: QStyleOptionViewItem, index: ModelIndex) -> QSize:
        return QSize(100, painting.get_line_height() + (11 if index.data(KEY_ROLE) else 19))

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: ModelIndex) -> None:
        colors = theme.get_colors()
        rect = option.rect.adjusted(MARGIN + INDENT * index.parent().isValid(), 0, -16, 0)
        with painting.enable_antialiasing(painter):
            if not index.data(KEY_ROLE):
                heading_font = theme.get_font(0.8, bold=True)
                painting.draw_text(
                    painter, rect.adjusted(0, 14, 0, 0), index.data(), colors.muted, heading_font
                )
                return
            is_selected = painting.is_selected(option)
            if is_selected:
                border_color = colors.focus if painting.has_focus(option) else None
                painting.draw_rounded_rect(
                    painter, option.rect.adjusted(8, 0, -8, 0), colors.pressed, 7, border_color
                )
            if option.state & QStyle.StateFlag.State_Children:
                is_expanded = bool(option.state & QStyle.StateFlag.State_Open)
                painting.draw_chevron(
                    painter, rect.left() + icons.get_icon_size() // 2 - 6, rect, is_expanded
                )
            else:
                icons.draw_icon(
                    painter, rect, index.data(ICON_ROLE), colors.text if is_selected else colors.muted
                )
            rect.setLeft(rect.left() + icons.get_icon_size() + 8)
            detail_width = painting.draw_text(
                painter,
                rect,
                index.data(DETAIL_ROLE),
                colors.muted,
                theme.get_font(0.92),
                painting.ALIGN_RIGHT,
            )
            painting.draw_text(
                painter,
                rect.adjusted(0, 0, -detail_width - 6, 0),
                index.data(),
                colors.text,
                theme.get_font(bold=is_selected),
            )


class Sidebar(QTreeWidget):
    """Shows the `SidebarEntry` rows of the session's snapshot. `entries` maps their keys to them."""

    entry_activated = Signal(SidebarEntry)

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.entries: dict[str, SidebarEntry] = {}
        self._items: dict[str, QTreeWidgetItem] = {}
        self._structure: list[tuple[str, str]] = []
        self.setProperty("role", "sidebar")
        self.setAccessibleName("Views")
        self.setHeaderHidden(True)
        self.setIndentation(0)
        self.setMinimumWidth(170)
        self.setVerticalScrollMode(QTreeWidget.ScrollMode.ScrollPerPixel)
        self.setItemDelegate(_SidebarDelegate(self))
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.itemSelectionChanged.connect(self._emit_current_entry)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        session.snapshot_changed.connect(self._update_entries)
        self._update_entries()

    @property
    def current_entry(self) -> SidebarEntry | None:
        return next((self.entries.get(item.data(0, KEY_ROLE)) for item in self.selectedItems()), None)

    def activate_entry(self, key: str) -> None:
        """Select the entry with `key` and emit `entry_activated`, even if it is selected already."""
        self.select_entry(key)
        self._emit_current_entry()

    def select_entry(self, key: str) -> None:
        """Select the entry with `key` without emitting signals. An unknown `key` clears the selection."""
        self.blockSignals(True)
        self.clearSelection()
        if key in self._items:
            self.setCurrentItem(self._items[key])
        self.blockSignals(False)

    def _emit_current_entry(self) -> None:
        if entry := self.current_entry:
            self.entry_activated.emit(entry)

    @override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        item = self.itemAt(event.position().toPoint())
        is_on_chevron = event.position().x() < MARGIN + icons.get_icon_size()
        if item and item.childCount() and (is_on_chevron or not item.isExpanded()):
            item.setExpanded(not item.isExpanded())
        super().mousePressEvent(event)

    def _update_entries(self) -> None:
        """Update the detail texts. Rebuild the tree only if the keys or titles have changed."""
        entries, previous_entry = build_sidebar_entries(self._session.snapshot), self.current_entry
        previous_entries, self.entries = self.entries, {entry.key: entry for entry in entries if entry.key}
        if (structure := [(entry.key, entry.title) for entry in entries]) != self._structure:
            self._structure, previous_entries = structure, {}
            self._rebuild_tree(entries)
            if previous_entry and previous_entry.key not in self.entries:
                self.activate_entry(views.ALL.key)
            elif previous_entry:
                self.select_entry(previous_entry.key)
        for key, entry in self.entries.items():
            if key not in previous_entries or previous_entries[key].detail_text != entry.detail_text:
                self._items[key].setData(0, DETAIL_ROLE, entry.detail_text)

    def _rebuild_tree(self, entries: list[SidebarEntry]) -> None:
        expanded_by_key = {key: item.isExpanded() for key, item in self._items.items() if item.childCount()}
        self.blockSignals(True)
        self._items = {}
        self.clear()
        for entry in entries:
            item = QTreeWidgetItem([entry.title])
            item.setData(0, KEY_ROLE, entry.key)
            item.setData(0, ICON_ROLE, entry.icon)
            # The title may be elided in its row.
            item.setToolTip(
                0,
                format_tooltip(
                    f"{entry.title}: {format_view_description(entry.view)}" if entry.view else entry.title
                ),
            )
            (self._items[entry.parent_key] if entry.parent_key else self.invisibleRootItem()).addChild(item)
            if entry.key:
                self._items[entry.key] = item
                item.setExpanded(expanded_by_key.get(entry.key, entry.is_initially_expanded))
            else:
                item.setFlags(Qt.ItemFlag.NoItemFlags)
        self.blockSignals(False)
