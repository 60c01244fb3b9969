"""The pinball loss of a quantile. Absolute error is twice that of the median."""

from typing import Any, NamedTuple

import numpy as np


class Pinball(NamedTuple):
    level: float

    def deviance(self, y: Any, value: Any) -> Any:
        return np.maximum(self.level * (y - value), (self.level - 1) * (y - value))
