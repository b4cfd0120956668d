"""Tests of the `ChangeSet` that each write and each snapshot reports."""

import pytest

from nbdesk.core.enums import Label
from nbdesk.core.progress import Progress
from nbdesk.library.change_set import ChangeSet
from nbdesk.library.library import Library
from nbdesk.services.importing.source_removal import remove_source
from nbdesk.services.labels import history, labelling
from nbdesk.storage import sources
from tests.support.mail_builders import generate_message, import_raw_messages, train_and_save

LABEL_CHANGES = ChangeSet.LABELS | ChangeSet.HISTORY | ChangeSet.TRAINING_INPUTS


@pytest.fixture
def published_changes(library: Library) -> list[ChangeSet]:
    """Import four messages, and return a list that collects each `ChangeSet` published afterwards."""
    import_raw_messages(library, [generate_message(index) for index in range(4)])
    change_sets: list[ChangeSet] = []
    library.listeners.append(lambda _, changes: change_sets.append(changes))
    return change_sets


def test_refresh_without_a_write_publishes_nothing(library, published_changes):
    assert library.snapshot is library.refresh_snapshot()
    assert published_changes == []


def test_label_and_undo_report_only_their_aspects(library, published_changes):
    labelling.set_labels(library, [1], Label.SPAM)
    history.undo_batch(library)
    assert published_changes == [LABEL_CHANGES, LABEL_CHANGES]


def test_write_through_another_connection_is_reported(library, published_changes):
    with Library(library.path) as other_library:
        labelling.set_labels(other_library, [1], Label.SPAM)
    library.refresh_snapshot()
    assert published_changes == [LABEL_CHANGES]


def test_only_preferences_that_training_reads_change_its_inputs(library, published_changes):
    assert library.update_preferences(lambda _: {"caution": "Careful"}) == ChangeSet.PREFERENCES
    assert library.update_preferences(lambda _: {"caution": "Careful"}) == ChangeSet.NONE
    assert ChangeSet.TRAINING_INPUTS in library.update_preferences(lambda _: {"ignored": {"word": [1]}})


def test_transaction_gets_its_changes_if_another_refresh_publishes_them(
    library, published_changes, monkeypatch
):
    refresh = library.refresh_snapshot
    monkeypatch.setattr(library, "refresh_snapshot", lambda: (refresh(), refresh()))
    with library.begin_transaction() as transaction:
        sources.update_settings(transaction.connection, 1, watch=True)
    assert [transaction.changes] == published_changes == [ChangeSet.SOURCES]


def test_import_and_removal_are_distinguished(library, published_changes):
    import_raw_messages(library, [generate_message(9)])
    assert (
        ChangeSet.MESSAGES_ADDED | ChangeSet.LOCATIONS_ADDED | ChangeSet.TRAINING_INPUTS
        in published_changes[-1]
    )
    remove_source(library, 1, Progress())
    assert published_changes[-1] & ChangeSet.MAIL == ChangeSet.MESSAGES_REMOVED


def test_model_becomes_stale_once(library, published_changes):
    train_and_save(library)
    assert published_changes == [ChangeSet.MODEL | ChangeSet.MODEL_RETRAINED | ChangeSet.MODEL_STALENESS]
    for message_id in (1, 2):
        labelling.set_labels(library, [message_id], Label.SPAM)
    assert published_changes[1:] == [LABEL_CHANGES | ChangeSet.MODEL_STALENESS, LABEL_CHANGES]
