"""How much the tree would differ had the rows been drawn again."""

from __future__ import annotations

from dataclasses import dataclass, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from secateur.assess.resampling import (
    Fit,
    check_repeatable,
    check_start_is_not_from,
    dataset_of,
    run_many,
)
from secateur.engine.predict import Router
from secateur.estimators.base import BaseTree
from secateur.fit.dataset import Dataset
from secateur.fit.folds import Folds
from secateur.fit.procedure import fit_dataset
from secateur.model.arrays import Floats, Ints
from secateur.model.conditions import branches
from secateur.model.fitted import Model, procedure_digest
from secateur.model.schema import Column
from secateur.model.tree import BY_CUT
from secateur.settings import check_count
from secateur.support import needs_extra
from secateur.views.phrases import exact_value, figure, plain
from secateur.views.summaries import copies_text, percent
from secateur.views.tables import HasSections, Section

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_PRINTED = 20


@dataclass(frozen=True)
class CutRange:
    """A cut of the tree on all rows, and the middle 90% of its counterparts in the resamples.

    The cuts on each column are paired off with a resample's, one to one, by nearness in value.

    Attributes
    ----------
    node, column, cut
        The cut.
    found : float
        The share of resamples that have a counterpart.
    low, high : float
        The middle 90% of the counterparts.
    """

    node: int
    column: str
    cut: float
    found: float
    low: float
    high: float


@dataclass(frozen=True, eq=False, repr=False)
class Stability(HasSections):
    """What `stability` found. Print it, plot it, or pass it to `report`.

    Attributes
    ----------
    n_leaves : array
        The size of each resample's tree.
    fitted_n_leaves : int
        That of the tree on all rows.
    used, root : dict of float
        By column, the share of resamples that split on it, and that split on it first.
    cuts : list of CutRange
        How far each cut of the tree on all rows moves.
    agreements : array
        By resample, Lin's concordance of its probabilities or numbers with those of the tree on
        all rows. 1 is perfect.
    """

    n_leaves: Ints
    fitted_n_leaves: int
    used: dict[str, float]
    root: dict[str, float]
    cuts: list[CutRange]
    agreements: Floats
    _columns: dict[str, Column]
    _n_copies: int
    _has_given_splits: bool
    _subject: str

    @property
    def agreement(self) -> float:
        """The mean of `agreements`."""
        return float(self.agreements.mean())

    def plot(self, ax: Axes | None = None, title: str | None = None) -> Figure:
        """Draw the sizes, and how often each column is used.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default in a new figure. It gets the columns.
        title : str, optional
            In place of the usual one.

        Returns
        -------
        matplotlib.figure.Figure
            The chart.

        Examples
        --------
        >>> stability(tree, X, y, n_resamples=20).plot().savefig("stability.png")
        """
        with needs_extra("plot"):
            from secateur.views.plots.charts import draw_stability
        return draw_stability(
            self.n_leaves, self.fitted_n_leaves, self._leading(), self.agreement, ax, title
        )

    def _leading(self) -> list[tuple[str, float, float]]:
        shares = [(plain(name), used, self.root[name]) for name, used in self.used.items() if used]
        return sorted(shares, key=lambda row: (-row[1], -row[2]))[:_MOST_PRINTED]

    def _about(self) -> str:
        return "Trees made in the same way, on resamples of the training rows"

    def _sections(self) -> list[Section]:
        quantiles = (0.05, 0.5, 0.95)
        sizes = np.quantile(self.n_leaves, quantiles, method="inverted_cdf")
        spread = [
            ["", "5%", "median", "95%"],
            ["leaves", *map(figure, sizes)],
            ["agreement", *(figure(value, 3) for value in np.quantile(self.agreements, quantiles))],
        ]
        note = f"{len(self.n_leaves)} resamples. Leaves on all rows: {self.fitted_n_leaves}."
        if self._has_given_splits:
            note += " Given splits stand in every resample, so they are no sign of stability."
        note = f"{note} {copies_text(self._n_copies)}".strip()
        use = [[name, percent(used), percent(root)] for name, used, root in self._leading()]
        cuts = [self._cut_row(cut) for cut in self.cuts]
        sections = [
            Section("Stability", note, spread),
            Section("Columns across the resamples", "", [["column", "used", "is the root"], *use]),
            Section(
                "Cuts across the resamples", "", [["node", "cut", "found", "middle 90%"], *cuts]
            ),
        ]
        return [section for section in sections if len(section.rows) > 1]

    def _cut_row(self, cut: CutRange) -> list[str]:
        column = self._columns[cut.column]

        def shown(value: float) -> str:
            return figure(value, 6) if column.kind == "number" else exact_value(column, value)

        span = f"{shown(cut.low)} to {shown(cut.high)}" if cut.found else ""
        return [f"[{cut.node}] {plain(cut.column)}", shown(cut.cut), percent(cut.found), span]


