"""The Overview's stacked bar chart of ham and spam counts per month."""

from collections.abc import Sequence
from typing import override

from PySide6.QtCore import QRect, QRectF
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from nbdesk.gui.widgets import painting, theme
from nbdesk.services.explain.overview import MonthlyCounts

MAX_BAR_WIDTH, LABEL_WIDTH = 110, 76


class MonthChart(QWidget):
    """Draws one bar per month, with its counts in a tooltip."""

    def __init__(self) -> None:
        super().__init__()
        self.months: Sequence[MonthlyCounts] = ()
        self.setAccessibleName("Mail each month")
        self.setMinimumHeight(120)
        self.setMouseTracking(True)

    def show_months(self, months: Sequence[MonthlyCounts]) -> None:
        self.months = months
        self.update()

    @property
    def _bar_pitch(self) -> float:
        """The distance in pixels between the left edges of adjacent bars."""
        return min(self.width() / max(len(self.months), 1), MAX_BAR_WIDTH)

    @override
    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        hovered_months = self.months[max(int(event.position().x() / self._bar_pitch), 0) :][:1]
        self.setToolTip(
            "".join(
                f"{month.first_day:%B %Y}: {month.ham_count:,} wanted, {month.spam_count:,} spam"
                for month in hovered_months
            )
        )

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        colors = theme.get_colors()
        pitch = self._bar_pitch
        baseline_y = self.height() - painting.get_line_height() - 4
        pixels_per_message = baseline_y / max(
            [1, *(month.ham_count + month.spam_count for month in self.months)]
        )
        label_interval = -(-LABEL_WIDTH // int(max(pitch, 1)))
        with QPainter(self) as painter, painting.enable_antialiasing(painter):
            for index, month in enumerate(self.months):
                left, width = index * pitch, pitch - min(7, pitch / 4)
                for message_count, color in (
                    (month.ham_count + month.spam_count, colors.spam_bar),
                    (month.ham_count, colors.ham_bar),
                ):
                    if message_count and (month.spam_count or color == colors.ham_bar):
                        height = max(message_count * pixels_per_message, 1)
                        painting.draw_rounded_rect(
                            painter, QRectF(left, baseline_y - height, width, height), color, 2
                        )
                if index % label_interval == 0 and left + LABEL_WIDTH <= self.width() + pitch - width:
                    label_rect = QRect(int(left), baseline_y + 4, LABEL_WIDTH, painting.get_line_height())
                    painting.draw_text(
                        painter, label_rect, f"{month.first_day:%b %Y}", colors.muted, theme.get_font(0.85)
                    )
