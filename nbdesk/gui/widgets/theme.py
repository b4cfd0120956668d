"""The theme: colors, fonts and text scale. In both schemes, spam is orange, ham blue and a warning red."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from string import Template

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QColor, QFont, QFontDatabase, QPalette
from PySide6.QtWidgets import QApplication, QWidget

RESOURCE_DIRECTORY = Path(str(files("nbdesk.resources")))
BASE_POINT_SIZE = 10
"""The font size at which pixel lengths are unscaled."""


@dataclass(frozen=True)
class ThemeColors:
    """The colors of one scheme. Each field is also a `$variable` in resources/style.qss."""

    background: str
    panel_background: str
    separator: str
    border: str
    text: str
    muted: str
    faint: str
    selected: str
    pressed: str
    neutral_background: str
    spam_background: str
    spam_text: str
    ham_background: str
    ham_text: str
    warning_background: str
    warning_border: str
    warning_text: str
    focus: str
    spam_bar: str = "#e8853a"
    ham_bar: str = "#4f8bef"
    spam_button: str = "#b5470b"
    spam_hover: str = "#9c3c08"
    ham_button: str = "#1a5bd3"
    ham_hover: str = "#154db4"


LIGHT_COLORS = ThemeColors(
    background="#ffffff",
    panel_background="#f5f6f8",
    separator="#e3e6eb",
    border="#cdd2db",
    text="#1a1f2b",
    muted="#5d667a",
    faint="#98a0b0",
    selected="#edf1fa",
    pressed="#e1e5ee",
    neutral_background="#e9ebef",
    spam_background="#fde6d2",
    spam_text="#a8400a",
    ham_background="#dbe8fe",
    ham_text="#1a56c8",
    warning_background="#fdeaea",
    warning_border="#efb0b0",
    warning_text="#9c1c22",
    focus="#2f6fe0",
)
DARK_COLORS = ThemeColors(
    background="#181b22",
    panel_background="#1f232c",
    separator="#2d323e",
    border="#414858",
    text="#e7eaf0",
    muted="#a0a8b9",
    faint="#6b7386",
    selected="#262e40",
    pressed="#323a4d",
    neutral_background="#333946",
    spam_background="#4d2d16",
    spam_text="#ffb27a",
    ham_background="#1f3560",
    ham_text="#94baff",
    warning_background="#451c21",
    warning_border="#8a343c",
    warning_text="#ffb0b3",
    focus="#7aa9ff",
)


class _ThemeState(QObject):
    changed = Signal()
    scheme = Qt.ColorScheme.Unknown
    """`Unknown` follows the system's color scheme."""
    text_size = 1.0
    """The user's zoom factor."""
    system_point_size = float(BASE_POINT_SIZE)


_current_colors, _state = LIGHT_COLORS, _ThemeState()


def subscribe_to_changes(callback: Callable[[], object]) -> None:
    """Call `callback`, a widget's method, now and after each change of colors or text size."""
    callback()
    _state.changed.connect(callback)


def get_text_scale() -> float:
    """Return the font size relative to `BASE_POINT_SIZE`, from the system font and the user's zoom."""
    return _state.system_point_size * _state.text_size / BASE_POINT_SIZE


def scale_pixels(pixels: int) -> int:
    """Return `pixels` multiplied by the text scale."""
    return round(pixels * get_text_scale())


def get_colors() -> ThemeColors:
    """Return the colors of the current scheme."""
    return _current_colors


def get_class_color(weight: float, variant: str) -> QColor:
    """Return the spam color if `weight` > 0, else the ham color.

    `variant` is "bar", "background", "text" or "button".
    """
    return QColor(getattr(_current_colors, f"{'spam' if weight > 0 else 'ham'}_{variant}"))


@cache
def get_font(scale: float = 1.0, *, bold: bool = False, monospace: bool = False) -> QFont:
    """Return the application font, or the system's monospace font, at `scale` times the current size."""
    scaled_font = (
        QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont)
        if monospace
        else QFont(QApplication.font())
    )
    scaled_font.setPointSizeF(QApplication.font().pointSizeF() * scale)
    scaled_font.setWeight(QFont.Weight.DemiBold if bold else QFont.Weight.Normal)
    return scaled_font


