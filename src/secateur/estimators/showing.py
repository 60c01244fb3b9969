"""The methods that show a fitted tree to people."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from secateur import __version__
from secateur.estimators.holder import Holder
from secateur.estimators.params_json import params_to_json
from secateur.model.fitted import difference_from_a_fit, procedure_digest, tree_digest
from secateur.path.pruning_path import PruningPath
from secateur.settings import check_option, check_share
from secateur.support import replacing, require
from secateur.views.explanation import Explanation
from secateur.views.intervals import LeafIntervals, has_intervals, leaf_intervals
from secateur.views.report.page import report_html
from secateur.views.rules import Rules, leaf_rules, node_columns
from secateur.views.tables import as_frame
from secateur.views.text import notebook_html, tree_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Showing(Holder):
    path_: PruningPath

    def to_text(self, *, max_depth: int | None = None) -> str:
        """The tree with exact cuts, counts, and where blanks and new levels go.

        Example: ``print(tree.to_text())``.
        """
        check_option("max_depth", max_depth)
        return tree_text(self._model, max_depth)

    def to_rules(self) -> Rules:
        """One rule per leaf, with the conditions on each column merged.

        Example: ``print(tree.to_rules())``, or ``tree.to_rules()[0].conditions``.
        """
        return leaf_rules(self._model)

    def to_frame(self, backend: str = "pandas") -> Any:
        """A row per node, as a "pandas", "polars" or "pyarrow" frame.

        Example: ``tree.to_frame().query("is_leaf")``.
        """
        return as_frame(node_columns(self._model), backend)

    def explain(self, X: Any, *, label: Any = None) -> Explanation:
        """For each row: its leaf, the conditions that it met, and reasons that sum to the result.

        A classifier explains the probability of `label`. The default is the rarer of two classes,
        or of more the predicted one. Example: ``print(tree.explain(X)[0])``.
        """
        table = self._encoded(X)
        leaves = self._leaves(table)
        routes = self._router.routes(table, leaves)
        return Explanation(self._model, leaves, routes, self._class_place(label))

    def leaf_intervals(self, level: float = 0.95, *, time: float | None = None) -> LeafIntervals:
        """A confidence interval for each leaf's probability, mean, rate, or survival at `time`.

        Those from the training rows are optimistic, and say so: see `refit_leaves`.
        Example: ``tree.leaf_intervals().to_frame()``.
        """
        check_share("level", level)
        return leaf_intervals(self._model, level, time)

    def plot(self) -> Figure:
        """A Matplotlib figure of the tree. Beyond 64 leaves it shows the top, and says so.

        Example: ``tree.plot().savefig("tree.png")``.
        """
        figure: Figure = require("secateur.views.plots.tree", "plot").draw_tree(self._model)
        return figure

    def plot_importance(self) -> Figure:
        """A figure of each column's share of the gain, with any credit as a surrogate.

        Example: ``tree.plot_importance().savefig("importance.png")``.
        """
        pictures = require("secateur.views.plots.charts", "plot")
        figure: Figure = pictures.draw_importance(self._model)
        return figure

    def report(self, path: str | os.PathLike[str], *assessments: Any) -> None:
        """Write one offline HTML page, in which a slider moves along the pruning path.

        Results of `evaluate` and `stability` may follow the path, and each adds a section.
        Example: ``tree.report("tree.html", secateur.evaluate(tree, X, y))``.
        """
        choices, params = self.path_._choices(), params_to_json(self._own_params())
        if not all(hasattr(result, "_sections") for result in assessments):
            raise ValueError("After the path, report takes results of evaluate and stability.")
        subjects = {tree_digest(self._model)}
        if not difference_from_a_fit(self._model):
            subjects.add(procedure_digest(self._model, self._own_params()))
        for result in assessments:
            if result._subject not in subjects:
                raise ValueError(
                    f"That {type(result).__name__} is about another tree, with other rows, "
                    "settings or pruning. Run it again with this tree and the rows that it was "
                    "fitted on, or evaluate this tree on other rows with cv='prefit'."
                )
        if has_intervals(self._model):
            assessments = (*assessments, self.leaf_intervals())
        sections = [section for result in assessments for section in result._sections()]
        page = report_html(self._model, choices, params, __version__, sections)
        with replacing(path) as file:
            file.write(page.encode())

    def _repr_mimebundle_(self, **arguments: Any) -> Any:
        if not self.__sklearn_is_fitted__():
            return super()._repr_mimebundle_(**arguments)  # type: ignore[misc]
        return {"text/plain": repr(self), "text/html": notebook_html(self._model)}
