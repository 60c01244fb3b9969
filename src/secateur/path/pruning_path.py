"""The pruning path as users see it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from secateur.model.arrays import Floats, Ints
from secateur.model.fitted import Model
from secateur.model.path import TIE, PathArrays
from secateur.path.steps import Steps
from secateur.settings import check_choice, check_option
from secateur.support import needs_extra
from secateur.views.tables import as_frame, path_columns, path_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class PruningPath:
    """Every subtree that is best for some alpha, in arrays by rising alpha. It prints as a table.

    Entry k is the smallest optimal subtree for ``alphas[k] <= alpha < alphas[k + 1]``. Alphas and
    risks are means per unit of weight. With `max_leaves` on a large table, the largest subtrees
    are left out, and the first alpha is then above 0.

    Examples
    --------
    >>> tree.path_.n_leaves.tolist(), tree.path_.alphas.tolist()
    ([2, 1], [0.0, 0.46875])
    """

    _arrays: PathArrays
    _parent: Ints
    _node_risks: Floats
    _weight: float
    _risk_name: str = "risk"
    _names: Sequence[str] | None = None
    _chosen: int | None = None

    @classmethod
    def _of_model(cls, model: Model) -> PruningPath:
        return cls(
            _arrays=model.path,
            _parent=model.tree.parent,
            _node_risks=model.training_risk,
            _weight=model.training_weight,
            _risk_name=model.task.risk_name,
            _chosen=model.entry,
        )

    @property
    def alphas(self) -> Floats:
        """The price per leaf from which each entry is best."""
        return self._in_user_units(self._arrays.alphas)

    @property
    def n_leaves(self) -> Ints:
        """The size of each entry."""
        return self._arrays.n_leaves.copy()

    @property
    def risks(self) -> Floats:
        """The training loss of each entry."""
        return self._in_user_units(self._arrays.risks)

    @property
    def cv_loss(self) -> Floats | None:
        """The held-out loss of each entry, or None if there was no cross-validation."""
        return self._in_user_units(self._arrays.curve.loss) if self._arrays.curve else None

    @property
    def cv_se(self) -> Floats | None:
        """The standard error of `cv_loss`."""
        return self._in_user_units(self._arrays.curve.se) if self._arrays.curve else None

    def __len__(self) -> int:
        return len(self._arrays.alphas)

    def __repr__(self) -> str:
        return self._text()

    def _text(self, **layout: Any) -> str:
        return path_text(self._arrays, self._weight, self._marks(), **layout)

    def to_frame(self, backend: str = "pandas") -> Any:
        """The path as a table.

        Parameters
        ----------
        backend : "pandas", "polars" or "pyarrow"
            The library of the result.

        Returns
        -------
        frame
            A row per entry, with the summed scale and rpart's cp too.

        Examples
        --------
        >>> tree.path_.to_frame().cp.tolist()
        [0.0, 1.0]
        """
        return as_frame(path_columns(self._arrays, self._weight), backend)

    def steps(self, scale: str = "mean") -> Steps:
        """The arithmetic of each step from one entry to the next.

        Parameters
        ----------
        scale : "mean" or "sum"
            Whether risks are per unit of weight, or summed.

        Returns
        -------
        Steps
            A sequence of `Step`, which prints as a textbook would set it out.

        Examples
        --------
        >>> tree.path_.steps("sum")[0].links[0].g
        18.75
        """
        check_choice("scale", scale, ("mean", "sum"))
        factor = self._weight if scale == "sum" else 1.0
        return Steps(self._arrays, self._parent, self._node_risks, factor, self._names)

    def plot(self, ax: Axes | None = None, title: str | None = None) -> Figure:
        """Draw the training and cross-validated loss, against leaves and against alpha.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default in a new figure. It gets the loss by size.
        title : str, optional
            In place of the usual one.

        Returns
        -------
        matplotlib.figure.Figure
            The chart.

        Examples
        --------
        >>> tree.path_.plot().savefig("path.png")
        """
        with needs_extra("plot"):
            from secateur.views.plots.path import draw_path
        return draw_path(self._arrays, self._risk_name, self._marks(), self._chosen, ax, title)

    def plot_costs(
        self, max_leaves: int = 6, ax: Axes | None = None, title: str | None = None
    ) -> Figure:
        """Draw the cost line of each small entry, with their lower envelope.

        Parameters
        ----------
        max_leaves : int
            The largest entry to draw.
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
        >>> tree.path_.plot_costs().savefig("costs.png")
        """
        check_option("max_leaves", max_leaves)
        first = min(int((self.n_leaves > max_leaves).sum()), max(len(self) - 2, 0))
        with needs_extra("plot"):
            from secateur.views.plots.path import draw_costs
        alphas = self.alphas[first:].tolist()
        return draw_costs(
            self.n_leaves[first:], self.risks[first:], range(len(alphas)), alphas, None, ax, title
        )

    def _plot_nodes(
        self, alpha: float | None = None, ax: Axes | None = None, title: str | None = None
    ) -> Figure:
        if self._names is None:
            raise ValueError(
                "That is a fitted tree. Draw it with `secateur show MODEL --plot FILE`."
            )
        with needs_extra("plot"):
            from secateur.views.plots.hand_built import draw_hand_built
        alphas = self.alphas[self._arrays.collapse_entry]
        reached = None if alpha is None else float(alpha) * (1 + TIE)
        return draw_hand_built(
            self._parent, self._node_risks, self._names, alphas, reached, ax, title
        )

    def _marks(self) -> dict[int, str]:
        rules: dict[int, list[str]] = {}
        for rule, entry in self._arrays.choices.items():
            rules.setdefault(entry, []).append(rule)
        marks = {entry: ", ".join(names) for entry, names in rules.items()}
        if self._chosen is not None:
            by_rule = marks.get(self._chosen)
            marks[self._chosen] = f"chosen ({by_rule})" if by_rule else "chosen"
        return marks

    def _in_user_units(self, losses: Floats) -> Floats:
        converted: Floats = self._arrays.in_user_units(losses)
        return converted
