"""A confidence bound on the errors among unchecked messages, from a random spot check."""

from bisect import bisect_left
from math import comb

_INVERSE_SIGNIFICANCE = 20
"""1 / 0.05, so that the test needs only integers."""


def compute_error_bound(sample_size: int, error_count: int, unchecked_count: int) -> int:
    """Return the exact one-sided 95% upper bound on the errors among `unchecked_count` messages.

    It is the largest count under which a random sample of `sample_size` has at most `error_count` errors with
    probability above 5%.
    """
    # The hypergeometric CDF in integer arithmetic. scipy.stats would double the size of the bundled app.
    population_size = sample_size + unchecked_count
    total_combinations = comb(population_size, sample_size)

    def is_rejected(unchecked_errors: int) -> bool:
        total_errors = error_count + unchecked_errors
        total_correct = population_size - total_errors
        min_errors = max(0, sample_size - total_correct)
        combinations = comb(total_errors, min_errors) * comb(total_correct, sample_size - min_errors)
        tail_combinations = 0
        for k in range(min_errors, error_count + 1):
            tail_combinations += combinations
            combinations = (
                combinations
                * (total_errors - k)
                * (sample_size - k)
                // ((k + 1) * (total_correct - sample_size + k + 1))
            )
        return tail_combinations * _INVERSE_SIGNIFICANCE <= total_combinations

    return bisect_left(range(1, unchecked_count + 1), True, key=is_rejected)
