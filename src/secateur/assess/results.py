"""What `evaluate` gives: its figures, and how they print and draw."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from secateur.assess.contrast import Contrast
from secateur.model.arrays import Floats, Ints
from secateur.support import needs_extra
from secateur.views.findings import NAMES, Findings, shift_text
from secateur.views.phrases import figure, plain
from secateur.views.summaries import percent
from secateur.views.tables import HasSections, Section

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_CLASSES_PRINTED = 12
_MOST_LEAVES_PRINTED = 64


@dataclass(frozen=True)
class Score:
    """Another model's loss on the same rows.

    Attributes
    ----------
    loss, se : float
        Its held-out mean, and the standard error of that.
    difference_se : float
        The standard error of its gap to the tree's.
    """

    loss: float
    se: float
    difference_se: float


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(HasSections):
    """What `evaluate` found. Print it, draw it, or pass it to `report`.

    Attributes
    ----------
    method : str
        Which rows were scored, and how.
    loss_name : str
        The loss, which is the one that cross-validation uses.
    loss, se : float
        Its held-out mean, and the standard error of that.
    baseline : Score
        The same for predicting with no split.
    peers : dict of Score
        The same for each peer, by name.
    metrics : dict of float
        The task's usual figures, such as "auc", "ks" or "r2"; and of one tree, "psi". The Brier
        score is summed over the classes, so for two it is twice scikit-learn's.
    intervals : dict of (low, high)
        Their 95% intervals.
    n_leaves : array
        The size of each fold's tree.
    predictions, probabilities : array
        By row; NaN or None for one that was never tested.
    classes, positive
        The labels, and the one that sensitivity, gains and calibration are about.
    confusion_matrix : array
        By true and then predicted class.
    calibration : array
        Rows of (predicted, observed, share of weight), by rising prediction.
    gains : array
        For two classes, rows of (least probability, share flagged, share caught, lift).
    actual_expected : array
        For rates, rows of (exposure, actual, expected), by rising prediction.
    by_leaf : array
        For one tree, rows of (leaf, share of its own rows, share of these, predicted, observed).
    against : Contrast
        With `against`, how the two trees differ.
    """

    _subject: str
    _found: Findings
    _rows: str  # that were scored
    _quantity: str  # what calibration is of
    method: str
    loss_name: str
    loss: float
    se: float
    baseline: Score
    peers: dict[str, Score]
    metrics: dict[str, float]
    intervals: dict[str, tuple[float, float]]
    n_leaves: Ints
    predictions: NDArray[Any]
    classes: NDArray[Any] | None = None
    probabilities: Floats | None = None
    positive: Any = None
    confusion_matrix: Floats | None = None
    calibration: Floats | None = None
    gains: Floats | None = None
    actual_expected: Floats | None = None
    by_leaf: Floats | None = None
    against: Contrast | None = None
    _observed_intervals: Floats | None = None  # by row of `calibration`
    _roc: tuple[Floats, ...] | None = None

    @property
    def baseline_loss(self) -> float:
        """The loss of predicting with no split."""
        return self.baseline.loss

    def plot_roc(self, ax: Axes | None = None, title: str | None = None) -> Figure:
        """Draw the ROC curve of two classes.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default in a new figure.
        title : str, optional
            In place of the usual one.

        Returns
        -------
        matplotlib.figure.Figure
            The chart.

        Examples
        --------
        >>> from secateur import evaluate
        >>> evaluate(tree, X, y).plot_roc().savefig("roc.png")
        """
        with needs_extra("plot"):
            from secateur.views.plots.performance import draw_roc
        others, cases, _ = self._two_class_curve()
        return draw_roc(others, cases, self._found, plain(self.positive), ax, title)

    def plot_lift(self, ax: Axes | None = None, title: str | None = None) -> Figure:
        """Draw the lift: how many times likelier the positive class is among the top rows.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default in a new figure.
        title : str, optional
            In place of the usual one.

        Returns
        -------
        matplotlib.figure.Figure
            The chart.

        Examples
        --------
        >>> from secateur import evaluate
        >>> evaluate(tree, X, y).plot_lift().savefig("lift.png")
        """
        with needs_extra("plot"):
            from secateur.views.plots.performance import draw_lift
        self._two_class_curve()
        assert self.gains is not None
        return draw_lift(self.gains, plain(self.positive), ax, title)

    def plot_calibration(self, ax: Axes | None = None, title: str | None = None) -> Figure:
        """Draw what was observed against what was predicted, with 95% intervals.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default in a new figure.
        title : str, optional
            In place of the usual one.

        Returns
        -------
        matplotlib.figure.Figure
            The chart.

        Examples
        --------
        >>> from secateur import evaluate
        >>> evaluate(tree, X, y).plot_calibration().savefig("calibration.png")
        """
        with needs_extra("plot"):
            from secateur.views.plots.performance import draw_calibration
        if self.calibration is None or self._observed_intervals is None:
            raise ValueError("A median or quantile has no calibration chart to plot.")
        points = np.column_stack([self.calibration[:, :2], self._observed_intervals])
        return draw_calibration(points, self._quantity, self.classes is not None, ax, title)

    def _plot_all(self) -> Figure:
        if self._roc is None:
            return self.plot_calibration()
        with needs_extra("plot"):
            from secateur.views.plots.style import new_chart
        chart, (first, second, third) = new_chart(13.0, 4.4, 3)
        self.plot_roc(first)
        self.plot_calibration(second)
        self.plot_lift(third)
        return chart

    def _two_class_curve(self) -> tuple[Floats, ...]:
        if self._roc is None:
            raise ValueError("ROC and lift need two classes, and rows of both.")
        return self._roc

    def _about(self) -> str:
        if self.by_leaf is None:
            return "Trees made in the same way, on rows held out from each"
        return f"The shipped tree, on {self._rows}"

    def _findings(self) -> Findings:
        return self._found

    def _sections(self) -> list[Section]:
        rows = [["model", self.loss_name, "standard error", "minus the tree's"]]
        rows.append(["tree", figure(self.loss), figure(self.se, 2), ""])
        for name, score in {"no split": self.baseline, **self.peers}.items():
            sign = "+" if score.loss >= self.loss else ""
            gap = f"{sign}{figure(score.loss - self.loss)} ± {figure(score.difference_se, 2)}"
            rows.append([name, figure(score.loss), figure(score.se, 2), gap])
        sizes = " to ".join(f"{n:,}" for n in sorted({self.n_leaves.min(), self.n_leaves.max()}))
        named = [[NAMES[name], *x.texts(name)] for name, x in self._found.figures.items()]
        about = "" if self.positive is None else f" The positive class is {plain(self.positive)}."
        loss_title = "Loss" if self._found.is_optimistic else "Held-out loss"
        return [
            Section("Figures", self.method + about, [["figure", "value", "95% interval"], *named]),
            Section(loss_title, f"Leaves: {sizes}.", rows),
            *(self.against._sections(self.loss_name, self.positive) if self.against else ()),
            *self._class_sections(),
            *self._breakdowns(),
        ]

    def _class_sections(self) -> Iterator[Section]:
        if self.classes is None or self.confusion_matrix is None:
            return
        if len(self.classes) <= _MOST_CLASSES_PRINTED:
            names = [plain(label) for label in self.classes]
            counts = zip(names, self.confusion_matrix, strict=True)
            rows = [["true / predicted", *names], *([n, *map(figure, row)] for n, row in counts)]
            share = percent(self.confusion_matrix.sum(axis=1).max() / self.confusion_matrix.sum())
            note = f"The commonest class is {share} of these rows."
            if "cost" in self.metrics:
                note += " The tree gives up accuracy to lower its cost."
            yield Section("Confusion matrix", note, rows)
        if self.gains is not None and self._roc:
            rows = [["probability from", "rows flagged", f"{plain(self.positive)} caught", "lift"]]
            rows += [
                [f"{row[0]:.2%}", *map(percent, row[1:3]), f"{row[3]:.2f}"] for row in self.gains
            ]
            yield Section("Gains and lift", "Flagging the likeliest rows first.", rows)

    def _breakdowns(self) -> Iterator[Section]:
        def shown(value: float) -> str:
            return (
                "?"
                if np.isnan(value)
                else figure(value)
                if self.classes is None
                else percent(value)
            )

        if self.calibration is not None and self._observed_intervals is not None:
            rows = [["predicted", "observed", "95% interval", "of rows"]]
            for (predicted, observed, share), span in zip(
                self.calibration, self._observed_intervals, strict=True
            ):
                interval = " to ".join(map(shown, span)) if np.isfinite(span).all() else "?"
                rows.append([shown(predicted), shown(observed), interval, percent(share)])
            title = "Calibration"
            if self.actual_expected is not None:
                title, rows[0][-1:] = (
                    "Actual against expected",
                    ["exposure", "actual", "expected", "ratio"],
                )
                for row, sums in zip(rows[1:], self.actual_expected, strict=True):
                    row[-1:] = [*map(figure, sums), f"{sums[1] / sums[2]:.2f}" if sums[2] else "?"]
            yield Section(title, f"Rows are binned by the predicted {self._quantity}.", rows)
        if self.by_leaf is not None:
            rows = [["leaf", "share when fitted", "share here", "predicted", "observed"]]
            for leaf, before, after, *values in self.by_leaf[:_MOST_LEAVES_PRINTED]:
                rows.append([f"[{leaf:.0f}]", percent(before), percent(after), *map(shown, values)])
            psi = figure(self.metrics["psi"], 3)
            note = f"PSI is {psi}: {shift_text(self.metrics['psi'], self._found.psi_by_chance)}."
            if len(self.by_leaf) > _MOST_LEAVES_PRINTED:
                note += f" The first {_MOST_LEAVES_PRINTED} leaves are shown."
            yield Section("Leaf by leaf", note, rows)
