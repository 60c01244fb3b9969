import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError

from secateur import Node, SurvivalTree, TreeClassifier, TreeRegressor, compare, from_sklearn

X = pd.DataFrame({"age": [20, 30, 40, 50], "city": list("abab")})
Y = [0, 1, 1, 2]
NAN, INF = float("nan"), float("inf")


@pytest.mark.parametrize("kind", [TreeClassifier, TreeRegressor])
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": [0, NAN, 1, 1]}, "target y is NaN or blank in 1 of 4 rows, first at position 1"),
        ({"y": np.ma.masked_equal(Y, 2)}, "target y is NaN"),
        ({"y": [0, None, 1, 1]}, "target y is NaN"),
        ({"y": [0, INF, 1, 1]}, "target y is infinite"),
        ({"y": [0, 1]}, "y has 2 values, but X has 4 rows"),
        ({"y": np.ones((4, 2))}, "one value per row"),
        ({"sample_weight": [1, -1, 1, 1]}, "sample_weight is negative"),
        ({"sample_weight": [1, NAN, 1, 1]}, "sample_weight is NaN"),
        ({"sample_weight": [0, 0, 0, 0]}, "sample_weight is zero for all rows"),
        ({"counts": [1, -1, 1, 1]}, "counts is negative"),
        ({"counts": [1, 1.5, 1, 1]}, "counts is not a whole number"),
        ({"groups": list("aaaa")}, "only one group"),
        ({"groups": ["a", None, "b", "b"]}, "groups is blank"),
        ({"X": X[:0], "y": []}, "no rows"),
        ({"X": X[[]]}, "0 feature"),
        ({"X": X[["age", "age"]]}, "duplicate column names: 'age'"),
        ({"X": X.assign(age=[1, INF, 2, NAN])}, "'age' holds infinity"),
        ({"X": X.assign(age=[1, -INF, 2, 3])}, "'age' holds infinity"),
        ({"X": X.assign(age=[1, "?", 2, 3])}, r"'age' mixes numbers such as 1 with '\?'"),
        ({"X": X.assign(age=2**53 + np.arange(4))}, "'age' has integers above 2"),
        ({"X": pl.DataFrame({"id": [2**60, 2**60 + 1, None, 1]})}, "'id' has integers above 2"),
        ({"X": X.assign(age=pd.to_datetime([1, 2, 3, 4]))}, "less than a microsecond"),
        ({"X": X.assign(age=pd.to_timedelta([1, 2, 3, 4]))}, "'age' has the type Duration"),
        ({"X": sparse.eye(4, format="csr")}, "sparse"),
    ],
)
def test_bad_data(kind, arguments, message):
    with pytest.raises(ValueError, match=message):
        kind().fit(**{"X": X, "y": Y} | arguments)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"criterion": "gino"}, "criterion must be one of 'gini', 'entropy'"),
        ({"rule": "2se"}, "rule must be"),
        ({"risk": "brier"}, "risk must be"),
        ({"missing": "drop"}, "missing must be"),
        ({"alpha": -1}, "alpha must be"),
        ({"alpha": NAN}, "alpha must be"),
        ({"cv": 1}, "cv must be"),
        ({"cv": []}, "no folds"),
        ({"cv": [([0, 1], [9])]}, "positions from 0 to 3"),
        ({"cv": [([], [1])]}, "no training row"),
        ({"cv": [([0, 1], [])]}, "tests no row"),
        ({"max_leaves": 0}, "max_leaves must be"),
        ({"min_samples_leaf": 2.5}, "min_samples_leaf must be"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"categorical_features": ["agee"]}, "unknown column 'agee'. Did you mean 'age'"),
        ({"costs": {(0, 7): 2}}, "costs names the unknown label 7"),
        ({"costs": {(0, 1): -2}}, r"costs\[\(0, 1\)\] must be"),
        ({"costs": {(0, 0): 2}}, "cost of being right"),
        ({"costs": {(0, 1): 0, (0, 2): 0}}, "every mistake on 0 free"),
        ({"priors": {0: 0.5, 1: 0.2, 2: 0.2}}, "priors must sum to 1, but sum to 0.9"),
        ({"priors": {0: 0.5, 1: 0.5}}, "priors has no value for 2"),
        ({"monotonic_cst": [1]}, "monotonic_cst has 1 values"),
        ({"monotonic_cst": {"city": 1}}, "'city', whose levels have no order"),
        ({"monotonic_cst": {"age": 1}}, "monotonic_cst needs two classes"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        TreeClassifier(**options).fit(X, Y)


def poisson(**arguments):
    return TreeRegressor(criterion="poisson").fit(**{"X": X, "y": Y} | arguments)


def fitted(**options):
    return TreeRegressor(alpha=0, **options).fit(X, [0, 10, 3, 14])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: TreeClassifier().fit(X, [0.5, 1, 2, 3]), "continuous.*Use TreeRegressor"),
        (lambda: TreeClassifier().fit(X, ["a", 1, 2, 3]), "all text or all whole numbers"),
        (lambda: TreeRegressor().fit(X, list("abab")), "must be numbers, but holds 'a'"),
        (lambda: TreeRegressor().fit(X, Y, exposure=Y), "exposure needs criterion='poisson'"),
        (lambda: TreeRegressor(criterion="gamma").fit(X, Y), "above 0"),
        (lambda: poisson(y=[0, -1, 1, 1]), "0 or more"),
        (lambda: poisson(y=[0, 0, 0, 0]), "0 in every row"),
        (lambda: poisson(exposure=[1, -1, 1, 1]), "exposure is negative"),
        (lambda: poisson(exposure=[1, 0, 1, 1]), "exposure is 0 although the target is above 0"),
        (lambda: SurvivalTree().fit(X, Y), "two columns"),
        (lambda: SurvivalTree().fit(X, [(-1, 1)] * 4), "time in y is negative"),
        (lambda: SurvivalTree().fit(X, [(1, 2)] * 4), "neither 0 nor 1"),
        (lambda: SurvivalTree().fit(X, [(1, 0)] * 4), "no events"),
        (lambda: fitted().predict(X.assign(age=list("abcd"))), "'age' held numbers.*'a'"),
        (lambda: fitted().predict(X.assign(city=[0, 1, 0, 1])), "'city' held levels.*numbers"),
        (lambda: fitted().prune(), "exactly one of"),
        (lambda: fitted().prune(rule="min"), "needs cross-validation"),
        (lambda: fitted().prune(leaves=0), "leaves must be"),
        (lambda: Node(NAN), "finite"),
        (lambda: Node(3, [Node(1)]), "one child"),
        (lambda: Node(3, [1, 2]), "list of Node"),
        (lambda: compare([]), "at least one"),
        (lambda: compare([(0.5, 3)]), "whole number of leaves"),
        (lambda: from_sklearn(TreeClassifier()), "needs a DecisionTreeClassifier"),
    ],
)
def test_other_mistakes(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_an_unfitted_tree_says_so():
    with pytest.raises(NotFittedError, match="Call fit first"):
        TreeClassifier().to_text()
