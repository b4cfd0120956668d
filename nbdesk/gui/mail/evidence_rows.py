"""Tree of a message's evidence, drawn as bars in sections. A row that sums several features is expandable."""

from collections.abc import Sequence
from functools import lru_cache
from typing import override

from PySide6.QtCore import QRect, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QFont, QFontMetrics, QPainter, QResizeEvent
from PySide6.QtWidgets import QStyle, QStyledItemDelegate, QStyleOptionViewItem, QTreeWidget, QTreeWidgetItem

from nbdesk.classifier.evidence import Evidence
from nbdesk.features.descriptions import Feature
from nbdesk.features.header_descriptions import abbreviate_description
from nbdesk.features.words import WORD_GROUPS
from nbdesk.gui.widgets import painting, theme
from nbdesk.gui.widgets.controls import format_tooltip
from nbdesk.gui.widgets.painting import ModelIndex
from nbdesk.phishing.warning import MailWarning
from nbdesk.presentation.evidence_tree import EvidenceRow, build_evidence_rows

MIN_BAR_COUNT, MAX_BAR_COUNT = 5, 12
FIXED_ROW_COUNT = 6
"""Three headings, two expandable rows, and the total."""
ROW_INDEX_ROLE = Qt.ItemDataRole.UserRole
_SELECTED_OR_FOCUSED = QStyle.StateFlag.State_Selected | QStyle.StateFlag.State_HasFocus


def get_row_height() -> int:
    """Return the height of an evidence row in pixels, at the current text scale."""
    return painting.get_line_height() * 3 // 2 - 1


def _format_weight(row: EvidenceRow) -> str:
    if row.kind == "heading" or (row.kind == "warning" and not row.weight_hundredths):
        return ""
    return f"{row.weight_hundredths / 100:+.2f}".replace("-", "−")


@lru_cache(maxsize=256)
def _elide_description(description: str, font: QFont, max_width: int) -> str:
    """Shorten `description` to `max_width` pixels.

    A host name loses whole labels from the left, because its suffix identifies the owner.
    """
    metrics = QFontMetrics(font)
    if metrics.horizontalAdvance(description) < max_width:
        return description
    prefix, separator, host = (abbreviated := abbreviate_description(description)).rpartition(" ")
    if "." not in host or "@" in host or not host[-1].isalpha():
        return abbreviated
    host_labels = host.split(".")
    candidates = [
        abbreviated,
        *(f"{prefix}{separator}…{'.'.join(host_labels[start:])}" for start in range(1, len(host_labels) - 1)),
    ]
    return next(
        (candidate for candidate in candidates if metrics.horizontalAdvance(candidate) < max_width),
        candidates[-1],
    )


