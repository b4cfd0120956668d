"""Feature attribution: distributes key weights over displayable features, preserving their sum."""

import numpy as np

from nbdesk.core.arrays import Floats, find_smallest_indices
from nbdesk.features.descriptions import Feature, MessageDescription
from nbdesk.features.language import PHRASE_END_WORDS, PHRASE_START_WORDS
from nbdesk.features.words import COMMON_GROUP

_MIN_AFFINITY = 1e-12
"""Lets a key's weight be distributed even among words whose own weight is 0."""
_MIN_RELATIVE_AFFINITY = 0.05
"""A link is dropped if its affinity is below this fraction of the largest for the same key."""
_PHRASE_CANDIDATE_COUNT, _MAX_PHRASE_WORD_COUNT = 24, 3
_MIN_BIGRAM_RATIO = 0.7
"""Two words form a phrase if their bigram has this fraction of the larger weight. Set by inspection."""
_COMPETING_BIGRAM_RATIO = 1.25
"""Of two overlapping bigrams, one with this multiple of the other's weight takes the shared word."""


class Attribution:
    """The weight of each word, phrase and structural feature of one message.

    A bigram's weight is split between its words in proportion to their own, so an ignored word gets none.
    """

    def __init__(self, description: MessageDescription, key_weights: Floats) -> None:
        """`key_weights` is (keys,): the contribution of each of `description.keys` to the score."""
        self._description, self._key_weights, links = description, key_weights, description.links
        affinities = links.priority * (np.abs(key_weights)[links.token_key_index] + _MIN_AFFINITY)
        max_affinities = np.zeros(len(key_weights))
        np.maximum.at(max_affinities, links.key_index, affinities)
        affinities[affinities < _MIN_RELATIVE_AFFINITY * max_affinities[links.key_index]] = 0
        self._link_fractions = affinities / np.bincount(links.key_index, affinities)[links.key_index]
        self._feature_weights = np.bincount(
            links.feature_index,
            self._link_fractions * key_weights[links.key_index],
            len(description.features),
        )
        self._features = list(description.features)
        self._merged_into = np.arange(len(description.features))
        """(features,): the index of the phrase that absorbed each feature, or else its own index."""
        self._phrase_members: set[int] = set()
        for feature_index in find_smallest_indices(
            -np.abs(self._feature_weights), _PHRASE_CANDIDATE_COUNT
        ).tolist():
            if (
                self._feature_weights[feature_index]
                and not self._features[feature_index].group
                and feature_index not in self._phrase_members
            ):
                self._extend_phrase(feature_index)

    def rank_features(self) -> list[tuple[Feature, float]]:
        """Return (feature, weight) for each nonzero weight, by descending magnitude."""
        weights = self._feature_weights
        order = np.argsort(-np.abs(weights), kind="stable")[: np.count_nonzero(weights)]
        features = map(self._features.__getitem__, order.tolist())
        return list(zip(features, weights[order].tolist(), strict=True))

    def get_source_keys(self, feature: Feature) -> list[int]:
        """Return every key that contributes to the weight of `feature`, its `match_keys` first."""
        links = self._description.links
        feature_index = self._features.index(feature)
        link_mask = (self._merged_into[links.feature_index] == feature_index) & (self._link_fractions > 0)
        keys = self._description.keys[np.unique(links.key_index[link_mask])].tolist()
        return sorted(keys, key=lambda key: key not in feature.match_keys)

    def _extend_phrase(self, feature_index: int) -> None:
        """Extend the word at `feature_index` to a phrase, with neighbours that adjoin all its occurrences."""
        sequence, features = self._description.word_sequence, self._description.features
        positions, members, match_keys = sequence.positions_by_feature[feature_index], {0: feature_index}, []
        for direction in (1, -1):
            edge = 0
            while len(members) < _MAX_PHRASE_WORD_COUNT:
                bigrams = [
                    sequence.bigram_key_indices[position + min(edge, edge + direction)]
                    for position in positions
                ]
                if (
                    min(bigrams) < 0
                    or len({sequence.feature_indices[position + edge + direction] for position in positions})
                    > 1
                ):
                    break
                neighbour_index = sequence.feature_indices[positions[0] + edge + direction]
                if neighbour_index in members.values() or not self._can_join_phrase(
                    feature_index, neighbour_index, bigrams[0], direction
                ):
                    break
                # The neighbour may form a stronger bigram with the word on its other side.
                next_bigram = sequence.bigram_key_indices[
                    positions[0] + min(edge + direction, edge + 2 * direction)
                ]
                max_competing_weight = _COMPETING_BIGRAM_RATIO * abs(self._key_weights[bigrams[0]])
                if next_bigram >= 0 and abs(self._key_weights[next_bigram]) > max_competing_weight:
                    break
                edge += direction
                members[edge] = neighbour_index
                match_keys.append(int(self._description.keys[bigrams[0]]))
                if features[neighbour_index].group and not features[neighbour_index].text.isdigit():
                    break
        if not match_keys:
            return
        phrase = Feature(
            " ".join(features[members[offset]].text for offset in sorted(members)), "", match_keys, [], []
        )
        for position in positions:
            span = sequence.spans[position + min(members)][0], sequence.spans[position + max(members)][1]
            (phrase.text_spans if position < sequence.body_word_count else phrase.subject_spans).append(span)
        # A common word appears in the phrase's text, but keeps its own weight.
        absorbed = [member for member in members.values() if not features[member].group]
        self._phrase_members.update(absorbed)
        weight = self._feature_weights[absorbed].sum()
        self._feature_weights[absorbed], self._merged_into[absorbed] = 0, feature_index
        self._features[feature_index], self._feature_weights[feature_index] = phrase, weight

    def _can_join_phrase(
        self, feature_index: int, neighbour_index: int, bigram_key_index: int, direction: int
    ) -> bool:
        """Return whether the neighbour, after (`direction` 1) or before (-1) the phrase, may join it."""
        description, sign = self._description, np.sign(self._feature_weights[feature_index])
        neighbour = description.features[neighbour_index]
        if neighbour.group == COMMON_GROUP:
            allowed_words = PHRASE_END_WORDS if direction > 0 else PHRASE_START_WORDS
            is_eligible = neighbour.text in allowed_words or (direction < 0 and neighbour.text.isdigit())
        else:
            positions = description.word_sequence.positions_by_feature
            is_always_adjacent = len(positions[neighbour_index]) == len(positions[feature_index])
            is_available = not neighbour.group and neighbour_index not in self._phrase_members
            is_eligible = bool(
                is_available and is_always_adjacent and sign * self._feature_weights[neighbour_index] > 0
            )
        if not is_eligible or sign * self._key_weights[bigram_key_index] <= 0:
            return False
        unigram_key_indices = np.searchsorted(
            description.keys, [*description.features[feature_index].match_keys, *neighbour.match_keys]
        )
        return bool(
            sign * self._key_weights[bigram_key_index]
            >= _MIN_BIGRAM_RATIO * np.abs(self._key_weights[unigram_key_indices]).max()
        )
