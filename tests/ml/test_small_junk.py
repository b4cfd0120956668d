"""The Inbox stays a weak label of ham unless there is strong evidence that it is full of spam."""

from dataclasses import replace

import numpy as np
import pytest

from nbdesk.core.arrays import HAM, SPAM
from nbdesk.core.enums import FolderHint
from nbdesk.ml.data.supervision import Supervision
from tests.benchmarks.random_mailboxes.metrics import measure_stage
from tests.ml.mailbox import SyntheticMailbox, generate_mailbox, train_model
from tests.ml.review_simulation import simulate_review


def build_mailbox(junk_count: int, seed: int) -> tuple[SyntheticMailbox, Supervision]:
    """Return 1,000 messages with 8% spam, of which `junk_count` are in Junk."""
    mail = generate_mailbox(1000, class_priors=(0.92, 0.08), seed=seed)
    hints = np.full(1000, FolderHint.INBOX)
    hints[np.flatnonzero(mail.true_classes)[:junk_count]] = FolderHint.JUNK
    return mail, mail.build_unlabelled(hints=hints)


@pytest.mark.parametrize("junk_count", [15, 40])
@pytest.mark.parametrize("seed", range(4))
def test_correct_answers_never_do_worse_than_the_folders(junk_count: int, seed: int) -> None:
    mail, supervision = build_mailbox(junk_count, seed)
    for model, current in simulate_review(mail.matrix, supervision, mail.true_classes, 3, 0.0, seed):
        assert model.hint_weights[FolderHint.INBOX] < 0
        stage = measure_stage(model, current, mail.true_classes == SPAM)
        assert stage.regression <= 0.01 and not stage.is_harmful


def test_one_manual_label_of_each_class_keeps_the_inbox_as_evidence() -> None:
    mail, supervision = build_mailbox(15, seed=0)
    labels = supervision.labels.copy()
    for class_id in (HAM, SPAM):
        labels[np.flatnonzero(mail.true_classes == class_id)[-1]] = class_id
    model = train_model(mail.matrix, replace(supervision, labels=labels))
    assert model.hint_weights[FolderHint.INBOX] < 0
    assert np.mean(model.scores[mail.true_classes == HAM] > 0) < 0.01
