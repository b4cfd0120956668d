"""The import preview's prompt for dates whose day and month order is ambiguous."""

import zipfile
from pathlib import Path

from PySide6.QtWidgets import QRadioButton

from nbdesk.gui.dialogs.import_dialog import ImportDialog
from nbdesk.services.reading.message_records import iter_records
from tests.gui.driver import GuiDriver, Launch


def build_csv(date: str, text: str = "Under the mat") -> str:
    """Return a CSV table with one message that has `date` and the body `text`."""
    return f"Date,Subject,Body\n{date},Keys,{text}\n"


def get_message_dates(user: GuiDriver) -> list[str]:
    """Return each message's date as YYYY-MM-DD, or an empty string if it has none."""
    snapshot = user.library.refresh_snapshot()
    return [(record["date"] or "")[:10] for record in iter_records(user.library, snapshot, snapshot.ids)]


def get_checked_dates(user: GuiDriver) -> list[str]:
    """Return the texts of the checked date options in the import dialog."""
    buttons = user.get_dialog(ImportDialog).date_order_panel.findChildren(QRadioButton)
    return [button.text() for button in buttons if button.isVisible() and button.isChecked()]


def test_date_order_is_chosen_per_file_and_persists(launch: Launch, tmp_path: Path) -> None:
    (mail_directory := tmp_path / "mail").mkdir()
    (mail_directory / "a.csv").write_text(build_csv("03/04/2024"))
    (mail_directory / "b.csv").write_text(build_csv("27/03/2024"))
    with zipfile.ZipFile(mail_directory / "c.zip", "w") as archive:
        archive.writestr("c.csv", build_csv("5/6/2024"))
    user = launch()
    user.drop_files(mail_directory)
    assert "Which day is “03/04/2024” in a.csv?" in user.get_visible_text()
    assert get_checked_dates(user) == []
    user.click("3 April 2024")
    assert not user.get_dialog(ImportDialog).accept_button.isEnabled()
    user.click("6 May 2024")
    user.click("Import")
    assert sorted(get_message_dates(user)) == ["2024-03-27", "2024-04-03", "2024-05-06"]

    user.drop_files(mail_directory)
    assert sorted(get_checked_dates(user)) == ["3 April 2024", "6 May 2024"]
    user.click("4 March 2024")
    user.click("Import")
    assert sorted(get_message_dates(user)) == ["2024-03-04", "2024-03-27", "2024-05-06"]


def test_many_files_share_one_date_prompt(launch: Launch, tmp_path: Path) -> None:
    (mail_directory := tmp_path / "mail").mkdir()
    for number in range(5):
        (mail_directory / f"{number}.csv").write_text(build_csv("03/04/2024", f"Key {number}"))
    user = launch()
    user.drop_files(mail_directory)
    assert "4 more tables" in user.get_visible_text()
    user.click("4 March 2024")
    user.click("Import")
    assert get_message_dates(user) == ["2024-03-04"] * 5


def test_preview_names_unsupported_format(launch: Launch, tmp_path: Path) -> None:
    (tmp_path / "Inbox.dbx").write_bytes(b"\xcf\xad\x12\xfe" + bytes(500))
    user = launch()
    user.drop_files(tmp_path / "Inbox.dbx")
    assert "Inbox.dbx: It is an Outlook Express mailbox" in user.get_visible_text()
