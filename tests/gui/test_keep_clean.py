"""Keep it clean in the window and in the tray."""

import gc
import os
import subprocess
import weakref
from collections.abc import Callable

import pytest
from PySide6.QtCore import QCoreApplication, QEvent, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QSystemTrayIcon

from nbdesk.gui.app import autostart
from nbdesk.gui.app.single_instance import activate_running_instance
from nbdesk.gui.app.tray import TrayIcon
from nbdesk.gui.dialogs.keep_clean_dialog import KeepCleanDialog
from nbdesk.gui.pages.history_page import HistoryPage
from nbdesk.gui.pages.overview_page import OverviewPage
from nbdesk.network.imap import idle
from tests.cli.command import build_command_line
from tests.gui.driver import GuiDriver, Launch, LaunchWithMail
from tests.gui.test_live_sources import add_account
from tests.support.dovecot_user import DovecotUser
from tests.support.mail_builders import generate_message
from tests.support.sync_helpers import (
    add_presorted_messages,
    find_id_by_subject,
    no_delays_or_keyring,  # noqa: F401
)

pytestmark = pytest.mark.imap


@pytest.fixture
def notifications(monkeypatch: pytest.MonkeyPatch) -> list[str]:
    """Simulate a system tray, and return the list that collects its notification texts."""
    notification_texts: list[str] = []
    monkeypatch.setattr(QSystemTrayIcon, "isSystemTrayAvailable", staticmethod(lambda: True))
    monkeypatch.setattr(TrayIcon, "showMessage", lambda _, title, text, icon: notification_texts.append(text))
    monkeypatch.setattr(idle, "IDLE_RENEWAL_SECONDS", 0.3)
    return notification_texts


def launch_with_keep_clean(launch: Launch, imap_user: DovecotUser) -> GuiDriver:
    """Start nbdesk, add `imap_user` with presorted mail, and enable Keep it clean and autostart."""
    user = launch()
    add_account(user, add_presorted_messages(imap_user))
    user.click("Add")
    user.click("Turn on")
    assert "it would have moved 1." in user.get_visible_text()
    assert user.get_dialog(KeepCleanDialog).message_picker.message_list.ids.tolist() == [
        find_id_by_subject(user.library, "Offer 150")
    ]
    user.click("Start nbdesk when")
    user.click("Turn on, and leave")
    return user


def deliver_messages(imap_user: DovecotUser, folder: str, *numbers: int) -> None:
    """Append the generated messages `numbers` to `folder` on the server."""
    with imap_user.open_client() as client:
        for number in numbers:
            client.append(folder, generate_message(number))


def fetch_junk_count(imap_user: DovecotUser) -> int:
    """Return the number of messages in Junk on the server."""
    with imap_user.open_client() as client:
        return client.select_folder("Junk", readonly=True)[b"EXISTS"]


def click_tray_item(user: GuiDriver, text: str) -> None:
    """Click the tray menu item `text`."""
    menu = user.program.tray_icon.context_menu
    menu.show()
    (action,) = [action for action in menu.actions() if action.text() == text]
    QTest.mouseClick(menu, Qt.MouseButton.LeftButton, pos=menu.actionGeometry(action).center())


