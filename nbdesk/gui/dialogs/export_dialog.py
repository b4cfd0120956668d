"""Dialog for choosing the scope and format of an export."""

from collections.abc import Mapping

from PySide6.QtWidgets import QCheckBox, QRadioButton, QWidget

from nbdesk.core.arrays import Int64s
from nbdesk.core.enums import Label, Verdict
from nbdesk.core.progress import Progress
from nbdesk.core.text import format_count
from nbdesk.gui.app.session import Session
from nbdesk.gui.dialogs.dialog import Dialog
from nbdesk.gui.widgets import file_dialogs
from nbdesk.gui.widgets.controls import TextLabel, ValueComboBox, create_hbox, create_vbox, format_button_text
from nbdesk.library.snapshot import Snapshot
from nbdesk.presentation.export_text import format_export_counts
from nbdesk.presentation.view_text import format_view_title
from nbdesk.services.export import exporting
from nbdesk.services.export.exporting import FORMAT_SUFFIXES, ExportFormat
from nbdesk.services.export.folder_plan import DELETED_FOLDER_NAME, plan_folders
from nbdesk.services.search import views

FORMAT_TEXTS: dict[ExportFormat, str] = {
    "mbox": "mbox: one file, for Thunderbird and Apple Mail",
    "maildir": "Maildir: a folder, for mail servers",
    "eml": "EML: a folder with a file for each message",
    "csv": "CSV: a table with labels and verdicts",
    "jsonl": "JSON Lines: the same table, for programs",
}
FOLDER_FORMAT_TEXTS: dict[ExportFormat, str] = {
    "mbox": "mbox: a file for each folder, as Thunderbird keeps them",
    "maildir": "Maildir: for mail servers, mu and mutt",
    "eml": "EML: a file for each message",
}


def _format_sorting_note(snapshot: Snapshot, moved_count: int) -> str:
    """Return a note on how many messages the sorted export moves, and how many predictions would."""
    description = (
        f"{format_count(moved_count, 'message') if moved_count else 'No message'} will change folder."
    )
    junk_mask, kept_mask = snapshot.message_folders.is_in_junk, snapshot.message_folders.is_kept
    if not snapshot.message_folders.has_roles:
        kept_mask = ~junk_mask
    misplaced_mask = (snapshot.mask_predicted(Verdict.SPAM) & kept_mask) | (
        snapshot.mask_predicted(Verdict.HAM) & junk_mask
    )
    if predicted_count := int(misplaced_mask.sum()):
        return f"{description} Predictions that you have not accepted yet would move {predicted_count:,}."
    return f"{description} Mail without a label stays where it is."


