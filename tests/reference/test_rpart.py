"""Paths and curves against those worked out exactly from the trees that R's rpart grows."""

import functools
import os
import subprocess
import sys
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pytest
from helpers.rpart import run_rpart
from scipy.special import xlogy
from sklearn.model_selection import PredefinedSplit

from benchmarks.public_tables import public_table
from secateur import SurvivalTree, TreeClassifier, TreeRegressor
from secateur.tasks.survival import hazard_exposure

N_FOLDS = 10


@dataclass(frozen=True)
class Case:
    table: str
    method: str
    minsplit: int
    minbucket: int
    maxdepth: int
    parms: dict = field(default_factory=dict)
    is_weighted: bool = False
    seed: int = 0  # of the folds and weights


ENTROPY = {"split": "information"}
VEHICLE_COSTS = [[0, 1, 2, 4], [2, 0, 1, 3], [3, 1, 0, 2], [1, 5, 2, 0]]  # [true][predicted]
CASES = {
    "ames": Case("ames", "anova", 120, 40, 6),
    "cars": Case("cu.summary", "anova", 21, 7, 4),
    "concrete": Case("concrete", "anova", 45, 15, 6),
    "concrete, weights": Case("concrete", "anova", 60, 20, 6, is_weighted=True),
    "credit, costs": Case("credit_data", "class", 120, 40, 6, {"loss": [[0, 3], [1, 0]]}),
    "credit, weights": Case("credit_data", "class", 120, 40, 6, is_weighted=True),
    "diamonds": Case("diamonds", "anova", 600, 200, 6),
    "insurance": Case("Insurance", "poisson", 12, 4, 4),
    "kyphosis": Case("kyphosis", "class", 20, 7, 30),
    "letters, entropy": Case("LetterRecognition", "class", 300, 100, 7, ENTROPY),
    "pima, priors": Case("PimaIndiansDiabetes2", "class", 57, 19, 5, {"prior": [0.5, 0.5]}),
    "solder": Case("solder.balance", "poisson", 63, 21, 5),
    "soybean": Case("Soybean", "class", 45, 15, 6),
    "spam": Case("spam", "class", 90, 30, 8),
    "stagec": Case("stagec", "exp", 36, 12, 4),
    "vehicle, costs": Case("Vehicle", "class", 45, 15, 5, {"loss": VEHICLE_COSTS}),
    "vehicle, deep": Case("Vehicle", "class", 20, 7, 30),
    # With seed 0, three columns tie in one fold, and rpart's rounding does not pick the first.
    "vehicle, entropy": Case("Vehicle", "class", 45, 15, 6, ENTROPY, seed=1),
    "votes": Case("HouseVotes84", "class", 15, 5, 4),
    "generated means": Case("generated", "anova", 90, 30, 5, is_weighted=True),
    "generated classes, costs": Case("generated", "class", 90, 30, 5, {"loss": VEHICLE_COSTS}),
    "generated classes, priors": Case("generated", "class", 90, 30, 5, {"prior": [0.25] * 4}),
    "generated rates": Case("generated", "poisson", 90, 30, 5),
    "generated survival": Case("generated", "exp", 90, 30, 5),
}


def generated_table(method, n_rows=1200):
    """Numbers and levels that go together, so that surrogates have blanks to place."""
    rng = np.random.default_rng(0)
    a, b, c, d = rng.normal(size=(4, n_rows)) + rng.normal(size=n_rows)
    X = pd.DataFrame({"a": a, "b": b, "c": pd.qcut(c, 6), "d": pd.qcut(d, 5)})
    X["c"] = X["c"].cat.rename_categories(list("uzwvyx")).cat.as_unordered()
    X["d"] = X["d"].cat.rename_categories(list("pqrst"))
    for name in "acd":
        X[name] = X[name].mask(rng.random(n_rows) < 0.1)
    risk, years = np.exp((a - b + np.abs(c) + d / 2) / 3), rng.uniform(0.5, 2, n_rows)
    noisy = np.log(risk) + rng.normal(size=n_rows) / 3
    target = {
        "anova": {"y": noisy},
        "class": {"y": pd.qcut(noisy, [0, 0.15, 0.4, 0.7, 1], list("ABCD"))},
        "poisson": {"years": years, "claims": rng.poisson(risk * years)},
        "exp": {"time": rng.exponential(1 / risk), "event": (rng.random(n_rows) < 0.7) * 1},
    }[method]
    return X, pd.DataFrame(target)