@pytest.mark.parametrize("hidden_capabilities", [[], ["IDLE"]], ids=["idle", "polling"])
def test_new_spam_is_moved_and_history_reverts_it(
    launch: Launch,
    create_imap_user: Callable[..., DovecotUser],
    monkeypatch: pytest.MonkeyPatch,
    hidden_capabilities: list[str],
) -> None:
    monkeypatch.setattr(idle, "POLL_INTERVAL_SECONDS", 0.3)
    monkeypatch.setattr(QSystemTrayIcon, "isSystemTrayAvailable", staticmethod(lambda: False))
    user = launch_with_keep_clean(launch, imap_user := create_imap_user(without=hidden_capabilities))
    assert "Keep it clean is on" in user.get_visible_text() and autostart.is_enabled()
    deliver_messages(imap_user, "INBOX", 153, 154)
    card = user.get_page(OverviewPage).keep_clean_card
    user.wait_until(card.moved_link.isVisible)
    user.click("1 message moved to Junk")
    assert user.mail_page.message_list.ids.tolist() == [find_id_by_subject(user.library, "Offer 153")]
    assert fetch_junk_count(imap_user) == 51
    user.navigate_to("history")
    table = user.get_page(HistoryPage).table
    user.click_row(table, [history_row.origin_name for history_row in table.items].index("Keep it clean"))
    user.click("Take back")
    user.press_keys("F5")
    assert fetch_junk_count(imap_user) == 50
    user.click_menu_item("Source", "Keep it clean")
    user.click("Turn off")
    deliver_messages(imap_user, "INBOX", 156)
    user.press_keys("F5")
    assert fetch_junk_count(imap_user) == 50 and not autostart.is_enabled()


def test_exceeded_move_rate_asks_for_confirmation(launch: Launch, imap_user: DovecotUser) -> None:
    user = launch_with_keep_clean(launch, imap_user)
    deliver_messages(imap_user, "INBOX", *range(300, 390, 3))
    user.wait_until(lambda: "unusually much new mail" in user.get_visible_text())
    user.press_keys("F5")
    user.click("Look at it")
    user.click("Leave out")
    assert fetch_junk_count(imap_user) < 75
    user.click("Go on, and move")
    user.wait_until(lambda: fetch_junk_count(imap_user) == 79)


@pytest.mark.qt_log_ignore(".*systemTrayWindowChanged", extend=True)
def test_sync_continues_in_tray_and_notifies(
    launch: Launch, imap_user: DovecotUser, notifications: list[str]
) -> None:
    user = launch_with_keep_clean(launch, imap_user)
    library_path, program, ended_signals = user.library.path, user.program, []
    program.exit_requested.connect(lambda: ended_signals.append(True))
    user.window.close()
    assert (program.window, ended_signals, program.tray_icon.isVisible()) == (None, [], True)
    deliver_messages(imap_user, "INBOX", 153)
    user.wait_until(lambda: fetch_junk_count(imap_user) == 51)
    click_tray_item(user, "Pause")
    deliver_messages(imap_user, "INBOX", 156)
    deliver_messages(imap_user, "Junk", 157)
    user.wait_until(lambda: "1 new message in Junk looks wanted." in notifications)
    assert fetch_junk_count(imap_user) == 52
    assert activate_running_instance(library_path)
    user.wait_until(lambda: program.window)
    user.wait_until_idle()
    user.click("Resume")
    user.wait_until(lambda: fetch_junk_count(imap_user) == 53)
    card = user.get_page(OverviewPage).keep_clean_card
    user.wait_until(lambda: card.moved_link.text() == "2 messages moved to Junk")
    assert card.ham_in_junk_link.text() == "1 wanted message turned up in Junk"
    click_tray_item(user, "Quit")
    assert ended_signals


def test_second_launch_restores_existing_window(launch_with_mail: LaunchWithMail) -> None:
    user = launch_with_mail()
    user.window.showMinimized()
    process = subprocess.run(
        build_command_line(user.library.path), env=os.environ | {"QT_QPA_PLATFORM": "offscreen"}, timeout=60
    )
    assert process.returncode == 0
    user.wait_until(lambda: not user.window.isMinimized())


@pytest.mark.qt_log_ignore(".*systemTrayWindowChanged", extend=True)
def test_closing_window_releases_feature_matrix(
    launch: Launch, imap_user: DovecotUser, notifications: list[str]
) -> None:
    user = launch_with_keep_clean(launch, imap_user)
    for key in ("all", "senders", "words", "insights", "review"):
        user.navigate_to(key)
    matrix_reference = weakref.ref(user.session.snapshot.training_result.matrix)
    user.window.close()

    def is_released() -> bool:
        QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        gc.collect()
        return matrix_reference() is None

    user.wait_until(is_released)
