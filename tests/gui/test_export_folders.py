"""Exporting a mailbox with its folder structure from the export dialog."""

from collections.abc import Callable
from pathlib import Path

import pytest

from nbdesk.core.enums import Label
from nbdesk.gui.dialogs.export_dialog import ExportDialog
from nbdesk.library.library import Library
from nbdesk.services.importing.file_import import import_paths
from nbdesk.services.labels import labelling
from tests.gui.driver import GuiDriver, Launch
from tests.support.mail_builders import generate_message, write_mbox


@pytest.fixture
def user(launch: Launch, tmp_path: Path) -> GuiDriver:
    """Start nbdesk on an Inbox with four spam messages, of which one is labelled."""
    write_mbox(
        tmp_path / "in" / "Inbox",
        [generate_message(number) for number in range(150) if number % 3 or number < 12],
    )
    write_mbox(tmp_path / "in" / "Junk", map(generate_message, range(12, 150, 3)))
    with Library(tmp_path / "mail.nbdesk") as library:
        import_paths(library, [tmp_path / "in"])
        labelling.set_labels(library, [1], Label.SPAM)
    return launch(tmp_path / "mail.nbdesk")


@pytest.mark.parametrize(("should_move_spam", "expected_junk_count"), [(True, 47), (False, 46)])
def test_mailbox_export_keeps_folders(
    user: GuiDriver,
    tmp_path: Path,
    stub_file_dialogs: Callable[[Path], None],
    should_move_spam: bool,
    expected_junk_count: int,
) -> None:
    stub_file_dialogs(tmp_path / "out")
    user.click("Export")
    assert "1 message will change folder" in user.get_visible_text()
    assert "not accepted yet would move 3." in user.get_visible_text()
    if not should_move_spam:
        user.click("Put spam in Junk")
    user.click_primary_button()
    message_counts = {
        path.name: path.read_text().count("\nSubject:") for path in (tmp_path / "out").iterdir()
    }
    assert message_counts == {"Inbox": 150 - expected_junk_count, "Junk": expected_junk_count}


def test_table_formats_require_export_without_folders(user: GuiDriver) -> None:
    user.click("Export")
    user.click("All mail, without folders: 150")
    format_box = user.get_dialog(ExportDialog).format_combo
    user.select_option(format_box, "CSV")
    user.click("The sorted mailbox")
    assert "Clean and spam apart" not in user.get_visible_text()
    assert (format_box.value, format_box.count()) == ("mbox", 3)


def test_confirmed_verdict_group_offers_export(user: GuiDriver) -> None:
    user.click("Look through them")
    user.click("Confirm")
    user.click("Export the sorted mailbox")
    assert "4 messages will change folder" in user.get_visible_text()


def test_empty_search_in_verdict_group_extends_to_all_mail(user: GuiDriver) -> None:
    user.click("Look through them")
    user.library_view.search_field.setText("subject:note")
    user.wait_until(lambda: "Nothing in Spam in your mail matches" in user.get_visible_text())
    user.click("Search all mail")
    user.wait_until(lambda: len(user.mail_page.message_list.ids) == 100)
