"""Squared error."""

from typing import Any, NamedTuple


class SquaredError(NamedTuple):
    degree: int = 2

    def deviance(self, y: Any, mean: Any) -> Any:
        return (y - mean) * (y - mean)

    def curvature(self, mean: float) -> float:
        return 1.0
