"""The upper confidence bound on errors after a spot check."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import hypergeom

from nbdesk.ml.evaluation.risk import compute_error_bound


def test_sixty_correct_samples_bound_errors_at_five_percent():
    assert compute_error_bound(60, 0, 1711) == 84
    assert (compute_error_bound(0, 0, 50), compute_error_bound(5, 5, 50), compute_error_bound(9, 2, 0)) == (
        50,
        50,
        0,
    )


@given(st.integers(1, 300), st.integers(0, 300), st.integers(1, 1_000_000))
def test_bound_is_largest_count_not_rejected(sample_size, error_count, unchecked_count):
    error_count %= sample_size + 1
    bound = compute_error_bound(sample_size, error_count, unchecked_count)
    cdf_at_bound, cdf_above_bound = hypergeom.cdf(
        error_count, sample_size + unchecked_count, error_count + bound + np.arange(2), sample_size
    )
    assert cdf_at_bound > 0.05 - 1e-8
    assert bound == unchecked_count or cdf_above_bound <= 0.05 + 1e-8


@pytest.mark.parametrize(("population_size", "sample_size"), [(100, 30), (1771, 60), (50_000, 300)])
def test_bound_has_95_percent_coverage(population_size, sample_size):
    rng, coverages = np.random.default_rng(0), []
    bounds = np.array(
        [
            compute_error_bound(sample_size, sample_errors, population_size - sample_size)
            for sample_errors in range(sample_size + 1)
        ]
    )
    for total_errors in np.unique(np.geomspace(1, population_size / 2, 40).astype(int)):
        sample_errors = rng.hypergeometric(total_errors, population_size - total_errors, sample_size, 20_000)
        coverages.append(np.mean(total_errors - sample_errors <= bounds[sample_errors]))
    assert 0.945 < min(coverages) < 0.965
