"""Each account's Keep it clean state in the window and the tray, and closing the window without a tray."""

from collections.abc import Callable

import pytest
from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QApplication, QSystemTrayIcon

from nbdesk.gui.app import program as program_module
from nbdesk.gui.app.program import Program
from nbdesk.gui.dialogs.dialog import Dialog
from nbdesk.gui.pages.overview_page import OverviewPage
from tests.gui.driver import GuiDriver, Launch
from tests.gui.test_keep_clean import launch_with_keep_clean
from tests.gui.test_live_sources import add_account, submit_login_form
from tests.support.dovecot_user import DovecotUser
from tests.support.mail_builders import generate_message
from tests.support.sync_helpers import no_delays_or_keyring  # noqa: F401

pytestmark = [pytest.mark.imap, pytest.mark.qt_log_ignore(".*systemTrayWindowChanged", extend=True)]


@pytest.fixture(autouse=True)
def set_tray_available(monkeypatch: pytest.MonkeyPatch) -> Callable[[bool], None]:
    """Hide the system tray, and return a function that sets its availability."""

    def set_available(is_available: bool) -> None:
        monkeypatch.setattr(QSystemTrayIcon, "isSystemTrayAvailable", staticmethod(lambda: is_available))

    set_available(False)
    return set_available


def send_close_request(user: GuiDriver) -> None:
    """Deliver the event that the window manager's close button causes."""
    QApplication.sendEvent(user.window.windowHandle(), QCloseEvent())


def test_signed_out_account_is_reported_everywhere_until_sign_in(
    launch: Launch, imap_user: DovecotUser
) -> None:
    user = launch_with_keep_clean(launch, imap_user)
    user.quit_program()
    user = launch(user.library.path)
    user.wait_until(lambda: "The account is signed out" in user.get_visible_text())
    assert "is on" not in user.get_visible_text() and "signed out" in user.program.tray_icon.toolTip()
    user.click_menu_item("Source", "Keep it clean")
    assert "The account is signed out" in user.get_visible_text()
    user.click("Sign in")
    user.type_text(imap_user.password)
    user.press_keys("Return")
    user.wait_until(lambda: "Keep it clean is on" in user.get_visible_text())
    assert user.program.tray_icon.toolTip().endswith("Keep it clean is on.")


def test_second_account_has_its_own_state_and_remedy(
    launch: Launch, create_imap_user: Callable[..., DovecotUser]
) -> None:
    user = launch_with_keep_clean(launch, create_imap_user())
    (second_imap_user := create_imap_user()).add_messages("INBOX", [generate_message(400)])
    user.click_menu_item("File", "Add a mail account")
    submit_login_form(user, second_imap_user.account, second_imap_user.password)
    user.click("Add")
    user.navigate_to("overview")
    card = user.get_page(OverviewPage).keep_clean_card
    tooltip_lines = user.program.tray_icon.toolTip().split("\n")
    assert card.title_label.text() == "Keep it clean"
    assert [line.rpartition(" ")[2] for line in tooltip_lines] == ["on.", "off."]
    user.click("Turn on")
    assert second_imap_user.account.user in user.get_dialog(Dialog).windowTitle()


def test_account_without_a_model_is_waiting(launch: Launch, imap_user: DovecotUser) -> None:
    imap_user.add_messages("INBOX", [generate_message(1)])
    user = launch()
    add_account(user, imap_user)
    user.click("Add")
    user.navigate_to("overview")
    user.click("Turn on")
    user.click("Turn on")
    assert "Keep it clean is waiting" in user.get_visible_text()
    user.click("Teach it in Review")
    assert user.mail_page.isVisible() and user.mail_page.list_pane.is_reviewing


def test_closing_without_a_tray_asks_first(launch: Launch, imap_user: DovecotUser) -> None:
    user = launch_with_keep_clean(launch, imap_user)
    send_close_request(user)
    user.wait_until_idle()
    assert "Closing stops Keep it clean" in user.get_visible_text()
    user.press_keys("Return")
    assert user.window.isVisible() and not user.dialog
    send_close_request(user)
    with user.qtbot.waitSignal(user.program.exit_requested):
        user.get_dialog(Dialog).accept_button.click()


@pytest.mark.parametrize("cause", ["quit", "close_all_windows", "logout"])
def test_quit_and_logout_are_not_blocked(
    launch: Launch, imap_user: DovecotUser, monkeypatch: pytest.MonkeyPatch, cause: str
) -> None:
    user = launch_with_keep_clean(launch, imap_user)
    with user.qtbot.waitSignal(user.program.exit_requested):
        if cause == "quit":
            send_close_request(user)
            user.program.quit()
        elif cause == "close_all_windows":
            QApplication.closeAllWindows()
        else:
            monkeypatch.setattr(QApplication, "isSavingSession", lambda _: True)
            send_close_request(user)
    assert not user.window.isVisible()


def test_tray_that_starts_later_gets_the_icon(
    launch: Launch,
    imap_user: DovecotUser,
    set_tray_available: Callable[[bool], None],
    monkeypatch: pytest.MonkeyPatch,
) -> None:
    user = launch_with_keep_clean(launch, imap_user)
    assert not user.program.tray_icon.isVisible()
    set_tray_available(True)
    user.wait_until(user.program.tray_icon.isVisible)
    user.quit_program()

    set_tray_available(False)
    monkeypatch.setattr(program_module, "TRAY_TIMEOUT_MS", 5000)
    user.program = Program(user.library.path)
    user.program.start_background_worker()
    user.wait_until(lambda: "signed out" in user.program.tray_icon.toolTip())
    set_tray_available(True)
    user.wait_until(user.program.tray_icon.isVisible)
    assert user.program.window is None
    set_tray_available(False)
    user.wait_until(lambda: user.program.window)
    user.wait_until_idle()
