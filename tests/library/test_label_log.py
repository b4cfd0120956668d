"""Tests that any sequence of label, accept, undo and restart operations matches a reference model."""

import tempfile
from pathlib import Path

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from nbdesk.core.enums import Label, LabelOrigin
from nbdesk.library.library import Library
from nbdesk.services.labels import categories, history, labelling
from tests.support.mail_builders import (
    generate_message,
    get_labels_by_id,
    import_raw_messages,
    populate_library,
)

MESSAGE_ID_LISTS = st.lists(st.integers(1, 5), min_size=1, unique=True)


class LabelLogMachine(RuleBasedStateMachine):
    """Applies each operation to a library and to a list of (origin, labels by message id) batches."""

    def __init__(self):
        super().__init__()
        self.directory = tempfile.TemporaryDirectory()
        self.library: Library = populate_library(Library(Path(self.directory.name) / "labels.nbdesk"), 5)
        self.batches, self.undone_indices, self.redo_stack = [], set(), []

    def teardown(self):
        self.library.close()
        self.directory.cleanup()

    def compute_expected_labels(self):
        """Replay the active batches, and return (label, origin) by message id."""
        labels = {}
        for batch_index, (origin, batch_labels) in enumerate(self.batches):
            for message_id, label in batch_labels.items() if batch_index not in self.undone_indices else ():
                if message_id not in labels or labels[message_id][1] <= origin:
                    labels[message_id] = (label, origin)
                    if label == Label.NONE:
                        del labels[message_id]
        return labels

    def record_batch(self, origin, batch_labels):
        if batch_labels:
            self.batches.append((origin, batch_labels))
            self.redo_stack.clear()

    @rule(ids=MESSAGE_ID_LISTS, label=st.sampled_from([Label.SPAM, Label.HAM, Label.NONE]))
    def set_label(self, ids, label):
        current_labels = self.compute_expected_labels()
        target_state = None if label == Label.NONE else (label, LabelOrigin.PERSON)
        self.record_batch(
            LabelOrigin.PERSON,
            {message_id: label for message_id in ids if current_labels.get(message_id) != target_state},
        )
        labelling.set_labels(self.library, ids, label)

    @rule(ids=MESSAGE_ID_LISTS)
    def accept_verdicts(self, ids):
        current_labels = self.compute_expected_labels()
        self.record_batch(
            LabelOrigin.ACCEPTED,
            {
                message_id: Label.SPAM if message_id in ids[::2] else Label.HAM
                for message_id in ids
                if message_id not in current_labels
            },
        )
        labelling.accept_predictions(self.library, ids[::2], ids[1::2])

    @rule(ids=MESSAGE_ID_LISTS, label=st.sampled_from([Label.SPAM, Label.HAM]))
    def import_with_label(self, ids, label):
        current_labels = self.compute_expected_labels()
        preserved_states = [
            (label, LabelOrigin.IMPORT),
            (Label.SPAM, LabelOrigin.PERSON),
            (Label.HAM, LabelOrigin.PERSON),
        ]
        self.record_batch(
            LabelOrigin.IMPORT,
            {
                message_id: label
                for message_id in ids
                if current_labels.get(message_id) not in preserved_states
            },
        )
        import_raw_messages(
            self.library,
            [generate_message(message_id - 1) for message_id in ids],
            label="spam" if label == Label.SPAM else "ham",
        )

    @rule()
    def undo_batch(self):
        active_indices = [
            batch_index for batch_index in range(len(self.batches)) if batch_index not in self.undone_indices
        ]
        assert bool(history.undo_batch(self.library)) == bool(active_indices)
        self.undone_indices.update(active_indices[-1:])
        self.redo_stack += active_indices[-1:]

    @rule()
    def redo_batch(self):
        assert bool(history.redo_batch(self.library)) == bool(self.redo_stack)
        if self.redo_stack:
            self.undone_indices.remove(self.redo_stack.pop())

    @precondition(lambda self: self.batches)
    @rule(batch_seed=st.integers(0, 100))
    def toggle_batch(self, batch_seed):
        batch_index = batch_seed % len(self.batches)
        self.undone_indices ^= {batch_index}
        self.redo_stack = [index for index in self.redo_stack if index != batch_index]
        if batch_index in self.undone_indices:
            self.redo_stack.append(batch_index)
        history.set_batch_undone(self.library, batch_index + 1, batch_index in self.undone_indices)

    @rule()
    def reopen_library(self):
        self.library.close()
        self.library = Library(self.library.path)

    @invariant()
    def check_labels(self):
        assert get_labels_by_id(self.library) == self.compute_expected_labels()


TestLabelLog = LabelLogMachine.TestCase
TestLabelLog.settings = settings(max_examples=25, stateful_step_count=30)


def test_redone_manual_label_overrides_later_accepted_label(library):
    label_change = labelling.set_labels(populate_library(library, 3), [1], Label.HAM)
    history.undo_batch(library)
    labelling.accept_predictions(library, [1], [])
    history.set_batch_undone(library, label_change.batch.id, False)
    assert get_labels_by_id(library) == {1: (Label.HAM, LabelOrigin.PERSON)}


def test_accepted_category_refines_only_plain_ham(library):
    receipts_id = categories.add_category(populate_library(library, 4), "Receipts")
    newsletters_id = categories.add_category(library, "News")
    for message_id, label in [(1, Label.HAM), (2, Label.SPAM), (3, newsletters_id)]:
        labelling.set_labels(library, [message_id], label)
    previous_labels = get_labels_by_id(library)
    suggestions = labelling.SuggestedCategories(np.arange(1, 5), np.full(4, receipts_id))
    labelling.accept_predictions(library, [], [4], suggestions)
    assert get_labels_by_id(library) == previous_labels | {4: (receipts_id, LabelOrigin.ACCEPTED)}
    labelling.accept_categories(library, suggestions)
    assert get_labels_by_id(library) == previous_labels | {
        1: (receipts_id, LabelOrigin.PERSON),
        4: (receipts_id, LabelOrigin.ACCEPTED),
    }
    history.undo_batch(library)
    history.undo_batch(library)
    assert get_labels_by_id(library) == previous_labels


def test_removed_category_becomes_ham_until_restored(library):
    labelling.set_labels(
        populate_library(library, 2), [1], receipts_id := categories.add_category(library, "Receipts")
    )
    categories.remove_category(library, receipts_id)
    assert get_labels_by_id(library) == {1: (Label.HAM, LabelOrigin.PERSON)}
    categories.add_category(library, "Receipts")
    assert get_labels_by_id(library) == {1: (receipts_id, LabelOrigin.PERSON)}
