"""Tests of a full disk, a read-only library, and concurrent processes on one library."""

import os
import shutil
import subprocess
import time

import pytest

from nbdesk.core.enums import Label, LabelOrigin
from nbdesk.library.library import Library
from nbdesk.services.labels import labelling
from tests.cli.command import build_command_line, run_nbdesk, run_nbdesk_json
from tests.support.mail_builders import (
    get_labels_by_id,
    populate_library,
    train_and_save,
    write_generated_mbox,
)


@pytest.fixture
def saved_library(tmp_path):
    """Return the path of a closed library with 60 messages, and its 20 labels by message ID."""
    with Library(tmp_path / "home" / "test.nbdesk") as library:
        return library.path, get_labels_by_id(populate_library(library, 60, 20))


def limit_file_size(max_bytes):
    """Return `subprocess` options that make writes fail once a file reaches `max_bytes`."""
    resource = pytest.importorskip("resource", reason="Windows cannot limit the size of a process's files")
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, max_bytes))}


def test_import_reports_full_disk_and_resumes(saved_library, tmp_path):
    path, expected_labels = saved_library
    large_mbox = write_generated_mbox(tmp_path / "big", 4000, 60)
    error_output = run_nbdesk(path, "import", large_mbox, expect_failure=True, **limit_file_size(2 << 20))
    assert str(path) in error_output and ("room" in error_output or "full" in error_output)
    with Library(path) as library:
        assert get_labels_by_id(library) == expected_labels
    (counts,) = run_nbdesk_json(path, "import", large_mbox)
    assert counts["imported"] + counts["duplicates"] == 4000
    assert len(run_nbdesk_json(path, "list")) == 4060


def test_label_fails_on_full_disk(saved_library):
    path, expected_labels = saved_library
    run_nbdesk(path, "label", "spam", 60, expect_failure=True, **limit_file_size(40_000))
    with Library(path) as library:
        assert get_labels_by_id(library) == expected_labels


@pytest.mark.parametrize("options", [[], ["--keep-folders"]])
def test_export_on_full_disk_leaves_no_files(library, tmp_path, options):
    (tmp_path / "out").mkdir()
    output_path = tmp_path / "out" / "all.mbox"
    assert "Free some space" in run_nbdesk(
        populate_library(library, 300).path,
        "export",
        "",
        output_path,
        *options,
        expect_failure=True,
        **limit_file_size(50_000),
    )
    assert not list(output_path.parent.iterdir())


@pytest.mark.parametrize("read_only_target", ["file", "directory"])
def test_read_only_library_allows_reads_and_rejects_writes(saved_library, read_only_target):
    path, _ = saved_library
    if os.name == "nt" and read_only_target == "directory":
        pytest.skip("Windows ignores a directory's read-only flag")
    # Root ignores file permissions unless it drops CAP_DAC_OVERRIDE.
    command_prefix = (
        ["setpriv", "--bounding-set=-dac_override"] if os.name == "posix" and os.geteuid() == 0 else []
    )
    if command_prefix and not shutil.which("setpriv"):
        pytest.skip("root cannot be made to respect permissions without setpriv")
    previous_bytes, previous_files = path.read_bytes(), set(path.parent.iterdir())
    (path if read_only_target == "file" else path.parent).chmod(0o500)

    def run_unprivileged(*arguments):
        return subprocess.run(
            [*command_prefix, *build_command_line(path, *arguments)], capture_output=True, text=True
        )

    list_result, label_result = run_unprivileged("list", "offer"), run_unprivileged("label", "spam", 60)
    path.parent.chmod(0o700)
    assert (list_result.returncode, list_result.stdout.count("\n")) == (0, 20), list_result.stderr
    assert label_result.returncode == 1 and "is read-only" in label_result.stderr
    assert path.read_bytes() == previous_bytes and set(path.parent.iterdir()) == previous_files


def test_concurrent_imports_and_labelling_lose_no_data(saved_library, tmp_path):
    path, expected_labels = saved_library
    mbox_paths = [
        write_generated_mbox(tmp_path / name, 2500, start_index)
        for name, start_index in (("a", 60), ("b", 1060))
    ]
    processes = [
        subprocess.Popen(build_command_line(path, "import", mbox_path), stdout=subprocess.DEVNULL)
        for mbox_path in mbox_paths
    ]
    with Library(path) as library:
        while any(process.poll() is None for process in processes):
            newest_id = int(library.refresh_snapshot().ids[-1])
            labelling.set_labels(library, [newest_id], Label.SPAM)
            expected_labels[newest_id] = (Label.SPAM, LabelOrigin.PERSON)
            time.sleep(0.02)
        assert [process.returncode for process in processes] == [0, 0]
        assert get_labels_by_id(library) == expected_labels
        assert len(train_and_save(library).scores) == 3560
