"""GUI test driver that operates the window with mouse and keyboard events, and the launch fixtures' types."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QApplication,
    QComboBox,
    QLabel,
    QMenu,
    QWidget,
)
from pytestqt.qtbot import QtBot

from nbdesk.classifier.evidence import Evidence
from nbdesk.gui.app.library_view import LibraryView
from nbdesk.gui.app.program import Program
from nbdesk.gui.app.session import Session
from nbdesk.gui.app.sidebar import KEY_ROLE
from nbdesk.gui.app.window import MainWindow
from nbdesk.gui.dialogs.dialog import Dialog
from nbdesk.gui.mail.evidence_panel import ExplainedMessage
from nbdesk.gui.mail.mail_page import MailPage
from nbdesk.gui.pages.page import Page
from nbdesk.library.library import Library
from nbdesk.services.reading.message_loading import LoadedMessage

LEFT_BUTTON, NO_MODIFIER = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
WAIT_TIMEOUT_MS = 60_000


class GuiDriver:
    """Simulates the user of `program`. Each input method returns once the program is idle again."""

    def __init__(self, qtbot: QtBot, program: Program) -> None:
        self.qtbot, self.program = qtbot, program

    @property
    def window(self) -> MainWindow:
        assert self.program.window, "The program has no window"
        return self.program.window

    @property
    def library_view(self) -> LibraryView:
        return self.window.library_view

    @property
    def session(self) -> Session:
        return self.library_view.session

    @property
    def library(self) -> Library:
        return self.session.library

    @property
    def mail_page(self) -> MailPage:
        return self.library_view.mail_page

    @property
    def dialog(self) -> Dialog | None:
        """The topmost visible dialog, or None."""
        dialogs = self.window.findChildren(Dialog)
        return next((dialog for dialog in reversed(dialogs) if dialog.isVisible()), None)

    @property
    def top_window(self) -> QWidget:
        """The topmost visible dialog, or else the main window."""
        return self.dialog or self.window

    @property
    def opened_message(self) -> LoadedMessage:
        """The message in the reader."""
        opened_message = self.mail_page.reader.loaded_message
        assert opened_message, "The reader shows no message"
        return opened_message

    @property
    def opened_message_id(self) -> int:
        return self.opened_message.summary.id

    @property
    def explanation(self) -> ExplainedMessage:
        """The explanation in the evidence panel."""
        explanation = self.mail_page.evidence_panel.explained_message
        assert explanation, "The evidence panel shows no explanation"
        return explanation

    @property
    def verdict_evidence(self) -> Evidence:
        """The evidence for the spam verdict in the evidence panel."""
        assert self.explanation.classification, "The explanation has no verdict"
        return self.explanation.classification.evidence

    def get_dialog[D: Dialog](self, dialog_class: type[D]) -> D:
        """Return the topmost dialog, which must be an instance of `dialog_class`."""
        dialog = self.dialog
        assert isinstance(dialog, dialog_class), f"Expected {dialog_class.__name__}, got {dialog!r}"
        return dialog

    def get_page[P: Page](self, page_class: type[P]) -> P:
        """Return the instance of `page_class`. A page exists only after its first visit."""
        pages = [page for page in self.library_view.pages.values() if isinstance(page, page_class)]
        assert len(pages) == 1, f"Expected one {page_class.__name__}, got {len(pages)}"
        return pages[0]

    def get_sidebar_count(self, key: str) -> int:
        """Return the message count of the sidebar entry `key`.

        The label views have no entry before the first label, and count as 0.
        """
        entries = self.library_view.sidebar.entries
        if key in ("spam", "ham", "doubtful") and key not in entries:
            return 0
        return int(entries[key].detail_text.replace(",", ""))

    def get_visible_text(self) -> str:
        """Return the text of every visible QLabel in `top_window`, joined by newlines."""
        labels = self.top_window.findChildren(QLabel)
        return "\n".join(label.text() for label in labels if label.isVisible())

    def wait_until(self, condition: Callable[[], object]) -> None:
        """Process events until `condition` returns a true value, or fail after `WAIT_TIMEOUT_MS`."""
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=WAIT_TIMEOUT_MS)

    def wait_until_idle(self) -> None:
        """Wait until no job, sync pass or training run is pending, then activate `top_window`."""

        def is_idle() -> bool:
            QApplication.processEvents()
            session = self.session
            is_busy = (
                session.jobs.pending_count or self.window.jobs.pending_count or session.sync_service.is_busy
            )
            snapshot = session.snapshot
            is_trained = snapshot.is_model_current and snapshot.training_result.matrix is not None
            return not is_busy and snapshot is session.library.snapshot and is_trained

        self.wait_until(lambda: is_idle() and is_idle())
        self.activate_top_window()

    def activate_top_window(self) -> None:
        """Give `top_window` the keyboard focus, since the tests run without a window manager."""
        window_handle = self.top_window.windowHandle()
        if QApplication.focusWindow() is not window_handle and not QApplication.activePopupWidget():
            window_handle.requestActivate()
            self.wait_until(lambda: QApplication.focusWindow() is window_handle)

    def press_keys(self, *keys: str) -> None:
        """Send each of `keys`, such as "Ctrl+Z", to the focused widget."""
        for key in keys:
            QTest.keySequence(QApplication.focusWidget() or self.top_window, QKeySequence(key))
            self.wait_until_idle()

    def type_text(self, text: str) -> None:
        """Type `text` into the focused widget."""
        focus_widget = QApplication.focusWidget()
        assert focus_widget, "No widget has the focus"
        QTest.keyClicks(focus_widget, text)
        self.wait_until_idle()

    def click(
        self,
        target: QWidget | str,
        position: QPoint | None = None,
        modifier: Qt.KeyboardModifier = NO_MODIFIER,
    ) -> None:
        """Click `target`: a widget, or the text prefix of a visible button in `top_window`.

        `position` is in widget coordinates, and defaults to a point near the left edge.
        """
        if isinstance(target, str):
            buttons = self.top_window.findChildren(QAbstractButton)
            (target, *_) = [
                button for button in buttons if button.isVisible() and button.text().startswith(target)
            ]
        assert target.isVisible() and target.isEnabled()
        default_position = QPoint(min(10, target.width() // 2), target.height() // 2)
        QTest.mouseClick(target, LEFT_BUTTON, modifier, position or default_position)
        self.wait_until_idle()

    def click_primary_button(self) -> None:
        """Click the primary button of the topmost dialog."""
        self.click(self.get_dialog(Dialog).accept_button)

    def click_row(
        self,
        view: QAbstractItemView,
        row: int,
        column: int = 0,
        modifier: Qt.KeyboardModifier = NO_MODIFIER,
    ) -> None:
        """Scroll `view` to the cell at `row` and `column`, and click it."""
        index = view.model().index(row, column)
        view.scrollTo(index)
        self.click(view.viewport(), view.visualRect(index).center(), modifier)

    def click_popup_item(self, *prefixes: str) -> None:
        """Click an item of the open popup menu. `prefixes` has one text prefix per menu level."""
        menu: object = QApplication.activePopupWidget()
        for prefix in prefixes:
            assert isinstance(menu, QMenu)
            (action, *_) = [
                action for action in menu.actions() if action.isVisible() and action.text().startswith(prefix)
            ]
            assert action.isEnabled(), prefix
            QTest.mouseClick(menu, LEFT_BUTTON, NO_MODIFIER, menu.actionGeometry(action).center())
            if isinstance(menu := action.menu(), QMenu):
                self.wait_until(menu.isVisible)
        self.wait_until_idle()

    def click_menu_item(self, title: str, *prefixes: str) -> None:
        """Open the menu `title` of the menu bar, and click the item at `prefixes`."""
        menu_bar = self.window.menuBar()
        (action,) = [action for action in menu_bar.actions() if action.text().replace("&", "") == title]
        QTest.mouseClick(menu_bar, LEFT_BUTTON, NO_MODIFIER, menu_bar.actionGeometry(action).center())
        self.click_popup_item(*prefixes)

    def select_option(self, combo_box: QComboBox, prefix: str) -> None:
        """Select the first item of `combo_box` whose text starts with `prefix`, with the keyboard."""
        combo_box.setFocus()
        QTest.keyClick(combo_box, Qt.Key.Key_Home)
        while not combo_box.currentText().startswith(prefix):
            assert combo_box.currentIndex() < combo_box.count() - 1, prefix
            QTest.keyClick(combo_box, Qt.Key.Key_Down)
        self.wait_until_idle()

    def navigate_to(self, key: str) -> None:
        """Click the sidebar entry `key`."""
        sidebar = self.library_view.sidebar
        items = sidebar.findItems("", Qt.MatchFlag.MatchContains | Qt.MatchFlag.MatchRecursive)
        (item,) = [item for item in items if item.data(0, KEY_ROLE) == key]
        sidebar.scrollToItem(item)
        self.click(sidebar.viewport(), sidebar.visualItemRect(item).center())

    def drop_files(self, *paths: Path, target: QWidget | None = None) -> None:
        """Drag and drop `paths` on `target`, or by default on the main window."""
        target = target or self.window
        mime_data = QMimeData()
        mime_data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        for event_class in (QDragEnterEvent, QDropEvent):
            event = event_class(
                QPointF(300, 300), Qt.DropAction.CopyAction, mime_data, LEFT_BUTTON, NO_MODIFIER
            )
            QApplication.sendEvent(target, event)
        self.wait_until_idle()

    def quit_program(self) -> None:
        """Quit, and wait until every library is closed."""
        self.program.shut_down()


class Launch(Protocol):
    """The type of the `launch` fixture."""

    def __call__(self, path: Path | None = None) -> GuiDriver: ...


class LaunchWithMail(Protocol):
    """The type of the `launch_with_mail` fixture."""

    def __call__(
        self,
        message_count: int = 90,
        labelled_count: int = 30,
        prepare: Callable[[Library], object] | None = None,
    ) -> GuiDriver: ...
