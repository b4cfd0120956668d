"""Runs a scenario through training and Review's question selection, with no library file.

Sender warnings, sender rules and correspondents are not simulated, so the scores are the model's own.
"""

from dataclasses import replace

import numpy as np

from nbdesk.core.arrays import UNLABELLED
from nbdesk.features.scheme import FeatureScheme
from nbdesk.ml.data.feature_matrix import FeatureMatrix
from nbdesk.ml.data.near_duplicates import group_near_duplicates
from nbdesk.ml.data.supervision import Supervision
from nbdesk.services.training.loaded_features import compute_prior
from tests.benchmarks.random_mailboxes.metrics import Stage, measure_stage
from tests.benchmarks.random_mailboxes.parsed_corpus import ParsedCorpus
from tests.benchmarks.random_mailboxes.scenarios import Scenario
from tests.ml.review_simulation import simulate_review


def run_scenario(corpus: ParsedCorpus, scenario: Scenario, round_count: int, seed: int) -> list[Stage]:
    """Return the measurements before Review and after each of `round_count` rounds."""
    indices, matrix = scenario.corpus_indices, FeatureMatrix()
    matrix.append_rows(*corpus.select_features(indices), None)
    classes = corpus.is_spam[indices].astype(np.int8)
    labels = np.full(len(indices), UNLABELLED, np.int8)
    labels[scenario.bulk_rows] = classes[scenario.bulk_rows]
    supervision = replace(
        Supervision.from_labels(labels, group_near_duplicates(corpus.signatures[indices])),
        hints=scenario.hints,
        prior=compute_prior(matrix, FeatureScheme()),
    )
    states = simulate_review(matrix, supervision, classes, round_count, scenario.label_error_rate, seed)
    return [measure_stage(*state, corpus.is_spam[indices]) for state in states]
