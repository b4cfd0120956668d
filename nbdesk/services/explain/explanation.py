"""Evidence for the verdict on a stored message, and the training labels that influenced it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from nbdesk.classifier.evidence import Evidence, MessageFeatures
from nbdesk.classifier.message_classifier import Classification
from nbdesk.core.arrays import Int64s
from nbdesk.core.enums import FolderHint, Label, Verdict
from nbdesk.features.scheme import FeatureScheme
from nbdesk.library.library import Library
from nbdesk.library.snapshot import Snapshot
from nbdesk.ml.models.influence import find_influential_rows
from nbdesk.ml.models.linear_weights import LinearModel
from nbdesk.records.messages import MessageSummary
from nbdesk.services.reading.message_loading import LoadedMessage, load_summaries

MAX_INFLUENTIAL_LABEL_COUNT = 3


@dataclass(frozen=True)
class FeatureUsage:
    """The messages that contain a feature, their label counts, and those of the whole training set."""

    ids: Int64s
    spam_count: int
    ham_count: int
    total_spam_count: int
    total_ham_count: int


class StoredMessageFeatures(MessageFeatures):
    """The features of a message in the library."""

    def __init__(self, loaded_message: LoadedMessage, scheme: FeatureScheme) -> None:
        super().__init__(loaded_message.message, scheme)
        self.loaded_message = loaded_message
        # Compute the cached property during prefetching, so that painting after a key press is fast.
        _ = self.description


def explain_verdict(snapshot: Snapshot, features: StoredMessageFeatures) -> Classification | None:
    """Return the classification of `features`, or None if the model has not scored the message yet."""
    return _classify_features(snapshot, features, None)


def explain_without_label(snapshot: Snapshot, features: StoredMessageFeatures) -> Classification | None:
    """Classify `features` with the model trained without its label.

    Return None unless that label is a suspected label error.
    """
    message_id, model = features.loaded_message.summary.id, snapshot.training_result.model
    if model is None or not is_suspected_label_error(snapshot, message_id):
        return None
    held_out_model = model.held_out_weights.get_row_model(_find_model_row(snapshot, message_id))
    return _classify_features(snapshot, features, held_out_model) if held_out_model else None


def is_suspected_label_error(snapshot: Snapshot, message_id: int) -> bool:
    """Return whether the label of `message_id` is a suspected error or is due for a recheck."""
    return message_id in snapshot.recheck_ids or message_id in snapshot.suspected_label_error_ids


def _classify_features(
    snapshot: Snapshot, features: StoredMessageFeatures, linear_model: LinearModel | None
) -> Classification | None:
    """Classify `features` in their folder context. `linear_model`, if given, replaces the trained weights."""
    row, classifier = snapshot.message_rows.find_row(features.loaded_message.summary.id), snapshot.classifier
    if row is None or classifier is None or snapshot.verdicts[row] == Verdict.NONE:
        return None
    hint = snapshot.training_result.hints[_find_model_row(snapshot, features.loaded_message.summary.id)]
    classifier = replace(classifier, linear_model=linear_model) if linear_model else classifier
    has_left_folder = bool(
        snapshot.message_folders.current_hints[row] != snapshot.message_folders.folder_hints[row]
    )
    return classifier.classify_features(features, FolderHint(hint), has_left_folder=has_left_folder)


def explain_category(snapshot: Snapshot, features: StoredMessageFeatures) -> Evidence | None:
    """Return the evidence for the suggested category against the runner-up, or None without a suggestion."""
    message_id = features.loaded_message.summary.id
    row, suggestions = snapshot.message_rows.find_row(message_id), snapshot.training_result.suggestions
    if row is None or suggestions is None or snapshot.suggested_categories[row] == Label.NONE:
        return None
    model_row = _find_model_row(snapshot, message_id)
    best_class, second_class = (
        int(suggestions.model.best_classes[model_row]),
        int(suggestions.model.second_classes[model_row]),
    )
    evidence = Evidence.from_explanation(
        features, suggestions.model.explain_score(features.keys, features.counts, best_class, second_class)
    )
    names = [
        snapshot.contents.categories.get(int(suggestions.labels[class_index]), "other ham")
        for class_index in (second_class, best_class)
    ]
    return replace(evidence, class_names=(names[0], names[1]))


def get_held_out_score(snapshot: Snapshot, message_id: int) -> float | None:
    """Return the score of `message_id` from a model trained without its label, or None if unknown."""
    model = snapshot.training_result.model
    score = float(model.held_out_scores[_find_model_row(snapshot, message_id)]) if model else np.nan
    return None if np.isnan(score) else score


def _find_model_row(snapshot: Snapshot, message_id: int) -> int:
    return int(np.searchsorted(snapshot.training_result.ids, message_id))


def find_influential_labels(
    library: Library, snapshot: Snapshot, message_id: int
) -> list[tuple[MessageSummary, int]]:
    """Return the summary and class of the labelled messages that most influenced the score of `message_id`.

    The list is empty until the feature matrix is loaded.
    """
    training_result = snapshot.training_result
    if (
        training_result.model is None
        or training_result.matrix is None
        or message_id > training_result.ids[-1]
    ):
        return []
    row = _find_model_row(snapshot, message_id)
    rows = find_influential_rows(
        training_result.matrix,
        training_result.model,
        training_result.classes,
        row,
        MAX_INFLUENTIAL_LABEL_COUNT,
    )
    summaries = load_summaries(library, training_result.ids[rows])
    pairs = zip(training_result.ids[rows].tolist(), training_result.classes[rows].tolist(), strict=True)
    return [(summaries[other_id], label) for other_id, label in pairs if other_id in summaries]


def compute_feature_usage(snapshot: Snapshot, keys: Sequence[int]) -> FeatureUsage | None:
    """Return the usage of the feature whose `match_keys` are `keys`, or None without the feature matrix."""
    training_result = snapshot.training_result
    if training_result.matrix is None:
        return None
    rows = training_result.matrix.find_rows_with_key(keys[0])
    rows = rows[rows < len(training_result.ids)]
    if len(keys) > 1:
        columns = np.unique(training_result.matrix.vocabulary.find_columns(np.array(keys, np.uint32)))
        rows = rows[
            np.diff(training_result.matrix.build_presence_matrix(rows, columns).indptr) == len(columns)
        ]
    counts = (
        int((classes == label).sum())
        for classes in (training_result.classes[rows], training_result.classes)
        for label in (Label.SPAM, Label.HAM)
    )
    return FeatureUsage(training_result.ids[rows], *counts)
