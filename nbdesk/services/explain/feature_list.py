"""The model's word and structural features by weight, and the list of ignored features."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nbdesk.classifier.preferences import Preferences
from nbdesk.core.arrays import Floats, Int64s, Keys
from nbdesk.core.enums import Label
from nbdesk.core.progress import Progress
from nbdesk.features.descriptions import hash_term
from nbdesk.features.scheme import FeatureScheme
from nbdesk.features.terms import Term, find_terms
from nbdesk.library.library import Library
from nbdesk.library.maintenance.raw_batches import iter_raw_batches
from nbdesk.library.snapshot import Snapshot
from nbdesk.mail.parser import parse_message
from nbdesk.ml.data.feature_matrix import FeatureMatrix, build_csr
from nbdesk.ml.models.spam_model import SpamModel
from nbdesk.services.explain.explanation import compute_feature_usage

MAX_LISTED_COUNT = 5000
_MAX_CANDIDATE_KEY_COUNT = 2 * MAX_LISTED_COUNT
"""Several keys form one term, and the keys of punctuation and common words form none."""
_ROW_CHUNK_SIZE = 1000


@dataclass(frozen=True)
class WeightedTerm:
    """A term, its weight, and the number of messages of each class that contain it.

    A message's class is its label or else its folder hint.
    """

    term: Term
    weight: float = 0
    spam_count: int = 0
    ham_count: int = 0

    @property
    def text(self) -> str:
        return self.term.text


class TermCache:
    """Recovers and caches the text of features, which the model stores only as hashed keys."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self._scheme = FeatureScheme()
        self._terms: dict[int | str, Term] = {}
        self._searched_keys: set[int] = set()

    def list_strongest_terms(self, snapshot: Snapshot, progress: Progress) -> list[WeightedTerm]:
        """Return the terms of messages with a label or folder hint, by descending absolute weight.

        Words and phrases precede structural features.
        """
        training_result = snapshot.training_result
        if (model := training_result.model) is None or (matrix := training_result.matrix) is None:
            return []
        if self._scheme != training_result.scheme:
            self._scheme, self._terms, self._searched_keys = training_result.scheme, {}, set()
        classes = _get_training_classes(snapshot)
        rows = np.flatnonzero((classes >= 0) & np.isin(training_result.ids, snapshot.ids))
        top_indices = np.argsort(-np.abs(model.coefficients), kind="stable")[:_MAX_CANDIDATE_KEY_COUNT]
        self._resolve_keys(
            snapshot, matrix, rows, model.keys[top_indices[model.coefficients[top_indices] != 0]], progress
        )

        terms = list(self._terms.values())
        weights = _compute_weights(model, terms)
        order = np.argsort(-np.abs(weights), kind="stable")[: np.count_nonzero(weights)]
        terms = [terms[index] for index in order.tolist()]
        spam_counts, ham_counts = _count_document_frequencies(matrix, rows, classes[rows], terms)
        weighted_terms = map(
            WeightedTerm, terms, weights[order].tolist(), spam_counts, ham_counts, strict=True
        )
        # A structural feature of a single message gets its weight only from its component keys.
        listed_terms = [
            entry for entry in weighted_terms if entry.spam_count + entry.ham_count > entry.term.is_structural
        ][:MAX_LISTED_COUNT]
        return sorted(listed_terms, key=lambda entry: entry.term.is_structural)

    def _resolve_keys(
        self, snapshot: Snapshot, matrix: FeatureMatrix, rows: Int64s, keys: Keys, progress: Progress
    ) -> None:
        """Cache the terms of the `keys` not yet searched for, by parsing messages from `rows`."""
        keys = keys[~np.isin(keys, list(self._searched_keys))]
        presence, is_unresolved = (
            matrix.build_presence_matrix(rows, matrix.vocabulary.find_columns(keys)),
            np.ones(len(keys), np.bool_),
        )
        keys_by_message_id = {}
        # Messages with the most keys come first, so that few have to be parsed.
        for index in np.argsort(-np.diff(presence.indptr)).tolist():
            columns = presence.indices[presence.indptr[index] : presence.indptr[index + 1]]
            if is_unresolved[columns].any():
                keys_by_message_id[int(snapshot.training_result.ids[rows[index]])] = keys[
                    columns[is_unresolved[columns]]
                ]
                is_unresolved[columns] = False
        for _, raw_messages in iter_raw_batches(self._library, np.array(list(keys_by_message_id), np.int64)):
            for message_id, raw in raw_messages.items():
                progress.check_cancelled()
                for term in find_terms(
                    parse_message(raw), snapshot.training_result.scheme, keys_by_message_id[message_id]
                ):
                    self._terms.setdefault(term.text if term.is_structural else term.match_keys[0], term)
                self._searched_keys.update(keys_by_message_id[message_id].tolist())

    def find_term(self, snapshot: Snapshot, input_text: str) -> list[WeightedTerm]:
        """Return the exact word or word pair `input_text`, whatever its weight, or [] if it never occurs."""
        model, keys = (
            snapshot.training_result.model,
            hash_term(input_text, snapshot.training_result.scheme, include_prefix=True),
        )
        feature_usage = compute_feature_usage(snapshot, keys[:1]) if keys else None
        if model is None or feature_usage is None or not len(feature_usage.ids):
            return []
        term = Term(input_text, (keys[0], *sorted(keys[1:])), (keys[0],))
        classes = _get_training_classes(snapshot)[
            np.searchsorted(snapshot.training_result.ids, feature_usage.ids)
        ]
        spam_count, ham_count = (int(np.sum(classes == label)) for label in (Label.SPAM, Label.HAM))
        return [WeightedTerm(term, float(_compute_weights(model, [term])[0]), spam_count, ham_count)]


