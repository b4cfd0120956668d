"""A simulated user who answers Review's questions."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nbdesk.core.arrays import Ints
from nbdesk.core.enums import LabelOrigin
from nbdesk.ml.active_learning.query_selection import select_queries
from nbdesk.ml.data.feature_matrix import FeatureMatrix
from nbdesk.ml.data.supervision import Supervision
from nbdesk.ml.model_settings import ModelSettings
from nbdesk.ml.models.spam_model import SpamModel
from nbdesk.ml.models.training import train_spam_model
from nbdesk.services.review.questions import ROUND_SIZE


def simulate_review(
    matrix: FeatureMatrix,
    supervision: Supervision,
    classes: Ints,
    round_count: int,
    label_error_rate: float,
    seed: int,
) -> Iterator[tuple[SpamModel | None, Supervision]]:
    """Yield the model and its input before Review and after each of `round_count` rounds.

    The user answers with `classes`, flipping each answer with probability `label_error_rate`.
    """
    rng = np.random.default_rng(seed)
    for round_index in range(round_count + 1):
        model = train_spam_model(matrix, supervision, ModelSettings(), np.zeros(0, np.uint32))
        yield model, supervision
        if round_index == round_count:
            return
        rows = select_queries(matrix, model, supervision, np.zeros(len(classes), bool), ROUND_SIZE)
        answers = classes[rows] ^ (rng.random(len(rows)) < label_error_rate)
        changes = {
            "confirmed": supervision.labels[rows] == answers,
            "labels": answers,
            "origins": LabelOrigin.PERSON,
            "answer_order": round_index + 1,
            "score_before": model.scores[rows] if model else np.nan,
        }
        supervision = replace(supervision, **{name: getattr(supervision, name).copy() for name in changes})
        for name, values in changes.items():
            getattr(supervision, name)[rows] = values
