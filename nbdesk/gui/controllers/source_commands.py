"""Commands for sources: importing files, watching, setting folder roles and removing a source."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QPoint, Qt
from PySide6.QtWidgets import QMenu

from nbdesk.core.enums import FolderRole
from nbdesk.gui.app.command_table import CommandRegistry
from nbdesk.gui.app.jobs import Lookup
from nbdesk.gui.app.session import Session
from nbdesk.gui.app.sidebar import Sidebar
from nbdesk.gui.app.status_bar import Banner
from nbdesk.gui.controllers.account_commands import AccountCommands
from nbdesk.gui.controllers.sync_controller import SyncController
from nbdesk.gui.dialogs.categories_dialog import CategoriesDialog
from nbdesk.gui.dialogs.dialog import ask_confirmation
from nbdesk.gui.dialogs.import_dialog import ImportDialog
from nbdesk.gui.dialogs.import_summary_dialog import ImportSummaryDialog
from nbdesk.gui.widgets import file_dialogs
from nbdesk.presentation.formatting import ROLE_NAMES
from nbdesk.presentation.import_text import format_backup_warning, format_import_summary, format_removal_loss
from nbdesk.records.sources import Source
from nbdesk.services.importing import file_import, source_removal
from nbdesk.services.importing.file_import import ImportOptions, ImportPlan, ImportResult
from nbdesk.services.importing.source_removal import RemovalPreview
from nbdesk.services.importing.watching import source_watching
from nbdesk.services.labels import categories
from nbdesk.services.labels.folder_roles import set_folder_role


class SourceCommands(QObject):
    """Handles the import commands and the Source menu, which is also the sidebar's context menu."""

    def __init__(self, session: Session, commands: CommandRegistry, sidebar: Sidebar, banner: Banner) -> None:
        super().__init__(sidebar)
        self._session, self._commands, self._sidebar, self._banner = session, commands, sidebar, banner
        self.sync_controller = SyncController(sidebar, session, commands, banner)
        self.account_commands = AccountCommands(
            session, commands, sidebar, banner, self.sync_controller, self._on_import_finished
        )
        menu = commands.submenus["role_menu"]
        self._role_actions = {
            role: menu.addAction(name, partial(self._set_folder_role, role))
            for role, name in ROLE_NAMES.items()
        }
        for action in (commands["watch"], *self._role_actions.values()):
            action.setCheckable(True)
        commands.connect_handlers(
            {
                "import_files": lambda: self.open_import_dialog(
                    file_dialogs.ask_open_paths(sidebar, "Import mail files")
                ),
                "import_folder": self._prompt_for_directory,
                "receipt": lambda: self._show_import_summary(
                    [self.current_source.id] if self.current_source else []
                ),
                "file_here": self._open_categories_dialog,
                "watch": self._toggle_watching,
                "remove_source": self._prepare_removal,
            }
        )
        sidebar.customContextMenuRequested.connect(self._show_context_menu)
        commands.menus["&Source"].aboutToShow.connect(self._update_actions)
        sidebar.entry_activated.connect(self._update_actions)
        session.snapshot_changed.connect(self._update_actions)
        self._update_actions()

    @property
    def current_source(self) -> Source | None:
        """The source selected in the sidebar, or else the library's only source, or None."""
        entry, sources = self._sidebar.current_entry, self._session.snapshot.contents.sources
        return entry.source if entry and entry.source else sources[0] if len(sources) == 1 else None

    @property
    def _routable_folder_id(self) -> int | None:
        """The id of the selected IMAP folder if a category can be routed to it, or else None."""
        entry, contents = self._sidebar.current_entry, self._session.snapshot.contents
        if not (entry and entry.source and entry.source.is_account):
            return None
        eligible_folder_ids = [
            *categories.list_linkable_folders(contents),
            *contents.category_folders.values(),
        ]
        return entry.folder_id if entry.folder_id in eligible_folder_ids else None

    def _open_categories_dialog(self) -> None:
        if folder_id := self._routable_folder_id:
            CategoriesDialog(self._sidebar, self._session).open_for_folder(folder_id)

    def _update_actions(self) -> None:
        for name in ("receipt", "remove_source"):
            self._commands[name].setEnabled(self.current_source is not None)
        entry = self._sidebar.current_entry
        folder = self._session.snapshot.message_folders.folders.get(entry.folder_id or 0) if entry else None
        self._commands["role_menu"].setEnabled(folder is not None)
        self._commands["file_here"].setEnabled(self._routable_folder_id is not None)
        for role, action in self._role_actions.items():
            action.setChecked(folder is not None and folder.role == role)
        source, watch_action = self.current_source, self._commands["watch"]
        watch_action.setEnabled(
            source is not None and source_watching.can_watch(self._session.library, source)
        )
        watch_action.setChecked(source is not None and source.is_watched)
        for button, name in (
            (self.sync_controller.refresh_button, "refresh"),
            (self.account_commands.move_button, "move_spam"),
        ):
            # Showing a button that has no parent yet would open it as a top-level window.
            if button.parent() or not self._commands[name].isEnabled():
                button.setVisible(self._commands[name].isEnabled())

    def _set_folder_role(self, role: FolderRole) -> None:
        if (entry := self._sidebar.current_entry) and (folder_id := entry.folder_id):
            self._session.submit_label_change(
                partial(set_folder_role, folder_id=folder_id, role=role), self._update_actions
            )

    def _toggle_watching(self) -> None:
        if not (source := self.current_source):
            return

        def on_saved(_: None) -> None:
            if source.is_watched:
                self._session.status_posted.emit(f"No longer watching {source.name}", "")
            else:
                self.sync_controller.refresh_sources([source])

        self._session.jobs.submit_write(
            lambda: source_watching.set_watched(self._session.library, source.id, not source.is_watched),
            on_saved,
        )

    def _show_context_menu(self, position: QPoint) -> None:
        if (entry := self._sidebar.current_entry) and entry.source:
            self._update_actions()
            menu = QMenu(self._sidebar)
            menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            menu.addActions(
                [action for action in self._commands.menus["&Source"].actions() if action.isEnabled()]
            )
            menu.popup(self._sidebar.viewport().mapToGlobal(position))

    def _prompt_for_directory(self) -> None:
        if directory := file_dialogs.ask_directory(self._sidebar, "Import a folder of mail"):
            self.open_import_dialog([directory])

    def open_import_dialog(self, paths: Sequence[Path]) -> None:
        """Open the import dialog for `paths`, unless there are none."""
        if paths:
            ImportDialog(self._sidebar, self._session, paths, self._start_import).open()

    def _start_import(self, plans: list[ImportPlan], choices: ImportOptions) -> None:
        self._session.jobs.submit_task(
            "Importing",
            partial(file_import.run_import, self._session.library, plans, choices),
            self._on_import_finished,
        )

    def _on_import_finished(self, outcome: ImportResult) -> None:
        """Show the import summary in the banner, and in a dialog if anything failed or no mail was read."""
        summary, show_summary = outcome.summary, partial(self._show_import_summary, outcome.source_ids)
        status_message = (
            format_import_summary(summary)
            if summary.finished
            else f"Stopped. {format_import_summary(summary)}"
        )
        self._banner.show_message(status_message, {"Receipt": show_summary})
        if summary.failed or (summary.finished and not summary.imported + summary.duplicates):
            show_summary()

    def _show_import_summary(self, source_ids: Sequence[int]) -> None:
        if sources := [
            source for source in self._session.snapshot.contents.sources if source.id in source_ids
        ]:
            ImportSummaryDialog(self._sidebar, self._session, sources).open()

    def _prepare_removal(self) -> None:
        """Compute what removing the current source would delete, then ask for confirmation."""
        if source := self.current_source:
            library = self._session.library
            Lookup(self._session.jobs, self).submit(
                lambda _: source_removal.preview_removal(library, source.id),
                partial(self._confirm_removal, source),
            )

    def _confirm_removal(self, source: Source, loss: RemovalPreview) -> None:
        session = self._session
        text = f"{format_removal_loss(loss)} This cannot be undone.\n\n"
        text += "Mail that another source also holds stays. "
        if source.is_account:
            text += (
                "The password is forgotten, and moves can no longer be taken back. The server is not touched."
            )
        else:
            text += "The original files are not touched."
        if loss.backup_paths:
            text += f"\n\n{format_backup_warning(loss)}"
        job = partial(
            source_removal.remove_source, session.library, source.id, backup_paths=loss.backup_paths
        )

        def start_removal() -> None:
            self._banner.hide()
            self.sync_controller.scheduler.paused_source_ids.add(source.id)
            self.sync_controller.interrupt_sync([source])
            if source.is_account:
                self.sync_controller.credential_store.discard_secret(source.imap.account)
            session.jobs.submit_task(
                "Removing the mail", job, lambda _: session.status_posted.emit(f"Removed {source.name}", "")
            )

        ask_confirmation(self._sidebar, f"Remove {source.name}?", text, "Remove", start_removal)
