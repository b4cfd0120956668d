"""A library that receives a corpus through the real import, and is labelled from the corpus's labels."""

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from nbdesk.core.enums import Label, Verdict
from nbdesk.library.library import Library
from nbdesk.ml.evaluation.report import Estimate
from nbdesk.services.importing.file_import import ImportOptions, import_paths
from nbdesk.services.labels import labelling
from nbdesk.services.reading.message_loading import load_summaries
from nbdesk.services.review.review_progress import compute_review_progress
from nbdesk.services.training.service import TrainingService
from tests.benchmarks.corpora import Corpus


@dataclass(frozen=True)
class ReviewStage:
    """The state of a mailbox after some answers in Review. Each array has one entry per message."""

    corpus_indices: np.ndarray
    is_spam: np.ndarray
    is_unlabelled: np.ndarray
    is_classified_spam: np.ndarray
    """By the label or, without one, by the sign of the score."""
    has_spam_verdict: np.ndarray
    """False for labelled messages."""
    error_estimate: Estimate | None
    is_review_done: bool

    @property
    def error_mask(self) -> np.ndarray:
        return self.is_classified_spam != self.is_spam

    @property
    def min_recall(self) -> float:
        """The lower of the recalls of spam and ham."""
        return min(np.mean(~self.error_mask[self.is_spam == is_spam]) for is_spam in (False, True))


class CorpusLibrary(Library):
    """A new library for `corpus`. The import may deduplicate messages that are separate corpus files."""

    def __init__(self, corpus: Corpus, work_directory: Path) -> None:
        super().__init__(Path(tempfile.mkdtemp(dir=work_directory)) / "benchmark.nbdesk")
        self.corpus, self.training = corpus, TrainingService(self)
        self.ids_by_index = np.zeros(len(corpus), int)
        """The message ID of each corpus index; 0 for a duplicate or a message not yet imported."""

    def import_messages(
        self,
        indices: np.ndarray,
        folders: np.ndarray | None = None,
        labels_by_folder: Mapping[str, str] | None = None,
    ) -> None:
        """Import the messages at `indices`, each from its entry in `folders`, with `labels_by_folder`."""
        root = Path(tempfile.mkdtemp(dir=self.path.parent)) / "mail"
        for row, index in enumerate(indices):
            directory, file = root if folders is None else root / folders[row], self.corpus.files[index]
            directory.mkdir(parents=True, exist_ok=True)
            (directory / file.name).hardlink_to(file)
        previous_count = len(self.snapshot.ids)
        folder_labels = {f"mail/{name}": label for name, label in (labels_by_folder or {}).items()}
        import_paths(self, [root], ImportOptions(folder_labels=folder_labels))
        for summary in load_summaries(self, self.refresh_snapshot().ids[previous_count:]).values():
            self.ids_by_index[int(Path(summary.path).stem)] = summary.id

    def filter_imported(self, indices: np.ndarray) -> np.ndarray:
        """Return those of the corpus `indices` that have a message ID."""
        return indices[self.ids_by_index[indices] > 0]

    def find_indices(self, message_ids: ArrayLike) -> np.ndarray:
        """Return the sorted corpus indices of `message_ids`."""
        return np.flatnonzero(np.isin(self.ids_by_index, message_ids))

    def label_messages(self, indices: np.ndarray, flipped_indices: ArrayLike = ()) -> None:
        """Give the messages at `indices` their true labels, inverted for `flipped_indices`."""
        is_spam = self.corpus.is_spam[indices] ^ np.isin(indices, flipped_indices)
        labelling.set_labels(self, self.ids_by_index[indices[is_spam]], Label.SPAM)
        labelling.set_labels(self, self.ids_by_index[indices[~is_spam]], Label.HAM)

    def classify_messages(self, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Train, and return the scores and verdicts of the messages at `indices`."""
        snapshot = self.training.train()
        rows = np.searchsorted(snapshot.ids, self.ids_by_index[indices])
        return snapshot.scores[rows], snapshot.verdicts[rows]

    def capture_stage(self) -> ReviewStage:
        """Train, and return the state of all imported messages."""
        indices, snapshot = self.filter_imported(np.arange(len(self.corpus))), self.training.train()
        rows, progress = (
            np.searchsorted(snapshot.ids, self.ids_by_index[indices]),
            compute_review_progress(snapshot),
        )
        return ReviewStage(
            indices,
            self.corpus.is_spam[indices],
            snapshot.is_unlabelled[rows],
            snapshot.is_presumed_spam[rows],
            snapshot.mask_predicted(Verdict.SPAM)[rows],
            snapshot.training_result.assessment.wrong,
            progress.is_done,
        )

    def simulate_review(
        self, answer_count: int, label_error_rate: float = 0.0, seed: int = 0
    ) -> dict[int, ReviewStage]:
        """Answer Review in rounds of ten, and return the stages by the number of answers so far."""
        rng, stages = np.random.default_rng(seed), {0: self.capture_stage()}
        for answered_count in range(10, answer_count + 1, 10):
            queried = self.find_indices(self.training.select_next_questions())
            self.label_messages(queried, queried[rng.random(len(queried)) < label_error_rate])
            stages[answered_count] = self.capture_stage()
        return stages
