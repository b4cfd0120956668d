"""Actions that the window rejects, and their error messages."""

from collections.abc import Callable
from pathlib import Path

import pytest

from nbdesk.services.importing.file_import import import_paths
from tests.gui.driver import LaunchWithMail
from tests.support.mail_builders import get_labels_by_id, write_generated_mbox


@pytest.mark.parametrize(
    ("query", "title", "reason"),
    [
        ("folder:inbox", "Search not understood", "“folder:inbox” is not a filter"),
        ("offer from:", "Keep typing", "After from: comes a name or an address"),
    ],
)
def test_invalid_query_is_explained_and_blocks_bulk_actions(
    launch_with_mail: LaunchWithMail, query: str, title: str, reason: str
) -> None:
    user = launch_with_mail()
    previous_labels = get_labels_by_id(user.library)
    user.press_keys("/")
    user.type_text(query)
    assert user.dialog is None and title in user.get_visible_text() and reason in user.get_visible_text()
    user.press_keys("Return", "Ctrl+A", "S")
    for button_text, outcome in [
        ("Accept predictions…", "Nothing was accepted"),
        ("Export", "Nothing was exported"),
    ]:
        user.click(button_text)
        assert reason in user.get_visible_text() and outcome in user.get_visible_text()
        user.press_keys("Escape")
    assert get_labels_by_id(user.library) == previous_labels


def test_writing_into_source_directory_is_rejected(
    launch_with_mail: LaunchWithMail, tmp_path: Path, stub_file_dialogs: Callable[[Path], None]
) -> None:
    inbox = write_generated_mbox(tmp_path / "TB" / "Inbox", 3, 200)
    original_bytes = inbox.read_bytes()
    user = launch_with_mail(prepare=lambda library: import_paths(library, [inbox.parent]))
    stub_file_dialogs(inbox)
    user.click("Export")
    user.click("All mail")
    user.click_primary_button()
    assert "sources are only read" in user.get_visible_text()
    for command in ("Back up", "New library"):
        user.press_keys("Escape")
        user.click_menu_item("File", command)
        assert "sources are only read" in user.get_visible_text()
    assert [(path, path.read_bytes()) for path in inbox.parent.iterdir()] == [(inbox, original_bytes)]
