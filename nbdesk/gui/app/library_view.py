"""The main window's central widget for one open library, and navigation between its pages and views."""

from collections.abc import Callable
from functools import partial
from typing import override

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QMenu, QStackedWidget, QWidget

from nbdesk.core.arrays import Int64s
from nbdesk.core.errors import UserError
from nbdesk.gui.app.command_table import MENUS, CommandRegistry
from nbdesk.gui.app.session import Session
from nbdesk.gui.app.sidebar import Sidebar
from nbdesk.gui.app.sidebar_entries import SidebarEntry
from nbdesk.gui.app.status_bar import Banner, StatusBar
from nbdesk.gui.app.top_bar import TopBar
from nbdesk.gui.controllers.source_commands import SourceCommands
from nbdesk.gui.dialogs.accept_dialog import AcceptDialog
from nbdesk.gui.dialogs.categories_dialog import CategoriesDialog
from nbdesk.gui.dialogs.export_dialog import ExportDialog
from nbdesk.gui.dialogs.model_dialog import ModelDialog
from nbdesk.gui.dialogs.rules_dialog import RulesDialog
from nbdesk.gui.mail.mail_page import MailPage
from nbdesk.gui.pages.history_page import HistoryPage
from nbdesk.gui.pages.insights_page import InsightsPage
from nbdesk.gui.pages.overview_page import OverviewPage
from nbdesk.gui.pages.page import Page
from nbdesk.gui.pages.senders_page import SendersPage
from nbdesk.gui.pages.try_page import TryPage
from nbdesk.gui.pages.welcome_page import WelcomePage
from nbdesk.gui.pages.words_page import WordsPage
from nbdesk.gui.widgets.column_resizing import ColumnSplitter
from nbdesk.gui.widgets.controls import Button, Panel, create_line_edit, create_vbox
from nbdesk.presentation.view_text import format_view_title
from nbdesk.services.search import views
from nbdesk.services.search.views import View

VIEWS_BY_COMMAND = {
    view.key: view
    for view in (
        views.REVIEW,
        views.ALL,
        views.LIKELY_SPAM,
        views.UNSURE_MAIL,
        views.LIKELY_HAM,
        views.DOUBTFUL,
    )
}
COMMANDS_REQUIRING_MAIL = ("export", "accept_all", "search")


