"""Crash-safety tests that kill a process at a random time. NBDESK_KILLS=200 makes this a soak test."""

import os
import random
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest

from nbdesk.core.enums import LabelOrigin
from nbdesk.library.library import Library
from nbdesk.services.importing.file_import import ImportOptions, import_paths
from nbdesk.services.labels import history
from nbdesk.services.search.query_execution import match_query
from nbdesk.storage import opening
from tests.faults.killed_process import WORKLOADS
from tests.support.mail_builders import (
    get_labels_by_id,
    populate_library,
    train_and_save,
    write_generated_mbox,
)

KILL_COUNT = int(os.environ.get("NBDESK_KILLS", 10))
MESSAGE_COUNT, LABEL_COUNT, IMPORT_COUNT = 300, 60, 4000


@pytest.fixture(scope="module")
def library_template(tmp_path_factory):
    """Return a directory with a library and an mbox to import, and the library's labels by message ID."""
    directory = tmp_path_factory.mktemp("template")
    write_generated_mbox(directory / "big.mbox", IMPORT_COUNT, MESSAGE_COUNT)
    with Library(directory / "test.nbdesk") as library:
        return directory, get_labels_by_id(populate_library(library, MESSAGE_COUNT, LABEL_COUNT))


def find_live_children(parent_pid):
    """Return the live processes that `parent_pid` started: by parent ID on Windows, else by process group."""
    children = []
    for process in psutil.process_iter():
        with suppress(OSError, psutil.Error):
            owner_pid = process.ppid() if os.name == "nt" else os.getpgid(process.pid)
            if owner_pid == parent_pid and process.status() != psutil.STATUS_ZOMBIE:
                children.append(process)
    return children


def run_and_kill(workload, path, delay_seconds):
    """Run `workload` on the library at `path`, kill it after `delay_seconds`, and return its output lines."""
    with subprocess.Popen(
        [sys.executable, "-m", "tests.faults.killed_process", workload, str(path)],
        cwd=Path(__file__).parents[2],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        start_new_session=True,
    ) as child:
        assert child.stdout.readline() == "ready\n"
        time.sleep(delay_seconds)
        assert child.poll() is None
        child.kill()
        child.wait()
        for _ in range(600):
            if not find_live_children(child.pid):
                return [line for line in child.stdout if line.endswith("\n")]
            time.sleep(0.05)
        for process in find_live_children(child.pid):
            process.kill()
        pytest.fail("A worker process outlived its killed parent")


@pytest.mark.parametrize("seed", range(KILL_COUNT))
def test_kill_preserves_committed_data(library_template, tmp_path, monkeypatch, seed):
    template_directory, initial_labels = library_template
    workload, directory = (
        list(WORKLOADS)[seed % len(WORKLOADS)],
        shutil.copytree(template_directory, tmp_path / "run"),
    )
    path, expected_labels = directory / "test.nbdesk", dict(initial_labels)
    output_lines = run_and_kill(
        workload, path, random.Random(seed).uniform(0, 1.5 if workload == "import" else 0.5)
    )
    committed_labels = {
        int(line.split()[0]): (int(line.split()[1]), LabelOrigin.PERSON) for line in output_lines
    }
    if workload == "label":
        # The next label may have been committed without being printed.
        expected_labels.pop(len(committed_labels) + 1, None)

    with closing(sqlite3.connect(path)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert not connection.execute("PRAGMA foreign_key_check").fetchall()
        monkeypatch.setattr(
            opening, "FORMAT_VERSION", connection.execute("PRAGMA user_version").fetchone()[0]
        )
    with Library(path) as library:
        labels = get_labels_by_id(library)
        assert labels.items() >= (expected_labels | committed_labels).items()
        accepted_batch_sizes = {
            change.batch.message_count
            for change in history.list_changes(library)
            if change.batch.origin == LabelOrigin.ACCEPTED
        }
        assert len(accepted_batch_sizes) <= 1
        if workload == "import":
            assert (
                import_paths(library, [directory / "big.mbox"], ImportOptions("ham")).summary.found
                == IMPORT_COUNT
            )
            assert len(get_labels_by_id(library)) == LABEL_COUNT + IMPORT_COUNT
            assert (
                match_query(library, library.snapshot, "from:example")[0].sum()
                == MESSAGE_COUNT + IMPORT_COUNT
            )
        assert len(train_and_save(library).scores) == len(library.snapshot.ids) >= MESSAGE_COUNT
    for export_path in directory.glob("out*.mbox"):
        assert export_path.read_bytes().count(b"\nSubject: ") == MESSAGE_COUNT