class Comparison:
    """One case's table, folds and weights, with what rpart makes of them."""

    def __init__(self, case):
        is_public = case.table != "generated"
        X, target = public_table(case.table) if is_public else generated_table(case.method)
        has_a_value = X.notna().any(axis=1)  # rpart drops the other rows
        self.case, self.X, self.target = case, X[has_a_value], target[has_a_value]
        rng, n_rows = np.random.default_rng(case.seed), len(self.X)
        self.fold = rng.permutation(n_rows) % N_FOLDS
        # In 64ths, so that their sums are exact in both programs.
        self.weights = rng.integers(16, 193, n_rows) / 64 if case.is_weighted else np.ones(n_rows)
        control = {name: getattr(case, name) for name in ("minsplit", "minbucket", "maxdepth")}
        self.rpart = run_rpart(
            self.X, self.target, self.weights, self.fold, case.method, case.parms, control
        )

    def our_tree(self, **changes):
        case, y, by_row = self.case, self.target.iloc[:, -1], {}
        options = {
            "level_guard": False,
            "missing": "surrogate",
            "cv": PredefinedSplit(self.fold),
            "min_samples_split": case.minsplit,
            "min_samples_leaf": case.minbucket,
            "max_depth": case.maxdepth,
        } | changes
        if case.method == "class":
            classes = y.cat.categories
            if "loss" in case.parms:
                losses = np.ndenumerate(case.parms["loss"])
                options["costs"] = {(classes[a], classes[b]): cost for (a, b), cost in losses}
            if "prior" in case.parms:
                options["priors"] = dict(zip(classes, case.parms["prior"], strict=True))
            criterion = "entropy" if case.parms == ENTROPY else "gini"
            tree = TreeClassifier(criterion=criterion, risk="error", **options)
        elif case.method == "anova":
            tree = TreeRegressor(**options)
        elif case.method == "poisson":
            tree = TreeRegressor(criterion="poisson", shrink=1, **options)
            by_row = {"exposure": self.target.iloc[:, 0]} if self.target.shape[1] == 2 else {}
        else:
            tree, y = SurvivalTree(shrink=1, **options), self.target
        return tree.fit(self.X, y, self.weights if case.is_weighted else None, **by_row)

    def summed(self, means):
        """On rpart's scale, which for rates is the whole deviance and not half."""
        return means * self.weights.sum() * (2 if self.case.method in ("poisson", "exp") else 1)

    def rparts_held_out_losses(self):
        """By entry of the path and row, with each fold pruned between the neighbouring alphas."""
        alphas = self.rpart.whole.path()[0]
        between = [*np.sqrt(alphas[:-1] * alphas[1:]), np.inf]
        predicted = np.empty((len(between), len(self.X)))
        for number, tree in enumerate(self.rpart.folds):
            share = self.weights[self.fold != number].sum() / self.weights.sum()
            predicted[:, self.fold == number] = [tree.predictions_at(a * share) for a in between]
        return self._losses(predicted)

    def _losses(self, predicted):
        y, parms = self.target.iloc[:, -1], self.case.parms
        if self.case.method == "class":
            codes = y.cat.codes.to_numpy()
            shares = np.bincount(codes, self.weights) / self.weights.sum()
            costs = np.array(parms.get("loss", 1 - np.eye(len(shares))))
            factors = parms.get("prior", shares) / shares
            return factors[codes] * costs[codes, predicted.astype(int) - 1]
        y = y.to_numpy(float)
        if self.case.method == "anova":
            return (predicted - y) ** 2
        exposure = self.target.iloc[:, 0].to_numpy() if self.target.shape[1] == 2 else 1
        expected = predicted * (self.rpart.rescaled_time or exposure)
        return 2 * (xlogy(y, y / expected) - y + expected)


