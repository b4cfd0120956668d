"""Watched sources and IMAP accounts in the window, and the account helpers of the GUI tests."""

import shutil
from collections import Counter
from pathlib import Path

import pytest
from PySide6.QtWidgets import QLineEdit

from nbdesk.core.enums import Label, LabelOrigin
from nbdesk.gui.dialogs.account_dialog import AccountDialog
from nbdesk.gui.dialogs.dialog import Dialog
from nbdesk.gui.dialogs.folder_move_dialog import FolderMoveDialog
from nbdesk.gui.dialogs.move_dialog import MoveDialog
from nbdesk.gui.pages.history_page import HistoryPage
from nbdesk.network.imap.account import Account
from nbdesk.services.labels import labelling
from nbdesk.services.search import views
from tests.gui.driver import GuiDriver, Launch, LaunchWithMail
from tests.support.dovecot_user import DovecotUser, ServerMessage
from tests.support.mail_builders import (
    build_message,
    generate_message,
    get_labels_by_id,
    write_generated_mbox,
)
from tests.support.sync_helpers import (
    append_to_mbox,
    find_id_by_subject,
    memory_keyring,  # noqa: F401
    no_delays_or_keyring,  # noqa: F401
)


def trigger_sync_timer(user: GuiDriver) -> None:
    """Advance the scheduler's clock by an hour, and fire the sync timer."""
    controller = user.library_view.source_commands.sync_controller
    advanced_time = controller.scheduler.clock() + 3600
    controller.scheduler.clock = lambda: advanced_time
    controller.tick_timer.timeout.emit()
    user.wait_until_idle()


def set_field_text(user: GuiDriver, field: QLineEdit, text: str) -> None:
    """Replace the content of `field` by typing `text`."""
    user.click(field)
    user.press_keys("Ctrl+A")
    user.type_text(text)


def add_account(user: GuiDriver, imap_user: DovecotUser) -> AccountDialog:
    """Open the account dialog and log in as `imap_user`. Return the dialog, with Add not yet clicked."""
    user.click("Add a mail account")
    return submit_login_form(user, imap_user.account, imap_user.password)


def submit_login_form(user: GuiDriver, account: Account, password: str) -> AccountDialog:
    """Enter `account` and `password` in the open account dialog, press Return, and return the dialog."""
    dialog = user.get_dialog(AccountDialog)
    set_field_text(user, dialog.login_form.host_edit, account.host)
    set_field_text(user, dialog.login_form.port_edit, str(account.port))
    set_field_text(user, dialog.login_form.user_edit, account.user)
    set_field_text(user, dialog.login_form.password_edit, password)
    set_field_text(user, dialog.login_form.ca_file_edit, str(account.ca_file))
    user.press_keys("Return")
    return dialog


def get_folder_counts(user: GuiDriver) -> dict[str, int]:
    """Return the sidebar's message counts by folder title."""
    return {
        entry.title: int(entry.detail_text)
        for entry in user.library_view.sidebar.entries.values()
        if entry.parent_key
    }


def test_watching_imports_new_mail_without_changing_selection(launch: Launch, tmp_path: Path) -> None:
    inbox = write_generated_mbox(tmp_path / "mail" / "Inbox", 6)
    junk = write_generated_mbox(tmp_path / "mail" / "Junk", 1, 30)
    user = launch()
    refresh_button = user.library_view.source_commands.sync_controller.refresh_button
    assert not refresh_button.isVisible()
    user.drop_files(inbox.parent)
    user.click("Give labels anyway")
    user.click("As the folders suggest")
    user.click("Keep watching")
    assert "learn from the mail that you move" in user.get_visible_text()
    user.click("Import")
    user.click("Dismiss")
    user.navigate_to("all")
    listed_ids, opened_id, task_signals = user.mail_page.message_list.ids.tolist(), user.opened_message_id, []
    user.session.jobs.tasks_changed.connect(lambda: task_signals.append(1))
    trigger_sync_timer(user)
    assert user.library_view.status_bar.message_label.text() == ""

    append_to_mbox(inbox, build_message("Newest", date="1 Dec 2026 10:00:00 +0000"))
    trigger_sync_timer(user)
    append_to_mbox(junk, generate_message(33))
    user.click(refresh_button)
    assert (user.get_sidebar_count("all"), user.library_view.status_bar.message_label.text()) == (
        9,
        "mail: 1 new message",
    )
    assert user.mail_page.message_list.ids.tolist()[:7] == listed_ids
    assert user.opened_message_id == opened_id
    assert task_signals == []
    assert get_labels_by_id(user.library) == {7: (Label.SPAM, LabelOrigin.IMPORT)}

    shutil.move(inbox.parent, tmp_path / "away")
    trigger_sync_timer(user)
    assert "is not there just now" in user.get_visible_text()
    user.press_keys("S")
    trigger_sync_timer(user)
    assert "is not there" not in user.get_visible_text() and not user.library_view.banner.isVisible()
    shutil.move(tmp_path / "away", inbox.parent)
    user.quit_program()

    append_to_mbox(inbox, generate_message(7))
    user = launch()
    assert user.get_sidebar_count("all") == 10
    user.click_menu_item("Source", "Watch for new mail")
    append_to_mbox(inbox, generate_message(8))
    trigger_sync_timer(user)
    assert user.get_sidebar_count("all") == 10
    assert not user.library_view.source_commands.sync_controller.refresh_button.isVisible()
    user.click_menu_item("Source", "Watch for new mail")
    assert user.get_sidebar_count("all") == 11


