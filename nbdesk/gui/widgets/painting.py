"""Painting primitives for item delegates and custom widgets: text, badges, key caps and chevrons."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import NamedTuple

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QPoint, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QFont, QFontMetrics, QIcon, QPainter, QStaticText
from PySide6.QtWidgets import QStyle, QStyleOptionViewItem

from nbdesk.core.enums import Label
from nbdesk.core.text import sanitize_line
from nbdesk.gui.widgets import theme

ModelIndex = QModelIndex | QPersistentModelIndex
ALIGN_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
ALIGN_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
ALIGN_CENTER = Qt.AlignmentFlag.AlignCenter
_KEY_FONT_SCALE = 0.8


class Badge(NamedTuple):
    """A rounded tag: solid for a manual label, outlined for an accepted one, and pale for a prediction."""

    text: str
    class_id: int
    """A `Label` or `Verdict`, which selects the colors."""
    style: str = "pale"
    """One of "pale", "solid", "outline" and "warning", which is red for either class."""


@contextmanager
def enable_antialiasing(painter: QPainter) -> Iterator[None]:
    """Enable antialiasing on `painter`, and restore its state on exit."""
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    try:
        yield
    finally:
        painter.restore()


def is_selected(option: QStyleOptionViewItem) -> bool:
    return bool(option.state & QStyle.StateFlag.State_Selected)


def has_focus(option: QStyleOptionViewItem) -> bool:
    return bool(option.state & QStyle.StateFlag.State_HasFocus)


def get_line_height() -> int:
    """Return the height of a line in the default font, in pixels."""
    return QFontMetrics(theme.get_font()).height()


def draw_rounded_rect(
    painter: QPainter,
    rect: QRect | QRectF,
    fill_color: QColor | str | None,
    radius: float,
    border_color: QColor | str | None = None,
) -> None:
    """Draw `rect` with rounded corners. A `fill_color` or `border_color` of None is not drawn."""
    painter.setPen(QColor(border_color) if border_color else Qt.PenStyle.NoPen)
    painter.setBrush(QColor(fill_color) if fill_color else Qt.BrushStyle.NoBrush)
    inset = 0.5 if border_color else 0
    painter.drawRoundedRect(QRectF(rect).adjusted(inset, inset, -inset, -inset), radius, radius)


def draw_text(
    painter: QPainter,
    rect: QRect,
    line: str,
    color: QColor | str,
    font: QFont | None = None,
    align: Qt.AlignmentFlag = ALIGN_LEFT,
) -> int:
    """Draw `line` in `rect`, elided to fit, and return its width."""
    font = font or theme.get_font()
    static_text, width, height = _lay_out_text(line[:200], font, rect.width())
    free_width = rect.width() - width
    left = rect.left() + (
        0 if align is ALIGN_LEFT else free_width if align is ALIGN_RIGHT else (free_width + 1) // 2
    )
    painter.setFont(font)
    painter.setPen(QColor(color))
    painter.drawStaticText(left, rect.top() + (rect.height() - height) // 2, static_text)
    return width


@lru_cache(maxsize=1024)
def _lay_out_text(line: str, font: QFont, max_width: int) -> tuple[QStaticText, int, int]:
    """Return `line` elided to `max_width`, and its width and height. Shaping dominates a row's cost."""
    static_text = QStaticText(sanitize_line(line))
    static_text.setTextFormat(Qt.TextFormat.PlainText)
    static_text.prepare(font=font)
    if static_text.size().width() > max_width:
        static_text.setText(
            QFontMetrics(font).elidedText(static_text.text(), Qt.TextElideMode.ElideRight, max_width)
        )
        static_text.prepare(font=font)
    return static_text, math.ceil(static_text.size().width()), round(static_text.size().height())


def draw_badge(painter: QPainter, bounds: QRect, badge: Badge, *, align_right: bool = False) -> int:
    """Draw `badge` at the left or right end of `bounds`, and return its width."""
    colors, font = theme.get_colors(), theme.get_font(0.86, bold=True)
    colors_by_class: dict[int, tuple[str, str, str]] = {
        Label.SPAM: (colors.spam_background, colors.spam_text, colors.spam_button),
        Label.HAM: (colors.ham_background, colors.ham_text, colors.ham_button),
    }
    pale_color, text_color, solid_color = colors_by_class.get(
        badge.class_id, (colors.neutral_background, colors.muted, colors.muted)
    )
    fill_color, border_color, text_color = {
        "solid": (solid_color, None, "white"),
        "outline": (None, text_color, text_color),
        "pale": (pale_color, None, text_color),
        "warning": (colors.warning_background, colors.warning_border, colors.warning_text),
    }[badge.style]
    _, text_width, height = _lay_out_text(badge.text, font, bounds.width())
    width, height = min(text_width + 18, bounds.width()), height + 2
    rect = QRect(
        bounds.right() - width if align_right else bounds.left(),
        bounds.top() + (bounds.height() - height) // 2,
        width,
        height,
    )
    draw_rounded_rect(painter, rect, fill_color, height / 2, border_color)
    draw_text(painter, rect.adjusted(6, 0, -6, 0), badge.text, text_color, font, ALIGN_CENTER)
    return width


def get_key_cap_size(key: str) -> QSize:
    """Return the size of the key cap for the key name `key`."""
    _, width, height = _lay_out_text(key, theme.get_font(_KEY_FONT_SCALE, bold=True), 1000)
    return QSize(max(width + 10, height + 3), height + 3)


def draw_key_cap(painter: QPainter, bounds: QRect, key: str, color: QColor | str) -> int:
    """Draw a key cap for `key` at the left of `bounds`, and return its width."""
    size, border_color = get_key_cap_size(key), QColor(color)
    rect = QRect(QPoint(bounds.left(), bounds.top() + (bounds.height() - size.height()) // 2), size)
    border_color.setAlphaF(0.55)
    draw_rounded_rect(painter, rect, None, 4, border_color)
    draw_text(painter, rect, key, color, theme.get_font(_KEY_FONT_SCALE, bold=True), ALIGN_CENTER)
    return size.width()


@cache
def _load_icon(name: str) -> QIcon:
    return QIcon(str(theme.RESOURCE_DIRECTORY / f"{name}.svg"))


def draw_chevron(painter: QPainter, left: int, rect: QRect, is_expanded: bool) -> None:
    """Draw a tree item's expansion arrow at x = `left`, centered vertically in `rect`."""
    _load_icon("down" if is_expanded else "right").paint(painter, QRect(left, rect.center().y() - 5, 12, 12))
