"""The evaluation report as plain Python values. The field names are JSON keys, and must not change."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Estimate:
    """A proportion from 0 to 1, with its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True, slots=True)
class ClassMetrics:
    """The verdict counts and metrics of one true class. A metric is None if its denominator is 0."""

    called_ham: int
    called_unsure: int
    called_spam: int
    precision: Estimate | None
    recall: Estimate | None
    """An unsure verdict counts as a false negative."""
    f1: Estimate | None

    @property
    def message_count(self) -> int:
        return self.called_ham + self.called_unsure + self.called_spam


@dataclass(frozen=True, slots=True)
class ConfusionMatrix:
    """Labels against the sign of their held-out scores, with no unsure verdicts."""

    ham: ClassMetrics
    spam: ClassMetrics
    accuracy: Estimate | None


@dataclass(frozen=True, slots=True)
class Histogram:
    """The distribution of held-out scores in each class."""

    edges: tuple[float, ...]
    """(bins + 1,) scores. The outermost bins also count all scores beyond them."""
    ham: tuple[int, ...]
    spam: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class CurvePoint:
    """A point of the learning curve: the accuracy after training on `labels` messages."""

    labels: int
    accuracy: float
    """The fraction of held-out messages whose score has the correct sign."""


@dataclass(frozen=True, slots=True)
class ComparedModel:
    """One model's results in the model comparison."""

    name: str
    accuracies: tuple[float, ...]
    """One for each random 70/30 split. All models use the same splits."""


@dataclass(frozen=True, slots=True)
class EvaluationReport:
    """The results of cross-validation. `ham_labels` and `spam_labels` are label counts."""

    enough: bool
    """False if there are too few labels. Then only the label counts and `cutoffs` are set."""
    ham_labels: int
    spam_labels: int
    cutoffs: tuple[float, float]
    model: str = ""
    scores: tuple[float, ...] = ()
    """By row, each from a model trained without that message and its near duplicates."""
    verdicts: tuple[str, ...] = ()
    """By row: "ham", "unsure" or "spam"."""
    accuracy: Estimate | None = None
    """The fraction of messages whose score has the correct sign."""
    ham: ClassMetrics | None = None
    spam: ClassMetrics | None = None
    histogram: Histogram | None = None
    learning_curve: tuple[CurvePoint, ...] = ()
    comparison: tuple[ComparedModel, ...] = ()
    """Textbook Bernoulli, textbook multinomial and the default model."""
