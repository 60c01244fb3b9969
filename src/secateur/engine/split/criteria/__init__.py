"""Criteria: the ways of keeping running sums while rows move from the right of a cut to its left.

A criterion is a NamedTuple of arrays with plain methods, which the compiler inlines into the one
scan. Losses share them: any loss whose best constant is a mean uses `Means`, and so on.
"""

from typing import Any, Protocol

from secateur.model.arrays import Floats, Ints

COUNT = 0  # the place, in a group's sums, of its number of rows


class Criterion(Protocol):
    """Rows are given by their number in the node that was last loaded."""

    @property
    def weight(self) -> Floats:
        """Per row, its weight in the criterion."""

    @property
    def weighted_y(self) -> Floats:
        """Per row, its weight times a score on any scale. Categories go by their mean score."""

    def load_node(self, rows: Ints, lowest: float, highest: float) -> tuple[float, float, bool]:
        """Take up a node. Gives its value within the bounds, its loss, and whether it is pure."""

    def begin_scan(self, items: Ints) -> Any:
        """The sums with all of a row list on the right."""

    def read_ahead(self, row: int) -> None:
        """Ask the cache for what `move_left` will need of this row."""

    def move_left(self, sums: Any, position: int, row: int) -> Any:
        """The sums after the row at this position of the list has moved."""

    def may_exceed(self, sums: Any, n_left: int, gain_to_beat: float) -> bool:
        """A quick test that is False only if the gain is at most `gain_to_beat`."""

    def exact_gain(self, sums: Any, n_left: int, direction: int) -> tuple[float, Any]:
        """The fall in loss, or NO_GAIN if the values go against `direction`; and the sums."""

    def n_orderings(self) -> int:
        """How many orders of a column's categories are worth trying."""

    def gain_upper_bound(self, squares: float, weighted_y: float, weight: float) -> float:
        """The most that any split of some groups can gain, from sums over their mean scores."""

    def score_rows(self, ordering: int, items: Ints, sides: Ints) -> None:
        """Fill `weighted_y` for one ordering. `sides` holds the best split so far."""

    def as_classes(self) -> Any:
        """Itself if it sums three or more classes, for which no ordering is exact; else None."""


class HistogramCriterion(Criterion, Protocol):
    """A criterion that needs only a few sums to know a group of rows. The first is its COUNT."""

    def n_sums(self) -> int:
        """How many, in the loaded node. Before any is loaded, the most that there can be."""

    def part_of(self, row: int) -> Any:
        """What the row adds to the sums after the first."""

    def add_part(self, sums: Floats, count: float, part: Any) -> None:
        """Add a row to a group."""

    def proxy_gain(self, sums: Floats) -> float:
        """A split gains what its two sides are worth, less what the whole node is."""

    def mean_score(self, sums: Floats) -> float:
        """The group's weighted y over its weight. NaN if no one score puts categories in order."""
