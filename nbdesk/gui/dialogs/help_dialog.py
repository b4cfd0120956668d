"""The keyboard shortcut, About and third-party licence dialogs."""

import re
from collections.abc import Callable
from functools import partial
from typing import override

from PySide6.QtCore import QSize
from PySide6.QtGui import QKeySequence, QPainter, QPaintEvent
from PySide6.QtWidgets import QApplication, QGridLayout, QPlainTextEdit, QWidget

from nbdesk import __version__
from nbdesk.gui.app.command_table import MENUS
from nbdesk.gui.dialogs.dialog import Dialog
from nbdesk.gui.widgets import painting, theme
from nbdesk.gui.widgets.controls import Button, TextLabel, create_hbox, create_vbox

KEY_GAP = 3
NOTICES_PATH = theme.RESOURCE_DIRECTORY / "third-party-notices.txt"
"""Exists only in the stand-alone app, which is the only build that bundles third-party code."""
SEARCH_EXAMPLES = {
    "invoice march": "Both words",
    '"click here"': "This phrase",
    "-newsletter": "Without this word",
    "from:example.org": "Also to: and subject:",
    "is:unsure": "Also spam, ham, accepted",
    "is:unlabelled": "Also labelled, doubtful",
    "in:junk": "In this folder",
    "is:misfiled": "Spam outside Junk, ham in it",
    "is:suspicious": "With a warning",
    "label:spam": "Also ham or a category",
    "after:2026-01-31": "Also before:",
    "has:attachment": "With a file",
}


class ShortcutWidget(QWidget):
    """Draws a shortcut as a row of key caps."""

    def __init__(self, shortcut: str) -> None:
        super().__init__()
        self.setAccessibleName(shortcut)
        self._keys = re.split(r"\+(?=.)", shortcut)

    @override
    def sizeHint(self) -> QSize:
        sizes = [painting.get_key_cap_size(key) for key in self._keys]
        return QSize(sum(size.width() + KEY_GAP for size in sizes), sizes[0].height())

    minimumSizeHint = sizeHint  # noqa: N815 (a Qt override)

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        remaining_rect = self.rect()
        with QPainter(self) as painter, painting.enable_antialiasing(painter):
            for key in self._keys:
                remaining_rect.setLeft(
                    remaining_rect.left()
                    + painting.draw_key_cap(painter, remaining_rect, key, theme.get_colors().text)
                    + KEY_GAP
                )


def _build_grid(
    title: str, descriptions: dict[str, str], create_widget: Callable[[str], QWidget] = ShortcutWidget
) -> QGridLayout:
    grid = QGridLayout()
    grid.setHorizontalSpacing(12)
    grid.setVerticalSpacing(5)
    grid.addWidget(TextLabel(title, "caption"), 0, 0, 1, 2)
    for row_index, (input_text, description) in enumerate(descriptions.items(), 1):
        grid.addWidget(create_widget(input_text), row_index, 0)
        grid.addWidget(TextLabel(description), row_index, 1)
    grid.setColumnStretch(1, 1)
    return grid


def _get_shortcuts(*menu_titles: str) -> dict[str, str]:
    """Return the command text for each primary shortcut in the menus with `menu_titles`."""
    commands = [
        command
        for menu_title in menu_titles
        for command in MENUS[menu_title]
        if command and command.shortcuts
    ]
    native_format = QKeySequence.SequenceFormat.NativeText
    return {
        QKeySequence(command.shortcuts[0]).toString(native_format): command.text.rstrip("…")
        for command in commands
    }


def show_shortcuts(parent: QWidget) -> None:
    """Open the dialog that lists the keyboard shortcuts and the search syntax."""
    dialog = Dialog(parent, "Keys and search", width=980)
    message_grid = _build_grid(
        "MESSAGES",
        _get_shortcuts("&Message") | {"1…9": "File in a category"} | _get_shortcuts("&Edit", "&Source"),
    )
    view_grid = _build_grid("VIEWS", _get_shortcuts("&View"))
    search_grid = _build_grid("SEARCH", SEARCH_EXAMPLES, partial(TextLabel, role="strong"))
    other_grid = _build_grid("MODEL, FILES AND HELP", _get_shortcuts("M&odel", "&File", "&Help"))
    columns = (
        create_vbox(message_grid, None),
        create_vbox(view_grid, None),
        create_vbox(other_grid, 10, search_grid, None),
    )
    dialog.build_layout(create_hbox(*columns, spacing=24))
    dialog.open()


def _show_licences(parent: QWidget) -> None:
    dialog = Dialog(parent, "Third-party licences", width=860)
    text_edit = QPlainTextEdit(NOTICES_PATH.read_text(encoding="utf-8"), readOnly=True)
    text_edit.setAccessibleName("Licences")
    text_edit.setFont(theme.get_font(0.9, monospace=True))
    dialog.build_layout(text_edit, grow=text_edit, height=640)
    dialog.open()


def show_about(parent: QWidget, library_path: str) -> None:
    """Open the About dialog, which shows the version and `library_path`."""
    dialog, icon_label = Dialog(parent, f"nbdesk {__version__}", width=600), TextLabel()
    icon_label.setFixedWidth(72)
    icon_label.setPixmap(QApplication.windowIcon().pixmap(72))
    tagline_label = TextLabel("Open your mailbox, find it sorted, and see why.", wrap=True)
    privacy_label = TextLabel("Your mail and labels stay on this computer, in one file:", "muted", wrap=True)
    credits_label = TextLabel(
        "Made with Python, Qt (PySide6, LGPL), NumPy, NLTK, SQLAlchemy and libpff (LGPL).", "small", wrap=True
    )
    dialog.build_layout(
        create_hbox(
            icon_label,
            create_vbox(
                tagline_label, privacy_label, TextLabel(library_path, "muted", wrap=True), credits_label
            ),
            spacing=18,
        ),
        extra_buttons=(Button("Licences", partial(_show_licences, dialog)),) if NOTICES_PATH.exists() else (),
    )
    dialog.open()
