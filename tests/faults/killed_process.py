"""The child process of test_kills.py: runs a workload on a library until it is killed.

Usage: python -m tests.faults.killed_process WORKLOAD LIBRARY
"""

import itertools
import random
import sys
import time
from pathlib import Path

from nbdesk.core.enums import Label
from nbdesk.core.progress import Progress
from nbdesk.library.library import Library
from nbdesk.services.export import exporting
from nbdesk.services.importing.file_import import ImportOptions, import_paths
from nbdesk.services.labels import history, labelling
from nbdesk.storage import opening
from tests.support.mail_builders import train_and_save


def import_mbox(library: Library, directory: Path) -> None:
    import_paths(library, [directory / "big.mbox"], ImportOptions("ham"))


def label_messages(library: Library, directory: Path) -> None:
    """Label each message at random, and print its ID and label once they are committed."""
    for message_id in library.snapshot.ids.tolist():
        label = random.choice([Label.SPAM, Label.HAM])
        labelling.set_labels(library, [message_id], label)
        print(message_id, label, flush=True)


def accept_and_undo(library: Library, directory: Path) -> None:
    while True:
        snapshot = train_and_save(library)
        groups = labelling.group_by_verdict(snapshot, snapshot.ids)
        labelling.accept_predictions(library, groups.spam_ids, groups.ham_ids)
        history.undo_batch(library)


def export_repeatedly(library: Library, directory: Path) -> None:
    snapshot = library.snapshot
    for index in itertools.count():
        exporting.export_messages(
            library, snapshot, snapshot.ids, "mbox", directory / f"out{index}.mbox", Progress()
        )


def run_slow_migration(connection):
    """Delete and restore all label entries, so that a non-atomic migration would lose them."""
    connection.exec_driver_sql("CREATE TABLE parked AS SELECT * FROM entries")
    connection.exec_driver_sql("DELETE FROM entries")
    time.sleep(0.03)
    connection.exec_driver_sql("INSERT INTO entries SELECT * FROM parked")
    connection.exec_driver_sql("DROP TABLE parked")


def migrate_repeatedly(library: Library, directory: Path) -> None:
    library.close()
    while True:
        opening.MIGRATIONS[opening.FORMAT_VERSION] = run_slow_migration
        opening.FORMAT_VERSION += 1
        Library(library.path).close()


WORKLOADS = {
    "import": import_mbox,
    "label": label_messages,
    "accept": accept_and_undo,
    "export": export_repeatedly,
    "migrate": migrate_repeatedly,
}

if __name__ == "__main__":
    opened_library = Library(Path(sys.argv[2]))
    train_and_save(opened_library)
    print("ready", flush=True)
    WORKLOADS[sys.argv[1]](opened_library, opened_library.path.parent)
    time.sleep(60)
