"""The import preview's label modes and their defaults."""

import zipfile
from pathlib import Path

import pytest

from nbdesk.core.enums import Label, LabelOrigin
from nbdesk.gui.dialogs.import_dialog import ImportDialog
from tests.gui.driver import GuiDriver, Launch
from tests.support.mail_builders import get_labels_by_id, write_generated_mbox

CSV_TEXT = "text,remark,label\nWin cash now,first one,spam\nLunch at noon,second one,ham\n"


def get_label_modes(user: GuiDriver) -> list[str]:
    """Return the texts of the visible label modes, with the checked one first."""
    buttons = [button for button in user.get_dialog(ImportDialog).mode_radios.values() if button.isVisible()]
    return [button.text() for button in sorted(buttons, key=lambda button: not button.isChecked())]


@pytest.fixture
def csv_path(tmp_path: Path) -> Path:
    (path := tmp_path / "mail" / "data.csv").parent.mkdir()
    path.write_text(CSV_TEXT)
    return path


@pytest.mark.parametrize("is_zipped", [False, True])
def test_label_column_is_used_by_default(launch: Launch, csv_path: Path, is_zipped: bool) -> None:
    if is_zipped:
        with zipfile.ZipFile(csv_path := csv_path.with_suffix(".zip"), "w") as archive:
            archive.writestr("data.csv", CSV_TEXT)
    user = launch()
    user.drop_files(csv_path)
    assert get_label_modes(user) == ["Use the label column", "No labels", "All spam", "All ham"]
    user.press_keys("Return")
    assert get_labels_by_id(user.library) == {
        1: (Label.SPAM, LabelOrigin.IMPORT),
        2: (Label.HAM, LabelOrigin.IMPORT),
    }


def test_default_mode_follows_label_column_until_overridden(launch: Launch, csv_path: Path) -> None:
    user = launch()
    user.drop_files(csv_path)
    user.select_option(user.get_dialog(ImportDialog).columns_editor.label_combo, "None")
    assert get_label_modes(user) == ["No labels", "All spam", "All ham"]
    user.click("No labels")
    user.select_option(user.get_dialog(ImportDialog).columns_editor.label_combo, "label")
    user.click("Import")
    assert (user.get_sidebar_count("all"), get_labels_by_id(user.library)) == (2, {})


def test_label_column_does_not_label_sibling_folders(launch: Launch, csv_path: Path) -> None:
    write_generated_mbox(csv_path.with_name("spam"), 1)
    user = launch()
    user.drop_files(csv_path.parent)
    assert "As the folders suggest" in get_label_modes(user)
    user.click("Import")
    assert (user.get_sidebar_count("all"), set(get_labels_by_id(user.library))) == (3, {1, 2})


def test_reimport_restores_and_keeps_saved_options(launch: Launch, csv_path: Path) -> None:
    write_generated_mbox(csv_path.with_name("Junk"), 1)
    user = launch()
    user.drop_files(csv_path.parent)
    user.select_option(user.get_dialog(ImportDialog).columns_editor.text_combo, "remark")
    user.click("As the folders suggest")
    user.click("Keep watching")
    user.click("Import")
    (previous_source,) = user.library.refresh_snapshot().contents.sources

    user.drop_files(csv_path.parent)
    dialog = user.get_dialog(ImportDialog)
    assert (get_label_modes(user)[0], dialog.columns_editor.text_combo.currentText()) == (
        "As last time",
        "remark",
    )
    assert dialog.accept_button.hasFocus()
    user.press_keys("Return")
    (current_source,) = user.library.refresh_snapshot().contents.sources
    assert (current_source.settings, current_source.import_summary.duplicates) == (
        previous_source.settings,
        3,
    )
