"""Basic widgets and layout helpers. All display plain text, never HTML, since much of it comes from mail."""

import html
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, override

from PySide6.QtCore import QEvent, QSize, Qt
from PySide6.QtGui import QAction, QKeyEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QCheckBox,
    QComboBox,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QLineEdit,
    QPushButton,
    QSizePolicy,
    QStyle,
    QStyleOptionButton,
    QVBoxLayout,
    QWidget,
)

from nbdesk.core.text import sanitize_line
from nbdesk.gui.widgets import icons, painting, theme

LayoutItem = QWidget | QLayout | int | None
"""An item of a box layout. An int is a spacing in pixels, and None is a stretch."""

_BUTTON_PADDING, _BUTTON_SPACING = 13, 7
"""Pixels around and between the contents of a button that has an icon or a key cap."""
_FILLED_ROLES = ("spam", "ham", "primary")
"""The roles of buttons with white text."""
_TEXT_WITH_KEY_PATTERN = re.compile(r"(.*\S) {2,}([A-Z1-9]|Space|Del)")
_FONTS_BY_ROLE = {
    "figure": (2.2, True),
    "display": (1.7, True),
    "title": (1.22, True),
    "strong": (1.0, True),
    "small": (0.92, False),
    "caption": (0.82, True),
}
"""The font scale of each label role, and whether it is bold."""


def format_tooltip(text: str) -> str:
    """Return `text` as one line of escaped HTML, since Qt would otherwise guess whether a tooltip is HTML."""
    return f"<span>{html.escape(sanitize_line(text))}</span>" if text else ""


def format_button_text(text: str) -> str:
    """Return `text` as a button or menu label: one short line, with each & escaped so it is no mnemonic."""
    return sanitize_line(text, 60).replace("&", "&&")


class TextLabel(QLabel):
    """A plain-text label. `role` selects its font and its rule in the style sheet."""

    def __init__(self, text: str = "", role: str = "", *, wrap: bool = False, centered: bool = False) -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setText(text)
        self.setProperty("role", role)
        self.setWordWrap(wrap)
        scale, is_bold = _FONTS_BY_ROLE.get(role, (1.0, False))
        self.setFont(theme.get_font(scale, bold=is_bold))
        if centered:
            self.setAlignment(Qt.AlignmentFlag.AlignCenter)

    def set_text_or_hide(self, text: str) -> None:
        """Set `text`, and hide the label if it is empty."""
        self.setText(text)
        self.setVisible(bool(text))

    def set_tone(self, tone: str) -> None:
        """Set the text color: `tone` is "spam", "ham", "clear" (not muted), or "" for the role's default."""
        if self.property("tone") != tone:
            self.setProperty("tone", tone)
            self.style().polish(self)


class ElidedLabel(TextLabel):
    """A single-line label that elides its text to fit, and has the full text as its tooltip."""

    elide_mode = Qt.TextElideMode.ElideRight

    @override
    def setText(self, text: str) -> None:
        super().setText(sanitize_line(text))
        self.setToolTip(format_tooltip(text))

    @override
    def minimumSizeHint(self) -> QSize:
        return QSize(20, super().minimumSizeHint().height())

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        elided_text = self.fontMetrics().elidedText(self.text(), self.elide_mode, self.width() + 1)
        with QPainter(self) as painter:
            painter.drawText(self.rect(), self.alignment() | Qt.TextFlag.TextSingleLine, elided_text)


def _accept_space_override(event: QEvent) -> bool:
    """Accept `event` if it is a shortcut override for Space, and return whether it was.

    Space then activates the focused button instead of skipping a message.
    """
    is_override = event.type() == QEvent.Type.ShortcutOverride
    if is_override and isinstance(event, QKeyEvent) and event.key() == Qt.Key.Key_Space:
        event.accept()
        return True
    return False


