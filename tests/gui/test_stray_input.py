"""Controls keep their positions, and stray key presses move no mail."""

import pytest
from PySide6.QtCore import QPoint, QRect
from PySide6.QtWidgets import QAbstractButton, QLineEdit, QWidget

from nbdesk.gui.dialogs.folder_move_dialog import MAX_ENTER_MOVE_COUNT, FolderMoveDialog
from nbdesk.gui.pages.senders_page import SendersPage
from tests.gui.driver import GuiDriver, Launch, LaunchWithMail
from tests.gui.test_live_sources import add_account
from tests.support.dovecot_user import DovecotUser
from tests.support.mail_builders import generate_message
from tests.support.sync_helpers import (
    add_presorted_messages,
    find_id_by_subject,
    no_delays_or_keyring,  # noqa: F401
)


def get_control_rects(parent: QWidget) -> dict[QWidget, QRect]:
    """Return the window-relative geometry of each visible button and line edit in `parent`."""
    controls = [*parent.findChildren(QAbstractButton), *parent.findChildren(QLineEdit)]
    return {
        control: QRect(control.mapTo(parent.window(), QPoint()), control.size())
        for control in controls
        if control.isVisible()
    }


def assert_controls_unmoved(parent: QWidget, previous_rects: dict[QWidget, QRect]) -> None:
    current_rects = get_control_rects(parent)
    assert {control: current_rects[control] for control in previous_rects} == previous_rects


def launch_with_inbox(launch: Launch, imap_user: DovecotUser, message_count: int) -> GuiDriver:
    """Start nbdesk in All mail, on an account with `message_count` messages in its Inbox."""
    imap_user.add_messages("INBOX", map(generate_message, range(message_count)))
    user = launch()
    add_account(user, imap_user)
    user.click("Add")
    user.navigate_to("all")
    return user


@pytest.mark.imap
def test_rescue_button_appears_without_moving_top_bar_controls(
    launch: Launch, imap_user: DovecotUser
) -> None:
    user = launch()
    top_bar = user.library_view.search_field.parent()
    previous_rects = get_control_rects(top_bar)
    add_account(user, add_presorted_messages(imap_user))
    user.click("Add")
    assert_controls_unmoved(top_bar, previous_rects)
    user.navigate_to("all")
    previous_rects = get_control_rects(top_bar)
    user.click_row(
        user.mail_page.message_list,
        user.mail_page.message_list.find_index(find_id_by_subject(user.library, "Offer 3")),
    )
    user.press_keys("H")
    assert user.library_view.source_commands.account_commands.rescue_button.isVisible()
    assert_controls_unmoved(top_bar, previous_rects)


def test_banner_moves_no_control(launch_with_mail: LaunchWithMail) -> None:
    user = launch_with_mail()
    previous_rects, banner = get_control_rects(user.library_view), user.library_view.banner
    banner.show_message("A long status message. " * 12, {"Show": banner.hide})
    user.wait_until_idle()
    assert_controls_unmoved(user.library_view, previous_rects)
    user.window.resize(1000, 600)
    user.wait_until_idle()
    assert user.library_view.rect().contains(banner.geometry())
    user.click("Dismiss")
    assert not banner.isVisible()


def test_selecting_senders_moves_no_control(launch_with_mail: LaunchWithMail) -> None:
    user = launch_with_mail()
    user.navigate_to("senders")
    page = user.get_page(SendersPage)
    user.press_keys("Ctrl+A")
    previous_rects = get_control_rects(page)
    page.archive_button.setText("Archive 1,101…")
    user.wait_until_idle()
    assert_controls_unmoved(page, previous_rects)


@pytest.mark.imap
@pytest.mark.parametrize("shortcut", ["Y", "M"])
def test_enter_and_space_do_not_confirm_a_large_move(
    launch: Launch, imap_user: DovecotUser, shortcut: str
) -> None:
    message_count = MAX_ENTER_MOVE_COUNT + 1
    user = launch_with_inbox(launch, imap_user, message_count)
    user.press_keys("Ctrl+A", shortcut, "Space", "Return", "Enter")
    assert len(imap_user.fetch_messages("INBOX")) == message_count
    dialog = user.get_dialog(FolderMoveDialog)
    user.select_option(dialog.folder_combo, "A new folder")
    user.type_text("Old")
    previous_rects = get_control_rects(dialog)
    user.press_keys("Return")
    assert len(imap_user.fetch_messages("INBOX")) == message_count
    dialog.message_list.setFocus()
    user.press_keys("Del", "Del")
    assert_controls_unmoved(dialog, previous_rects)
    user.click(f"Move {message_count - 2} messages")
    assert len(imap_user.fetch_messages("Old")) == message_count - 2


@pytest.mark.imap
def test_enter_confirms_a_small_move_unless_text_was_typed(launch: Launch, imap_user: DovecotUser) -> None:
    user = launch_with_inbox(launch, imap_user, 3)
    user.press_keys("Ctrl+A", *"MONEY", "Return")
    assert len(imap_user.fetch_messages("INBOX")) == 3
    user.press_keys("Escape", "Y", "Return")
    assert len(imap_user.fetch_messages("Archive")) == 3
