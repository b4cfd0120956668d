"""List of the labelled messages that contributed most to a verdict."""

from collections.abc import Sequence
from typing import override

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QKeyEvent, QPainter
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QStyledItemDelegate, QStyleOptionViewItem

from nbdesk.core.enums import Label
from nbdesk.gui.mail.evidence_rows import get_row_height
from nbdesk.gui.mail.message_list import NO_SUBJECT
from nbdesk.gui.widgets import painting, theme
from nbdesk.gui.widgets.controls import format_tooltip
from nbdesk.gui.widgets.painting import Badge, ModelIndex
from nbdesk.records.messages import MessageSummary
from nbdesk.services.explain.explanation import MAX_INFLUENTIAL_LABEL_COUNT

MESSAGE_ID_ROLE, CLASS_ID_ROLE = Qt.ItemDataRole.UserRole, Qt.ItemDataRole.UserRole + 1


class _InfluentialLabelDelegate(QStyledItemDelegate):
    @override
    def sizeHint(self, option: QStyleOptionViewItem, index: ModelIndex) -> QSize:
        return QSize(100, get_row_height())

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: ModelIndex) -> None:
        colors, rect, class_id = (
            theme.get_colors(),
            option.rect.adjusted(8, 0, -8, 0),
            index.data(CLASS_ID_ROLE),
        )
        with painting.enable_antialiasing(painter):
            if painting.has_focus(option):
                painting.draw_rounded_rect(painter, option.rect, colors.selected, 6, colors.focus)
            badge_width = painting.draw_badge(
                painter, rect, Badge(Label(class_id).text.title(), class_id, "solid"), align_right=True
            )
            painting.draw_text(painter, rect.adjusted(0, 0, -badge_width - 8, 0), index.data(), colors.text)


class InfluentialLabelList(QListWidget):
    """Shows each message's subject and label. A click or Enter requests the message."""

    message_requested = Signal(int)
    """Carries the ID of the message to open."""

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Learned from")
        self.setItemDelegate(_InfluentialLabelDelegate(self))
        self.setFixedHeight(MAX_INFLUENTIAL_LABEL_COUNT * get_row_height() + 2)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.viewport().setCursor(Qt.CursorShape.PointingHandCursor)
        self.itemClicked.connect(lambda item: self.message_requested.emit(item.data(MESSAGE_ID_ROLE)))

    @override
    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and self.currentItem():
            self.message_requested.emit(self.currentItem().data(MESSAGE_ID_ROLE))
        else:
            super().keyPressEvent(event)

    @property
    def ids(self) -> list[int]:
        return [self.item(index).data(MESSAGE_ID_ROLE) for index in range(self.count())]

    def set_messages(self, messages: Sequence[tuple[MessageSummary, int]]) -> None:
        """Replace the items with `messages`, each a summary and its class (spam or ham)."""
        self.clear()
        for summary, class_id in messages:
            item = QListWidgetItem(summary.subject[:200] or NO_SUBJECT, self)
            item.setData(MESSAGE_ID_ROLE, summary.id)
            item.setData(CLASS_ID_ROLE, class_id)
            item.setToolTip(format_tooltip(summary.subject))
