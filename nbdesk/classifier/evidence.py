"""The evidence for a message's score: additive contributions that sum to it.

`nbdesk filter` needs only the score, so the modules that describe features are imported and run lazily.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from nbdesk.core.arrays import Floats
from nbdesk.features.extraction import MAX_TERM_COUNT
from nbdesk.features.occurrences import find_occurrences
from nbdesk.features.scheme import FeatureScheme
from nbdesk.mail.message import Message
from nbdesk.ml.models.linear_weights import Explanation

if TYPE_CHECKING:
    from nbdesk.classifier.attribution import Attribution
    from nbdesk.features.descriptions import Feature, MessageDescription

INTERCEPT_TEXT, ABSENT_WORDS_TEXT = "Starting odds", "Words that are absent"


class MessageFeatures:
    """One message's unique `keys`, ascending, and their `counts`, both (keys,).

    Extraction is the slow part of an explanation, and its result is valid for any model of the same scheme.
    """

    def __init__(self, message: Message, scheme: FeatureScheme) -> None:
        self.message, self.scheme = message, scheme
        self._extracted = extracted = find_occurrences([message], scheme)
        all_keys = np.concatenate([*(ngrams.key for ngrams in extracted.ngrams), extracted.categorical_keys])
        self.keys, self._key_indices, counts = np.unique(all_keys, return_inverse=True, return_counts=True)
        self.counts = np.minimum(counts, MAX_TERM_COUNT if scheme.textbook else 1)

    @cached_property
    def description(self) -> MessageDescription:
        from nbdesk.features.descriptions import describe_message

        return describe_message(self.message, self.scheme, self._extracted, self.keys, self._key_indices)

    @property
    def features(self) -> Sequence[Feature]:
        return self.description.features


@dataclass(frozen=True)
class Evidence:
    """A score decomposed into the contributions of the message's keys and of other terms."""

    message_features: MessageFeatures = field(compare=False)
    key_weights: Floats = field(compare=False)
    """(keys,): the contribution of each key."""
    other_terms: Sequence[tuple[str, float]]
    """(text, weight) of each contribution that is not a feature, such as the intercept or a sender rule."""
    class_names: tuple[str, str] = ("ham", "spam")
    """The classes that a negative and a positive weight favour."""
    feature_override: Sequence[tuple[Feature, float]] | None = None
    """If set, replaces `features`, so that a view highlights only these."""

    @classmethod
    def from_explanation(cls, message_features: MessageFeatures, explanation: Explanation) -> Evidence:
        """Build the evidence from a model's `explanation` of `message_features`."""
        absent_terms = (
            [] if explanation.absent_weight is None else [(ABSENT_WORDS_TEXT, explanation.absent_weight)]
        )
        return cls(
            message_features,
            explanation.key_weights,
            [*absent_terms, (INTERCEPT_TEXT, explanation.intercept)],
        )

    def add_term(self, text: str, weight: float) -> Evidence:
        """Return a copy with (`text`, `weight`) appended to `other_terms`."""
        return replace(self, other_terms=[*self.other_terms, (text, weight)])

    @cached_property
    def attribution(self) -> Attribution:
        from nbdesk.classifier.attribution import Attribution

        return Attribution(self.message_features.description, self.key_weights)

    @cached_property
    def features(self) -> Sequence[tuple[Feature, float]]:
        """(feature, weight) for each nonzero weight, by descending magnitude."""
        return self.attribution.rank_features() if self.feature_override is None else self.feature_override

    @property
    def total(self) -> float:
        """The sum of all contributions, which is the score."""
        return float(self.key_weights.sum()) + sum(weight for _, weight in self.other_terms)

    @property
    def rows(self) -> list[tuple[str, float]]:
        """(text, weight) of the features and then of the other terms."""
        return [*((feature.text, weight) for feature, weight in self.features), *self.other_terms]
