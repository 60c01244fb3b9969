"""A modeller's own splits: how they are shown, kept, judged and refused."""

import dataclasses
import datetime as dt

import numpy as np
import pandas as pd
import pytest
from helpers.shared import credit
from sklearn.model_selection import cross_val_score

from secateur import (
    Split,
    TreeClassifier,
    TreeRegressor,
    choose_threshold,
    evaluate,
    load,
    stability,
)
from secateur.model.split import each_split

POLICY = Split("Records", levels=["yes"], right=Split("Income", at=100), exclude=["Marital"])


@pytest.fixture(scope="module")
def steered():
    return TreeClassifier(start=POLICY, round_cuts={"Income": 10}, min_events=30).fit(*credit())


def test_views_mark_the_given_splits_and_no_others(steered, tmp_path):
    assert steered.to_text().count("[given]") == steered.to_dot().count("[given]") == 4
    assert steered.to_frame().condition.str.contains("given").sum() == 4
    assert all(
        "Records" in rule.conditions[0] and "[given]" in rule.conditions[0]
        for rule in steered.to_rules()
    )
    texts = " ".join(text.get_text() for text in steered.plot().axes[0].texts)
    assert texts.count("[given]") == 4
    steered.report(tmp_path / "page.html")
    assert "Records is yes [given]" in (tmp_path / "page.html").read_text("utf-8")


def test_pruning_never_removes_a_given_split(steered):
    assert steered.path_.n_leaves[-1] == steered.path_.steps()[-1].n_leaves == 3
    for way in ({"leaves": 2}, {"nodes": [2]}):
        with pytest.raises(ValueError, match="pruning never removes"):
            steered.prune(**way)
    screen = choose_threshold(steered, *credit(), min_sensitivity=0.8, cv=3)
    assert screen.splits_.right.at == 100


@pytest.mark.parametrize(
    "options", [{"missing": "surrogate", "runner_ups": 3}, {"search": "lookahead", "max_leaves": 6}]
)
def test_an_excluded_column_is_in_no_split_beneath(options):
    X, y = credit()
    start = Split("Age", at=30, left=Split("Time", at=40, exclude=["Seniority", "Records"]))
    tree = TreeClassifier(start=start, alpha=0.001, **options).fit(X, y)
    young = X[X.Age <= 30]
    assert (tree.apply(young.assign(Seniority=40, Records="yes")) == tree.apply(young)).all()
    assert (tree.apply(X.assign(Seniority=40, Records="yes")) != tree.apply(X)).any()
    assert "Seniority" not in tree.candidates(X, y, node=3).to_frame().column.tolist()
    assert tree.splits_.left.exclude == ("Seniority", "Records")


@pytest.mark.parametrize("options", [{}, {"search": "lookahead", "max_leaves": 12}])
def test_a_column_is_barred_from_one_branch_with_no_split_given_there(options, tmp_path):
    X, y = credit()
    start = Split("Records", levels=["no"], right=Split(exclude=["Seniority"]))
    tree = TreeClassifier(start=start, **options).fit(X, y)
    tree.save(tmp_path / "tree.json")
    splits = load(tmp_path / "tree.json").splits_
    assert "Seniority" in {split.column for split in each_split(splits.left)}
    assert "Seniority" not in {split.column for split in each_split(splits.right)}
    assert splits.right.exclude == ("Seniority",)
    assert tree.prune(alpha=np.inf).splits_ == start
    for node, is_offered in ((1, True), (2, False)):
        offered = {candidate.split.column for candidate in tree.candidates(X, y, node=node)}
        assert ("Seniority" in offered) == is_offered


def test_stability_takes_no_credit_for_given_splits(steered):
    assert "no sign of stability" in str(stability(steered, *credit(), n_resamples=2))
    with pytest.raises(ValueError, match="learned from these same rows"):
        stability(TreeClassifier(start=steered.splits_), *credit())