def stability(
    estimator: BaseTree,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    groups: Any = None,
    counts: Any = None,
    exposure: Any = None,
    n_resamples: int = 200,
) -> Stability:
    """Run the whole procedure on bootstrap resamples of the rows, or of the groups.

    The copies of a row share an inner fold: else each would vouch for the others, and the trees
    would come out far too large.

    Parameters
    ----------
    estimator : TreeClassifier, TreeRegressor or SurvivalTree
        Its parameters are used. It need not be fitted.
    X, y : array, frame or series
        As for `fit`.
    sample_weight, groups, counts, exposure : array or series, optional
        As for `fit`.
    n_resamples : int
        How many trees to grow.

    Returns
    -------
    Stability
        How the sizes, the columns, the cuts and the predictions vary.

    Examples
    --------
    >>> from secateur import TreeClassifier
    >>> X = np.arange(200.0)[:, None]
    >>> stability(TreeClassifier(), X, X[:, 0] > 99, n_resamples=20).root
    {'x0': 1.0}
    """
    check_count("n_resamples", n_resamples)
    by_row = {
        "sample_weight": sample_weight,
        "groups": groups,
        "counts": counts,
        "exposure": exposure,
    }
    check_repeatable(estimator)
    data = dataset_of(estimator, X, y, **by_row)
    check_start_is_not_from(data)
    reference = fit_dataset(data)
    drawn = data
    if data.units is None:  # a row and its copies are now one unit; -1 leaves a count as it was
        rows = np.where(data.rows.counts > 1, -1, np.arange(len(data.table)))
        drawn = replace(data, units=rows)
    expected, weights = _predictions(reference, data), data.rows.weights * data.rows.counts
    own_cuts = _cuts_of(reference.top(_MOST_PRINTED + 1))

    def run_resample(fit: Fit, number: int) -> tuple[int, Ints, float, list[float]]:
        model = fit(*_resample(data, number))
        columns = model.tree.splits["column"][model.tree.nodes["split"][model.is_split]]
        drawn_cuts = _cuts_of(model.top(2 * len(own_cuts) + reference.top(_MOST_PRINTED).n_leaves))
        agreement = _agreement(expected, _predictions(model, data), weights)
        return model.n_leaves, columns, agreement, _counterparts(own_cuts, drawn_cuts)

    sizes, columns, agreements, cuts = zip(
        *run_many(drawn, run_resample, range(n_resamples)), strict=True
    )
    names = data.schema.names

    def shares(lists: list[Ints]) -> dict[str, float]:
        times = np.bincount(np.concatenate(lists), minlength=len(names))
        return dict(zip(names, (times / n_resamples).tolist(), strict=True))

    return Stability(
        n_leaves=np.array(sizes),
        fitted_n_leaves=reference.n_leaves,
        used=shares([np.unique(split_columns) for split_columns in columns]),
        root=shares([split_columns[:1] for split_columns in columns]),
        cuts=[
            _range_of(node, names[column], cut, others)
            for (node, column, cut), others in zip(own_cuts, np.array(cuts).T, strict=True)
        ],
        agreements=np.array(agreements),
        _columns={column.name: column for column in data.schema.columns},
        _n_copies=data.n_copies,
        _has_given_splits=bool(reference.path.is_given.any()),
        _subject=procedure_digest(reference),
    )


