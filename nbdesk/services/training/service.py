"""The training service, which owns a library's feature matrix and publishes read-only training results."""

import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from nbdesk.core.arrays import Int64s
from nbdesk.core.process_tuning import lower_priority
from nbdesk.core.progress import Progress
from nbdesk.features.scheme import FeatureScheme
from nbdesk.library.library import Library
from nbdesk.library.maintenance.feature_cache import iter_feature_blocks
from nbdesk.library.snapshot import Snapshot
from nbdesk.library.training_result import TrainingResult
from nbdesk.ml.evaluation.report import EvaluationReport
from nbdesk.services.review import questions
from nbdesk.services.training import model_evaluation, persistence, training_run
from nbdesk.services.training.loaded_features import LoadedFeatures
from nbdesk.services.training.model_evaluation import Evaluation

logger = logging.getLogger(__name__)


class TrainingService:
    """Trains and evaluates. Commands call it directly; in the GUI, only `BackgroundTraining` trains."""

    def __init__(self, library: Library) -> None:
        self.library = library
        self.lock = threading.RLock()
        """Held while features are loaded or a model is trained."""
        self._features = LoadedFeatures(FeatureScheme())
        self._latest_snapshot: Snapshot | None = None
        self._has_unsaved_result = False
        self._evaluation_executor = ThreadPoolExecutor(1, "evaluation", lower_priority)

    def train(self, progress: Progress | None = None) -> Snapshot:
        """Retrain if the model is outdated, and return the snapshot that it was trained on."""
        with self.lock:
            persistence.restore_result(self.library)
            self._release_stale_features()
            snapshot = self.library.snapshot
            if not snapshot.is_model_current:
                logger.info("Training started: message_count=%s", len(snapshot.ids))
                snapshot = self._publish_result(
                    snapshot, training_run.train_models(snapshot, self._load_features(snapshot, progress))
                )
                self._has_unsaved_result = True
                logger.info("Training ended: has_model=%s", snapshot.training_result.model is not None)
            self._latest_snapshot = snapshot
            return snapshot

    def train_and_save(self, progress: Progress | None = None) -> Snapshot:
        """Call `train`, save the classifier and the training result, and return the snapshot."""
        snapshot = self.train(progress)
        self.save_classifier()
        self.save_result()
        return snapshot

    def train_and_load(self, progress: Progress | None = None) -> Snapshot:
        """Call `train`, and add the feature matrix and other unsaved parts if the result was restored."""
        with self.lock:
            snapshot = self.train(progress)
            if snapshot.training_result.matrix is not None:
                return snapshot
            return self._publish_result(
                snapshot,
                training_run.complete_restored_result(snapshot, self._load_features(snapshot, progress)),
            )

    def preload_features(self, progress: Progress) -> None:
        """Load the features of the messages imported so far, to shorten the next training run."""
        with self.lock:
            self._release_stale_features()
            self._load_features(self.library.snapshot, progress)

    def select_next_questions(
        self, count: int = questions.ROUND_SIZE, progress: Progress | None = None
    ) -> Int64s:
        """Train if necessary, and return the ids of the next `count` messages to review."""
        saved_ids = questions.get_saved_round(self.train(progress), count)
        return (
            questions.select_next_round(self.train_and_load(progress), count)
            if saved_ids is None
            else saved_ids
        )

    def evaluate_model(self, snapshot: Snapshot, progress: Progress) -> Evaluation:
        """Cross-validate `snapshot` on the single low-priority evaluation thread, and wait for the result."""
        return self._evaluation_executor.submit(
            model_evaluation.evaluate_model, self.library, snapshot, progress
        ).result()

    def compute_full_report(self, evaluation: Evaluation, progress: Progress) -> EvaluationReport:
        """Compute the full report of `evaluation` on the evaluation thread, and wait for the result."""
        return self._evaluation_executor.submit(
            model_evaluation.compute_full_report, self.library, evaluation, progress
        ).result()

    def save_classifier(self) -> None:
        """Save the classifier of the latest run, unless a message's features are missing."""
        # An incomplete model is not saved, so that it is retrained when the library is next opened.
        if self._latest_snapshot and self._features.is_complete:
            persistence.save_classifier(self.library, self._latest_snapshot)

    def save_result(self) -> None:
        """Save the training result if it is unsaved, current and based on complete features."""
        with self.lock:
            snapshot, has_unsaved_result, self._has_unsaved_result = (
                self.library.snapshot,
                self._has_unsaved_result,
                False,
            )
            if has_unsaved_result and snapshot.is_model_current and self._features.is_complete:
                persistence.save_result(self.library, snapshot)

    def _release_stale_features(self) -> None:
        """Free the features of a previous feature scheme, so that memory never holds two matrices."""
        training_result = self.library.snapshot.training_result
        if (
            training_result.matrix is not None
            and training_result.scheme != self.library.snapshot.contents.preferences.scheme
        ):
            self._latest_snapshot, self._features = None, LoadedFeatures(FeatureScheme())
            self.library.publish_result(replace(training_result, matrix=None, supervision=None))

    def _publish_result(self, snapshot: Snapshot, training_result: TrainingResult) -> Snapshot:
        """Publish `training_result`, and return `snapshot` with it."""
        # Do not publish if the user changed the model settings during the run.
        if self.library.snapshot.contents.preferences.model == snapshot.contents.preferences.model:
            self.library.publish_result(training_result)
        return replace(snapshot, training_result=training_result)

    def _load_features(self, snapshot: Snapshot, progress: Progress | None) -> LoadedFeatures:
        """Load exactly the features of `snapshot`. Published results keep their own matrix."""
        features, scheme, ids = self._features, snapshot.contents.preferences.scheme, snapshot.ids
        if features.scheme != scheme or not np.array_equal(features.ids, ids[: len(features.ids)]):
            features = LoadedFeatures(scheme)
        progress = progress or Progress()
        progress.begin_stage("Reading the mail", len(ids) - len(features.ids))
        # If loading fails within a block, the next attempt starts from an empty matrix.
        self._features = LoadedFeatures(scheme)
        for block in iter_feature_blocks(self.library, scheme, ids[len(features.ids) :], progress):
            features.append_block(block)
        features.ids, self._features = ids, features
        progress.begin_stage("")
        return features
