"""A fitted model: the grown tree, its path, and the subtree that is in use."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np

from secateur.model.arrays import Bools, Floats, Ints, spans
from secateur.model.path import TIE, PathArrays
from secateur.model.schema import Schema
from secateur.model.tree import UNDECIDED, Structure, Tree
from secateur.settings import ROWS_FOR_PARTIAL_PATH, Settings

if TYPE_CHECKING:
    from secateur.tasks.base import Task

# How a model came to be. Only one that is "fitted" is what its estimator's parameters would give.
Origin: TypeAlias = Literal["fitted", "pruned by hand", "copied"]


@dataclass(frozen=True, eq=False)
class BeforeRefit:
    """By node, what the training rows gave, in a model whose subtree now describes fresh rows."""

    weight: Floats
    value: Floats
    root_totals: Floats
    risk: Floats


@dataclass(frozen=True, eq=False)
class Model:
    settings: Settings
    schema: Schema
    task: Task
    tree: Tree
    path: PathArrays
    n_missing: Ints  # per column, in the training rows
    is_split: Bools  # the splits that pruning kept
    alpha: float  # in the user's units; NaN if no alpha gives this subtree
    follow_up: FollowUp | None = None
    before_refit: BeforeRefit | None = None
    cut_short: tuple[int, ...] = ()  # leaves of the grown tree at which a limit on size stopped it
    origin: Origin = "fitted"
    n_copies: int = 0  # training rows that repeated another, and were kept with it
    fingerprint: str | None = None  # of the training rows, as fit/steering.py makes it
    start_is_from_its_rows: bool = False  # which makes its cross-validated loss optimistic
    data_name: str | None = None  # of the file that a command fitted it on, without its folder
    bands: Ints | None = None  # by node: from 1 up for the subtree's leaves, and else 0

    @property
    def training_weight(self) -> float:
        return float((self.before_refit or self.tree).weight[0])

    @property
    def training_risk(self) -> Floats:
        return (self.before_refit or self.tree).risk

    def without_unused_categories(self) -> Model:
        """With no level's name from a column that no split has: they may be people's."""
        used = set(self.tree.splits["column"].tolist())
        columns = [
            column.without_names() if column.categories and index not in used else column
            for index, column in enumerate(self.schema.columns)
        ]
        return replace(self, schema=replace(self.schema, columns=tuple(columns)))

    def at_entry(self, entry: int) -> Model:
        alpha = float(self.path.in_user_units(self.path.alphas[entry]))
        return replace(self, is_split=self.path.collapse_entry > entry, alpha=alpha)

    def with_splits(self, is_split: Bools) -> Model:
        subtree = replace(self, is_split=is_split, alpha=np.nan)
        return subtree if subtree.entry is None else self.at_entry(subtree.entry)

    def top(self, most_leaves: int) -> Model:
        """The subtree with only its strongest splits, for views that have no room for more."""
        if self.n_leaves <= most_leaves:
            return self
        left = self.tree.nodes["left"]
        return self.with_splits(self.is_split & (left <= self.nodes[2 * most_leaves - 2]))

    @property
    def structure(self) -> Structure:
        """The subtree's splits. The nodes beneath its leaves are still there, out of reach."""
        nodes = self.tree.nodes.copy()
        nodes["left"][~self.is_split] = 0
        return Structure(nodes, self.tree.splits, self.tree.categories)

    @cached_property
    def n_leaves(self) -> int:
        return int(np.count_nonzero(self.is_split)) + 1

    @cached_property
    def entry(self) -> int | None:
        """Which entry of the path the subtree is, if any."""
        entry = int(np.argmax(self.path.n_leaves <= self.n_leaves))
        return entry if np.array_equal(self.path.collapse_entry > entry, self.is_split) else None

    @cached_property
    def nodes(self) -> Ints:
        """The nodes of the subtree, rising."""
        return np.flatnonzero(np.append(True, self.is_split[self.tree.parent[1:]]))

    @cached_property
    def leaves(self) -> Ints:
        return self.nodes[~self.is_split[self.nodes]]

    @cached_property
    def predictions(self) -> np.ndarray:
        """What `predict` gives for each node, up to the subtree's last."""
        return self.task.predictions(self.tree.value[: self.nodes[-1] + 1])

    @cached_property
    def value_range(self) -> tuple[float, float]:
        """The least and greatest value of any node of the subtree."""
        values = self.tree.value[self.nodes]
        return float(values.min()), float(values.max())

    @cached_property
    def used_columns(self) -> list[int]:
        """The columns that routing can read: those of the splits, and of their surrogates."""
        return sorted(set(self.tree.splits["column"][self.routing_splits()[0]].tolist()))

    @cached_property
    def expects_missing(self) -> Bools:
        """By column, whether training had blanks in it, or a given split says where they go."""
        expects, splits = self.n_missing > 0, self.tree.splits
        expects[splits["column"][splits["missing_side"] != UNDECIDED]] = True
        return expects

    def curve(self, node: int) -> SurvivalCurve:
        """The Kaplan-Meier curve of any node of a survival tree."""
        assert self.follow_up is not None
        return self.follow_up.curve(self.follow_up_records(node))

    def follow_up_records(self, node: int) -> Ints:
        order, starts, stops = self._follow_up_spans
        return order[starts[node] : stops[node]]

    @cached_property
    def _follow_up_spans(self) -> tuple[Ints, list[int], list[int]]:
        """An order of the follow-up's records in which those under any node are together."""
        assert self.follow_up is not None
        parent, leaves = self.tree.parent.tolist(), self.follow_up.leaves
        sizes = np.bincount(leaves, minlength=len(parent)).tolist()
        for node in range(len(parent) - 1, 0, -1):
            sizes[parent[node]] += sizes[node]
        starts = [0] * len(parent)
        for node in range(1, len(parent)):  # a right child has an even number
            starts[node] = starts[parent[node]] + (0 if node % 2 else sizes[node - 1])
        stops = np.add(starts, sizes).tolist()
        return np.argsort(np.take(starts, leaves), kind="stable"), starts, stops

    def importances(self, with_surrogates: bool) -> Floats:
        """Each column's share of the gain. A surrogate earns its adjusted agreement's part."""
        indices, primaries = self.routing_splits()
        splits = self.tree.splits
        share = np.where(indices == primaries, 1.0, splits["gain"][indices] * with_surrogates)
        credit = share * splits["gain"][primaries]
        gains = np.bincount(splits["column"][indices], credit, len(self.schema.columns))
        return np.asarray(gains / (gains.sum() or 1.0))

    def routing_splits(self) -> tuple[Ints, Ints]:
        """The place of every split and surrogate in use, and of its node's own split."""
        inner = self.tree.nodes[self.is_split]
        sizes = 1 + inner["n_surrogates"].astype(np.intp)
        return spans(inner["split"], sizes), np.repeat(inner["split"], sizes)


