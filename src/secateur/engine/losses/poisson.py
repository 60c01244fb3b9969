"""Half the Poisson deviance, for counts and rates."""

from typing import Any, NamedTuple

import numpy as np

from secateur.engine.kernels.compiler import inlined
from secateur.model.arrays import Floats

TINY = np.finfo(float).tiny  # inside a logarithm, it makes 0 log 0 come out as 0


class Poisson(NamedTuple):
    degree: int = 1

    def deviance(self, y: Any, mean: Any) -> Any:
        return deviance_at_ratio(y, mean, y / mean)

    def curvature(self, mean: float) -> float:
        return 1 / mean

    def check_target(self, y: Floats) -> None:
        if y.min() < 0:
            raise ValueError(
                f"criterion='poisson' needs a target of 0 or more, but y has {y.min():g}. "
                "Use 'squared_error' for a target that can be negative."
            )


@inlined
def deviance_at_ratio(y: Any, mean: Any, ratio: Any) -> Any:
    """Both terms use the rounded ratio, so that its error cancels where y is near the mean."""
    return y * np.log(np.maximum(ratio, TINY)) - mean * (ratio - 1)