def _resample(data: Dataset, number: int) -> tuple[Ints, Folds | None]:
    """Counts drawn with replacement. Folds are dealt first, and copies go where their row went."""
    settings, counts, units = data.settings, data.rows.counts, data.units
    seed = [settings.random_state, number + 1]
    rng = np.random.default_rng([*seed, 1])
    folds = data.folds(settings.cv, counts, seed) if settings.is_validated else None
    if folds and units is None and counts.max() > 1 and isinstance(settings.cv, Integral):
        dealt = np.array([folds.counts(fold)[1] for fold in range(folds.n_folds)])
        drawn = _draw(rng, dealt.ravel()).reshape(dealt.shape)
        total = drawn.sum(axis=0)
        return total, Folds(folds.n_folds, lambda fold: (total - drawn[fold], drawn[fold]), False)

    total = (
        _draw(rng, counts)
        if units is None
        else _draw(rng, np.bincount(units, counts) > 0)[units] * counts
    )
    if folds is None:
        return total, None
    parts = [[total * (side > 0) for side in folds.counts(fold)] for fold in range(folds.n_folds)]
    usable = [(train, test) for train, test in parts if train.any()]
    has_tests = any(test.any() for _, test in usable)
    return total, Folds(len(usable) if has_tests else 0, usable.__getitem__, folds.may_repeat)


def _draw(rng: np.random.Generator, counts: Any) -> Ints:
    return rng.multinomial(counts.sum(), counts / counts.sum())


def _predictions(model: Model, data: Dataset) -> Floats:
    """A row for each row: probabilities, or one number."""
    return model.tree.value[Router(model.tree, model.is_split).leaves(data.table)]


def _agreement(one: Floats, other: Floats, weights: Floats) -> float:
    """On probabilities and not on labels, which with rare events agree whatever the trees do."""
    pair = np.array([one, other]) / (np.abs(one).max() or 1)
    if not np.ptp(pair, axis=1).any():  # two bare roots
        return 1.0
    means = np.average(pair, axis=1, weights=weights)
    apart = np.average((pair[0] - pair[1]) ** 2, axis=0, weights=weights).sum()
    spread = np.average((pair - means[:, None]) ** 2, axis=1, weights=weights).sum()
    return float(1 - apart / (spread + ((means[0] - means[1]) ** 2).sum()))


def _cuts_of(model: Model) -> list[tuple[int, int, float]]:
    """The node, column and value of each cut, in preorder."""
    tree = model.tree
    inner = (branch.node for branch in branches(model) if not branch.is_leaf)
    splits = ((node, tree.splits[tree.nodes["split"][node]]) for node in inner)
    return [(n, int(s["column"]), float(s["cut"])) for n, s in splits if s["test"] == BY_CUT]


def _counterparts(
    fitted_cuts: list[tuple[int, int, float]], others: list[tuple[int, int, float]]
) -> list[float]:
    """For each of the tree's own cuts, its partner among the others; NaN if it has none."""
    partner_cuts = np.full(len(fitted_cuts), np.nan)
    for column in {column for _, column, _ in fitted_cuts}:
        indices = [index for index, (_, at, _) in enumerate(fitted_cuts) if at == column]
        cuts = np.array([fitted_cuts[index][2] for index in indices])
        theirs = np.array([cut for _, at, cut in others if at == column])
        # By the root of the distance, so that an exact match is never given up for two near ones.
        mine, partners = linear_sum_assignment(np.sqrt(np.abs(cuts[:, None] / 2 - theirs / 2)))
        partner_cuts[np.take(indices, mine)] = theirs[partners]
    return list(partner_cuts)


def _range_of(node: int, column: str, cut: float, counterparts: Floats) -> CutRange:
    present = counterparts[~np.isnan(counterparts)]
    low, high = (
        np.quantile(present, [0.05, 0.95], method="nearest") if len(present) else (np.nan,) * 2
    )
    return CutRange(node, column, cut, len(present) / len(counterparts), float(low), float(high))
