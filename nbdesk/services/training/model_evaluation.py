"""Cross-validation of the model on a library's trusted labels."""

from dataclasses import dataclass, replace

import numpy as np

from nbdesk.core.arrays import Int64s
from nbdesk.core.progress import Progress
from nbdesk.features.feature_block import FeatureBlock
from nbdesk.features.scheme import FeatureScheme
from nbdesk.library.library import Library
from nbdesk.library.maintenance.feature_cache import iter_feature_blocks
from nbdesk.library.maintenance.raw_batches import iter_parsed_batches
from nbdesk.library.parser_pool.parse_job import ParseOptions
from nbdesk.library.parser_pool.pool import ParserPool
from nbdesk.library.snapshot import Snapshot
from nbdesk.ml.data.feature_matrix import FeatureMatrix
from nbdesk.ml.evaluation.cross_validation import EvaluationSet, complete_report, cross_validate
from nbdesk.ml.evaluation.report import EvaluationReport
from nbdesk.services.training.loaded_features import LoadedFeatures
from nbdesk.services.training.training_run import compute_ignored_keys

MAX_LABEL_COUNT = 2000
"""Gives confidence intervals of about one percentage point, and trains dozens of models in seconds."""


@dataclass(frozen=True)
class Evaluation:
    """A cross-validation report with the data that it was computed from."""

    report: EvaluationReport
    ids: Int64s
    """The ids of the evaluated messages, one for each row of `report`."""
    snapshot: Snapshot
    eval_set: EvaluationSet

    def get_cell_ids(self, label: int, verdict: str) -> Int64s:
        """Return the message ids in the confusion matrix cell for `label` and `verdict`."""
        classes = self.snapshot.labels.classes[self.snapshot.message_rows.mask_ids(self.ids)]
        ids: Int64s = self.ids[(classes == label) & (np.array(self.report.verdicts) == verdict)]
        return ids


def evaluate_model(library: Library, snapshot: Snapshot, progress: Progress) -> Evaluation:
    """Cross-validate on at most `MAX_LABEL_COUNT` trusted labels. Compute only the fast, main metrics."""
    preferences = snapshot.contents.preferences
    rows = np.flatnonzero(snapshot.labels.is_trusted)
    if len(rows) > MAX_LABEL_COUNT:
        rows = np.sort(np.random.default_rng(0).choice(rows, MAX_LABEL_COUNT, replace=False))
    ids = snapshot.ids[rows]
    features = LoadedFeatures(FeatureScheme())
    for block in iter_feature_blocks(library, features.scheme, ids, progress):
        features.append_block(block)
    eval_set = EvaluationSet(
        features.matrix,
        _extract_textbook_features(library, snapshot, ids, progress)
        if preferences.model.textbook
        else FeatureMatrix(),
        snapshot.labels.classes[rows],
        features.compute_group_ids(),
        preferences.model,
        np.union1d(
            *(
                compute_ignored_keys(preferences, scheme)
                for scheme in (FeatureScheme(), preferences.textbook_scheme)
            )
        ),
    )
    return Evaluation(
        cross_validate(eval_set, preferences.cutoffs, progress.check_cancelled), ids, snapshot, eval_set
    )


def compute_full_report(library: Library, evaluation: Evaluation, progress: Progress) -> EvaluationReport:
    """Return the report of `evaluation`, extended with the learning curve and the model comparison."""
    eval_set = evaluation.eval_set
    if evaluation.report.enough and not len(eval_set.textbook_matrix):
        eval_set = replace(
            eval_set,
            textbook_matrix=_extract_textbook_features(
                library, evaluation.snapshot, evaluation.ids, progress
            ),
        )
    return complete_report(eval_set, evaluation.report, progress.check_cancelled)


def _extract_textbook_features(
    library: Library, snapshot: Snapshot, ids: Int64s, progress: Progress
) -> FeatureMatrix:
    """Parse the messages `ids`, and return their feature matrix in the textbook scheme."""
    features = LoadedFeatures(snapshot.contents.preferences.textbook_scheme)
    with ParserPool(ParseOptions(features.scheme), progress) as parser_pool:
        for _, parsed in iter_parsed_batches(library, ids, parser_pool):
            features.append_block(FeatureBlock.from_bytes(parsed.serialized_features))
    return features.matrix
