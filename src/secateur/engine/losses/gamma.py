"""Half the gamma deviance, for positive amounts whose spread grows with their size."""

from typing import Any, NamedTuple

import numpy as np

from secateur.model.arrays import Floats


class Gamma(NamedTuple):
    degree: int = 0

    def deviance(self, y: Any, mean: Any) -> Any:
        ratio = y / mean  # in both terms, so that its rounding cancels where y is near the mean
        return (ratio - 1) - np.log(ratio)

    def check_target(self, y: Floats) -> None:
        if y.min() <= 0:
            raise ValueError(
                f"criterion='gamma' needs a target above 0, but y has {y.min():g}. "
                "Leave those rows out, or use 'poisson', which allows 0."
            )
