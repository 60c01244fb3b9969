"""The figures that validators ask for, against SciPy, scikit-learn and R."""

import json
import subprocess

import numpy as np
import pandas as pd
import pytest
from helpers.shared import credit
from scipy import stats
from sklearn import metrics

from benchmarks.public_tables import MissingFromR, require_r
from secateur import SurvivalTree, TreeClassifier, TreeRegressor, evaluate


def in_r(code, table, *packages):
    try:
        require_r("jsonlite", *packages)
    except MissingFromR as missing:
        pytest.skip(str(missing))
    script = f"d <- read.csv('stdin'); cat(jsonlite::toJSON({{{code}}}, digits = NA))"
    printed = subprocess.check_output(["Rscript", "-e", script], input=table.to_csv(), text=True)
    return np.array(json.loads(printed.replace('"NA"', "NaN")))


def estimate(result, name):
    return pytest.approx((result.metrics[name], *result.intervals[name]))


@pytest.fixture(scope="module")
def scored():
    """Two trees, fresh rows, and the first tree's evaluation against the second."""
    X, y = credit()
    trees = [
        TreeClassifier(**options).fit(X[:3000], y[:3000])
        for options in ({"costs": {("bad", "good"): 3}}, {"max_leaves": 4})
    ]
    X, y = X[3000:], y[3000:].to_numpy()
    return *trees, X, y, evaluate(trees[0], X, y, cv="prefit", against=trees[1])


def test_shares_means_and_ks_are_scipys(scored):
    tree, _, X, y, result = scored
    is_bad, is_flagged, chances = y == "bad", tree.predict(X) == "bad", tree.predict_proba(X)[:, 0]
    shares = {
        "sensitivity": is_flagged[is_bad],
        "specificity": ~is_flagged[~is_bad],
        "precision": is_bad[is_flagged],
        "npv": ~is_bad[~is_flagged],
        "accuracy": is_bad == is_flagged,
    }
    for name, hits in shares.items():
        interval = stats.binomtest(hits.sum(), len(hits)).proportion_ci(method="wilson")
        assert (hits.mean(), *interval) == estimate(result, name)
    losses = 2 * (chances - is_bad) ** 2
    assert (losses.mean(), *stats.ttest_1samp(losses, 0).confidence_interval()) == estimate(
        result, "brier"
    )
    assert result.metrics["ks"] == pytest.approx(
        stats.ks_2samp(chances[is_bad], chances[~is_bad]).statistic
    )
    assert result.metrics["gini"] == pytest.approx(2 * metrics.roc_auc_score(is_bad, chances) - 1)
    assert [*result.metrics][:3] == ["auc", "gini", "ks"]
    assert "summed over the classes" in str(result)


def test_gains_and_psi_are_what_counting_gives(scored):
    tree, _, X, y, result = scored
    chances = tree.predict_proba(X)[:, 0]
    for least, flagged, caught, lift in result.gains:
        is_top = chances >= least
        rates = (y[is_top] == "bad").mean() / (y == "bad").mean()
        assert (flagged, caught, lift) == pytest.approx(
            (is_top.mean(), is_top[y == "bad"].mean(), rates)
        )
    before = pd.Series({rule.leaf: rule.n_rows / 3000 for rule in tree.to_rules()})
    after = pd.Series(tree.apply(X)).value_counts(normalize=True)[before.index]
    assert result.metrics["psi"] == pytest.approx(
        stats.entropy(before, after) + stats.entropy(after, before)
    )
    is_young = (X.Seniority < 2).to_numpy()
    assert 0.25 < evaluate(tree, X[is_young], y[is_young], cv="prefit").metrics["psi"] < np.inf


def test_auc_and_its_difference_have_delongs_intervals(scored):
    tree, other, X, y, result = scored
    table = pd.DataFrame(
        {"y": y, "a": tree.predict_proba(X)[:, 1], "b": other.predict_proba(X)[:, 1]}
    )
    code = """a <- pROC::roc(d$y, d$a, quiet = TRUE); b <- pROC::roc(d$y, d$b, quiet = TRUE)
        c(pROC::ci.auc(a)[c(2, 1, 3)], pROC::roc.test(a, b)$conf.int)"""
    theirs = in_r(code, table, "pROC")
    assert tuple(theirs[:3]) == estimate(result, "auc")
    assert result.against.differences["auc"][1:] == pytest.approx(tuple(theirs[3:]))


def test_a_second_tree_is_compared_row_by_row(scored):
    tree, other, X, y, result = scored
    ours, theirs = tree.predict(X), other.predict(X)
    costs = [np.where(y == "bad", 3, 1) * (predicted != y) for predicted in (ours, theirs)]
    expected = np.mean(costs[0] - costs[1]), *stats.ttest_rel(*costs).confidence_interval()
    assert result.against.differences["loss"] == pytest.approx(expected)
    assert (result.against.is_changed == (ours != theirs)).all()
    assert sum(change.n_rows for change in result.against.changes) == len(y)
    for change in result.against.changes:
        labels = y[(ours == change.this) & (theirs == change.other)]
        assert (change.n_rows, change.observed) == (
            len(labels),
            pytest.approx(np.mean(labels == "bad")),
        )
    with pytest.raises(ValueError, match="cannot be compared"):
        evaluate(tree, X, y, cv="prefit", against=TreeRegressor().fit(X, X.Age))
    with pytest.raises(ValueError, match="prefit"):
        evaluate(tree, X, y, against=other)


