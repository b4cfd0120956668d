"""Dialog for adding, renaming and removing categories, and linking them to folders."""

import math
from typing import NamedTuple

from PySide6.QtWidgets import QWidget

from nbdesk.core.arrays import Int64s
from nbdesk.core.text import format_count
from nbdesk.gui.app.session import Session
from nbdesk.gui.dialogs.editor_dialog import EditorDialog
from nbdesk.gui.dialogs.folder_move_dialog import FolderMoveRequest
from nbdesk.gui.widgets.controls import (
    Button,
    CheckBox,
    LayoutItem,
    Panel,
    TextLabel,
    ValueComboBox,
    create_hbox,
    create_line_edit,
    create_vbox,
)
from nbdesk.gui.widgets.table_view import ItemTable, TableColumn
from nbdesk.library.contents import LibraryContents
from nbdesk.library.snapshot import Snapshot
from nbdesk.ml.models.routing_model import MIN_EXAMPLE_COUNT
from nbdesk.services.labels import categories

DESCRIPTION = (
    "File wanted mail in categories with the keys 1 to 9, or tie a category to a folder, and it learns from "
    "the mail there. Mail in a removed category stays ham, and returns if you add the same name again."
)
NO_FOLDER_TEXT = "No folder"


class CategoryRow(NamedTuple):
    """One row of the category table."""

    shortcut_number: int
    category_id: int
    name: str
    folder_name: str
    example_count: int


def _format_folder_name(contents: LibraryContents, folder_id: int | None) -> str:
    """Return the path of `folder_id`, with its source's name if there are several; "" if unknown."""
    for source in contents.sources:
        if folder_id is not None and folder_id in source.folders:
            path = contents.message_folders.folders[folder_id].path or source.name
            return path if len(contents.sources) == 1 or path == source.name else f"{path} ({source.name})"
    return ""


def _format_routing_forecast(snapshot: Snapshot, item: CategoryRow) -> str:
    """Return a sentence on how well new mail of the category in `item` would be routed."""
    if item.example_count < MIN_EXAMPLE_COUNT:
        return f"Nothing is filed until it has at least {MIN_EXAMPLE_COUNT} examples."
    if not snapshot.is_model_current or snapshot.training_result.matrix is None:
        return "Testing how well it can tell this mail from the rest…"
    model = snapshot.training_result.suggestions and snapshot.training_result.suggestions.routing_model
    class_index = (
        model.categories.tolist().index(item.category_id)
        if model and item.category_id in model.categories
        else -1
    )
    if not model or class_index < 0 or not model.recall[class_index]:
        return "It is not sure enough of this mail yet, so nothing is filed. More examples help."
    recall_percent, precision_percent = (
        math.floor(100 * metric[class_index] + 1e-6) for metric in (model.recall, model.precision)
    )
    remainder_text = " The rest lies in other folders, though it may belong here." * (precision_percent < 100)
    return (
        f"In a test on mail that it had not learned from, it filed {recall_percent}% of this category, "
        f"and {precision_percent}% of what it filed was right.{remainder_text}"
    )