class ExportDialog(Dialog):
    """Exports all mail by folder, split into clean and spam, or one of `scopes` (IDs by title)."""

    def __init__(self, parent: QWidget, session: Session, scopes: Mapping[str, Int64s]) -> None:
        super().__init__(parent, "Export", "Export…", 560)
        self._session, snapshot = session, session.snapshot
        spam_count = int((snapshot.labels.classes == Label.SPAM).sum())
        predicted_count = int(snapshot.mask_predicted(Verdict.SPAM).sum())
        plan = plan_folders(snapshot.contents, snapshot.ids, sort=True)
        self.with_folders_radio = QRadioButton(
            f"The sorted mailbox, in its folders: {format_count(len(snapshot.ids), 'message')}"
        )
        self.sort_folders_checkbox = QCheckBox(
            "Put spam in Junk, rescued mail in the Inbox, filed mail in its folder"
        )
        self.sort_folders_checkbox.setChecked(True)
        self.moves_label = TextLabel(_format_sorting_note(snapshot, plan.moved_count), "small", wrap=True)
        details_layout = create_vbox(
            self.sort_folders_checkbox, create_hbox(24, self.moves_label, spacing=0), spacing=4
        )
        if plan.deleted_count:
            deleted_text = format_count(plan.deleted_count, "deleted message")
            note = f"Trash gets a folder “{DELETED_FOLDER_NAME}”, for {deleted_text}."
            details_layout.addWidget(TextLabel(note, "small", wrap=True))
        self.split_radio = QRadioButton(
            f"Clean and spam apart: {len(snapshot.ids) - spam_count:,} clean and {spam_count:,} spam"
        )
        description = (
            "Two mailboxes in a new folder. Everything that is not labelled spam goes to the clean one."
        )
        if predicted_count:
            description += (
                f" That includes {predicted_count:,} likely spam, until you accept those predictions."
            )
        titles = {format_view_title(views.ALL): "All mail, without folders"}
        self.ids_by_scope_radio = {
            QRadioButton(
                f"{format_button_text(titles.get(name, name))}: {format_count(len(ids), 'message')}"
            ): ids
            for name, ids in scopes.items()
        }
        self.format_combo = ValueComboBox("Format", FORMAT_TEXTS)
        scope_layout = create_vbox(spacing=6)
        # Splitting into clean and spam is offered only for mail without Inbox and Junk folders.
        if snapshot.message_folders.has_roles or len(snapshot.message_folders.folders) > 1:
            scope_layout.addLayout(
                create_vbox(self.with_folders_radio, create_hbox(24, details_layout, spacing=0), spacing=6)
            )
        if not snapshot.message_folders.has_roles:
            scope_layout.addLayout(
                create_vbox(
                    self.split_radio,
                    create_hbox(24, TextLabel(description, "small", wrap=True), spacing=0),
                    spacing=6,
                )
            )
        scope_layout.addLayout(create_vbox(*self.ids_by_scope_radio, spacing=6))
        self.build_layout(
            scope_layout,
            4,
            create_hbox(TextLabel("Format"), self.format_combo, stretch_item=self.format_combo, spacing=12),
        )
        for button in (self.with_folders_radio, self.sort_folders_checkbox):
            button.toggled.connect(self._update_controls)
        (self.with_folders_radio if snapshot.message_folders.has_roles else self.split_radio).setChecked(True)
        self._update_controls()

    def _update_controls(self) -> None:
        with_folders = self.with_folders_radio.isChecked()
        self.sort_folders_checkbox.setEnabled(with_folders)
        self.moves_label.setEnabled(with_folders and self.sort_folders_checkbox.isChecked())
        self.format_combo.set_options(
            FOLDER_FORMAT_TEXTS if with_folders else FORMAT_TEXTS, self.format_combo.value
        )

    def submit(self) -> None:
        """Ask for the output path, and start the export as a background task."""
        export_format: ExportFormat = self.format_combo.value
        session, snapshot, suffix = self._session, self._session.snapshot, FORMAT_SUFFIXES[export_format]
        ids = next((ids for button, ids in self.ids_by_scope_radio.items() if button.isChecked()), None)
        is_file = ids is not None and bool(suffix)
        with_folders, should_sort = (
            self.with_folders_radio.isChecked(),
            self.sort_folders_checkbox.isChecked(),
        )
        default_name = "Sorted mail" if ids is None else f"Mail{suffix}"
        if with_folders:
            default_name = "Maildir" if export_format == "maildir" else "Mail"
        output_path = file_dialogs.ask_save_path(
            self,
            "Name the file" if is_file else "Name the new folder",
            default_name,
            confirm_overwrite=is_file,
        )
        if output_path is None:
            return

        def run_export(progress: Progress) -> str:
            if with_folders:
                plan = plan_folders(snapshot.contents, snapshot.ids, sort=should_sort)
                counts_text = format_export_counts(
                    exporting.export_folders(session.library, plan, export_format, output_path, progress)
                )
                return f"Exported {counts_text} to {output_path}"
            if ids is None:
                clean_count, spam_count = exporting.export_sorted(
                    session.library, snapshot, snapshot.ids, export_format, output_path, progress
                )
                return f"Exported {clean_count:,} clean and {spam_count:,} spam to {output_path}"
            exported_count = exporting.export_messages(
                session.library, snapshot, ids, export_format, output_path, progress, replace=is_file
            )
            return f"Exported {format_count(exported_count, 'message')} to {output_path}"

        session.jobs.submit_task(
            "Exporting", run_export, lambda status_message: session.status_posted.emit(status_message, "")
        )
        self.accept()
