"""What the three estimators share: scikit-learn's conventions around a model."""

from __future__ import annotations

import copy
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import column_or_1d

from secateur.data.tables import as_array, is_dask
from secateur.export import export_onnx, export_pmml, export_python, export_sql
from secateur.export.dot import dot_text
from secateur.fit.bands import with_bands
from secateur.fit.candidates import Candidates, find_candidates
from secateur.fit.dataset import read_dataset
from secateur.fit.procedure import fit_dataset
from secateur.fit.reporting import report_model
from secateur.fit.revising import prune_model, refit_model
from secateur.fit.steering import splits_of
from secateur.model.arrays import Floats, Ints
from secateur.model.fitted import Model
from secateur.model.split import Split
from secateur.path.pruning_path import PruningPath
from secateur.predictor import Predictor
from secateur.saved.format import write_model
from secateur.settings import DEFAULTS, Family, Settings, check_option, check_share, option_names
from secateur.support import needs_extra
from secateur.views.explanation import Explanation
from secateur.views.intervals import LeafIntervals, leaf_intervals
from secateur.views.rules import Rules, leaf_rules, node_columns
from secateur.views.tables import as_frame
from secateur.views.text import notebook_html, tree_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from onnx import ModelProto
    from scipy.sparse import csr_matrix

Estimator = TypeVar("Estimator", bound=type)

_SHARED = """alpha : "cv", float or None
        The price of a leaf. "cv" chooses it; a number prunes there; None keeps the grown tree.
    cv : int, splitter or list of (train, test) positions
        A number gives shuffled folds that keep classes in proportion and `groups` whole. If rows
        repeat more than chance explains, the copies of a row share a fold.
    rule : "paired", "1se" or "min"
        Which tree the cross-validated curve chooses. In a guided search, "paired" takes the tree of
        least loss unless no split at all is within chance of it.
    max_leaves : int, optional
        With "cv" the rule chooses among path entries this small; else the best subtree this small.
        From 50,000 rows on, it also saves time: the path need only reach twice as many leaves.
    max_depth : int, optional
        The most splits between the root and a leaf.
    min_samples_split : int or float
        The fewest rows in a node that is split, or a share of all rows. Weights do not count.
    min_samples_leaf : "auto", int or float
        The fewest rows in a leaf. "auto" is 5 from 90 rows on, and falls to 1 under 60.
    min_impurity_decrease : float
        The least fall in the mean loss that a split must bring, as in scikit-learn.
    categorical_features : "from_dtype" or list of names or positions
        Text, category, enum and boolean columns are always levels. List numbers that are too.
    level_guard : bool
        A column of more than 12 levels must earn its split out of sample.
    missing : "learn" or "surrogate"
        Blanks go the way that was best in training, or follow other columns as in rpart.
    missing_values : list, or dict of lists by column, optional
        Codes that mean a blank, such as -999 or "n.k.". They are matched by value, are saved with
        the model, and apply in `predict` and in every export.
    runner_ups : int
        How many next-best splits to keep at each node, for `to_text` to show.
    monotonic_cst : dict by column, or list
        1 if the prediction may only rise with a column, -1 if it may only fall.
    search : "greedy", "guided" or "lookahead"
        "guided" grows a more accurate tree on an ensemble's predictions, of at most `max_leaves`
        or else 32. "lookahead" seeks the best fit to the rows with `max_leaves`, up to 32.
    start : Split, optional
        Your own splits, which stand at the top in every fold and are never pruned.
    grow : bool
        If False, the tree has only the splits of `start`.
    round_cuts : int or dict by column, optional
        Search only among round cuts: those of so many significant digits, or by column the
        multiples of a step, or for dates the ends of each "day", "month", "quarter" or "year".
    min_events : int, optional
        The fewest events in a leaf: rows of the rarest class, claims or deaths. Weights do not
        count.
    random_state : int
        Seeds the folds and a guided search. Nothing else is random.
    n_jobs : int
        Threads; -1 is one per core. The result never depends on it.

    Attributes
    ----------
    alpha_ : float
        The price at which the tree was pruned. NaN for a subtree that is off the path.
    n_leaves_ : int
        The size of the pruned tree.
    path_ : PruningPath
        Every subtree that is best for some alpha, with its losses.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : array of str
        Their names, if X had any."""