class Button(QPushButton):
    """A push button that takes no focus on click, so that the label shortcuts keep working.

    If `text` ends in two spaces and a key name, as in "Skip  Space", the key is drawn as a key cap.
    A click calls or triggers `action`. The button is disabled whenever a `QAction` is.
    """

    def __init__(
        self, text: str, action: Callable[[], object] | QAction | None = None, role: str = "", icon: str = ""
    ) -> None:
        super().__init__(text)
        self.icon_name, self._is_text_visible = icon, True
        self.setProperty("role", role)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAutoDefault(True)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        if isinstance(action, QAction):
            self.setEnabled(action.isEnabled())
            action.enabledChanged.connect(self.setEnabled)
            self.clicked.connect(action.trigger)
        elif action:
            self.clicked.connect(lambda: action())

    def _split_text_and_key(self) -> tuple[str, str]:
        """Return the unescaped text and the key name, which is "" if there is none."""
        match = _TEXT_WITH_KEY_PATTERN.fullmatch(self.text())
        label_text, key = match.groups() if match else (self.text(), "")
        return label_text.replace("&&", "&"), key

    def _get_content_width(self, *, with_text: bool) -> int:
        label_text, key = self._split_text_and_key()
        widths = [icons.get_icon_size()] if self.icon_name else []
        widths += [self.fontMetrics().horizontalAdvance(label_text)] if with_text else []
        widths += [painting.get_key_cap_size(key).width()] if key else []
        return sum(widths) + _BUTTON_SPACING * (len(widths) - 1)

    def get_size_hint(self, *, with_text: bool) -> QSize:
        """Return the size hint with the text or, unless `with_text`, with only the icon and key cap."""
        default_size = super().sizeHint()
        if not (self.icon_name or self._split_text_and_key()[1]):
            return default_size
        return QSize(
            self._get_content_width(with_text=with_text) + 2 * _BUTTON_PADDING, default_size.height()
        )

    def reserve_width(self, *texts: str) -> None:
        """Set a minimum width that fits each of `texts`, so that changing the text moves no neighbour."""
        current_text, widths = self.text(), []
        self.ensurePolished()
        for text in texts:
            self.setText(text)
            widths.append(self.sizeHint().width())
        self.setText(current_text)
        self.setMinimumWidth(max(widths))

    def set_text_visible(self, is_visible: bool) -> None:
        """Show or hide the text. Hidden text becomes the tooltip."""
        if is_visible != self._is_text_visible:
            self._is_text_visible = is_visible
            self.setToolTip("" if is_visible else format_tooltip(self.text()))
            self.updateGeometry()

    @override
    def sizeHint(self) -> QSize:
        return self.get_size_hint(with_text=self._is_text_visible)

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        label_text, key = self._split_text_and_key()
        if not (self.icon_name or key):
            super().paintEvent(event)
            return
        colors, option = theme.get_colors(), QStyleOptionButton()
        text_color, icon_color = (
            ("white", "white") if self.property("role") in _FILLED_ROLES else (colors.text, colors.muted)
        )
        if not self.isEnabled():
            text_color = icon_color = colors.faint
        rect = self.rect()
        rect.setLeft(max(rect.width() - self._get_content_width(with_text=self._is_text_visible), 0) // 2)
        self.initStyleOption(option)
        with QPainter(self) as painter, painting.enable_antialiasing(painter):
            self.style().drawControl(QStyle.ControlElement.CE_PushButtonBevel, option, painter, self)
            if self.icon_name:
                icons.draw_icon(painter, rect, self.icon_name, icon_color)
                rect.setLeft(rect.left() + icons.get_icon_size() + _BUTTON_SPACING)
            if self._is_text_visible:
                text_width = painting.draw_text(painter, rect, label_text, text_color, self.font())
                rect.setLeft(rect.left() + text_width + _BUTTON_SPACING)
            if key:
                painting.draw_key_cap(painter, rect, key, icon_color)

    def set_role(self, role: str) -> None:
        """Set the `role` property, and reapply the style sheet."""
        if self.property("role") != role:
            self.setProperty("role", role)
            self.style().polish(self)

    def event(self, event: QEvent) -> bool:
        return _accept_space_override(event) or super().event(event)


class CheckBox(QCheckBox):
    """A check box that, like `Button`, takes focus only by Tab."""

    def __init__(self, text: str = "", checked: bool = False) -> None:
        super().__init__(text)
        self.setChecked(checked)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)

    def event(self, event: QEvent) -> bool:
        return _accept_space_override(event) or super().event(event)


class ValueComboBox(QComboBox):
    """A combo box of arbitrary values. `options` maps each value to its display text."""

    def __init__(
        self, accessible_name: str, options: Mapping[Any, str], value: Any = None, role: str = ""
    ) -> None:
        super().__init__()
        self.setAccessibleName(accessible_name)
        self.setProperty("role", role)
        self._values: list[Any] = []
        self.set_options(options, value)

    def set_options(self, options: Mapping[Any, str], value: Any = None) -> None:
        """Replace the items with `options`, and select `value`."""
        self._values = list(options)
        self.clear()
        self.addItems([sanitize_line(text, 60) for text in options.values()])
        self.select_value(value)

    def select_value(self, value: Any) -> None:
        """Select `value`, or the first item if `value` is not an option."""
        self.setCurrentIndex(self._values.index(value) if value in self._values else 0)

    @property
    def value(self) -> Any:
        return self._values[self.currentIndex()]