@functools.cache
def compared(name):
    return Comparison(CASES[name])


def check_path(both):
    path, (alphas, n_leaves, risks) = both.our_tree(alpha=0).path_, both.rpart.whole.path()
    assert path.n_leaves.tolist() == n_leaves.tolist()
    np.testing.assert_allclose(both.summed(path.alphas), alphas, rtol=1e-9)
    np.testing.assert_allclose(both.summed(path.risks), risks, rtol=1e-9)


def check_curve(both):
    path, losses = both.our_tree().path_, both.rparts_held_out_losses()
    np.testing.assert_allclose(both.summed(path.cv_loss), losses @ both.weights)
    if not both.case.is_weighted:  # rpart's standard error takes weights for numbers of rows
        spread = losses.std(axis=1) * np.sqrt(len(both.X))
        np.testing.assert_allclose(both.summed(path.cv_se), spread)


# rpart throws away a categorical surrogate that disagrees on fewer than two rows. We keep it.
PATH_HAS_A_NEAR_PERFECT_SURROGATE = ["cars"]
CURVE_HAS_ONE = ["cars", "stagec"]


@pytest.mark.parametrize("name", [n for n in CASES if n not in PATH_HAS_A_NEAR_PERFECT_SURROGATE])
def test_the_path_is_the_exact_one(name):
    check_path(compared(name))


@pytest.mark.parametrize("name", [n for n in CASES if n not in CURVE_HAS_ONE])
def test_the_curve_is_the_exact_one(name):
    check_curve(compared(name))


@pytest.mark.parametrize("name", CURVE_HAS_ONE)
def test_with_rparts_rule_for_surrogates_the_other_paths_and_curves_agree(name):
    compared(name)  # skips here, and not in the child, if R is missing
    # The rule is patched into a process that runs the kernels as Python.
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.run([sys.executable, __file__, name], env=environment).returncode == 0


def check_with_rparts_quirk(name):
    from secateur.engine.split import surrogates

    imitate = surrogates._imitate_with_categories

    def with_quirk(items, work, *others):
        agreed = imitate(items, work, *others)
        return agreed if np.abs(work.votes[items & surrogates.ROW]).sum() - agreed >= 2 else -np.inf

    surrogates._imitate_with_categories = with_quirk
    check_path(compared(name))
    check_curve(compared(name))


@pytest.mark.parametrize("name", ["credit, costs", "pima, priors", "concrete, weights", "solder"])
def test_predictions_and_importance_with_surrogates_are_rparts(name):
    both = compared(name)
    tree, theirs = both.our_tree(alpha=0), both.rpart.whole.predictions_at(0)
    if both.case.method == "class":
        theirs = both.target.iloc[:, 0].cat.categories[theirs.astype(int) - 1]
    assert tree.predict(both.X).tolist() == pytest.approx(theirs.tolist())
    shares = both.rpart.importance / both.rpart.importance.sum()
    np.testing.assert_allclose(tree.importances(surrogates=True), shares, atol=1e-9)


@pytest.mark.parametrize("name", ["stagec", "generated survival"])
def test_survival_times_are_rescaled_as_in_rpart(name):
    both = compared(name)
    time, event = both.target.to_numpy(float).T
    np.testing.assert_allclose(hazard_exposure(time, event, both.weights), both.rpart.rescaled_time)


if __name__ == "__main__":
    check_with_rparts_quirk(sys.argv[1])