def with_shared_parameters(estimator: Estimator) -> Estimator:
    estimator.__doc__ = (estimator.__doc__ or "").replace("{shared}", _SHARED)
    return estimator


@dataclass(kw_only=True, eq=False, repr=False)
class BaseTree(BaseEstimator):  # type: ignore[misc]
    """What every estimator has. The examples go on from that of `TreeClassifier`."""

    _family: ClassVar[Family]

    alpha: float | str | None = DEFAULTS.alpha
    cv: Any = DEFAULTS.cv
    rule: str = DEFAULTS.rule
    max_leaves: int | None = DEFAULTS.max_leaves
    max_depth: int | None = DEFAULTS.max_depth
    min_samples_split: float = DEFAULTS.min_samples_split
    min_samples_leaf: float | str = DEFAULTS.min_samples_leaf
    min_impurity_decrease: float = DEFAULTS.min_impurity_decrease
    categorical_features: Any = DEFAULTS.categorical_features
    level_guard: bool = DEFAULTS.level_guard
    missing: str = DEFAULTS.missing
    missing_values: Any = DEFAULTS.missing_values
    runner_ups: int = DEFAULTS.runner_ups
    monotonic_cst: Any = DEFAULTS.monotonic_cst
    search: str = DEFAULTS.search
    start: Split | None = DEFAULTS.start
    grow: bool = DEFAULTS.grow
    round_cuts: int | Mapping[Any, float | str] | None = DEFAULTS.round_cuts
    min_events: int | None = DEFAULTS.min_events
    random_state: Any = DEFAULTS.random_state
    n_jobs: int | None = DEFAULTS.n_jobs

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, counts: Any = None
    ) -> Self:
        """Grow the tree, find its pruning path, and choose a size.

        Parameters
        ----------
        X : array, or pandas, Polars, Arrow or Dask frame
            Text, dates and blanks need no preparation.
        y : array or series
            The target. Rows are paired with those of X by position.
        sample_weight : array or series, optional
            Scales each row's loss.
        groups : array or series, optional
            Rows of one group share a fold, and count once in standard errors.
        counts : array or series, optional
            How many rows each row stands for.

        Returns
        -------
        self
            The estimator, fitted.

        Examples
        --------
        >>> tree.fit(X, y).n_leaves_
        2
        """
        return self._fit(X, y, sample_weight=sample_weight, groups=groups, counts=counts)

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict each row.

        Parameters
        ----------
        X : array or frame
            The columns of a frame are found by name.

        Returns
        -------
        array
            The class of least expected cost; or the leaf's mean, quantile, rate or relative hazard.

        Examples
        --------
        >>> tree.predict([[30], [50]]).tolist()
        ['no', 'yes']
        """
        return self._by_leaf(self._model.predictions, X, "prediction")

    def apply(self, X: Any) -> Ints:
        """Find each row's leaf.

        Parameters
        ----------
        X : array or frame
            As for `predict`.

        Returns
        -------
        array of int
            The leaves' numbers, as `to_text` shows them.

        Examples
        --------
        >>> tree.apply([[30], [50]]).tolist()
        [1, 2]
        """
        if is_dask(X):
            return self._by_leaf(np.arange(len(self._model.predictions)), X, "leaf")
        return self._fitted_predictor().leaves(X, self.n_jobs)

    def decision_path(self, X: Any) -> csr_matrix:
        """Find the nodes that each row passes.

        Parameters
        ----------
        X : array or frame
            As for `predict`.

        Returns
        -------
        scipy.sparse.csr_matrix
            A row for each row, with a 1 in the column of each of its nodes' numbers.

        Examples
        --------
        >>> tree.decision_path([[30], [50]]).toarray().tolist()
        [[1, 1, 0], [1, 0, 1]]
        """
        return self._fitted_predictor().paths(X, self.n_jobs)

    def prune(
        self,
        *,
        alpha: float | None = None,
        rule: str | None = None,
        leaves: int | None = None,
        nodes: Any = None,
    ) -> Self:
        """Take another subtree of the grown tree. It needs no data. Give one parameter.

        Parameters
        ----------
        alpha : float
            Takes the smallest subtree of least cost at this price per leaf.
        rule : "paired", "1se" or "min"
            Takes that rule's choice on the cross-validated curve.
        leaves : int
            Takes the subtree of least risk with at most this many, on the path or off it.
        nodes : list of int
            Takes the present tree, with these nodes made leaves.

        Returns
        -------
        estimator
            A new, fitted one. This one is unchanged.

        Examples
        --------
        >>> tree.prune(leaves=1).n_leaves_, tree.n_leaves_
        (1, 2)
        """
        model = prune_model(
            self._with_threads(), alpha=alpha, rule=rule, leaves=leaves, nodes=nodes
        )
        pruned = copy.copy(self)._adopt(model)
        for name in ("alpha", "rule", "max_leaves"):
            setattr(pruned, name, getattr(model.settings, name))
        return pruned

    def refit_leaves(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        counts: Any = None,
        exposure: Any = None,
    ) -> Self:
        """Keep the splits, and estimate each leaf on rows that played no part in choosing them.

        Parameters
        ----------
        X, y, sample_weight, groups, counts, exposure : array, frame or series
            Fresh rows, as for `fit`. With `groups`, the intervals count groups and not rows.

        Returns
        -------
        estimator
            A new one, whose `leaf_intervals` are honest and show how each leaf has drifted. A leaf
            that no row reaches keeps its old value.

        Examples
        --------
        >>> fresh = tree.refit_leaves([[30], [50], [55]], ["no", "no", "yes"])
        >>> fresh.predict_proba([[50]]).tolist()
        [[0.5, 0.5]]
        """
        model = self._with_threads()
        data = read_dataset(
            model.settings,
            X,
            y,
            sample_weight=sample_weight,
            groups=groups,
            counts=counts,
            exposure=exposure,
            fitted=model,
        )
        return copy.copy(self)._adopt(refit_model(model, data))

    @property
    def splits_(self) -> Split | None:
        """The pruned tree as nested `Split`s, to edit and give as `start`; None for a root."""
        return splits_of(self._model)

    def candidates(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        node: int = 0,
        groups: Any = None,
        counts: Any = None,
        exposure: Any = None,
    ) -> Candidates:
        """Find each column's best split at a node, under the same limits as in growth.

        Parameters
        ----------
        X, y, sample_weight, groups, counts, exposure : array, frame or series
            All the rows, as for `fit`.
        node : int
            Any node of the pruned tree, as `to_text` numbers it.

        Returns
        -------
        list of Candidate
            The best first, each with its gain and both sides' figures. A column that is excluded
            there, or has no split that is allowed, is left out.

        Examples
        --------
        >>> tree.candidates(X, y, node=0)[0].split
        Split('x0', at=44)
        """
        model = self._with_threads()
        by_row = {"sample_weight": sample_weight, "groups": groups, "counts": counts}
        data = read_dataset(
            model.settings, X, y, **by_row, exposure=exposure, fitted=model, will_grow=True
        )
        return find_candidates(model, data, node)

    def with_bands(self, n_bands: int) -> Self:
        """Merge the leaves into ordered groups, such as rating grades, with the least loss.

        Parameters
        ----------
        n_bands : int
            How many. Band 1 has the lowest mean, rate or hazard, or the lowest probability of the
            rarer class, which the tree's text names.

        Returns
        -------
        estimator
            A new one that predicts the same, and whose views and exports give each leaf's band.
            `refit_leaves` keeps the bands, and `prune` finds them anew.

        Examples
        --------
        >>> [rule.band for rule in tree.with_bands(2).to_rules()]
        [1, 2]
        """
        return copy.copy(self)._adopt(with_bands(self._model, n_bands))

    def predict_band(self, X: Any) -> Ints:
        """Give each row's band, in a tree from `with_bands`.

        Parameters
        ----------
        X : array or frame
            As for `predict`.

        Returns
        -------
        array of int
            From 1 up.

        Examples
        --------
        >>> tree.with_bands(2).predict_band([[30], [50]]).tolist()
        [1, 2]
        """
        if self._model.bands is None:
            raise ValueError("This tree has no bands. Make them with with_bands(5), say.")
        return self._by_leaf(self._model.bands, X, "band")

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the fall in the criterion, over the pruned tree's splits."""
        return self.importances()

    def importances(self, *, surrogates: bool = False) -> Floats:
        """Each column's share of the fall in the criterion, over the pruned tree's splits.

        Parameters
        ----------
        surrogates : bool
            Whether a column also earns credit for standing in for another.

        Returns
        -------
        array
            A share for each column. They sum to 1, unless the tree has no split.

        Examples
        --------
        >>> tree.importances().tolist()
        [1.0]
        """
        return self._model.importances(surrogates)

    def explain(self, X: Any, *, label: Any = None) -> Explanation:
        """Say why each row got its prediction.

        Parameters
        ----------
        X : array or frame
            As for `predict`.
        label : optional
            The class whose probability is explained. By default the rarer of two classes, or of
            more the predicted one.

        Returns
        -------
        Explanation
            For each row its leaf, the conditions that it met, and reasons that sum to the result.

        Examples
        --------
        >>> tree.explain([[50]])[0].conditions
        ('x0 > 44',)
        """
        return self._fitted_predictor().explain(X, label, self.n_jobs)

    def leaf_intervals(self, level: float = 0.95, *, time: float | None = None) -> LeafIntervals:
        """A confidence interval for each leaf's probability, mean, rate or survival.

        Those from the training rows are optimistic, and say so: see `refit_leaves`.

        Parameters
        ----------
        level : float
            The confidence.
        time : float, optional
            For survival. By default, the time by which half of the events had happened.

        Returns
        -------
        LeafIntervals
            Arrays by leaf, which print as a table.

        Examples
        --------
        >>> tree.leaf_intervals().high.round(2).tolist()
        [0.13, 1.0]
        """
        check_share("level", level)
        return leaf_intervals(self._model, level, time)

    def to_text(self, *, max_depth: int | None = None) -> str:
        """The tree with exact cuts, counts, and where blanks and new levels go.

        Parameters
        ----------
        max_depth : int, optional
            Branches that go deeper end in "…".

        Returns
        -------
        str
            A line for each node.

        Examples
        --------
        >>> print(tree.to_text(max_depth=0))
        [0] y (37.5% yes, 15 of 40 rows) …
        """
        check_option("max_depth", max_depth)
        return tree_text(self._model, max_depth)

    def to_rules(self) -> Rules:
        """One rule per leaf, with the conditions on each column merged.

        Returns
        -------
        list of Rule
            It prints as a rule to a line.

        Examples
        --------
        >>> tree.to_rules()[1]
        [2] if x0 > 44 → yes (100% yes, 15 of 15 rows)
        """
        return leaf_rules(self._model)

    def to_frame(self, backend: str = "pandas") -> Any:
        """The nodes as a table.

        Parameters
        ----------
        backend : "pandas", "polars" or "pyarrow"
            The library of the result.

        Returns
        -------
        frame
            A row per node, with its condition, size, prediction and risk.

        Examples
        --------
        >>> tree.to_frame().n_rows.tolist()
        [40, 25, 15]
        """
        return as_frame(node_columns(self._model), backend)

    def plot(self, ax: Axes | None = None, title: str | None = None) -> Figure:
        """Draw the tree. Beyond 64 leaves it shows the top, and says so.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default in a new figure. The text is scaled to fit.
        title : str, optional
            In place of the usual one.

        Returns
        -------
        matplotlib.figure.Figure
            The picture.

        Examples
        --------
        >>> tree.plot().savefig("tree.png")
        """
        with needs_extra("plot"):
            from secateur.views.plots.tree import draw_tree
        return draw_tree(self._model, ax, title)

    def plot_importance(self, ax: Axes | None = None, title: str | None = None) -> Figure:
        """Draw each column's share of the gain, with any credit as a surrogate.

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
        >>> tree.plot_importance().savefig("importance.png")
        """
        with needs_extra("plot"):
            from secateur.views.plots.charts import draw_importance
        return draw_importance(self._model, ax, title)

    def report(
        self,
        path: str | os.PathLike[str],
        *assessments: Any,
        title: str | None = None,
        data_name: str | None = None,
    ) -> None:
        """Write one offline HTML page that says what the tree decides, why, and how well.

        Parameters
        ----------
        path : str or path
            The file to write.
        *assessments : Evaluation or Stability
            Results about this tree. Each adds its tables, and the first `Evaluation` also tells
            how well the tree does on new rows.
        title : str, optional
            By default it names the target.
        data_name : str, optional
            What to call the table that the tree was fitted on.

        Examples
        --------
        >>> from secateur import evaluate
        >>> tree.report("tree.html", evaluate(tree, X, y))
        """
        report_model(self._with_threads(), path, assessments, title=title, data_name=data_name)

    def to_sql(
        self,
        table: str | Sequence[str] | None = None,
        *,
        dialect: str = "duckdb",
        output: str = "prediction",
        label: Any = None,
        verify: Any = None,
        connection: Any = None,
    ) -> str:
        """Write the tree as SQL.

        Parameters
        ----------
        table : str or list of str, optional
            The table to select from.
        dialect : str
            "duckdb", "sqlite", "postgres", "mysql", "spark" and "clickhouse" are tested. sqlglot's
            other dialects are marked as not.
        output : "prediction", "leaf", "probability" or "band"
            What to give besides the prediction. A SELECT always has any band.
        label : optional
            The one class whose probability is wanted.
        verify : array, frame or True, optional
            Rows on which the SQL is run, and must equal `predict`. True checks on `table` alone.
        connection : optional
            Where `verify` runs. It only reads. If `table` is there, the SQL is also checked on its
            first million rows.

        Returns
        -------
        str
            A SELECT of `table` with a `prediction` column; without a table, the expression alone.

        Examples
        --------
        >>> tree.to_sql(table="applicants", verify=X).splitlines()[-1]
        'FROM "applicants"'
        """
        return export_sql(
            self._model,
            table=table,
            dialect=dialect,
            output=output,
            label=label,
            verify=verify,
            connection=connection,
        )[0]

    def to_python(self, *, verify: Any = None) -> str:
        """Write the tree as Python that needs only the standard library.

        Parameters
        ----------
        verify : array or frame, optional
            Rows on which the code is run, and must equal `predict`.

        Returns
        -------
        str
            The source of a module with `predict(row)`.

        Examples
        --------
        >>> module = {}
        >>> exec(tree.to_python(verify=X), module)
        >>> module["predict"]({"x0": 50})
        'yes'
        """
        return export_python(self._model, verify)

    def to_onnx(self, *, verify: Any = None) -> ModelProto:
        """Write the tree as an ONNX model.

        Parameters
        ----------
        verify : array or frame, optional
            Rows on which the model is run, and must equal `predict`.

        Returns
        -------
        onnx.ModelProto
            It has an input per column: strings for text, and doubles for the rest. A blank is ""
            or NaN. A date is days since 1970, and a datetime microseconds.

        Examples
        --------
        >>> [output.name for output in tree.to_onnx(verify=X).graph.output]
        ['prediction', 'probabilities', 'leaf']
        """
        return export_onnx(self._model, verify)

    def to_pmml(self, *, verify: Any = None) -> str:
        """Write the tree as PMML 4.4.

        Parameters
        ----------
        verify : array or frame, optional
            Rows on which pypmml runs it, and must equal `predict`. That needs Java.

        Returns
        -------
        str
            Its outputs are `prediction`, `leaf`, each class's probability, and any `band`. A date
            goes in as days since 1970, and a datetime as microseconds.

        Examples
        --------
        >>> "<TreeModel" in tree.to_pmml()
        True
        """
        return export_pmml(self._model, verify)

    def to_dot(self) -> str:
        """Write the tree in Graphviz's language.

        Returns
        -------
        str
            For `dot`, or `graphviz.Source`.

        Examples
        --------
        >>> tree.to_dot().splitlines()[0]
        'digraph tree {'
        """
        return dot_text(self._model)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model, with its whole path, as JSON that `secateur.load` opens.

        Parameters
        ----------
        path : str or path
            The file. If writing fails, an old one is left whole.

        Examples
        --------
        >>> tree.save("tree.json")
        """
        write_model(path, self._with_threads())

    @property
    def _settings(self) -> Settings:
        """Without any parameters that a user's subclass adds."""
        return Settings(self._family, **{x: getattr(self, x) for x in option_names(self._family)})

    @property
    def _model(self) -> Model:
        return self._fitted_predictor().model

    def _with_threads(self) -> Model:
        """Of the parameters that are set after a fit, only `n_jobs` bears on the fitted model."""
        model = self._model
        return replace(model, settings=model.settings._replace(n_jobs=self.n_jobs))

    def _fitted_predictor(self) -> Predictor:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._predictor

    def _fit(self, X: Any, y: Any, **by_row: Any) -> Self:
        if is_dask(X):
            with needs_extra("dask"):
                from secateur.distributed.fitting import fit_frame
            return self._adopt(fit_frame(self._settings, X, y, **by_row))
        if getattr(y, "shape", ())[1:] == (1,) and self._family != "survival":
            column_or_1d(as_array(y), warn=True)  # for its warning, which scikit-learn expects
        return self._adopt(fit_dataset(read_dataset(self._settings, X, y, **by_row)))

    def _adopt(self, model: Model) -> Self:
        self._predictor = Predictor(model)
        self.alpha_, self.n_leaves_ = model.alpha, model.n_leaves
        self.path_ = PruningPath._of_model(model)
        self.n_features_in_ = len(model.schema.columns)
        self.__dict__.pop("feature_names_in_", None)
        if model.schema.is_named:
            self.feature_names_in_ = np.array(model.schema.names, object)
        if model.task.classes is not None:
            self.classes_ = model.task.classes
        return self

    def _by_leaf(self, by_node: NDArray[Any], X: Any, names: Any) -> Any:
        """Each row's entry of `by_node`. For a Dask frame it is lazy, and has these names."""
        if not is_dask(X):
            return by_node.take(self.apply(X), axis=0)
        with needs_extra("dask"):
            from secateur.distributed.frames import by_leaf_lazily
        return by_leaf_lazily(self._fitted_predictor(), by_node, X, names)

    def __sklearn_is_fitted__(self) -> bool:
        return "_predictor" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        return tags

    def _repr_mimebundle_(self, **arguments: Any) -> Any:
        if not self.__sklearn_is_fitted__():
            return super()._repr_mimebundle_(**arguments)
        return {"text/plain": repr(self), "text/html": notebook_html(self._model)}
