"""Base class of dialogs that edit a short list: an input field, a table and buttons for the current row."""

from collections.abc import Callable
from typing import Any

from PySide6.QtWidgets import QLineEdit, QWidget
from shiboken6 import isValid

from nbdesk.gui.app.session import Session
from nbdesk.gui.dialogs.dialog import Dialog
from nbdesk.gui.widgets.controls import Button, LayoutItem, TextLabel
from nbdesk.gui.widgets.table_view import ItemTable
from nbdesk.library.library import Library
from nbdesk.presentation.history_text import format_change
from nbdesk.services.labels.history import LabelChange


class EditorDialog(Dialog):
    """A list editor that saves every change immediately."""

    input_edit: QLineEdit
    add_button: Button

    def __init__(self, parent: QWidget, session: Session, title: str) -> None:
        super().__init__(parent, title, width=580)
        self.session = session

    def build_editor(
        self, description_label: TextLabel, input_row: LayoutItem, table: ItemTable[Any], *row_buttons: Button
    ) -> None:
        """Lay out and fill the dialog. `row_buttons` are enabled only while `table` has a current row."""

        def update_buttons() -> None:
            for button in row_buttons:
                button.setEnabled(table.current_item is not None)

        self.build_layout(
            description_label, input_row, table, grow=table, extra_buttons=row_buttons, height=440
        )
        self.add_button.setDefault(True)
        self.input_edit.setFocus()
        table.current_item_changed.connect(update_buttons)
        self.session.snapshot_changed.connect(self.refresh_items)
        self.refresh_items()

    def refresh_items(self) -> None:
        """Fill the table from the current snapshot. Subclasses must implement this."""
        raise NotImplementedError

    def apply_change(self, write: Callable[[Library], object]) -> None:
        """Run `write` on the writer thread, then clear the input field or show the error."""

        def on_saved(result: object) -> None:
            if isinstance(result, LabelChange):
                self.session.status_posted.emit(format_change(result), "undo")
            if isValid(self):
                self.input_edit.clear()
                self.error_label.hide()

        library = self.session.library
        self.session.jobs.submit_write(lambda: write(library), on_saved, self.show_error)
