"""The step-by-step naive Bayes calculation of a textbook model: the prior and each word's likelihoods."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from nbdesk.classifier.evidence import MessageFeatures
from nbdesk.classifier.message_classifier import Classifier


@dataclass(frozen=True)
class WordLikelihood:
    """A word with P(word | spam) and P(word | ham). The field names are JSON keys of `show --json`."""

    text: str
    count: int
    spam: float
    ham: float


@dataclass(frozen=True)
class Calculation:
    """The factors of one message's score. The field names are JSON keys of `show --json`."""

    prior: float
    """P(spam)."""
    words: Sequence[WordLikelihood]
    """In text order."""
    unknown: Sequence[str]
    """Out-of-vocabulary words, which do not affect the score."""

    @property
    def prior_text(self) -> str:
        return f"Prior: P(spam) = {self.prior:.4g}, P(ham) = {1 - self.prior:.4g}"


def build_calculation(classifier: Classifier, message_features: MessageFeatures) -> Calculation | None:
    """Return the calculation for `message_features`, or None for a model that has no plain likelihoods."""
    probabilities = classifier.linear_model.get_probabilities(message_features.keys)
    if probabilities is None:
        return None
    key_indices = message_features.keys.searchsorted(
        [feature.match_keys[0] for feature in message_features.features]
    )
    columns = (message_features.counts[key_indices].tolist(), *probabilities[:, key_indices].tolist())
    factors = [
        WordLikelihood(feature.text, count, spam, ham)
        for feature, count, ham, spam in zip(message_features.features, *columns, strict=True)
    ]
    spam_prior = 1 / (1 + math.exp(-classifier.linear_model.intercept))
    known_words = [factor for factor in factors if factor.spam]
    unknown_words = [factor.text for factor in factors if not factor.spam]
    return Calculation(spam_prior, known_words, unknown_words)