def difference_from_a_fit(model: Model) -> str | None:
    """What was done to this tree that fitting its estimator again would not do."""
    if model.before_refit:
        return "has refitted leaves"
    if model.origin != "fitted":
        return "was copied from scikit-learn" if model.origin == "copied" else "was pruned by hand"
    return "has a chosen threshold" if model.task.operating_point else None


def tree_digest(model: Model) -> str:
    """Of the pruned tree: its splits, its nodes' figures and its decisions."""
    return _digest(model, model.predictions[model.nodes].tolist())


def short_digest(model: Model) -> str:
    """What people know the pruned tree by. It changes with where any row goes, or what it gets."""
    tree, indices = model.tree, model.routing_splits()[0]
    splits, names = tree.splits[indices], model.schema.names
    levels = [
        (model.schema.columns[column].categories[entry >> 1], entry & 1)
        for column, start, stop in splits[
            ["column", "categories_start", "categories_stop"]
        ].tolist()
        for entry in tree.categories[start:stop].tolist()
    ]
    ways = splits[["cut", "test", "low_side", "missing_side"]].tolist()
    columns = [
        (names[index], column.missing_values, column.kind == "ordered" and column.categories)
        for index in splits["column"].tolist()
        for column in [model.schema.columns[index]]
    ]
    bands = None if model.bands is None else model.bands[model.leaves].tolist()
    rest = tree.nodes["heavier_side"][model.is_split].tolist(), bands, tree_digest(model)
    return hashlib.sha256(repr((columns, ways, levels, rest)).encode()).hexdigest()[:12]


