"""Painting of one row of the message list."""

from functools import lru_cache
from typing import NamedTuple

from PySide6.QtCore import QRect
from PySide6.QtGui import QColor, QPainter, QPixmap

from nbdesk.gui.widgets import icons, painting, theme
from nbdesk.gui.widgets.painting import Badge

LEFT_MARGIN, VERTICAL_MARGIN, GAP = 14, 7, 8


class RowContent(NamedTuple):
    """Everything that a row displays. Also the key of the pixmap cache."""

    sender: str
    date: str
    subject: str
    badge: Badge | None
    preview: str
    notes: str
    has_attachment: bool
    has_warning: bool


def get_row_height() -> int:
    """Return the height of a three-line row in pixels, at the current text scale."""
    return 3 * (painting.get_line_height() + 1) + 2 * VERTICAL_MARGIN + 1


def draw_row(
    painter: QPainter, rect: QRect, content: RowContent, *, is_selected: bool, has_focus: bool
) -> None:
    """Draw `content` in `rect`, with a marker at the left edge if `is_selected`."""
    colors = theme.get_colors()
    size = (rect.width(), rect.height())
    pixel_ratio = painter.device().devicePixelRatio()
    pixmap = _render_row(
        content,
        colors.selected if is_selected else colors.background,
        *size,
        pixel_ratio,
        theme.get_text_scale(),
    )
    painter.drawPixmap(rect.topLeft(), pixmap)
    if is_selected:
        painter.fillRect(
            rect.left(), rect.top(), 3, rect.height(), QColor(colors.text if has_focus else colors.border)
        )


@lru_cache(maxsize=64)
def _render_row(
    content: RowContent, background: str, width: int, height: int, pixel_ratio: float, _text_scale: float
) -> QPixmap:
    """Return the row as a pixmap. Cached, because each label repaints the list but changes few rows."""
    pixmap = QPixmap(round(width * pixel_ratio), round(height * pixel_ratio))
    pixmap.setDevicePixelRatio(pixel_ratio)
    pixmap.fill(QColor(background))
    with QPainter(pixmap) as painter:
        painter.fillRect(0, height - 1, width, 1, QColor(theme.get_colors().separator))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        _draw_lines(
            painter,
            QRect(LEFT_MARGIN, VERTICAL_MARGIN, width - LEFT_MARGIN - GAP, painting.get_line_height() + 1),
            content,
        )
    return pixmap


def _draw_lines(painter: QPainter, first_line: QRect, content: RowContent) -> None:
    colors, small_font = theme.get_colors(), theme.get_font(0.92)
    second_line, third_line = (
        first_line.translated(0, line_index * first_line.height()) for line_index in (1, 2)
    )

    def reserve_right(line: QRect, width: int) -> QRect:
        """Remove `width` pixels and a gap from the right of `line`, and return the removed area."""
        line.setRight(line.right() - (width + GAP if width else 0))
        return QRect(line.right() + GAP + 1, line.top(), width, line.height())

    reserve_right(
        first_line,
        painting.draw_text(painter, first_line, content.date, colors.muted, small_font, painting.ALIGN_RIGHT),
    )
    if content.has_attachment:
        icons.draw_icon(
            painter, reserve_right(first_line, icons.get_icon_size() - 4), "attachment", colors.muted
        )
    if content.has_warning:
        icons.draw_icon(
            painter, reserve_right(first_line, icons.get_icon_size()), "warning", colors.warning_text
        )
    painting.draw_text(painter, first_line, content.sender, colors.text, theme.get_font(bold=True))
    if content.badge:
        badge_rect = second_line.adjusted(second_line.width() * 2 // 5, 0, 1, 0)
        reserve_right(second_line, painting.draw_badge(painter, badge_rect, content.badge, align_right=True))
    painting.draw_text(painter, second_line, content.subject, colors.text)
    reserve_right(
        third_line,
        painting.draw_text(
            painter,
            third_line,
            content.notes,
            colors.muted,
            theme.get_font(0.84, bold=True),
            painting.ALIGN_RIGHT,
        ),
    )
    painting.draw_text(painter, third_line, content.preview, colors.muted, small_font)
