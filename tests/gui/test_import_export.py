"""Import, export and library management in the window."""

import multiprocessing
import sys
from collections.abc import Callable
from pathlib import Path

import pytest
from PySide6.QtTest import QTest

from nbdesk.core import crash_log
from nbdesk.core.enums import Label, LabelOrigin
from nbdesk.gui.dialogs.dialog import Dialog
from nbdesk.gui.dialogs.export_dialog import ExportDialog
from nbdesk.gui.dialogs.import_dialog import ImportDialog
from nbdesk.gui.dialogs.import_summary_dialog import ImportSummaryDialog
from nbdesk.library.library import Library
from nbdesk.services.labels import labelling
from nbdesk.storage import library_file
from tests.cli.command import run_nbdesk
from tests.gui.driver import GuiDriver, Launch, LaunchWithMail
from tests.support.mail_builders import get_labels_by_id, write_generated_mbox


@pytest.fixture
def profile_directory(tmp_path: Path) -> Path:
    """Return a directory with the mbox files Inbox, Junk and Old, of one message each."""
    for number, name in enumerate(["Inbox", "Junk", "Old"]):
        write_generated_mbox(tmp_path / "profile" / name, 1, number)
    return tmp_path / "profile"


@pytest.fixture(scope="module")
def large_mbox(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Return an mbox file of 20,000 messages."""
    return write_generated_mbox(tmp_path_factory.mktemp("big") / "big.mbox", 20_000, 100)


def start_import(user: GuiDriver, path: Path) -> None:
    """Start importing `path`, and return after the first messages while the import is still running."""
    user.drop_files(path)
    previous_message_count = len(user.session.snapshot.ids)
    user.get_dialog(Dialog).accept_button.click()
    user.wait_until(lambda: len(user.session.snapshot.ids) > previous_message_count)
    assert user.session.jobs.tasks


def test_folder_labels_apply_only_when_selected(
    launch: Launch, profile_directory: Path, stub_file_dialogs: Callable[[Path], None]
) -> None:
    user = launch()
    stub_file_dialogs(profile_directory)
    user.click_menu_item("File", "Import a folder")
    assert user.get_dialog(ImportDialog).folder_table.items == [
        "profile/Inbox",
        "profile/Old",
        "profile/Junk",
    ]
    user.click("Import")
    assert user.get_sidebar_count("all") == 3 and get_labels_by_id(user.library) == {}

    user.drop_files(profile_directory)
    user.click("As the folders suggest")
    user.click_row(user.get_dialog(ImportDialog).folder_table, 1, column=3)
    user.click_popup_item("Ham")
    user.click("Import")
    assert get_labels_by_id(user.library) == {
        2: (Label.SPAM, LabelOrigin.IMPORT),
        3: (Label.HAM, LabelOrigin.IMPORT),
    }
    assert "0 imported, 3 duplicates" in user.get_visible_text()


def test_import_can_label_all_as_spam(launch: Launch, profile_directory: Path) -> None:
    user = launch()
    user.drop_files(profile_directory)
    assert "All spam" not in user.get_visible_text()
    user.click("Give labels anyway")
    user.click("All spam")
    user.click("Import")
    assert user.get_sidebar_count("spam") == 3


def test_table_columns_can_be_remapped(launch: Launch, tmp_path: Path) -> None:
    (tmp_path / "data.csv").write_text(
        "text;remark;label\nWin cash now;first one;SPAM\nLunch at noon;second one;Ham\n"
    )
    user = launch()
    user.drop_files(tmp_path / "data.csv")
    user.select_option(user.get_dialog(ImportDialog).columns_editor.text_combo, "remark")
    user.click("Import")
    user.navigate_to("spam")
    assert user.mail_page.reader.body_view.toPlainText().strip() == "first one"


def test_import_failure_opens_summary_with_reason(launch: Launch, profile_directory: Path) -> None:
    (profile_directory / "broken.zip").write_bytes(b"PK\x03\x04" + bytes(100))
    user = launch()
    user.drop_files(profile_directory)
    user.click("Import")
    summary = user.get_dialog(ImportSummaryDialog).import_summary
    assert (summary.imported, summary.failed) == (3, 1)
    assert str(profile_directory / "broken.zip") in user.get_visible_text()


def test_mail_can_be_labelled_during_import_until_cancelled(launch: Launch, large_mbox: Path) -> None:
    user = launch()
    start_import(user, large_mbox)
    user.library_view.sidebar.activate_entry("all")
    user.wait_until(lambda: user.mail_page.reader.loaded_message)
    message_id = user.opened_message_id
    user.activate_top_window()
    QTest.keyClick(user.mail_page.message_list, "s")
    user.wait_until(lambda: "Labelled" in user.library_view.status_bar.message_label.text())
    assert user.session.jobs.tasks
    user.click("Cancel")
    assert "Stopped." in user.get_visible_text() and 0 < user.get_sidebar_count("all") < 20_000
    assert get_labels_by_id(user.library) == {message_id: (Label.SPAM, LabelOrigin.PERSON)}


def test_source_removal_asks_with_label_counts(launch_with_mail: LaunchWithMail) -> None:
    user = launch_with_mail()
    user.click_menu_item("Source", "Remove")
    assert "90 messages will leave" in user.get_visible_text()
    assert "10 spam labels and 20 ham labels" in user.get_visible_text()
    user.press_keys("Return")
    assert user.get_sidebar_count("all") == 90
    user.click_menu_item("Source", "Remove")
    user.click("Remove")
    assert "Drop your mail here" in user.get_visible_text()


def test_export_writes_sorted_mailbox_or_view(
    launch_with_mail: LaunchWithMail, tmp_path: Path, stub_file_dialogs: Callable[[Path], None]
) -> None:
    user = launch_with_mail()
    stub_file_dialogs(tmp_path / "sorted")
    user.click("Export")
    assert "That includes 20 likely spam" in user.get_visible_text()
    user.click_primary_button()
    assert (tmp_path / "sorted" / "spam.mbox").read_text().count("\nSubject:") == 10
    user.click("Export")
    user.click_primary_button()
    assert "Choose another name" in user.get_visible_text()
    user.press_keys("Escape")

    user.navigate_to("likely-spam")
    stub_file_dialogs(tmp_path / "view.jsonl")
    user.click("Export")
    user.click("Likely spam: 20")
    user.select_option(user.get_dialog(ExportDialog).format_combo, "JSON")
    user.click_primary_button()
    assert (tmp_path / "view.jsonl").read_text().count('"verdict": "spam"') == 20


def test_new_open_recent_and_backup_commands(
    launch_with_mail: LaunchWithMail,
    launch: Launch,
    tmp_path: Path,
    stub_file_dialogs: Callable[[Path], None],
) -> None:
    user = launch_with_mail()
    first_library_path = user.library.path
    stub_file_dialogs(tmp_path / "copy.nbdesk")
    user.click_menu_item("File", "Back up")
    user.click_menu_item("File", "New library")
    assert "already exists" in user.get_visible_text()
    user.press_keys("Escape")
    user.click_menu_item("File", "Open library")
    assert user.library.path.name == "copy.nbdesk" and user.get_sidebar_count("spam") == 10
    stub_file_dialogs(tmp_path / "fresh")
    user.click_menu_item("File", "New library")
    assert user.window.windowTitle().startswith("fresh") and "Drop your mail here" in user.get_visible_text()
    stub_file_dialogs(tmp_path / "mail.mbox")
    user.click_menu_item("File", "Open library")
    assert "not an nbdesk library" in user.get_visible_text()
    user.press_keys("Escape")
    user.click_menu_item("File", "Recent", "test")
    user.library_view.splitter.setSizes([240, 1039])
    user.quit_program()

    user = launch()
    assert user.library.path == first_library_path
    assert user.library_view.splitter.sizes()[0] == pytest.approx(240, abs=10)


def test_invalid_library_at_launch_leaves_usable_window(launch: Launch, tmp_path: Path) -> None:
    (tmp_path / "bad.nbdesk").write_text("not a library")
    user = launch(tmp_path / "bad.nbdesk")
    assert "not an nbdesk library" in user.get_visible_text()
    user.press_keys("Escape")
    assert "Drop your mail here" in user.get_visible_text()


def test_two_windows_and_cli_share_labels(launch_with_mail: LaunchWithMail, launch: Launch) -> None:
    first_user = launch_with_mail(labelled_count=0)
    second_user = launch(first_user.library.path)
    second_user.navigate_to("review")
    second_user.press_keys("S")
    run_nbdesk(first_user.library.path, "label", "ham", second_user.opened_message_id)

    def has_both_labels(user: GuiDriver) -> bool:
        return (user.get_sidebar_count("spam"), user.get_sidebar_count("ham")) == (1, 1)

    first_user.wait_until(lambda: has_both_labels(first_user))
    second_user.wait_until(lambda: has_both_labels(second_user))


@pytest.mark.parametrize(
    "job", ["preview", "import", "training", "insights", "words", "export", "removal", "backup"]
)
def test_quit_during_any_job_keeps_labels(
    launch_with_mail: LaunchWithMail,
    large_mbox: Path,
    tmp_path: Path,
    stub_file_dialogs: Callable[[Path], None],
    job: str,
) -> None:
    user = launch_with_mail(300, 90)
    commands, message_id = user.library_view.commands, user.opened_message_id
    stub_file_dialogs(tmp_path / "out")
    if job == "import":
        start_import(user, large_mbox)
    elif job == "removal":
        user.drop_files(write_generated_mbox(tmp_path / "other", 50, 400))
        user.click("Import")
        user.navigate_to("source-2")
        user.click_menu_item("Source", "Remove")
    elif job == "export":
        user.click("Export")
    user.session.submit_label_change(lambda library: labelling.set_labels(library, [message_id], Label.SPAM))
    if job in ("removal", "export"):
        user.get_dialog(Dialog).accept_button.click()
    elif job == "preview":
        user.library_view.source_commands.open_import_dialog([large_mbox])
    elif job in ("insights", "words", "backup"):
        commands[job.replace("backup", "back_up")].trigger()
    user.quit_program()
    assert not multiprocessing.active_children()
    assert not list(tmp_path.glob("nbdesk-unfinished-*"))
    with Library(user.library.path) as library:
        labels = get_labels_by_id(library)
    assert labels[message_id] == (Label.SPAM, LabelOrigin.PERSON) and len(labels) == 91


def test_failed_label_write_is_not_shown_as_saved(
    launch_with_mail: LaunchWithMail, monkeypatch: pytest.MonkeyPatch
) -> None:
    # Root may write to any file, so file permissions cannot make the library read-only.
    user = launch_with_mail(
        labelled_count=0, prepare=lambda _: monkeypatch.setattr(library_file, "is_read_only", bool)
    )
    user.press_keys("S")
    assert "is read-only" in user.get_visible_text()
    assert user.get_sidebar_count("spam") == 0 and not user.library_view.status_bar.message_label.text()


def test_unexpected_error_is_shown_and_logged(
    launch_with_mail: LaunchWithMail, monkeypatch: pytest.MonkeyPatch
) -> None:
    user = launch_with_mail()
    monkeypatch.setattr(labelling, "set_labels", lambda *_: int(user.opened_message.message.subject))
    user.press_keys("S")
    assert "Something unexpected went wrong (" in user.get_visible_text()
    assert str(crash_log.get_crash_log_path()) in user.get_visible_text()
    assert "Offer" not in (log_text := crash_log.get_crash_log_path().read_text()) and "Note" not in log_text
    crash_log.get_crash_log_path().unlink()


@pytest.mark.skipif(sys.platform != "linux", reason="desktop entries are for Linux")
def test_desktop_entry_starts_this_installation(launch: Launch, private_home: Path) -> None:
    launch().click_menu_item("Help", "Add to the applications menu")
    desktop_entry = (private_home / "data" / "applications" / "nbdesk.desktop").read_text()
    assert f'Exec="{sys.executable}" -m nbdesk' in desktop_entry
