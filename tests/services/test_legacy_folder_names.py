"""Tests of re-reading a source whose folders were named by an earlier version."""

from pathlib import Path

import pytest

from nbdesk.core.enums import Label, LabelOrigin
from nbdesk.library.library import Library
from nbdesk.mailboxes.folders import folder_paths
from nbdesk.records.source_settings import SourceSettings
from nbdesk.services.importing.file_import import ImportOptions, import_paths
from nbdesk.services.importing.watching import source_watching, watched_files
from nbdesk.services.labels import labelling
from nbdesk.storage import message_locations, settings
from nbdesk.storage.migrations import LAST_LEGACY_LOCATION_ID_KEY
from tests.mailboxes.reading import build_mbox, write_files
from tests.support.mail_builders import generate_message, get_labels_by_id
from tests.support.sync_helpers import sync_all_sources

ENCODED_JUNK_NAME = "Ind&AOk-sirables"
MANUAL_LABELS = {3: (Label.HAM, LabelOrigin.PERSON)}


def build_read_message(index: int) -> bytes:
    return b"Status: RO\n" + generate_message(index)


@pytest.fixture
def source_directory(library, tmp_path, monkeypatch) -> Path:
    """A watched source, imported as by a version that did not decode the name of its Junk folder."""
    monkeypatch.setattr(watched_files, "STABLE_SECONDS", 0)
    messages = [build_read_message(index) for index in range(4)]
    source_directory = write_files(
        tmp_path / "mail", {"Inbox": build_mbox(*messages[:2]), ENCODED_JUNK_NAME: build_mbox(*messages[2:])}
    )
    with monkeypatch.context() as legacy_patch:
        legacy_patch.setattr(folder_paths, "decode_imap_name", str)
        import_paths(library, [source_directory], ImportOptions(watch=True))
    with library.write_and_refresh() as connection:
        settings.write_setting(
            connection, LAST_LEGACY_LOCATION_ID_KEY, message_locations.read_last_id(connection)
        )
    labelling.set_labels(library, [3], Label.HAM)
    assert get_folder_contents(library) == {"mail/Inbox": [1, 2], f"mail/{ENCODED_JUNK_NAME}": [3, 4]}
    return source_directory


def get_folder_contents(library: Library) -> dict[str, list[int]]:
    snapshot = library.refresh_snapshot()
    folders = snapshot.contents.sources[0].folders
    return {
        name: snapshot.ids[snapshot.message_rows.mask_present_in_folders([folder_id])].tolist()
        for folder_id, name in folders.items()
    }


@pytest.mark.parametrize("is_watched", [False, True])
def test_restarted_watch_empties_legacy_folder_and_keeps_labels(library, source_directory, is_watched):
    source_watching.set_watched(library, 1, is_watched)
    if not is_watched:
        assert import_paths(library, [source_directory]).summary.imported == 0
        assert get_folder_contents(library)[f"mail/{ENCODED_JUNK_NAME}"] == [3, 4]
        source_watching.set_watched(library, 1, True)
    sync_all_sources(library)
    assert get_folder_contents(library) == {
        "mail/Inbox": [1, 2],
        f"mail/{ENCODED_JUNK_NAME}": [],
        "mail/Indésirables": [3, 4],
    }
    assert get_labels_by_id(library) == MANUAL_LABELS


def test_only_move_between_files_adds_label(library, source_directory):
    messages = [build_read_message(index) for index in range(4)]
    write_files(
        source_directory, {"Inbox": build_mbox(messages[0]), ENCODED_JUNK_NAME: build_mbox(*messages[1:])}
    )
    sync_all_sources(library)
    assert get_labels_by_id(library) == MANUAL_LABELS | {2: (Label.SPAM, LabelOrigin.MOVED)}


def test_settings_load_with_obsolete_naming_key():
    assert SourceSettings.from_json({"naming": 1, "watch": True}) == SourceSettings(watch=True)
