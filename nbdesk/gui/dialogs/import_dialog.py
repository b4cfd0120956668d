"""Import preview dialog: lists the detected folders, and lets the user choose labels for them."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Literal

from PySide6.QtCore import QModelIndex, Qt, QTimer
from PySide6.QtWidgets import QMenu, QRadioButton, QWidget

from nbdesk.core.enums import FolderRole
from nbdesk.core.progress import Progress
from nbdesk.core.text import format_count, sanitize_line
from nbdesk.gui.app.jobs import Lookup
from nbdesk.gui.app.session import Session
from nbdesk.gui.dialogs.columns_editor import ColumnsEditor
from nbdesk.gui.dialogs.date_questions import DateOrderPanel
from nbdesk.gui.dialogs.dialog import Dialog
from nbdesk.gui.widgets import theme
from nbdesk.gui.widgets.controls import Button, CheckBox, Panel, TextLabel, create_hbox
from nbdesk.gui.widgets.table_view import ItemTable, TableColumn
from nbdesk.library.mailbox_folders import MailboxFolder, preview_folders
from nbdesk.mailboxes.folder_counts import PreviewFolder, count_folder_messages
from nbdesk.mailboxes.folders.folder_paths import infer_folder_label
from nbdesk.mailboxes.items import ImportIssue
from nbdesk.mailboxes.readers.tables.table_reader import AmbiguousDateIssue
from nbdesk.presentation.formatting import ROLE_NAMES
from nbdesk.records.sources import Source
from nbdesk.services.importing import file_import
from nbdesk.services.importing.date_orders import DateOrders
from nbdesk.services.importing.file_import import ImportOptions, ImportPlan
from nbdesk.services.importing.watching.source_watching import supports_sync

LABEL_MODE_TEXTS = {
    "saved": "As last time",
    "column": "Use the label column",
    "none": "No labels",
    "folders": "As the folders suggest",
    "spam": "All spam",
    "ham": "All ham",
}
ADVICE_BY_HAS_ROLES = {
    False: "Label only what you are sure of: an inbox can hold spam. Your files are read and never changed.",
    True: "No labels are needed: nbdesk learns from these folders. Your files are only read.",
}
WATCH_NOTE = "nbdesk will also learn from the mail that you move into and out of Junk."
LABEL_TEXTS = {"none": "No label", "spam": "Spam", "ham": "Ham"}


def _get_saved_labels(source: Source) -> dict[str, str]:
    """Return the label name that the user last chose for each folder of `source`."""
    saved_choices = ImportOptions.from_settings(source.settings)
    covered_folders = [
        folder
        for folder in source.folders.values()
        if source.is_watched or saved_choices.has_label_choice(folder)
    ]
    return {folder: saved_choices.get_label(folder).text for folder in covered_folders}


def _format_first_failure(failures: Sequence[ImportIssue]) -> str:
    if not failures:
        return ""
    first_failure, other_count = failures[0], len(failures) - 1
    location = sanitize_line(
        ", ".join(filter(None, (Path(first_failure.path).name, first_failure.position))), 80
    )
    return (
        f"{location}: {first_failure.reason}"
        + f" The receipt will list {format_count(other_count, 'more failure')}." * bool(other_count)
    )


class ImportDialog(Dialog):
    """Previews the import of `paths`, then passes the plans and the user's choices to `start_import`."""

    def __init__(
        self,
        parent: QWidget,
        session: Session,
        paths: Sequence[Path],
        start_import: Callable[[list[ImportPlan], ImportOptions], object],
    ) -> None:
        item_text = paths[0].name if len(paths) == 1 else format_count(len(paths), "item")
        super().__init__(parent, f"Import {item_text}", "Import", 720)
        self._start_import, self._session = start_import, session
        self._plans: list[ImportPlan] | None = None
        self._counts_by_name: Counter[str] = Counter()
        self._counts_by_folder: Counter[PreviewFolder] = Counter()
        self._questions: dict[str, AmbiguousDateIssue] = {}
        self._failures: list[ImportIssue] = []
        self._saved_orders = DateOrders(session.snapshot.contents.sources)
        self._label_overrides: dict[str, str] = {}
        self._saved_labels: dict[str, str] = {}
        self._column_labels: dict[str, str] = {}
        self._is_mode_chosen = False
        self._is_scan_complete = False
        self._scan_job, self._refresh_timer = Lookup(session.jobs, self), QTimer(self, interval=250)
        self._preview_job = Lookup(session.jobs, self)
        self.summary_label = TextLabel("Looking for mail…", "muted")
        self.columns_editor = ColumnsEditor()
        self.date_order_panel, self.failure_label = DateOrderPanel(), TextLabel("", "small", wrap=True)
        self._folders_by_name: Mapping[str, MailboxFolder] = {}
        self.folder_table = ItemTable[str](
            "Folders",
            [
                TableColumn("Folder", self._format_folder_name),
                TableColumn(
                    "Messages", lambda folder: f"{self._counts_by_name[folder]:,}", 10, is_numeric=True
                ),
                TableColumn("Looks like", self._format_folder_role, 14),
                TableColumn(
                    "Label as",
                    lambda folder: f"{LABEL_TEXTS[self._get_label(folder)]}  ▾",
                    11,
                    get_color=self._get_label_color,
                ),
            ],
        )
        self.folder_table.setTextElideMode(Qt.TextElideMode.ElideLeft)
        self.mode_radios = {mode: QRadioButton(text) for mode, text in LABEL_MODE_TEXTS.items()}
        self.mode_radios["none"].setChecked(True)
        for button in self.mode_radios.values():
            button.clicked.connect(self._on_mode_clicked)
        self.advice_label = TextLabel("", "small", wrap=True)
        self._mode_panel, self._are_labels_requested = (
            Panel(create_hbox(*self.mode_radios.values(), None, spacing=18)),
            False,
        )
        self.show_labels_button = Button("Give labels anyway", self._show_label_options, "link")
        self.show_labels_button.hide()
        widgets = (
            self.summary_label,
            self.failure_label,
            self.columns_editor,
            self.date_order_panel,
            self.folder_table,
            self._mode_panel,
        )
        self.watch_checkbox = CheckBox("Keep watching for new mail")
        self.watch_note_label = TextLabel("", "small", wrap=True)
        watch_row = create_hbox(
            self.watch_checkbox, self.watch_note_label, stretch_item=self.watch_note_label, spacing=14
        )
        self.build_layout(
            *widgets,
            create_hbox(self.advice_label, self.show_labels_button, stretch_item=self.advice_label),
            watch_row,
            grow=self.folder_table,
            height=530,
        )
        self.watch_checkbox.setVisible(supports_sync(session.library))
        self.watch_checkbox.toggled.connect(self._refresh_preview)
        self.columns_editor.hide()
        self._update_modes([])
        self.accept_button.setEnabled(False)
        self.folder_table.clicked.connect(
            lambda index: self._show_label_menu(index) if index.column() == 3 else None
        )
        self.folder_table.activated.connect(
            lambda index: self._show_label_menu(index) if self._mode_panel.isVisible() else None
        )
        self.columns_editor.changed.connect(self._start_scan)
        self._refresh_timer.timeout.connect(self._refresh_preview)
        self.date_order_panel.answered.connect(self._refresh_preview)
        self.failure_label.hide()
        self.finished.connect(self._cancel_jobs)
        self._scan_job.submit(
            lambda progress: file_import.plan_import(session.library, paths, progress),
            self._on_planned,
            self._on_failed,
        )

    def _cancel_jobs(self) -> None:
        self._scan_job.cancel()
        self._preview_job.cancel()

    def _on_failed(self, error: Exception) -> None:
        self.summary_label.hide()
        self.show_error(error)

    def _on_planned(self, plans: list[ImportPlan]) -> None:
        self._plans = plans
        sources = self._session.snapshot.contents.sources
        existing_sources = file_import.find_existing_sources(sources, plans)
        for source in existing_sources:
            self._saved_labels |= _get_saved_labels(source)
        for plan in plans:
            self.columns_editor.mapping_overrides |= file_import.find_saved_columns(sources, plan)
        has_loose_files = any(plan.is_loose for plan in plans)
        is_already_watched = sum(source.is_watched for source in existing_sources) == len(plans)
        if has_loose_files or is_already_watched:
            self.watch_checkbox.setChecked(not has_loose_files)
            self.watch_checkbox.setEnabled(False)
        self._preview_job.submit(
            lambda progress: file_import.preview_tables(plans, progress), self.columns_editor.set_previews
        )
        self.mode_radios[self._mode].setFocus()
        self._start_scan()

    def _start_scan(self) -> None:
        """Count the messages per folder in the background, and refresh the dialog periodically."""
        files = [file for plan in self._plans or () for file in plan.files]
        counts_by_folder = self._counts_by_folder = Counter()
        questions = self._questions = {}
        failures = self._failures = []
        column_mappings = dict(self.columns_editor.mapping_overrides)

        def record_issue(issue: ImportIssue) -> None:
            if isinstance(issue, AmbiguousDateIssue):
                questions.setdefault(issue.path, issue)
            else:
                failures.append(issue)

        def count_folders(progress: Progress) -> None:
            for folder, message_count in count_folder_messages(
                files, column_mappings, lambda: progress.is_cancelled, record_issue
            ):
                counts_by_folder[folder] += message_count

        def on_finished(_: None) -> None:
            self._is_scan_complete = True
            self._refresh_timer.stop()
            self._refresh_preview()

        self._is_scan_complete = False
        self._scan_job.submit(count_folders, on_finished, self._on_failed)
        self._refresh_timer.start()
        self._refresh_preview()

    @property
    def _mode(self) -> str:
        return next(mode for mode, button in self.mode_radios.items() if button.isChecked())

    def _get_label(self, folder: str) -> str:
        """Return the label name for `folder`: the user's override, or else that of the current mode."""
        column_label = self._column_labels.get(folder, "none")
        labels_by_mode = {
            "saved": self._saved_labels.get(folder, column_label),
            "column": column_label,
            "folders": infer_folder_label(folder) or "none",
        }
        return self._label_overrides.get(folder, labels_by_mode.get(self._mode, self._mode))

    def _update_modes(self, folders: Sequence[PreviewFolder]) -> None:
        """Show the label modes that apply to `folders`, and check the first until the user chooses one."""
        is_applicable = {
            "saved": bool(self._saved_labels),
            "column": bool(self._column_labels),
            "folders": not folders or not all(folder.is_in_table for folder in folders),
        }
        applicable_modes = [mode for mode in LABEL_MODE_TEXTS if is_applicable.get(mode, True)]
        if not self._is_mode_chosen:
            self.mode_radios[applicable_modes[0]].setChecked(True)
        for mode, button in self.mode_radios.items():
            button.setVisible(mode in applicable_modes or button.isChecked())

    def _format_folder_name(self, folder: str) -> str:
        account, path, role = self._folders_by_name[folder]
        return folder if role == FolderRole.NONE else " · ".join(filter(None, (account, path)))

    def _format_folder_role(self, folder: str) -> str:
        role = self._folders_by_name[folder].role
        return (
            infer_folder_label(folder) or ""
            if role in (FolderRole.NONE, FolderRole.OTHER)
            else ROLE_NAMES[role]
        )

    def _get_label_color(self, folder: str) -> str:
        colors = theme.get_colors()
        return {"spam": colors.spam_text, "ham": colors.ham_text}.get(self._get_label(folder), colors.muted)

    def _on_mode_clicked(self) -> None:
        self._is_mode_chosen = True
        self._label_overrides.clear()
        self._refresh_preview()

    def _show_label_menu(self, index: QModelIndex) -> None:
        menu, folder = QMenu(self), self.folder_table.items[index.row()]
        for label, text in LABEL_TEXTS.items():
            menu.addAction(text, partial(self._override_label, folder, label))
        menu.popup(
            self.folder_table.viewport().mapToGlobal(
                self.folder_table.visualRect(index.siblingAtColumn(3)).bottomLeft()
            )
        )

    def _override_label(self, folder: str, label: str) -> None:
        self._label_overrides[folder] = label
        self._refresh_preview()

    def _refresh_preview(self) -> None:
        # Copy the counts, because the scan thread is still updating them.
        counts_by_folder = dict(self._counts_by_folder)
        counts_by_name = self._counts_by_name = Counter()
        for folder, message_count in counts_by_folder.items():
            counts_by_name[folder.name] += message_count
        self._column_labels = {
            folder.name: folder.column_label for folder in counts_by_folder if folder.column_label
        }
        self._update_modes(list(counts_by_folder))
        self.date_order_panel.set_questions(dict(self._questions), self._saved_orders.find_order)
        self._folders_by_name = preview_folders(counts_by_name)
        has_roles = any(folder.role != FolderRole.NONE for folder in self._folders_by_name.values())
        self.advice_label.setText(ADVICE_BY_HAS_ROLES[has_roles])
        self.folder_table.set_items(
            sorted(counts_by_name, key=lambda name: (self._folders_by_name[name].sort_key, name))
        )
        messages_text = format_count(sum(counts_by_name.values()), "message")
        summary_text = f"{messages_text} in {format_count(len(counts_by_name), 'folder')}"
        if self._is_scan_complete and not counts_by_name:
            summary_text = "No mail was found here" + ". Import it anyway for a receipt that says why" * (
                not self._failures
            )
        self.failure_label.set_text_or_hide(_format_first_failure(self._failures))
        self.summary_label.setText(
            f"{summary_text}." if self._is_scan_complete else f"{summary_text} so far…"
        )
        self.watch_note_label.setText(WATCH_NOTE if self.watch_checkbox.isChecked() else "")
        # Per-folder labels count as confirmed only after the user has seen every folder.
        depends_on_folders = self._mode in ("saved", "column", "folders")
        is_ready = self._plans is not None and (self._is_scan_complete or not depends_on_folders)
        mode_radio = self.mode_radios[self._mode]
        is_ready &= self.date_order_panel.is_answered
        # Disabling the focused button would move the focus to Cancel, so the mode button holds it.
        is_mode_focused = self.focusWidget() in self.mode_radios.values() and not self._is_mode_chosen
        if not is_ready and (is_mode_focused or self.focusWidget() is self.accept_button):
            mode_radio.setFocus()
        self.accept_button.setEnabled(is_ready)
        if is_ready and is_mode_focused:
            self.accept_button.setFocus()
        # Folders with roles need no labels, and labelling all of Junk would train on its errors.
        are_labels_hidden = (
            has_roles
            and self._mode == "none"
            and not (self._are_labels_requested or self._is_mode_chosen or self._label_overrides)
        )
        self._mode_panel.setVisible(not are_labels_hidden)
        self.folder_table.setColumnHidden(3, are_labels_hidden)
        self.show_labels_button.setVisible(are_labels_hidden)

    def _show_label_options(self) -> None:
        self._are_labels_requested = True
        self._refresh_preview()

    def _build_choices(self) -> ImportOptions:
        mode, labels = self._mode, {folder: self._get_label(folder) for folder in self.folder_table.items}
        default_label: Literal["spam", "ham"] | None = (
            "spam" if mode == "spam" else "ham" if mode == "ham" else None
        )
        return ImportOptions(
            default_label,
            labels,
            dict(self.columns_editor.mapping_overrides),
            self.watch_checkbox.isChecked(),
            self.date_order_panel.orders_by_path,
        )

    def submit(self) -> None:
        """Start the import, provided that planning has finished."""
        if self._plans is not None:
            self._start_import(self._plans, self._build_choices())
            self.accept()