def test_a_saved_model_keeps_its_start_its_bands_and_its_memory(steered, tmp_path):
    X, y = credit()
    again = TreeClassifier(start=steered.splits_, grow=False).fit(X, y).with_bands(5)
    again.save(tmp_path / "tree.json")
    opened = load(tmp_path / "tree.json")
    assert opened.start == steered.splits_
    assert opened.to_text() == again.to_text()
    assert "optimistic" in opened.to_text()
    with pytest.raises(ValueError, match="optimistic"):
        evaluate(opened, X, y)


def test_splits_from_the_same_rows_are_not_passed_off_as_honest():
    X, y = credit()
    learned = TreeClassifier().fit(X[:3000], y[:3000]).splits_
    edited = TreeClassifier(start=dataclasses.replace(learned, exclude=[]), grow=False, cv=3)
    order = np.random.default_rng(0).permutation(3000)
    for rows in (X[:3000], X.iloc[order].drop(columns="Debt", errors="ignore")):
        with pytest.raises(ValueError, match="learned from these same rows"):
            evaluate(edited, rows, y[rows.index])
    with pytest.raises(ValueError, match="learned from these same rows"):
        choose_threshold(edited, X[:3000], y[:3000], min_sensitivity=0.8)
    assert (
        "optimistic" not in evaluate(edited, X[:3000], y[:3000], test=(X[3000:], y[3000:])).method
    )
    assert "if from any of these rows" in evaluate(edited, X[3000:], y[3000:]).method
    assert "optimistic" not in edited.fit(X[3000:], y[3000:]).to_text()
    assert "optimistic" not in evaluate(TreeClassifier(start=POLICY, cv=3), X, y, cv=3).method


def test_a_fold_that_leaves_a_side_empty_goes_on_without_that_split():
    X = np.column_stack([np.arange(200) == 0, np.arange(200)]) * 1.0
    tree = TreeRegressor(start=Split(0, at=0, left=Split(1, at=99)), grow=False)
    assert tree.fit(X, X[:, 1] > 99).path_.cv_loss.tolist() == [0.0]
    assert stability(tree, X, X[:, 1] > 99, n_resamples=20).used["x1"] == 1


def test_it_works_in_scikit_learns_own_validation():
    assert cross_val_score(TreeClassifier(start=POLICY, cv=3), *credit(), cv=2).min() > 0.7


def test_cuts_may_be_dates_or_ordered_levels():
    days = pd.date_range("2024-01-01", periods=9)
    X = pd.DataFrame({"day": days, "size": pd.Categorical([*"SML"] * 3, [*"SML"], ordered=True)})
    cases = [
        (Split("day", at=at), days <= "2024-01-04")
        for at in ("2024-01-04", dt.date(2024, 1, 4), days[3])
    ]
    cases += [(Split("size", at="M"), X["size"] != "L")]
    cases += [(Split("size", levels=[*x]), X["size"].isin([*x])) for x in ("S", "ML", "SL")]
    for split, goes_left in cases:
        tree = TreeRegressor(start=split, grow=False).fit(X, range(9))
        assert ((tree.apply(X) == 1) == goes_left).all()
        tree.to_sql(verify=X)


def under_policy(split):
    return {"start": Split("Records", levels=["yes"], exclude=["Marital"], right=split)}


