"""The categories dialog: linking categories to folders."""

import pytest

from nbdesk.gui.dialogs.categories_dialog import CategoriesDialog
from nbdesk.gui.dialogs.folder_move_dialog import FolderMoveDialog
from nbdesk.services.labels import labelling
from tests.gui.driver import Launch, LaunchWithMail
from tests.gui.test_live_sources import add_account
from tests.services.sync.test_category_routing import generate_topic_message, populate_category_folders
from tests.support.dovecot_user import DovecotUser
from tests.support.mail_builders import import_raw_messages
from tests.support.sync_helpers import (
    add_presorted_messages,
    find_id_by_subject,
    no_delays_or_keyring,  # noqa: F401
)


@pytest.mark.imap
def test_category_is_created_from_folder_and_routes_mail(launch: Launch, imap_user: DovecotUser) -> None:
    imap_user.add_messages("INBOX", [generate_topic_message("Bill", number) for number in (40, 41)])
    add_account(user := launch(), add_presorted_messages(populate_category_folders(imap_user)))
    user.click("Add")
    user.click_menu_item("Model", "Categories")
    dialog = user.get_dialog(CategoriesDialog)
    user.select_option(dialog.new_folder_combo, "Bills")
    user.click("Add")
    assert dialog.table.current_item[2:] == ("Bills", "Bills", 30)
    assert "it filed 100% of this category" in user.get_visible_text()
    assert "Keep it clean is off" in user.get_visible_text()
    user.click("File new mail there")
    assert list(user.session.snapshot.contents.sources[0].settings.filed_categories) == [2]
    assert user.get_sidebar_count("suggested-2") == 2 and not dialog.move_button.isVisible()

    labelling.set_labels(user.library, [find_id_by_subject(user.library, "Bill 40")], 2)
    user.wait_until_idle()
    user.click("Move 1 message there")
    assert user.get_dialog(FolderMoveDialog).folder_combo.currentText() == "Bills"
    user.click_primary_button()
    assert len(imap_user.fetch_messages("Bills")) == 31

    user.click_menu_item("Model", "Categories")
    dialog = user.get_dialog(CategoriesDialog)
    assert dialog.routing_checkbox.isChecked()
    user.select_option(dialog.folder_combo, "Trips")
    assert dialog.table.current_item[2:] == ("Bills", "Trips", 31)
    assert not dialog.routing_checkbox.isChecked()


def test_file_folder_provides_examples_but_cannot_receive_mail(launch_with_mail: LaunchWithMail) -> None:
    user = launch_with_mail(
        prepare=lambda library: import_raw_messages(
            library, [generate_topic_message("Bill", number) for number in range(12)], "bills"
        )
    )
    user.click_menu_item("Model", "Categories")
    dialog = user.get_dialog(CategoriesDialog)
    user.type_text("Energy")
    user.press_keys("Return")
    user.select_option(dialog.folder_combo, "bills")
    assert dialog.table.current_item.example_count == 12 and not dialog.routing_checkbox.isEnabled()
    assert "only in a folder of a mail account" in user.get_visible_text()


@pytest.mark.imap
def test_routing_is_configured_from_source_menu(launch: Launch, imap_user: DovecotUser) -> None:
    add_account(user := launch(), add_presorted_messages(populate_category_folders(imap_user)))
    user.click("Add")
    keys_by_title = {entry.title: key for key, entry in user.library_view.sidebar.entries.items()}
    for folder in ("Bills", "Trips", "Bills"):
        user.navigate_to(keys_by_title[folder])
        user.click_menu_item("Source", "File new mail in this folder")
        dialog = user.get_dialog(CategoriesDialog)
        assert dialog.table.current_item.folder_name == folder and dialog.routing_checkbox.isEnabled()
        user.click("Close")
    assert list(user.session.snapshot.contents.categories.values()) == ["Bills", "Trips"]
