"""Synthetic mailboxes and training helpers for the model tests."""

from dataclasses import dataclass, replace

import numpy as np

from nbdesk.core.enums import FolderHint, LabelOrigin
from nbdesk.features.extraction import extract_features
from nbdesk.features.scheme import FeatureScheme
from nbdesk.ml.data.feature_matrix import FeatureMatrix
from nbdesk.ml.data.supervision import Supervision
from nbdesk.ml.model_settings import ModelSettings
from nbdesk.ml.models.spam_model import SpamModel
from nbdesk.ml.models.training import train_spam_model
from tests.features.messages import build_message
from tests.ml.review_simulation import simulate_review

NO_KEYS = np.zeros(0, np.uint32)


def build_matrix(rows) -> FeatureMatrix:
    """Return a `FeatureMatrix` from `rows`, one {key: count} dictionary per message."""
    matrix = FeatureMatrix()
    keys = np.array([key for row in rows for key in row], np.uint32)
    counts = np.array([count for row in rows for count in row.values()], np.uint16)
    matrix.append_rows(np.array([len(row) for row in rows], np.int32), keys, counts)
    return matrix


def build_text_matrix(texts, textbook=False) -> FeatureMatrix:
    """Return the `FeatureMatrix` of messages with the bodies `texts`."""
    block, matrix = (
        extract_features([build_message(text) for text in texts], FeatureScheme(textbook)),
        FeatureMatrix(),
    )
    matrix.append_rows(block.row_lengths, block.keys, block.counts)
    return matrix


def train_on_labels(
    matrix, labels, is_trusted=None, groups=None, ignored=NO_KEYS, **settings
) -> SpamModel | None:
    """Train on `labels`, which are manual where `is_trusted` (by default, all) and otherwise accepted."""
    labels = np.asarray(labels, np.int8)
    origins = np.where(
        labels >= 0 if is_trusted is None else is_trusted, LabelOrigin.PERSON, LabelOrigin.ACCEPTED
    )
    supervision = build_supervision(
        labels, origins=origins, groups=np.arange(len(labels)) if groups is None else groups
    )
    return train_spam_model(matrix, supervision, ModelSettings(**settings), np.asarray(ignored, np.uint32))


def build_supervision(labels, origin=LabelOrigin.PERSON, **arrays) -> Supervision:
    """Return a `Supervision` of `labels` with no near duplicates. `arrays` override its fields."""
    return replace(
        Supervision.from_labels(np.array(labels, np.int8), np.arange(len(labels)), origin), **arrays
    )


def train_model(matrix, supervision, **settings) -> SpamModel | None:
    """Train on `supervision`. `settings` are fields of `ModelSettings`."""
    return train_spam_model(matrix, supervision, ModelSettings(**settings), NO_KEYS)


def run_review(mail, supervision, round_count, label_error_rate=0.0):
    """Yield the model and its supervision before each round of ten queries and after the last."""
    return simulate_review(mail.matrix, supervision, mail.true_classes, round_count, label_error_rate, seed=0)


def sum_terms(explanation):
    """Return the score that the terms of `explanation` sum to."""
    return explanation.key_weights.sum() + explanation.intercept + (explanation.absent_weight or 0)


@dataclass(frozen=True)
class SyntheticMailbox:
    """Generated messages as {key: count} `rows` and as a `matrix`, with their true classes."""

    rows: list
    matrix: FeatureMatrix
    true_classes: np.ndarray

    def label_first(self, count):
        """Return labels that are correct for the first `count` messages and -1 for the rest."""
        return np.where(np.arange(len(self.true_classes)) < count, self.true_classes, -1).astype(np.int8)

    def build_unlabelled(self, **arrays) -> Supervision:
        """Return supervision without labels, whose prior is about as accurate as the seed words."""
        prior = 2.0 * self.true_classes + np.random.default_rng(1).normal(size=len(self.true_classes))
        return build_supervision(self.label_first(0), prior=prior, **arrays)

    def build_hints(self):
        """Return the folder hints of a provider with 10% false negatives and 2% false positives."""
        is_misfiled = np.random.default_rng(2).random(len(self.true_classes)) < np.where(
            self.true_classes, 0.1, 0.02
        )
        return np.where(self.true_classes ^ is_misfiled, FolderHint.JUNK, FolderHint.INBOX)

    def measure_error_rate(self, model, labels):
        """Return the error rate of `model` on the messages that `labels` leaves unlabelled."""
        return np.mean(((model.scores > 0) != self.true_classes)[labels < 0])


def generate_mailbox(size, class_priors=(0.6, 0.4), signal_fraction=0.3, seed=0) -> SyntheticMailbox:
    """Return `size` random messages, starting with one of each class.

    Keys from 1000 * (class + 1) are more frequent in that class, and make up `signal_fraction` of the tokens.
    Keys below 1000 are shared by all classes.
    """
    rng = np.random.default_rng(seed)
    true_classes = rng.choice(len(class_priors), size, p=class_priors).astype(np.int8)
    true_classes[: len(class_priors)] = range(len(class_priors))
    rows = []
    for class_id in true_classes:
        length = rng.integers(20, 60)
        topics = np.where(rng.random(length) < 0.85, class_id, rng.integers(len(class_priors), size=length))
        keys = (300 * rng.random(length) ** 2).astype(int)
        keys += 1000 * (topics + 1) * (rng.random(length) < signal_fraction)
        rows.append(
            dict(zip(*(array.tolist() for array in np.unique(keys, return_counts=True)), strict=True))
        )
    return SyntheticMailbox(rows, build_matrix(rows), true_classes)