def _get_training_classes(snapshot: Snapshot) -> NDArray[np.int8]:
    """Return each model row's class: its label or else, except in a textbook model, its weak label."""
    training_result = snapshot.training_result
    if training_result.supervision is None or training_result.scheme.textbook:
        return training_result.classes
    return np.where(
        training_result.classes >= 0, training_result.classes, training_result.supervision.weak_labels
    ).astype(np.int8)


def _flatten_keys(key_lists: Sequence[Sequence[int]]) -> tuple[Keys, Int64s]:
    """Return the concatenation of `key_lists`, and for each key the index of its list."""
    list_indices = np.repeat(np.arange(len(key_lists)), [len(key_list) for key_list in key_lists])
    return np.array([key for key_list in key_lists for key in key_list], np.uint32), list_indices


def _compute_weights(model: SpamModel, terms: Sequence[Term]) -> Floats:
    keys, term_indices = _flatten_keys([term.keys for term in terms])
    return np.bincount(term_indices, model.weights.get_coefficients(keys), len(terms)).astype(np.float64)


def _count_document_frequencies(
    matrix: FeatureMatrix, rows: Int64s, classes: NDArray[np.int8], terms: Sequence[Term]
) -> list[list[int]]:
    """Return the spam counts and ham counts of the `rows` that contain each of `terms`."""
    keys, term_indices = _flatten_keys([term.match_keys for term in terms])
    columns, column_indices = np.unique(matrix.vocabulary.find_columns(keys), return_inverse=True)
    key_counts = np.bincount(term_indices, minlength=len(terms))
    offsets = np.concatenate([[0], np.cumsum(key_counts)])
    term_matrix = build_csr(np.ones(len(keys), np.float32), column_indices, offsets, len(columns)).T.tocsr()
    counts = np.zeros((2, len(terms)), np.int64)
    for start in range(0, len(rows), _ROW_CHUNK_SIZE):
        chunk = slice(start, start + _ROW_CHUNK_SIZE)
        match_counts = (matrix.build_presence_matrix(rows[chunk], columns) @ term_matrix).tocoo()
        has_all_keys = match_counts.data == key_counts[match_counts.col]
        np.add.at(counts, (classes[chunk][match_counts.row[has_all_keys]], match_counts.col[has_all_keys]), 1)
    return [counts[label].tolist() for label in (Label.SPAM, Label.HAM)]


def get_ignored_terms(preferences: Preferences) -> dict[str, Term]:
    """Return the ignored terms in `preferences`, by text."""
    return {text: Term(text, tuple(keys), (keys[0],)) for text, keys in preferences.ignored.items()}


def ignore_term(library: Library, text: str, keys: Iterable[int]) -> None:
    """Exclude the feature `keys` from the model, and list them under `text`."""
    new_entry = {text: list(dict.fromkeys(keys))}
    library.update_preferences(lambda current: {"ignored": {**current.ignored, **new_entry}})


def restore_term(library: Library, text: str) -> None:
    """Remove `text` from the ignored terms."""
    library.update_preferences(
        lambda current: {"ignored": {name: keys for name, keys in current.ignored.items() if name != text}}
    )