def test_few_rows_are_no_sign_of_drift_and_no_loss_is_below_zero(scored):
    tree, _, X, y, _ = scored
    result = evaluate(tree, X[:30], y[:30], cv="prefit")
    assert result.metrics["psi"] > 0.2
    assert "no more change than chance" in str(result)
    assert evaluate(tree, X[:4], y[:4], cv="prefit").intervals["brier"][0] >= 0


def test_a_trees_own_rows_are_not_called_test_rows(scored):
    X, y = credit()
    assert "optimistic" in evaluate(scored[0], X[:3000], y[:3000], cv="prefit").method
    assert "optimistic" not in scored[-1].method


def test_repeating_each_row_in_its_group_narrows_no_interval(scored):
    tree, _, X, y, once = scored
    rows = np.arange(len(y)).repeat(4)
    repeated = evaluate(tree, X.iloc[rows], y[rows], groups=rows, cv="prefit")
    counted = evaluate(tree, X, y, counts=np.full(len(y), 4), cv="prefit")
    for name, interval in once.intervals.items():
        assert repeated.intervals[name] == pytest.approx(interval, abs=1e-4)
        assert np.ptp(counted.intervals[name]) == pytest.approx(np.ptp(interval) / 2, rel=0.01)


def test_numbers_and_rates():
    rng = np.random.default_rng(0)
    X, years = rng.random((6000, 2)), rng.uniform(0.2, 2, 6000)
    y = rng.poisson(years * np.exp(2 * X[:, 0]))
    old, new = slice(3000), slice(3000, None)

    def bootstrapped(statistic, *columns):
        drawn = stats.bootstrap(
            columns,
            statistic,
            paired=True,
            vectorized=False,
            n_resamples=1500,
            method="percentile",
            random_state=0,
        )
        return pytest.approx((statistic(*columns), *drawn.confidence_interval), abs=0.004)

    tree = TreeRegressor().fit(X[old], y[old])
    result = evaluate(tree, X[new], y[new], cv="prefit", against=tree.prune(leaves=1))
    assert (result.metrics["r2"], *result.intervals["r2"]) == bootstrapped(
        metrics.r2_score, y[new], tree.predict(X[new])
    )
    assert {change.kind for change in result.against.changes} >= {"higher", "lower"}

    tree = TreeRegressor(criterion="poisson").fit(X[old], y[old], exposure=years[old])
    result, expected = (
        evaluate(tree, X[new], y[new], exposure=years[new], cv="prefit"),
        tree.predict(X[new]) * years[new],
    )
    name = "observed_over_expected"
    assert (result.metrics[name], *result.intervals[name]) == bootstrapped(
        lambda a, b: a.sum() / b.sum(), y[new], expected
    )
    assert result.actual_expected.sum(axis=0) == pytest.approx(
        [years[new].sum(), y[new].sum(), expected.sum()]
    )
    assert "Actual against expected" in str(result)


def test_survival_figures_are_rs():
    rng = np.random.default_rng(0)
    X = rng.random((500, 2))
    time = np.ceil(rng.exponential(40 * np.exp(-2.5 * X[:, 0])))  # with ties
    y = np.column_stack([np.minimum(time, 30), (time <= 30) & (X[:, 1] < 0.85)])
    tree = SurvivalTree(alpha=0, max_leaves=4, min_events=10).fit(X, y)
    intervals, leaves = tree.leaf_intervals(), tree.apply(X)
    table = pd.DataFrame({"t": y[:, 0], "e": y[:, 1], "leaf": leaves, "h": tree.predict(X)})
    head = "library(survival); s <- Surv(d$t, d$e); "

    code = "summary(survfit(s ~ d$leaf, conf.type = 'log-log'))$table[, 7:9]"
    medians = in_r(head + code, table, "survival")
    # Where a curve is exactly a half from one day to the next, R takes the middle.
    assert intervals.medians == pytest.approx(np.floor(np.nan_to_num(medians, nan=np.inf)))

    is_reference = intervals.hazard_ratios[:, 1] == 1
    code = f"""f <- relevel(factor(d$leaf), "{intervals.leaves[is_reference][0]}")
        summary(coxph(s ~ f, ties = "breslow"))$conf.int[, -2]"""
    assert intervals.hazard_ratios[~is_reference] == pytest.approx(
        in_r(head + code, table, "survival")
    )

    code = """x <- concordance(s ~ d$h, reverse = TRUE)
        x$concordance + c(0, -1, 1) * qnorm(0.975) * sqrt(c(x$var))"""
    assert tuple(in_r(head + code, table, "survival")) == estimate(
        evaluate(tree, X, y, cv="prefit"), "concordance"
    )


def test_hazard_ratios_of_leaves_with_no_events_or_no_overlap_have_no_interval():
    y = [(time, 1) for time in (1, 2, 3, 11, 12, 13, 14)] + [(20, 0)] * 3
    intervals = SurvivalTree(alpha=None).fit([[0]] * 3 + [[1]] * 4 + [[2]] * 3, y).leaf_intervals()
    assert sorted(intervals.hazard_ratios[:, 0])[:2] == [0, 1]
    assert str(intervals).count("?") >= 2