def create_line_edit(accessible_name: str, placeholder: str = "") -> QLineEdit:
    """Return a line edit whose `placeholder` defaults to its `accessible_name`."""
    line_edit = QLineEdit()
    line_edit.setAccessibleName(accessible_name)
    line_edit.setPlaceholderText(placeholder or accessible_name)
    return line_edit


def _populate_layout[L: QBoxLayout](
    layout: L,
    items: Iterable[LayoutItem],
    spacing: int,
    margins: int | tuple[int, int],
    stretch_item: LayoutItem,
) -> L:
    horizontal, vertical = (margins, margins) if isinstance(margins, int) else margins
    layout.setContentsMargins(horizontal, vertical, horizontal, vertical)
    layout.setSpacing(spacing)
    for item in items:
        if item is None:
            layout.addStretch(1)
        elif isinstance(item, int):
            layout.addSpacing(item)
        elif isinstance(item, QLayout):
            layout.addLayout(item, int(item is stretch_item))
        else:
            layout.addWidget(item, int(item is stretch_item))
    return layout


def create_hbox(
    *items: LayoutItem, spacing: int = 8, margins: int | tuple[int, int] = 0, stretch_item: LayoutItem = None
) -> QHBoxLayout:
    """Return a horizontal layout of `items`, in which `stretch_item` takes the remaining width.

    `margins` is in pixels, for all sides or as (horizontal, vertical).
    """
    return _populate_layout(QHBoxLayout(), items, spacing, margins, stretch_item)


def create_vbox(
    *items: LayoutItem, spacing: int = 8, margins: int | tuple[int, int] = 0, stretch_item: LayoutItem = None
) -> QVBoxLayout:
    """Return a vertical layout of `items`. The parameters are those of `create_hbox`."""
    return _populate_layout(QVBoxLayout(), items, spacing, margins, stretch_item)


class Panel(QFrame):
    """A frame that holds `layout`. `role` selects its rule in the style sheet."""

    def __init__(self, layout: QLayout | None = None, role: str = "") -> None:
        super().__init__()
        self.setProperty("role", role)
        if layout is not None:
            self.setLayout(layout)


class WrappingPair(Panel):
    """Two widgets side by side or, if they do not fit, stacked. `spread` puts the stretch between them."""

    def __init__(
        self,
        first: QWidget,
        second: QWidget,
        *,
        horizontal_spacing: int,
        vertical_spacing: int,
        spread: bool = False,
    ) -> None:
        self._widgets = first, second
        self._horizontal_spacing, self._vertical_spacing = horizontal_spacing, vertical_spacing
        self._box_layout = create_hbox(
            *((first, None, second) if spread else (first, second, None)), spacing=horizontal_spacing
        )
        super().__init__(self._box_layout)
        self.is_stacked = False
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)

    def update_direction(self) -> None:
        """Choose the direction that fits. Call this when either widget's size hint has changed."""
        required_width = sum(
            max(widget.sizeHint().width(), widget.minimumWidth()) for widget in self._widgets
        )
        if self.is_stacked != (required_width + self._horizontal_spacing > self.width()):
            self.is_stacked, directions = not self.is_stacked, QBoxLayout.Direction
            self._box_layout.setDirection(
                directions.TopToBottom if self.is_stacked else directions.LeftToRight
            )
            self._box_layout.setSpacing(
                self._vertical_spacing if self.is_stacked else self._horizontal_spacing
            )

    @override
    def minimumSizeHint(self) -> QSize:
        max_width = max(widget.minimumSizeHint().width() for widget in self._widgets)
        return QSize(max_width, super().minimumSizeHint().height())

    @override
    def resizeEvent(self, event: QResizeEvent) -> None:
        self.update_direction()


class EmptyState(Panel):
    """An empty-state panel: a centered title, an explanation, and `buttons` for the next step."""

    def __init__(self, *buttons: QWidget) -> None:
        self.title_label = TextLabel("", "title", wrap=True, centered=True)
        self.text_label = TextLabel("", "muted", wrap=True, centered=True)
        super().__init__(
            create_vbox(
                None,
                self.title_label,
                self.text_label,
                4,
                *(create_hbox(None, button, None) for button in buttons),
                None,
                margins=24,
            ),
            "page",
        )

    def set_message(self, title: str, text: str = "") -> None:
        """Set `title` and `text`, hiding either if it is empty."""
        self.title_label.set_text_or_hide(title)
        self.text_label.set_text_or_hide(text)


def retain_size_when_hidden(widget: QWidget) -> None:
    """Make `widget` keep its space when hidden, so that its neighbours do not move."""
    policy: QSizePolicy = widget.sizePolicy()
    policy.setRetainSizeWhenHidden(True)
    widget.setSizePolicy(policy)