class _EvidenceDelegate(QStyledItemDelegate):
    def __init__(self, tree: EvidenceTree) -> None:
        super().__init__(tree)
        self._tree = tree

    @override
    def sizeHint(self, option: QStyleOptionViewItem, index: ModelIndex) -> QSize:
        return QSize(1, self._tree.row_height)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: ModelIndex) -> None:
        tree, colors, row_rect = self._tree, theme.get_colors(), option.rect
        (row, depth), half_height = tree.rows_with_depth[index.data(ROW_INDEX_ROLE)], row_rect.height() // 2
        rect = row_rect.adjusted(8 + half_height * depth, 0, -8, 0)
        if row.kind == "heading":
            heading_rect = rect.adjusted(0, half_height // 2, 0, 0)
            painting.draw_text(
                painter, heading_rect, row.text.upper(), colors.muted, theme.get_font(0.82, bold=True)
            )
            return
        is_total = row.kind == "total"
        if is_total:
            painter.fillRect(rect.left(), row_rect.top(), rect.width(), 1, QColor(colors.separator))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if option.state & _SELECTED_OR_FOCUSED:
            fill_color = colors.selected if painting.is_selected(option) else None
            painting.draw_rounded_rect(
                painter, row_rect, fill_color, 6, colors.focus if painting.has_focus(option) else None
            )
        weight_font = theme.get_font(0.92, bold=is_total)
        painting.draw_text(
            painter,
            rect,
            _format_weight(row),
            colors.text if is_total else colors.muted,
            weight_font,
            painting.ALIGN_RIGHT,
        )
        name_rect = rect.adjusted(0, 0, -tree.weight_text_width, 0)
        if row.weight_hundredths and not is_total:
            name_rect.setRight(self._draw_bar(painter, name_rect, row.weight_hundredths) - half_height // 2)
        text_rect, text = name_rect.adjusted(0, 0, -half_height * bool(row.members), 0), row.text
        font = theme.get_font(bold=is_total or row.kind == "warning")
        if row.feature and row.feature.group not in WORD_GROUPS:
            text = _elide_description(text, font, text_rect.width())
        text_color = (
            colors.warning_text if row.kind == "warning" else colors.muted if row.members else colors.text
        )
        text_width = painting.draw_text(painter, text_rect, text, text_color, font)
        if row.members:
            painting.draw_chevron(
                painter,
                name_rect.left() + text_width + 3,
                rect,
                bool(option.state & QStyle.StateFlag.State_Open),
            )

    def _draw_bar(self, painter: QPainter, rect: QRect, weight: int) -> int:
        """Draw the bar for `weight`, and return its left x. A bar beyond the scale is drawn with a break."""
        full_scale_weight = self._tree.full_scale_weight
        height = rect.height() // 2
        max_length = self._tree.width() // 8
        axis_x = rect.right() - max_length
        length = min(max(abs(weight) / full_scale_weight * max_length, 1.5), max_length)
        bar_rect = QRectF(axis_x - length * (weight < 0), rect.center().y() + 1 - height / 2, length, height)
        painting.draw_rounded_rect(painter, bar_rect, theme.get_class_color(weight, "bar"), 2.5)
        if abs(weight) > full_scale_weight:
            break_x = axis_x + (max_length - height // 2) * (1 if weight > 0 else -1)
            painter.fillRect(
                QRectF(break_x - 1, bar_rect.top() - 1, 2, height + 2), QColor(theme.get_colors().background)
            )
        return int(bar_rect.left())


class EvidenceTree(QTreeWidget):
    """Shows as many feature bars as fit its height, and groups the rest in expandable rows."""

    feature_selected = Signal(object)
    """Carries the selected `Feature`, or None."""

    def __init__(self) -> None:
        super().__init__()
        self.row_height = self.weight_text_width = 0
        self.full_scale_weight = 1
        """The weight, in hundredths, of a full-length bar."""
        self.rows_with_depth: list[tuple[EvidenceRow, int]] = []
        """The row and depth of each item, indexed by its `ROW_INDEX_ROLE` data."""
        self._evidence: Evidence | None = None
        self._warnings: Sequence[MailWarning] = ()
        self._bar_count = 0
        self.setAccessibleName("Evidence")
        self.setHeaderHidden(True)
        self.setIndentation(0)
        self.setUniformRowHeights(True)
        self.setExpandsOnDoubleClick(False)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setItemDelegate(_EvidenceDelegate(self))
        self.itemClicked.connect(lambda item: item.setExpanded(not item.isExpanded()))
        self.itemExpanded.connect(self._populate_children)
        self.itemSelectionChanged.connect(lambda: self.feature_selected.emit(self.selected_feature))
        theme.subscribe_to_changes(self._apply_theme)

    def _apply_theme(self) -> None:
        self.row_height = get_row_height()
        self.setMinimumHeight(4 * self.row_height)
        self.show_evidence(self._evidence, self._warnings)

    @override
    def keyboardSearch(self, search: str) -> None:
        """Disable type-ahead search, because letter keys are shortcuts."""

    def get_row(self, item: QTreeWidgetItem) -> EvidenceRow:
        row: EvidenceRow = self.rows_with_depth[item.data(0, ROW_INDEX_ROLE)][0]
        return row

    @property
    def selected_feature(self) -> Feature | None:
        return next((self.get_row(item).feature for item in self.selectedItems()), None)

    def _compute_bar_count(self) -> int:
        other_term_count = len(self._evidence.other_terms) if self._evidence else 0
        return max(
            MIN_BAR_COUNT,
            min(self.height() // self.row_height - other_term_count - FIXED_ROW_COUNT, MAX_BAR_COUNT),
        )

    def show_evidence(self, evidence: Evidence | None, warnings: Sequence[MailWarning] = ()) -> None:
        """Rebuild the tree for `evidence` and `warnings`. None clears it."""
        self._evidence, self._warnings = evidence, warnings
        self._bar_count = bar_count = self._compute_bar_count()
        self.clear()
        self.rows_with_depth = []
        if evidence:
            rows = build_evidence_rows(evidence, warnings, bar_count - bar_count // 3, bar_count // 3)
            # Cap the scale, so that a rule, a summed row or one strong feature cannot dwarf the rest.
            third_largest = min(
                sorted(abs(row.weight_hundredths) for row in rows if row.feature)[-3:], default=0
            )
            largest = max((abs(row.weight_hundredths) for row in rows if row.kind != "total"), default=0)
            self.full_scale_weight = min(largest, third_largest * 5 // 2) or largest
            widest_text = _format_weight(max(rows, key=lambda row: abs(row.weight_hundredths)))
            self.weight_text_width = QFontMetrics(theme.get_font(0.92)).horizontalAdvance(f"  {widest_text}")
            self._add_rows(self.invisibleRootItem(), rows, 0)
        # Qt would defer the layout to a timer, and the bars would be painted after the message.
        self.doItemsLayout()

    @override
    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if self.selectedItems():
            self.scrollToItem(self.selectedItems()[0])
        elif self._bar_count != self._compute_bar_count():
            self.show_evidence(self._evidence, self._warnings)

    def _add_rows(self, parent: QTreeWidgetItem, rows: Sequence[EvidenceRow], depth: int) -> None:
        for row in rows:
            item = QTreeWidgetItem(parent, [f"{row.text} {_format_weight(row)}"])
            item.setData(0, ROW_INDEX_ROLE, len(self.rows_with_depth))
            if row.kind == "heading":
                item.setFlags(Qt.ItemFlag.NoItemFlags)
            else:
                item.setToolTip(0, format_tooltip(row.text))
            if row.members:
                item.setChildIndicatorPolicy(QTreeWidgetItem.ChildIndicatorPolicy.ShowIndicator)
            self.rows_with_depth.append((row, depth))

    def _populate_children(self, item: QTreeWidgetItem) -> None:
        if not item.childCount():
            self._add_rows(item, self.get_row(item).children, 1)

    def select_feature(self, key: int) -> None:
        """Select the feature with `key`, expanding the rows that contain it."""
        item: QTreeWidgetItem | None = self.invisibleRootItem()
        while item is not None:
            children = (item.child(index) for index in range(item.childCount()))
            item = next(
                (child for child in children if child and self.get_row(child).contains_key(key)), None
            )
            if item is not None and self.get_row(item).feature:
                self.setCurrentItem(item)
                return
            if item is not None:
                item.setExpanded(True)
