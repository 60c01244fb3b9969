"""Logarithmic losses keep their digits where they are nearly 0, against 60-digit arithmetic."""

from decimal import Decimal, localcontext

import numpy as np
import pytest

from secateur.tasks.losses import Binomial, Entropy, Gamma, Poisson

DEVIANCES = {
    Poisson: lambda y, mean: y * (y / mean).ln() - (y - mean),
    Gamma: lambda y, mean: (y - mean) / mean - (y / mean).ln(),
    Binomial: lambda y, mean: y * (y / mean).ln() + (1 - y) * ((1 - y) / (1 - mean)).ln(),
}


@pytest.mark.parametrize("loss", DEVIANCES)
@pytest.mark.parametrize("gap", [0.2, 1e-4, -1e-7, 1e-10])
def test_a_deviance_errs_in_proportion_to_the_distance_from_the_mean(loss, gap):
    for mean in np.random.default_rng(0).uniform(0.3, 0.7, 20):
        with localcontext(prec=60):
            expected = float(DEVIANCES[loss](Decimal(mean + gap), Decimal(mean)))
        assert abs(loss().deviance(mean + gap, mean) - expected) < 1e-14 * abs(gap)


@pytest.mark.parametrize("largest", [0.3, 5, 2000, 3500, 1e6, 1e15])
def test_the_entropy_of_a_nearly_pure_node(largest):
    totals = np.array([1, largest, 0, 2.1])
    with localcontext(prec=60):
        exact = [Decimal(total) for total in totals if total]
        expected = sum(total * (sum(exact) / total).ln() for total in exact) / Decimal(2).ln()
    assert Entropy().impurity(totals) == pytest.approx(float(expected), rel=1e-12)
