"""The model options that the user can set, and the caution levels. This imports no numerical library."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

ModelKind = Literal["auto", "multinomial", "bernoulli"]
Weighting = Literal["counts", "presence", "tfidf"]


@dataclass(frozen=True, slots=True)
class ModelSettings:
    """The model's hyperparameters. The field names are stored JSON keys, and must not change."""

    kind: ModelKind = "auto"
    textbook: bool = False
    """Whether to use plain, uncalibrated naive Bayes on words."""
    weighting: Weighting = "counts"
    """The term weighting of the textbook multinomial model."""
    alpha: float | None = 1.0
    """The additive smoothing of textbook models, above 0. None tunes it by cross-validation."""
    smoothed_prior: bool = False
    """Whether textbook models add 1 to each class count in the prior."""
    stem: bool = False
    stop_words: bool = False


CUTOFFS_BY_CAUTION: Mapping[str, tuple[float, float]] = {
    "Bold": (-1.4, 3.0),  # Spam from 95%
    "Balanced": (-1.4, 6.2),  # 99.8%
    "Careful": (-1.4, 7.6),  # 99.95%
    "Very careful": (-1.4, 9.2),  # 99.99%
}
"""The (ham, spam) cut-offs in log-odds: a score below the first is ham, and one above the second is spam."""
DEFAULT_CAUTION = "Balanced"
