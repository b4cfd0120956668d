"""Rendering of the icons in resources/icons.svg, in any color and scaled with the text."""

from functools import cache, lru_cache
from typing import override

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QIcon, QPainter, QPaintEvent, QPixmap
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QApplication, QWidget

from nbdesk.gui.widgets import theme

_GRID_SIZE = 16
"""The width and height of an icon, in SVG units."""


def get_icon_size() -> int:
    """Return the width and height of an icon in pixels, at the current text scale."""
    return theme.scale_pixels(_GRID_SIZE)


@cache
def _get_renderer(color: str) -> QSvgRenderer:
    svg = (theme.RESOURCE_DIRECTORY / "icons.svg").read_bytes()
    return QSvgRenderer(svg.replace(b"currentColor", color.encode()))


@lru_cache(maxsize=256)
def _render_pixmap(name: str, color: str, icon_size: int, pixel_ratio: float) -> QPixmap:
    device_size = round(icon_size * pixel_ratio)
    pixmap, renderer = QPixmap(device_size, device_size), _get_renderer(color)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        painter.scale(device_size / _GRID_SIZE, device_size / _GRID_SIZE)
        renderer.render(painter, name, renderer.boundsOnElement(name))
    pixmap.setDevicePixelRatio(pixel_ratio)
    return pixmap


def draw_icon(painter: QPainter, rect: QRect, name: str, color: str) -> None:
    """Draw the icon `name` at the left of `rect`, centered vertically."""
    icon_size = get_icon_size()
    pixmap = _render_pixmap(name, color, icon_size, painter.device().devicePixelRatio())
    painter.drawPixmap(rect.left(), rect.top() + (rect.height() - icon_size) // 2, pixmap)


def create_icon(name: str, color: str) -> QIcon:
    """Return the icon `name` in `color`, rendered for the primary screen."""
    return QIcon(
        _render_pixmap(name, color, get_icon_size(), QApplication.primaryScreen().devicePixelRatio())
    )


class IconWidget(QWidget):
    """A widget that displays the icon `name` beside text. `color_name` is a field of `ThemeColors`."""

    def __init__(self, name: str, color_name: str = "muted") -> None:
        super().__init__()
        self._name, self._color_name = name, color_name
        theme.subscribe_to_changes(self._update_size)

    def _update_size(self) -> None:
        self.setFixedSize(get_icon_size(), get_icon_size())

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            draw_icon(painter, self.rect(), self._name, getattr(theme.get_colors(), self._color_name))
