"""Tests that no export writes in or over a source or the library."""

import os
from pathlib import Path

import pytest

from nbdesk.core.errors import UserError
from nbdesk.core.progress import Progress
from nbdesk.library.library import Library
from nbdesk.services.export import exporting
from nbdesk.services.importing.file_import import import_paths
from nbdesk.services.reading import message_loading
from tests.support.mail_builders import generate_message, write_generated_mbox

MESSAGE_WITH_ATTACHMENT = (
    b"Subject: a\nContent-Type: application/pdf\nContent-Disposition: attachment\n\n%PDF\n"
)


def export_mbox(library, output_path):
    exporting.export_messages(
        library, library.snapshot, library.snapshot.ids, "mbox", output_path, Progress(), replace=True
    )


def export_sorted(library, output_path):
    exporting.export_sorted(library, library.snapshot, library.snapshot.ids, "eml", output_path, Progress())


def save_attachment(library, output_path):
    exporting.save_attachment(library, message_loading.load_message(library, 1).raw, 0, output_path)


WRITERS = [export_mbox, export_sorted, exporting.export_backup, save_attachment]


def read_tree(directory):
    """Return the bytes of each file under `directory` by path, and False for other entries."""
    return {path: path.is_file() and path.read_bytes() for path in directory.rglob("*")}


@pytest.mark.skipif(os.name == "nt", reason="needs links")
@pytest.mark.parametrize("write", WRITERS)
def test_writers_reject_every_alias_of_a_source(library, tmp_path, monkeypatch, write):
    (root := tmp_path / "disk").mkdir()
    monkeypatch.chdir(root)
    Path("one.eml").write_bytes(MESSAGE_WITH_ATTACHMENT)
    for index, name in enumerate(["top/TB/Inbox", "far/Archive", "far.mbox", "gone.mbox", "mine"]):
        write_generated_mbox(Path(name), 1, index)
    Path("top/TB/Empty").mkdir()
    links = {"top/TB/Far": "far", "top/TB/Old": "far.mbox", "top/TB/Loop": "top/TB", "to-folder": "top/TB"}
    for link, link_target in (links | {"to-file": "top/TB/Inbox", "top/TB/Soon": "soon"}).items():
        Path(link).symlink_to(root / link_target)
    Path("hard").hardlink_to("top/TB/Inbox")
    import_paths(library, [Path("one.eml"), Path("top/TB"), Path("gone.mbox")])
    Path("gone.mbox").unlink()
    initial_tree = read_tree(root)
    names = """one.eml gone.mbox top top/TB top/TB/Inbox top/TB/new top/TB/Empty top/TB/Empty/new top/TB/Old
        far/../top/TB/new to-folder/new to-folder/../TB/new to-file hard far/Archive far/new far.mbox soon"""
    for name in names.split():
        with pytest.raises(UserError, match="sources are only read"):
            write(library, Path(name))
    assert read_tree(root) == initial_tree
    write(library, Path("top/TB/../TB2"))
    assert Path("top/TB2").exists()


def test_loose_source_protects_only_selected_files(library, tmp_path):
    (downloads := tmp_path / "Downloads").mkdir()
    selected_files = {f"{index}.eml": generate_message(index) for index in range(6)}
    selected_files |= {"twin.eml": generate_message(0), "skipped.pdf": b"%PDF-1.4"}
    for name, raw in (selected_files | {"other": b"old"}).items():
        (downloads / name).write_bytes(raw)
    import_paths(library, [downloads / name for name in selected_files])
    assert [source.path for source in library.snapshot.contents.sources] == [str(downloads)]
    for name in selected_files:
        with pytest.raises(UserError, match="is a source"):
            export_mbox(library, downloads / name)
    for name in ("new", "other"):
        export_mbox(library, downloads / name)
        assert (downloads / name).read_bytes().count(b"\nSubject: ") == 6


def test_source_added_by_other_instance_is_protected(library, tmp_path):
    with Library(library.path) as second_library:
        import_paths(second_library, [write_generated_mbox(tmp_path / "Inbox", 1)])
    with pytest.raises(UserError, match="is a source"):
        export_mbox(library, tmp_path / "Inbox")


@pytest.mark.parametrize("suffix", ["", "-wal", "-shm", "-journal"])
def test_library_files_are_protected(library, suffix):
    with pytest.raises(UserError, match="the library itself"):
        export_mbox(library, Path(f"{library.path}{suffix}"))
