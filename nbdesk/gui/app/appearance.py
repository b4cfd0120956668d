"""Appearance settings in the View menu: text size and color scheme. They apply to all libraries."""

from functools import partial

from PySide6.QtCore import QSettings, Qt
from PySide6.QtGui import QActionGroup

from nbdesk.gui.app.command_table import CommandRegistry
from nbdesk.gui.app.session import Session
from nbdesk.gui.widgets import theme

TEXT_SIZE_PERCENTAGES = (80, 90, 100, 110, 120, 135, 150, 175, 200)
"""Relative to the system's font size."""
COLOR_SCHEMES = {"System": Qt.ColorScheme.Unknown, "Light": Qt.ColorScheme.Light, "Dark": Qt.ColorScheme.Dark}


def _read_text_size() -> int:
    saved_size = str(QSettings().value("text_size"))
    return next((size for size in TEXT_SIZE_PERCENTAGES if str(size) == saved_size), 100)


def _read_color_scheme() -> str:
    saved_name = str(QSettings().value("colours"))
    return saved_name if saved_name in COLOR_SCHEMES else "System"


def apply_saved_appearance() -> None:
    """Apply the color scheme and text size that are stored in `QSettings`."""
    theme.set_appearance(COLOR_SCHEMES[_read_color_scheme()], _read_text_size() / 100)


def _save_and_apply(key: str, value: int | str) -> None:
    QSettings().setValue(key, value)
    apply_saved_appearance()


def register_commands(commands: CommandRegistry, session: Session) -> None:
    """Connect the text size actions in `commands`, and populate the color scheme submenu."""

    def set_text_size(size: int) -> None:
        _save_and_apply("text_size", size)
        session.status_posted.emit(f"Text size: {size}%", "")

    def step_text_size(offset: int) -> None:
        set_text_size(
            TEXT_SIZE_PERCENTAGES[
                max(
                    0,
                    min(
                        TEXT_SIZE_PERCENTAGES.index(_read_text_size()) + offset,
                        len(TEXT_SIZE_PERCENTAGES) - 1,
                    ),
                )
            ]
        )

    commands.connect_handlers(
        {
            "larger": partial(step_text_size, 1),
            "smaller": partial(step_text_size, -1),
            "normal_size": partial(set_text_size, 100),
        }
    )
    menu = commands.submenus["colours_menu"]
    group = QActionGroup(menu)
    for name in COLOR_SCHEMES:
        action = group.addAction(menu.addAction(name, partial(_save_and_apply, "colours", name)))
        action.setCheckable(True)
        action.setChecked(name == _read_color_scheme())