class CategoriesDialog(EditorDialog):
    """Edits the categories, their linked folders and their automatic routing."""

    def __init__(self, parent: QWidget, session: Session) -> None:
        super().__init__(parent, session, "Categories")
        self.input_edit = create_line_edit("Name", "A name, such as Receipts")
        self.new_folder_combo = ValueComboBox("Its folder", {})
        self.add_button = Button("Add", self._add_category, "primary")
        self.remove_button = Button("Remove", self._remove_category)
        self.rename_button = Button("Rename to the name above", self._rename_category)
        self.table = ItemTable[CategoryRow](
            "Categories",
            [
                TableColumn("Key", lambda item: str(item.shortcut_number), 4),
                TableColumn("Category", lambda item: item.name),
                TableColumn("Folder", lambda item: item.folder_name),
                TableColumn("Learns from", lambda item: f"{item.example_count:,}", 11, is_numeric=True),
            ],
        )
        self.folder_combo = ValueComboBox("Folder", {})
        self.move_button = Button("", self._request_move)
        self.routing_checkbox = CheckBox("File new mail there as it arrives, when it is sure")
        self._routing_label = TextLabel("", "small", wrap=True)
        self._keep_clean_off_label = TextLabel(
            "Keep it clean is off. Nothing is filed until you turn it on in Overview.", wrap=True
        )
        self._options_by_combo: dict[ValueComboBox, dict[int | None, str]] = {}
        folder_row = create_hbox(
            TextLabel("Tied to"), self.folder_combo, self.move_button, stretch_item=self.folder_combo
        )
        self._details_panel = Panel(
            create_vbox(folder_row, self.routing_checkbox, self._routing_label, self._keep_clean_off_label)
        )
        for combo in (self.folder_combo, self.new_folder_combo):
            combo.setSizeAdjustPolicy(ValueComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
            combo.setMinimumContentsLength(16)
        self.folder_combo.activated.connect(self._link_folder)
        self.routing_checkbox.clicked.connect(self._set_routing_enabled)
        self.table.current_item_changed.connect(self._update_details)
        self.build_editor(
            TextLabel(DESCRIPTION, "muted", wrap=True),
            create_hbox(self.input_edit, self.new_folder_combo, self.add_button),
            self.table,
            self.remove_button,
            self.rename_button,
        )

    def build_layout(
        self,
        *items: LayoutItem,
        grow: LayoutItem = None,
        extra_buttons: tuple[LayoutItem, ...] = (),
        height: int = 0,
    ) -> None:
        """Lay out `items`, followed by the details of the current category."""
        super().build_layout(
            *items, self._details_panel, grow=grow, extra_buttons=extra_buttons, height=height + 100
        )

    def open_for_folder(self, folder_id: int) -> None:
        """Open the dialog on the category linked to `folder_id`, creating one if necessary."""
        category_folders = self.session.snapshot.contents.category_folders
        if linked_items := [
            item for item in self.table.items if category_folders.get(item.category_id) == folder_id
        ]:
            self.table.selectRow(linked_items[0].shortcut_number - 1)
        else:
            self.apply_change(lambda library: categories.add_category(library, "", folder_id))
        self.open()

    def refresh_items(self) -> None:
        """Fill the table from the snapshot, and select the first added category."""
        contents = self.session.snapshot.contents
        previous_category_ids = {item.category_id for item in self.table.items}
        items = [
            CategoryRow(
                shortcut_number,
                category_id,
                name,
                _format_folder_name(contents, contents.category_folders.get(category_id)),
                int((contents.category_examples.classes == category_id).sum()),
            )
            for shortcut_number, (category_id, name) in enumerate(contents.categories.items(), 1)
        ]
        self._update_folder_options(self.new_folder_combo, None)
        self.table.set_items(items, lambda item: item.category_id)
        if added_items := [item for item in items if item.category_id not in previous_category_ids]:
            self.table.selectRow(added_items[0].shortcut_number - 1)

    def _update_folder_options(self, combo: ValueComboBox, category_id: int | None) -> None:
        """List in `combo` the folders available to `category_id`.

        Unchanged options are not set again, because the popup may be open.
        """
        contents = self.session.snapshot.contents
        linked_folder_id = contents.category_folders.get(category_id or 0)
        folder_ids = [
            *categories.list_linkable_folders(contents, category_id),
            *([linked_folder_id] if linked_folder_id else []),
        ]
        options: dict[int | None, str] = {None: NO_FOLDER_TEXT}
        options.update((folder_id, _format_folder_name(contents, folder_id)) for folder_id in folder_ids)
        if options != self._options_by_combo.get(combo):
            self._options_by_combo[combo] = options
            combo.set_options(options)
        if category_id and not combo.view().isVisible():
            combo.select_value(linked_folder_id)

    def _update_details(self) -> None:
        item, snapshot = self.table.current_item, self.session.snapshot
        self._details_panel.setVisible(item is not None)
        if item is None:
            return
        self._update_folder_options(self.folder_combo, item.category_id)
        account = snapshot.contents.find_category_account(item.category_id)
        movable_count = len(self._find_movable_ids(item))
        self.move_button.setText(f"Move {format_count(movable_count, 'message')} there…")
        self.move_button.setVisible(movable_count > 0)
        self.routing_checkbox.setEnabled(account is not None)
        self.routing_checkbox.setChecked(
            bool(account and item.category_id in account.settings.filed_categories)
        )
        if account is None:
            self._routing_label.set_text_or_hide("New mail can be filed only in a folder of a mail account.")
        else:
            self._routing_label.set_text_or_hide(_format_routing_forecast(snapshot, item))
        self._keep_clean_off_label.setVisible(account is not None and account.settings.keep_clean is None)

    def _find_movable_ids(self, item: CategoryRow) -> Int64s:
        """Return the IDs of the category's messages in other folders of its linked folder's account."""
        snapshot = self.session.snapshot
        if (account := snapshot.contents.find_category_account(item.category_id)) is None:
            return snapshot.ids[:0]
        in_target_mask = snapshot.message_rows.mask_present_in_folders(
            [snapshot.contents.category_folders[item.category_id]]
        )
        in_category_mask = (
            snapshot.labels.label == item.category_id
        ) & snapshot.message_rows.mask_present_in_folders(account.folders)
        ids: Int64s = snapshot.ids[in_category_mask & ~in_target_mask]
        return ids

    def _add_category(self) -> None:
        name, folder_id = self.input_edit.text(), self.new_folder_combo.value
        self.apply_change(lambda library: categories.add_category(library, name, folder_id))

    def _rename_category(self) -> None:
        if item := self.table.current_item:
            name = self.input_edit.text()
            self.apply_change(lambda library: categories.rename_category(library, item.category_id, name))

    def _remove_category(self) -> None:
        if item := self.table.current_item:
            self.apply_change(lambda library: categories.remove_category(library, item.category_id))

    def _link_folder(self) -> None:
        if item := self.table.current_item:
            folder_id = self.folder_combo.value
            self.apply_change(lambda library: categories.link_folder(library, item.category_id, folder_id))

    def _set_routing_enabled(self, is_enabled: bool) -> None:
        if item := self.table.current_item:
            self.apply_change(lambda library: categories.set_routing(library, item.category_id, is_enabled))

    def _request_move(self) -> None:
        if item := self.table.current_item:
            folder_id = self.session.snapshot.contents.category_folders[item.category_id]
            request = FolderMoveRequest(self._find_movable_ids(item), folder_id=folder_id)
            self.accept()
            self.session.folder_move_requested.emit(request)