class LibraryView(Panel):
    """Lays out the top bar, sidebar, pages and status bar of `session`, and connects their commands."""

    def __init__(self, session: Session) -> None:
        super().__init__(role="page")
        self.session = session
        self.commands = commands = CommandRegistry(self)
        self.sidebar, self.status_bar = Sidebar(session), StatusBar(session, commands)
        self.banner = Banner(self, self.status_bar)
        self.mail_page, self.welcome_page = MailPage(session, commands), WelcomePage(session, commands)
        self.pages: dict[str, Page] = {}
        self._page_factories: dict[str, Callable[[Session], Page]] = {
            "overview": partial(OverviewPage, commands=commands),
            "senders": SendersPage,
            "insights": InsightsPage,
            "words": WordsPage,
            "try": TryPage,
            "history": HistoryPage,
        }
        self.source_commands = SourceCommands(session, commands, self.sidebar, self.banner)
        self._page_stack, self._body_stack, self.splitter = (
            QStackedWidget(),
            QStackedWidget(),
            ColumnSplitter(),
        )
        self._page_stack.addWidget(self.mail_page)
        self.splitter.add_columns({"sidebar": (self.sidebar, 208)}, self._page_stack)
        self._body_stack.addWidget(self.welcome_page)
        self._body_stack.addWidget(self.splitter)
        self.setLayout(
            create_vbox(
                self._build_top_bar(),
                self._body_stack,
                self.status_bar,
                spacing=0,
                stretch_item=self._body_stack,
            )
        )

        commands.connect_handlers(
            {
                "undo": lambda: session.set_batch_undone(True),
                "redo": lambda: session.set_batch_undone(False),
                "search": self._focus_search_field,
                "export": self._open_export_dialog,
                "accept_all": self._open_accept_dialog,
                "model": lambda: ModelDialog(self, session).open(),
                "rules": lambda: RulesDialog(self, session).open(),
                "categories": lambda: CategoriesDialog(self, session).open(),
            }
            | {
                command.name: partial(self.navigate_to, command.name)
                for command in MENUS["&View"]
                if command and command.name in (*VIEWS_BY_COMMAND, *self._page_factories)
            }
        )
        self.welcome_page.import_requested.connect(
            lambda path: self.source_commands.open_import_dialog([path])
        )
        self.sidebar.entry_activated.connect(self._on_entry_activated)
        self.sidebar.itemClicked.connect(self.focus_current_page)
        self.sidebar.itemActivated.connect(self.focus_current_page)
        session.view_requested.connect(self._on_view_requested)
        session.snapshot_changed.connect(self._update_state)
        session.jobs.tasks_changed.connect(self._update_state)
        self.sidebar.activate_entry("overview")
        self._update_state()

    def _build_top_bar(self) -> QWidget:
        commands, add_menu, files_menu = self.commands, QMenu(self), QMenu(self)
        files_menu.addActions([commands["import_files"], commands["import_folder"]])
        add_menu.addActions([*files_menu.actions(), commands["add_account"]])
        self.import_button = Button("Add mail", icon="add")
        self.import_button.setMenu(add_menu)
        self.welcome_page.import_button.setMenu(files_menu)
        self.undo_button = Button("Undo", commands["undo"], icon="undo")
        self.accept_button = Button("Accept predictions…", commands["accept_all"], icon="check")
        self.export_button = Button("Export…", commands["export"], icon="export")
        refresh_button, move_button = (
            self.source_commands.sync_controller.refresh_button,
            self.source_commands.account_commands.move_button,
        )
        refresh_button.icon_name, move_button.icon_name = "refresh", "junk"
        self.search_field = create_line_edit("Search mail", "Search mail     from:   subject:   is:unsure")
        self.search_field.setClearButtonEnabled(True)
        self.search_field.textChanged.connect(self._on_search_text_changed)
        self.search_field.installEventFilter(self)
        return TopBar(
            (self.import_button, self.undo_button, refresh_button),
            self.search_field,
            (
                self.source_commands.account_commands.rescue_button,
                move_button,
                self.accept_button,
                self.export_button,
            ),
        )

    def _update_state(self) -> None:
        """Switch between the welcome page and the main layout, and enable the commands that apply."""
        snapshot, commands = self.session.snapshot, self.commands
        has_mail = bool(len(snapshot.ids))
        body = self.splitter if snapshot.contents.sources or self.session.jobs.tasks else self.welcome_page
        if body is not self._body_stack.currentWidget():
            self._body_stack.setCurrentWidget(body)
            self.focus_current_page()
        for name in COMMANDS_REQUIRING_MAIL:
            commands[name].setEnabled(has_mail)
        self.search_field.setEnabled(has_mail)
        self.undo_button.setEnabled(snapshot.contents.undo_batch_id is not None)

    def navigate_to(self, key: str) -> None:
        """Show and focus the page or view with `key`, even if the sidebar does not list that view."""
        if key in self.sidebar.entries:
            self.sidebar.activate_entry(key)
        else:
            self._on_view_requested(VIEWS_BY_COMMAND[key])
        self.focus_current_page()

    def focus_current_page(self) -> None:
        """Give keyboard focus to the visible page or, on the mail page, to the message list."""
        if self._body_stack.currentWidget() is self.welcome_page:
            self.welcome_page.setFocus()
        elif self._page_stack.currentWidget() is self.mail_page:
            self.mail_page.list_pane.focus_list()
        elif page := self._page_stack.currentWidget():
            page.setFocus()

    def _on_entry_activated(self, sidebar_entry: SidebarEntry) -> None:
        """Show the view or page of `sidebar_entry`. A page is created on first use."""
        if sidebar_entry.view:
            self._show_view(sidebar_entry.view, keep_query=sidebar_entry.view is not views.REVIEW)
            return
        if sidebar_entry.key not in self.pages:
            self.pages[sidebar_entry.key] = self._page_factories[sidebar_entry.key](self.session)
            self._page_stack.addWidget(self.pages[sidebar_entry.key])
        self._page_stack.setCurrentWidget(self.pages[sidebar_entry.key])
        self.mail_page.label_commands.set_active(False)

    def _on_view_requested(self, view: View) -> None:
        self.sidebar.select_entry(view.key)
        self._show_view(view, keep_query=False)
        self.focus_current_page()

    def _show_view(self, view: View, *, keep_query: bool) -> None:
        if not keep_query:
            self.search_field.blockSignals(True)
            self.search_field.clear()
            self.search_field.blockSignals(False)
        self._page_stack.setCurrentWidget(self.mail_page)
        self.mail_page.label_commands.set_active(True)
        self.mail_page.list_pane.show_view(view, self.search_field.text().strip())

    def _focus_search_field(self) -> None:
        self.search_field.setFocus()
        self.search_field.selectAll()

    def _on_search_text_changed(self) -> None:
        pane = self.mail_page.list_pane
        if self._page_stack.currentWidget() is not self.mail_page or pane.is_reviewing:
            self.sidebar.activate_entry(views.ALL.key)
        elif self.search_field.text().strip() != pane.query:
            self._show_view(pane.view, keep_query=True)

    @override
    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """In the search field, Enter and Down focus the results. Escape clears the field first."""
        if event.type() == QEvent.Type.KeyPress and isinstance(event, QKeyEvent):
            if event.key() == Qt.Key.Key_Escape:
                self.search_field.clear()
            if event.key() in (Qt.Key.Key_Escape, Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Down):
                self.focus_current_page()
                return True
        return False

    def _collect_scopes(self) -> dict[str, Int64s]:
        """Return the message ids that a bulk command could apply to, by scope title, narrowest first."""
        pane, scopes = self.mail_page.list_pane, {}
        page = self._page_stack.currentWidget()
        if isinstance(page, SendersPage) and (sender_message_ids := page.selected_message_ids) is not None:
            scopes["The selected senders' mail"] = sender_message_ids
        elif page is self.mail_page:
            if len(selected_ids := pane.message_list.selected_ids):
                scopes["The selection"] = selected_ids
            if not pane.is_reviewing and (pane.query or pane.view is not views.ALL):
                scopes["The search results" if pane.query else format_view_title(pane.view)] = (
                    pane.message_list.ids
                )
        return scopes | {format_view_title(views.ALL): self.session.snapshot.ids}

    def _reject_if_search_unresolved(self, consequence_text: str) -> bool:
        """Return True and report an error if the list does not show the results of the current query.

        That is the case while the query is invalid or still running. The error ends with `consequence_text`.
        """
        pane = self.mail_page.list_pane
        reason = pane.query_error or ("The search is still running." if pane.is_searching else None)
        if reason is None or self._page_stack.currentWidget() is not self.mail_page:
            return False
        self.session.jobs.error_raised.emit(UserError(f"{reason} {consequence_text}"))
        return True

    def _open_export_dialog(self) -> None:
        if not self._reject_if_search_unresolved("Nothing was exported."):
            ExportDialog(self, self.session, self._collect_scopes()).open()

    def _open_accept_dialog(self) -> None:
        if self._reject_if_search_unresolved("Nothing was accepted."):
            return
        scope_title, message_ids = next(
            scope
            for scope in self._collect_scopes().items()
            if scope[0] != "The selection" or len(scope[1]) > 1
        )
        scope_text = scope_title.lower() if scope_title.startswith("The ") else f"“{scope_title}”"
        AcceptDialog(self, self.session, message_ids, scope_text, self.mail_page.list_pane.reload_list).open()
