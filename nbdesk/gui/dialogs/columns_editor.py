"""Import panel for choosing which table columns hold the text, the label and the subject."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal

from nbdesk.gui.widgets.controls import CheckBox, Panel, TextLabel, ValueComboBox, create_hbox, create_vbox
from nbdesk.gui.widgets.table_view import ItemTable, TableColumn
from nbdesk.mailboxes.readers.dispatch import ColumnMapping, TablePreview

MAX_PREVIEW_COLUMN_COUNT = 12


def _get_cell(index: int, cells: list[str]) -> str:
    return cells[index] if index < len(cells) else ""


class ColumnsEditor(Panel):
    """Shows the first rows of each table file, and lets the user override its column mapping."""

    changed = Signal()

    def __init__(self) -> None:
        self.mapping_overrides: dict[str, ColumnMapping] = {}
        """The column mappings that replace the detected ones, by file path."""
        self._previews: Mapping[str, TablePreview] = {}
        self.file_combo = ValueComboBox("Table", {})
        self.text_combo, self.label_combo, self.subject_combo = (
            ValueComboBox(f"{name} column", {}) for name in ("Text", "Label", "Subject")
        )
        self.header_checkbox = CheckBox("First row is a header")
        self.preview_table = ItemTable[list[str]]("First rows")
        self.preview_table.setFixedHeight(4 * self.preview_table.verticalHeader().defaultSectionSize() + 4)
        mapping_row = create_hbox(
            TextLabel("Text"),
            self.text_combo,
            6,
            TextLabel("Label"),
            self.label_combo,
            6,
            TextLabel("Subject"),
            self.subject_combo,
            None,
            self.header_checkbox,
        )
        super().__init__(create_vbox(self.file_combo, mapping_row, self.preview_table))
        self.file_combo.activated.connect(self._show_table)
        self.header_checkbox.clicked.connect(self._on_mapping_edited)
        for combo in (self.text_combo, self.label_combo, self.subject_combo):
            combo.setMinimumContentsLength(9)
            combo.setSizeAdjustPolicy(ValueComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
            combo.activated.connect(self._on_mapping_edited)

    def set_previews(self, previews: Mapping[str, TablePreview]) -> None:
        """Show `previews`, keyed by file path. Hide the panel if there are none."""
        self._previews = previews
        self.setVisible(bool(previews))
        self.file_combo.set_options({path: Path(path).name for path in previews})
        self.file_combo.setVisible(len(previews) > 1)
        if previews:
            self._show_table()

    def _show_table(self) -> None:
        preview = self._previews[self.file_combo.value]
        mapping = self.mapping_overrides.get(self.file_combo.value, preview.columns)
        names = {index: name or f"Column {index + 1}" for index, name in enumerate(preview.column_names)}
        self.text_combo.set_options(names, mapping.text)
        self.label_combo.set_options({None: "None", **names}, mapping.label)
        self.subject_combo.set_options({None: "None", **names}, mapping.subject)
        self.header_checkbox.setChecked(mapping.header)
        visible_indices = [
            index for index in names if index < MAX_PREVIEW_COLUMN_COUNT or index == mapping.text
        ]
        self.preview_table.set_columns(
            [
                TableColumn(names[index], partial(_get_cell, index), 0 if index == mapping.text else 10)
                for index in visible_indices
            ]
        )
        self.preview_table.set_items(preview.rows)

    def _on_mapping_edited(self) -> None:
        mapping = ColumnMapping(
            self.text_combo.value,
            self.label_combo.value,
            self.subject_combo.value,
            self.header_checkbox.isChecked(),
        )
        self.mapping_overrides[self.file_combo.value] = mapping
        self._show_table()
        self.changed.emit()