def deep(depth):
    split = None
    for cut in range(depth):
        split = Split("Amount", at=cut, left=split)
    return split


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (under_policy(Split("income", at=9)), "start.right names the unknown column.*'Income'"),
        (
            under_policy(Split("Job", levels=["fixd"])),
            "start.right, on 'Job', .*level 'fixd'.*'fixed'",
        ),
        (under_policy(Split("Job", at=3)), "start.right, on 'Job', has a cut"),
        (under_policy(Split("Age", levels=[3])), "start.right, on 'Age', has levels"),
        (under_policy(Split("Age", at="old")), "start.right, on 'Age', needs a number"),
        (under_policy(Split("Age", at=np.nan)), "start.right, on 'Age', needs a number"),
        (under_policy(Split("Age", at=3, missing="up")), "start.right, on 'Age', has missing="),
        (under_policy(Split("Job", at=3, levels=["fixed"])), "both at and levels"),
        (under_policy(Split("Job", levels=[None])), "which is a blank"),
        (
            under_policy(Split("Age", at=99)),
            "start.right, on 'Age', sends none of its 3,681 values right",
        ),
        (
            {"start": Split("Income", at=5000)},
            "start, on 'Income', sends none of its 4,073 values right",
        ),
        (under_policy(Split(at=3)), "start.right needs a column"),
        (under_policy(Split("Records")), "start.right, on 'Records', finds no split"),
        (under_policy(Split("Marital")), "a split above it excludes"),
        (under_policy(Split("Age", at=30, exclude=["Jb"])), "start.right.exclude names"),
        (under_policy("Age"), "start.right must be a secateur.Split"),
        (
            under_policy(Split("Age", at=66)) | {"min_samples_leaf": 50},
            "start.right.* right only .* rows",
        ),
        (
            under_policy(Split("Age", at=60)) | {"min_events": 50},
            "start.right.* right only .* events",
        ),
        (
            under_policy(Split("Income", at=100)) | {"monotonic_cst": {"Income": -1}},
            "start.right.*monotonic",
        ),
        (under_policy(Split("Age", at=30)) | {"max_depth": 1}, "start.right.*max_depth"),
        (under_policy(Split("Age", at=30)) | {"max_leaves": 2}, "make 3 leaves"),
        ({"start": deep(150)}, "100 splits deep"),
        ({"start": {"column": "Age"}}, "start must be None or a secateur.Split"),
        ({"round_cuts": {"Job": 10}}, "holds levels"),
        ({"round_cuts": {"Age": "month"}}, "a step above 0"),
        ({"round_cuts": 0.5}, "significant digits"),
    ],
)
def test_a_mistake_is_refused_with_its_place(options, message):
    with pytest.raises(ValueError, match=message):
        TreeClassifier(**options).fit(*credit())


def test_bands_follow_a_pruning_and_outlast_a_refit(steered):
    X, y = credit()
    graded = steered.with_bands(5)
    refitted = graded.refit_leaves(X[:300], y[:300])
    assert (refitted.predict_band(X) == graded.predict_band(X)).all()
    assert set(graded.prune(leaves=8).predict_band(X)) == {1, 2, 3, 4, 5}
    assert set(graded.prune(leaves=3).predict_band(X)) == {1, 2, 3}
    assert graded.explain(X).to_frame().band.tolist() == graded.predict_band(X).tolist()
    rate = (y[graded.predict_band(X) == 5] == "bad").mean()
    assert f"Band 5: observed probability of bad {rate:.4g} in" in graded.to_text()


@pytest.mark.parametrize(
    ("job", "message"),
    [
        (lambda X: TreeRegressor(min_events=2).fit(X, X[:, 0]), "a number has none"),
        (lambda X: TreeClassifier().fit(X, X[:, 0] // 10).with_bands(2), "needs two classes"),
        (lambda X: TreeRegressor(criterion="quantile").fit(X, X[:, 0]).with_bands(2), "rules out"),
        (lambda X: TreeRegressor(max_depth=1).fit(X, X[:, 0]).with_bands(3), "the tree has 2"),
        (lambda X: TreeRegressor().fit(X, X[:, 0]).predict_band(X), "no bands"),
        (lambda X: TreeRegressor().fit(X, X[:, 0]).candidates(X, X[:, 0], node=999), "not in the"),
    ],
)
def test_what_has_no_meaning_is_refused(job, message):
    with pytest.raises(ValueError, match=message):
        job(np.arange(30.0)[:, None])
