"""One training run, which computes a `TrainingResult` from a snapshot and its features."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbdesk.classifier.preferences import Preferences
from nbdesk.core.arrays import Int64s, Mask
from nbdesk.core.enums import FolderHint, Label
from nbdesk.features.addresses import find_correspondents
from nbdesk.features.descriptions import hash_term
from nbdesk.features.scheme import FeatureScheme
from nbdesk.library.snapshot import Snapshot
from nbdesk.library.training_inputs import CategoryInputs, TrainingInputs
from nbdesk.library.training_result import CategorySuggestions, TrainingResult
from nbdesk.ml.active_learning.stopping import assess_progress
from nbdesk.ml.data.feature_matrix import FeatureMatrix
from nbdesk.ml.data.supervision import Supervision
from nbdesk.ml.models.category_model import train_category_model
from nbdesk.ml.models.label_noise import find_answers_to_recheck, find_suspected_label_errors
from nbdesk.ml.models.routing_model import train_routing_model
from nbdesk.ml.models.spam_model import SpamModel
from nbdesk.ml.models.training import train_spam_model
from nbdesk.services.training.loaded_features import LoadedFeatures
from nbdesk.services.training.sender_learning import learn_senders


def compute_ignored_keys(preferences: Preferences, scheme: FeatureScheme) -> NDArray[np.uint32]:
    """Return the sorted feature keys, in `scheme`, of the terms that `preferences` ignores."""
    keys = {
        key
        for text, saved_keys in preferences.ignored.items()
        for key in (*saved_keys, *hash_term(text, scheme, include_prefix=True))
    }
    return np.array(sorted(keys), np.uint32)


def train_models(snapshot: Snapshot, features: LoadedFeatures) -> TrainingResult:
    """Train all models on `snapshot`. `features` must have one row for each of its messages."""
    previous_result = snapshot.training_result
    group_ids = (
        previous_result.group_ids
        if np.array_equal(previous_result.ids, snapshot.ids)
        else features.compute_group_ids()
    )
    return _compute_result(snapshot.contents.training_inputs, features, group_ids)


def _compute_result(
    inputs: TrainingInputs, features: LoadedFeatures, group_ids: NDArray[np.integer[Any]]
) -> TrainingResult:
    """Train on `inputs`. It takes no `Snapshot`, so it can only read what the training key covers."""
    ids, preferences = inputs.ids, inputs.preferences
    correspondents = find_correspondents(features.get_address_keys()[inputs.is_sent])
    is_correspondent = np.isin(features.get_address_keys()[:, 0], correspondents)
    known_senders, findings = learn_senders(inputs, features, is_correspondent)
    has_active_warning = (findings.warning_counts > 0) & ~findings.is_labelled
    supervision = _build_supervision(inputs, features, group_ids, is_correspondent & ~has_active_warning)
    model = train_spam_model(
        features.matrix, supervision, preferences.model, compute_ignored_keys(preferences, features.scheme)
    )
    return TrainingResult(
        inputs.compute_key(),
        features.scheme,
        ids,
        inputs.classes,
        group_ids,
        supervision.hints.astype(np.int8),
        correspondents,
        findings.warning_counts,
        has_active_warning,
        known_senders,
        model,
        assess_progress(model, supervision),
        suspected_label_error_ids=ids[find_suspected_label_errors(model, supervision)] if model else ids[:0],
        recheck_ids=ids[find_answers_to_recheck(model, supervision)] if model else ids[:0],
        outdated_accepted_ids=ids[_find_outdated_accepted_rows(model, inputs, has_active_warning)]
        if model
        else ids[:0],
        suggestions=_suggest_categories(inputs.categories, features.matrix),
        matrix=features.matrix,
        supervision=supervision,
    )


def complete_restored_result(snapshot: Snapshot, features: LoadedFeatures) -> TrainingResult:
    """Return the restored result of `snapshot` with its unsaved parts recomputed from `features`."""
    training_result, inputs = snapshot.training_result, snapshot.contents.training_inputs
    is_correspondent = np.isin(features.get_address_keys()[:, 0], training_result.correspondents)
    return replace(
        training_result,
        suggestions=_suggest_categories(inputs.categories, features.matrix),
        matrix=features.matrix,
        supervision=_build_supervision(
            inputs,
            features,
            training_result.group_ids,
            is_correspondent & ~training_result.has_active_warning,
        ),
    )


def _build_supervision(
    inputs: TrainingInputs,
    features: LoadedFeatures,
    group_ids: NDArray[np.integer[Any]],
    is_correspondent: Mask,
) -> Supervision:
    hints = inputs.hints
    return Supervision(
        inputs.classes,
        inputs.origins,
        group_ids,
        # The folder of a message that `nbdesk filter` marked only reflects the model's own verdict.
        np.where(
            features.get_filtered_mask() & (hints != FolderHint.SENT.value), np.int8(FolderHint.NONE), hints
        ),
        is_correspondent,
        inputs.batch_ids,
        inputs.scores_before,
        inputs.is_confirmed,
        features.get_prior(),
    )


def _suggest_categories(inputs: CategoryInputs | None, matrix: FeatureMatrix) -> CategorySuggestions | None:
    """Train the category and routing models. Return None if there are too few examples."""
    if inputs is None:
        return None
    examples = inputs.examples
    is_example = examples.classes >= 0
    category_ids, class_indices = np.unique(examples.classes[is_example], return_inverse=True)
    classes = np.full(len(is_example), Label.NONE, np.int16)
    classes[is_example] = class_indices
    if (model := train_category_model(matrix, classes)) is None:
        return None
    routing_model = train_routing_model(
        matrix, examples, inputs.server_categories, category_ids[model.best_classes], inputs.dates
    )
    return CategorySuggestions(model, category_ids, routing_model)


def _find_outdated_accepted_rows(
    model: SpamModel, inputs: TrainingInputs, has_active_warning: Mask
) -> Int64s:
    """Return the rows of accepted labels that their held-out score contradicts, likeliest ham first."""
    is_ruled = (inputs.rule_classes == Label.SPAM) | (
        (inputs.rule_classes == Label.HAM) & ~has_active_warning
    )
    rows = np.flatnonzero(inputs.is_accepted & ~is_ruled)
    scores = np.where(np.isnan(model.held_out_scores[rows]), model.scores[rows], model.held_out_scores[rows])
    is_contradicted = (scores > 0) != (inputs.classes[rows] == Label.SPAM)
    sorted_rows: Int64s = rows[is_contradicted][np.argsort(scores[is_contradicted])]
    return sorted_rows