@pytest.mark.imap
def test_account_spam_move_is_reverted_after_restart(launch: Launch, imap_user: DovecotUser) -> None:
    def fetch_server_contents() -> list[Counter[ServerMessage]]:
        return [Counter(imap_user.fetch_messages(name).values()) for name in ("INBOX", "Junk")]

    imap_user.add_messages("INBOX", map(generate_message, range(9)))
    imap_user.add_messages("Junk", map(generate_message, (10, 12)))
    original_contents, user = fetch_server_contents(), launch()
    add_account(user, imap_user)
    assert "forgets it when you quit" in user.get_visible_text()
    user.click("Add")
    assert get_folder_counts(user) == {"Inbox": 9, "Junk": 2}
    assert user.get_sidebar_count("spam") == 0
    assert fetch_server_contents() == original_contents

    spam_ids = [find_id_by_subject(user.library, f"Offer {number}") for number in (0, 3, 6)]
    labelling.set_labels(user.library, spam_ids, Label.SPAM)
    user.click("Move spam to Junk")
    assert sorted(user.get_dialog(MoveDialog).message_list.ids) == spam_ids
    user.click("Leave out")
    assert fetch_server_contents() == original_contents
    user.click("Move 2 messages")
    assert get_folder_counts(user) == {"Inbox": 7, "Junk": 4}
    assert [messages.total() for messages in fetch_server_contents()] == [7, 4]
    user.press_keys("Ctrl+Z")
    assert user.get_sidebar_count("spam") == 0 and fetch_server_contents()[1].total() == 4
    user.quit_program()

    user = launch()
    assert user.dialog is None and "is needed" in user.get_visible_text()
    user.navigate_to("history")
    table = user.get_page(HistoryPage).table
    user.click_row(table, [history_row.move is not None for history_row in table.items].index(True))
    user.click("Take back")
    user.type_text(imap_user.password)
    user.press_keys("Return")
    assert (get_folder_counts(user), fetch_server_contents()) == ({"Inbox": 9, "Junk": 2}, original_contents)
    assert table.current_item.is_undone

    labelling.set_labels(user.library, [find_id_by_subject(user.library, "Note 10")], Label.HAM)
    user.wait_until_idle()
    user.click("Rescue")
    user.click("Cancel")
    user.navigate_to(views.LOST_MAIL.key)
    user.click("Move it to the Inbox")
    user.click("Move 1 message")
    assert [messages.total() for messages in fetch_server_contents()] == [10, 1]


@pytest.mark.imap
@pytest.mark.usefixtures("memory_keyring")
def test_account_dialog_reports_failures_and_reopens(launch: Launch, imap_user: DovecotUser) -> None:
    imap_user.add_messages("Entwürfe", [generate_message(1)])
    user = launch()
    dialog = add_account(user, imap_user)
    assert "kept in the system keyring" in user.get_visible_text()
    for field, invalid_text, expected_error in [
        (dialog.login_form.password_edit, "wrong", "did not accept the password"),
        (dialog.login_form.ca_file_edit, " ", "cannot be trusted"),
    ]:
        valid_text = field.text()
        set_field_text(user, field, invalid_text)
        user.click("Test connection")
        assert expected_error in user.get_visible_text() and not dialog.accept_button.isEnabled()
        set_field_text(user, field, valid_text)
    user.click("Test connection")
    user.click("Add")
    user.quit_program()

    user = launch()
    user.click_menu_item("Source", "Account settings")
    user.click("Entwürfe")
    user.click("Save")
    assert get_folder_counts(user) == {"Entwürfe": 1, "Inbox": 0, "Junk": 0}


@pytest.mark.imap
def test_selection_is_moved_to_new_folder_and_reverted(launch: Launch, imap_user: DovecotUser) -> None:
    imap_user.add_messages("INBOX", map(generate_message, range(5)))
    user = launch()
    add_account(user, imap_user)
    user.click("Add")
    user.navigate_to("all")
    user.press_keys("Ctrl+A")
    user.click("File")
    user.click_popup_item("Move to a folder")
    user.click("Leave out")
    user.select_option(user.get_dialog(FolderMoveDialog).folder_combo, "A new folder")
    assert not user.get_dialog(Dialog).accept_button.isEnabled()
    user.type_text("Bills")
    user.press_keys("Return")
    assert get_folder_counts(user) == {"Inbox": 1, "Bills": 4, "Junk": 0}
    user.click("Take back")
    assert len(imap_user.fetch_messages("INBOX")) == 5


def test_moving_mail_in_files_offers_export(launch_with_mail: LaunchWithMail) -> None:
    user = launch_with_mail()
    user.press_keys("Y")
    assert "never changes your files" in user.get_visible_text()
    user.click("Export")
    assert user.get_dialog(Dialog).windowTitle().startswith("Export")