def install_theme(app: QApplication) -> None:
    """Set the style, font and colors of `app`, and follow changes of the system's color scheme."""
    # Otherwise each new style sheet resets a widget's font to the one it had under the first style sheet.
    app.setAttribute(Qt.ApplicationAttribute.AA_UseStyleSheetPropagationInWidgetStyles)
    app.setStyle("Fusion")
    base_font = app.font()
    if QFontDatabase.hasFamily("Inter"):
        base_font.setFamily("Inter")
    _state.system_point_size, _state.text_size = max(base_font.pointSizeF(), BASE_POINT_SIZE), 1.0
    base_font.setPointSizeF(_state.system_point_size)
    base_font.setHintingPreference(QFont.HintingPreference.PreferVerticalHinting)
    app.setFont(base_font)
    get_font.cache_clear()
    apply_color_scheme(app, app.styleHints().colorScheme())
    app.styleHints().colorSchemeChanged.connect(lambda scheme: apply_color_scheme(app, scheme))


def set_appearance(scheme: Qt.ColorScheme, text_size: float) -> None:
    """Apply the user's color `scheme` and zoom factor `text_size` to all open windows."""
    app = QApplication.instance()
    assert isinstance(app, QApplication)
    if (scheme, text_size) == (_state.scheme, _state.text_size):
        return
    if text_size != _state.text_size:
        _rescale_fonts(app, text_size)
    _state.scheme, _state.text_size = scheme, text_size
    # This affects the title bar and native dialogs.
    app.styleHints().setColorScheme(scheme)
    apply_color_scheme(app, app.styleHints().colorScheme())


def _rescale_fonts(app: QApplication, text_size: float) -> None:
    """Rescale all explicit fonts and fixed heights from the current zoom factor to `text_size`."""
    # While there is a style sheet, widgets keep the fonts that they had when it was applied.
    app.setStyleSheet("")
    widgets_with_font = (
        widget for widget in app.allWidgets() if widget.testAttribute(Qt.WidgetAttribute.WA_SetFont)
    )
    owners: list[QApplication | QWidget] = [app, *widgets_with_font]
    for owner, owner_font in [(owner, QFont(owner.font())) for owner in owners]:
        owner_font.setPointSizeF(owner_font.pointSizeF() * text_size / _state.text_size)
        owner.setFont(owner_font)
    get_font.cache_clear()
    # Fixed heights are multiples of the line height, so they scale with the text.
    for widget in app.allWidgets():
        if widget.minimumHeight() == widget.maximumHeight():
            normal_height = widget.property("normal_height") or widget.minimumHeight() / _state.text_size
            widget.setProperty("normal_height", normal_height)
            widget.setFixedHeight(math.ceil(normal_height * text_size))


def apply_color_scheme(app: QApplication, system_scheme: Qt.ColorScheme) -> None:
    """Set the palette and style sheet for the user's scheme or, if there is none, for `system_scheme`."""
    global _current_colors
    scheme = system_scheme if _state.scheme == Qt.ColorScheme.Unknown else _state.scheme
    _current_colors = colors = DARK_COLORS if scheme == Qt.ColorScheme.Dark else LIGHT_COLORS
    palette, role = QPalette(QColor(colors.panel_background), QColor(colors.background)), QPalette.ColorRole
    for roles, color in [
        ((role.Base, role.Window), colors.background),
        ((role.Text, role.WindowText, role.ButtonText, role.HighlightedText), colors.text),
        ((role.Highlight,), colors.border),
        ((role.PlaceholderText,), colors.muted),
        ((role.Link, role.LinkVisited), colors.ham_text),
    ]:
        for color_role in roles:
            palette.setColor(color_role, QColor(color))
    app.setPalette(palette)
    if app.platformName() == "wayland":
        # Qt's client-side decorations use the Window color, so a dialog would blend into its parent.
        frame_palette = QPalette(palette)
        frame_palette.setColor(role.Window, QColor(colors.border))
        app.setPalette(frame_palette)
        app.setPalette(palette, "QWidget")  # type: ignore[arg-type]
    style_template = Template((RESOURCE_DIRECTORY / "style.qss").read_text(encoding="utf-8"))
    app.setStyleSheet(
        style_template.substitute(asdict(colors), resource_directory=RESOURCE_DIRECTORY.as_posix())
    )
    _state.changed.emit()