def procedure_digest(model: Model) -> str:
    """Of the grown tree, which stands for the rows and the way of growing; and of its sizing."""
    settings, is_split = model.settings, model.tree.is_split
    sizing = [settings.alpha, settings.max_leaves]
    sizing = [size if size is None or isinstance(size, str) else float(size) for size in sizing]
    rule = settings.rule if settings.is_validated else None
    if settings.max_leaves and model.tree.count[0] >= ROWS_FOR_PARTIAL_PATH:
        # How far it was grown beyond the sizes that are allowed is of no account.
        is_split = model.path.collapse_entry > np.argmax(model.path.n_leaves <= settings.max_leaves)
    return _digest(replace(model, is_split=is_split), [*sizing, rule, model.task.risk_name])


def _digest(model: Model, other: object) -> str:
    tree, nodes = model.tree, model.nodes
    splits = tree.splits[tree.nodes["split"][model.is_split]]
    parts = splits["column"], splits["cut"], tree.count[nodes], tree.value[nodes], tree.risk[nodes]
    content = b"".join(part.astype(float).tobytes() for part in parts)
    return hashlib.sha256(content + repr(other).encode()).hexdigest()


@dataclass(frozen=True, eq=False)
class SurvivalCurve:
    """A Kaplan-Meier estimate, at each time at which a row left the study."""

    times: Floats
    survival: Floats
    events: Floats
    at_risk: Floats

    def at(self, times: Floats) -> Floats:
        """NaN beyond the last follow-up, unless nobody was left by then."""
        survival = np.append(1.0, self.survival)[np.searchsorted(self.times, times, side="right")]
        return np.where((times > self.times.max(initial=0)) & (survival > 0), np.nan, survival)

    @property
    def median(self) -> float:
        """The first time at which survival is a half or less; infinity if it never is."""
        reached = self.times[self.survival <= 0.5 * (1 + TIE)]
        return float(reached[0]) if len(reached) else np.inf


@dataclass(frozen=True, eq=False)
class FollowUp:
    """One record for each distinct time in each leaf of the grown tree."""

    leaves: Ints
    times: Floats
    events: Floats  # the weight that had the event then
    exits: Floats  # that, and the weight that was censored then

    @classmethod
    def of(cls, leaves: Ints, times: Floats, events: Floats, exits: Floats) -> FollowUp:
        """Sort by leaf and time, and add up the records that share both."""
        order = np.lexsort((times, leaves))
        leaves, times = leaves[order], times[order]
        is_new = np.append(True, (np.diff(leaves) != 0) | (np.diff(times) != 0))
        first = np.flatnonzero(is_new)
        sums = (np.add.reduceat(part[order], first) for part in (events, exits))
        return cls(leaves[first], times[first], *sums)

    def curve(self, records: Ints) -> SurvivalCurve:
        """The curve of these records together."""
        times, index = np.unique(self.times[records], return_inverse=True)
        parts = self.events[records], self.exits[records]
        events, exits = (np.bincount(index, part).astype(np.float64) for part in parts)
        at_risk = exits[::-1].cumsum()[::-1]
        return SurvivalCurve(times, np.cumprod(1 - events / at_risk), events, at_risk)
