"""Spot checks: a random sample of a verdict group, and the error bound that it gives for the remainder."""

import math
from dataclasses import dataclass, field

import numpy as np

from nbdesk.core.arrays import Int64s
from nbdesk.core.enums import Verdict
from nbdesk.ml.evaluation.risk import compute_error_bound

SAMPLE_SIZE = 60


@dataclass
class SpotCheck:
    """A sample and its answers. The bound holds only if the sample is fixed before the first answer."""

    population_ids: Int64s
    verdict: Verdict
    sample_ids: Int64s
    answers: list[int] = field(default_factory=list)
    """HAM, SPAM, or NONE for a message that the user skipped, which must count as an error."""

    @classmethod
    def draw_sample(
        cls, population_ids: Int64s, verdict: Verdict, rng: np.random.Generator | None = None
    ) -> SpotCheck:
        """Start a check on up to `SAMPLE_SIZE` of `population_ids`, which all have `verdict`."""
        sample_ids = (rng or np.random.default_rng()).choice(
            population_ids, min(SAMPLE_SIZE, len(population_ids)), replace=False
        )
        return cls(population_ids, verdict, sample_ids)

    @property
    def is_finished(self) -> bool:
        return len(self.answers) == len(self.sample_ids)

    @property
    def unchecked_ids(self) -> Int64s:
        """`population_ids` without the messages that have been answered."""
        return self.population_ids[~np.isin(self.population_ids, self.sample_ids[: len(self.answers)])]

    @property
    def error_count(self) -> int:
        """The number of answers that differ from `verdict`, including skips."""
        return sum(answer != self.verdict for answer in self.answers)

    @property
    def unsampled_count(self) -> int:
        return len(self.population_ids) - len(self.sample_ids)

    def compute_max_error_percent(self) -> int:
        """Return the upper bound on the error rate of the unsampled messages, of which there must be some."""
        error_bound = compute_error_bound(len(self.answers), self.error_count, self.unsampled_count)
        return math.ceil(100 * error_bound / self.unsampled_count)
