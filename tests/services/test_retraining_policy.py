"""Tests of when a training run is due, with and without a window."""

import numpy as np
import pytest

from nbdesk.library.change_set import ChangeSet
from nbdesk.library.snapshot import Snapshot
from nbdesk.library.training_result import TrainingResult
from nbdesk.services.training.retraining_policy import RetrainingPolicy

NEW_MAIL = ChangeSet.MESSAGES_ADDED | ChangeSet.TRAINING_INPUTS
NEW_LABEL = ChangeSet.LABELS | ChangeSet.TRAINING_INPUTS


@pytest.fixture
def policy() -> RetrainingPolicy:
    """A policy whose last run took 2 seconds and ended at time 2."""
    policy = RetrainingPolicy()
    policy.record_start(0)
    policy.record_end(2)
    return policy


def test_first_run_is_due_immediately():
    assert RetrainingPolicy().is_due_unattended(0)
    assert not RetrainingPolicy().should_wait_for_import(Snapshot(), 0)


def test_irrelevant_change_requires_no_run(policy):
    assert not policy.record_changes(Snapshot(), ChangeSet.SKIPS | ChangeSet.HISTORY)
    assert not policy.is_due_unattended(1e9)


@pytest.mark.parametrize(
    ("changes", "due_time"), [(NEW_LABEL, 4), (NEW_MAIL | ChangeSet.ROUTING_CORRECTIONS, 4), (NEW_MAIL, 402)]
)
def test_unattended_delay_depends_on_the_change(policy, changes, due_time):
    assert policy.record_changes(Snapshot(), changes)
    assert not policy.is_due_unattended(due_time - 0.1)
    assert policy.is_due_unattended(due_time)


def test_import_defers_training_unless_a_label_changes(policy):
    policy.record_changes(Snapshot(), NEW_MAIL | ChangeSet.LABELS)
    assert policy.should_wait_for_import(Snapshot(), 19)
    assert not policy.should_wait_for_import(Snapshot(), 21)
    assert policy.should_wait_for_import(Snapshot(training_result=TrainingResult(ids=np.arange(5))), 21)
    policy.record_changes(Snapshot(), NEW_LABEL)
    assert not policy.should_wait_for_import(Snapshot(), 0)


def test_failures_back_off_until_a_run_succeeds(policy):
    delays = []
    for has_failed in [True] * 7 + [False, True]:
        policy.record_outcome(has_failed=has_failed)
        delays.append(policy.retry_seconds)
    assert delays == [1, 2, 4, 8, 16, 32, 60, 0, 1]
    assert policy.is_due_unattended(402)
    policy.record_changes(Snapshot(), NEW_LABEL)
    assert not policy.is_due_unattended(401)
