"""On a real cluster of worker processes, beside the same fit in memory."""

import threading

import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from helpers.shared import credit
from sklearn.model_selection import KFold, TimeSeriesSplit

from secateur import SurvivalTree, TreeClassifier, TreeRegressor, evaluate, load, stability
from secateur.cli.main import main
from secateur.distributed import growth

# A stopped worker leaves sockets for the collector, and so may fail whichever test runs next.
pytestmark = [
    pytest.mark.filterwarnings("ignore::ResourceWarning"),
    pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning"),
]
FOLDS = KFold(3, shuffle=True, random_state=0)


@pytest.fixture(scope="module")
def client():
    local = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    local["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}  # or two would share a port
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        Client(cluster) as own,
    ):
        yield own


def few_valued(n_rows=4000):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "age": np.where(rng.random(n_rows) < 0.1, np.nan, rng.integers(0, 30, n_rows) / 10),
            "city": rng.choice(["Oslo", "Lima", "Pune", "Graz", None], n_rows),
            "size": pd.Categorical(rng.choice([*"SML"], n_rows), [*"SML"], ordered=True),
            "opened": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 9, n_rows), "D"),
            "owns": rng.random(n_rows) < 0.3,
            "weight": rng.choice([0, 0.5, 1, 3], n_rows),
            "years": rng.uniform(0.5, 2, n_rows),
        }
    )
    signal = table.age.fillna(3) + (table.city == "Lima") * table.owns + table["size"].cat.codes / 2
    table["number"] = signal + table.opened.dt.day % 2 + rng.normal(size=n_rows)
    table["offset"] = 1e6 + table.number
    table["claims"] = rng.poisson(table.years * np.exp(table.number / 4))
    table["two"] = table.number > 3
    table["three"] = pd.cut(table.number, [-99, 2, 4, 99], labels=["low", "mid", "high"]).astype(
        str
    )
    return table


FEATURES = ["age", "city", "size", "opened", "owns"]
CASES = {
    "gini": (TreeClassifier(), "two", {}),
    "entropy, weights": (TreeClassifier(criterion="entropy"), "three", {"sample_weight": "weight"}),
    "costs, priors": (
        TreeClassifier(costs={("low", "mid"): 3}, priors={"low": 0.2, "mid": 0.3, "high": 0.5}),
        "three",
        {},
    ),
    "squared error": (TreeRegressor(min_samples_split=0.03), "offset", {}),
    "weights, least gain": (
        TreeRegressor(min_impurity_decrease=1e-3),
        "number",
        {"sample_weight": "weight"},
    ),
    "poisson": (
        TreeRegressor(criterion="poisson"),
        "claims",
        {"exposure": "years", "sample_weight": "weight"},
    ),
}


def fit(tree, table, target, by_row=None):
    arguments = {name: table[column] for name, column in (by_row or {}).items()}
    tree = type(tree)(**tree.get_params() | {"cv": FOLDS, "min_samples_leaf": 40})
    return tree.fit(table[FEATURES], table[target], **arguments)


def assert_same(ours, theirs):
    assert ours.prune(alpha=0).to_text() == theirs.prune(alpha=0).to_text()
    assert ours.n_leaves_ == theirs.n_leaves_
    pd.testing.assert_frame_equal(ours.path_.to_frame(), theirs.path_.to_frame(), rtol=1e-6)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-8)
    pd.testing.assert_frame_equal(
        ours.leaf_intervals().to_frame(), theirs.leaf_intervals().to_frame()
    )


@pytest.mark.parametrize("case", CASES)
def test_few_valued_columns_give_the_in_memory_tree_and_curve(client, case, tmp_path):
    table, (tree, *data) = few_valued(), CASES[case]
    expected = fit(tree, table, *data)
    fit(tree, dd.from_pandas(table, npartitions=3), *data).save(tmp_path / "tree.json")
    assert_same(load(tmp_path / "tree.json"), expected)


def test_empty_partitions_missing_classes_and_several_passes_to_a_level(client, monkeypatch):
    table = few_valued().sort_values(["three", "city"], ignore_index=True)
    cuts = [0, 0, 100, 1300, 1300, 3900, 4000, 4000]
    frame = dd.from_map(lambda rows: table[rows], list(map(slice, cuts, cuts[1:])), meta=table[:0])
    monkeypatch.setattr(growth, "BYTES_PER_PASS", 20_000)
    assert_same(fit(TreeClassifier(), frame, "three"), fit(TreeClassifier(), table, "three"))


def test_a_worker_stopped_in_mid_fit(client, monkeypatch):
    table, passes, run_pass = few_valued(), [], growth.over_partitions

    def stopping(*arguments):
        passes.append(1)
        if len(passes) == 3:
            holder = max(client.has_what().items(), key=lambda pair: len(pair[1]))[0]
            stop = threading.Thread(target=client.restart_workers, args=([holder],))
            stop.start()
            passes[:] = [stop] * 3
        return run_pass(*arguments)

    before = set(client.nthreads())
    monkeypatch.setattr(growth, "over_partitions", stopping)
    found = fit(TreeClassifier(), dd.from_pandas(table, npartitions=6), "two")
    passes[0].join()
    assert set(client.nthreads()) != before
    assert_same(found, fit(TreeClassifier(), table, "two"))


def continuous(seed, n_rows):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 4)), columns=[*"abcd"])
    return X, (X.a + np.sin(X.b) + (X.c > 0.3) * X.d + rng.normal(size=n_rows)).rename("y")


def test_continuous_columns_are_binned_at_under_one_percent_of_loss(client):
    (X, y), (X_new, y_new) = continuous(0, 40_000), continuous(1, 50_000)
    options = {"cv": FOLDS, "min_samples_leaf": 100, "rule": "min"}
    binned = TreeRegressor(**options).fit(dd.from_pandas(X.assign(y=y), npartitions=4), "y")
    exact = TreeRegressor(**options).fit(X, y)
    losses = [np.mean((tree.predict(X_new) - y_new) ** 2) for tree in (binned, exact)]
    assert losses[0] == pytest.approx(losses[1], rel=0.01)
    np.testing.assert_allclose(binned.predict(X), y.groupby(binned.apply(X)).transform("mean"))
    assert "Binned: 4 columns could be cut only at 255 quantiles" in binned.to_text()


def test_folds_ignore_partitioning_and_keep_groups_whole(client):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"x": np.arange(60), "y": rng.normal(size=60), "who": [*map(str, range(60))]}
    )
    table = pd.concat([table] * 8, ignore_index=True)
    few, many = (dd.from_pandas(table, npartitions=n) for n in (1, 5))
    for by_row, is_leaky in (({}, True), ({"groups": "who"}, False)):
        columns = ["x", "y", *by_row.values()]
        one, other = (
            TreeRegressor(cv=3, max_depth=6).fit(f[columns], "y", **by_row) for f in (few, many)
        )
        np.testing.assert_allclose(one.path_.cv_loss, other.path_.cv_loss)
        assert (one.path_.cv_loss[0] < 0.6 * one.path_.cv_loss[-1]) == is_leaky


def test_a_tree_that_touches_the_limit_says_so(client, monkeypatch):
    X, y = continuous(0, 5000)
    monkeypatch.setattr(growth, "GREATEST_LEAF_LIMIT", 64)
    with pytest.warns(UserWarning, match="touches the limit"):
        tree = TreeRegressor(alpha=None).fit(dd.from_pandas(X.assign(y=y), npartitions=2), "y")
    assert tree.n_leaves_ == 64
    assert "limit" not in tree.prune(leaves=4).to_text()


def test_predict_is_lazy(client):
    X, y = credit()
    tree, frame = TreeClassifier().fit(X, y), dd.from_pandas(X, npartitions=3)
    lazy = tree.predict(frame)
    assert isinstance(lazy, dd.Series)
    assert (lazy.compute() == tree.predict(X)).all()
    assert (tree.apply(frame).compute() == tree.apply(X)).all()
    assert (tree.predict_proba(frame).compute().to_numpy() == tree.predict_proba(X)).all()


@pytest.mark.parametrize(
    ("tree", "arguments", "message"),
    [
        (TreeRegressor(criterion="absolute_error"), {}, "criterion must be one of"),
        (TreeRegressor(criterion="tweedie"), {"exposure": "weight"}, "criterion must be one of"),
        (SurvivalTree(), {}, "criterion must be one of"),
        (TreeRegressor(missing="surrogate"), {}, "does not support missing="),
        (TreeRegressor(cv=TimeSeriesSplit()), {}, "cv must be a number"),
        (TreeRegressor(categorical_features=["age"]), {}, "level_guard cannot judge 'age'"),
        (TreeRegressor(), {"counts": "weight"}, "does not support counts"),
        (TreeRegressor(), {"y": np.ones(4000)}, "must each be a Dask series"),
        (TreeRegressor(), {"y": "age"}, "target y is NaN"),
    ],
)
def test_the_rest_is_refused(client, tree, arguments, message):
    frame = dd.from_pandas(few_valued()[["age", "weight", "number"]], npartitions=2)
    with pytest.raises(ValueError, match=message):
        tree.fit(frame, **{"y": "number"} | arguments)


def test_whole_trees_go_to_the_cluster_under_joblib_with_the_table_sent_once(client):
    X, y = credit()
    tree = TreeClassifier(cv=3)

    def results():
        fitted = tree.fit(X, y).path_.to_frame().to_dict()
        return fitted, str(evaluate(tree, X, y, cv=4)), str(stability(tree, X, y, n_resamples=5))

    def counts():
        tasks = client.run(lambda dask_worker: dask_worker.state.executed_count)
        events = client.get_events()
        sent = [
            e
            for topic, own in events.items()
            if topic != "all"
            for _, e in own
            if isinstance(e, dict)
        ]
        return np.array([sum(tasks.values()), sum(e.get("action") == "scatter" for e in sent)])

    local, before = results(), counts()
    with joblib.parallel_config(backend="dask"):
        assert results() == local
    # Folds, outer folds, the reference tree's folds, and resamples: four calls in all.
    assert (counts() - before).tolist() == [3 + 4 + 3 + 5, 4]


def test_the_command_line_on_a_folder(client, tmp_path, capsys):
    table = few_valued()[["age", "city", "weight", "three", "years"]]
    dd.from_pandas(table, npartitions=3).to_parquet(tmp_path, write_index=False)
    flags = "--target Three --weight weight --exclude years --alpha 0.01 --max-depth 4 --scheduler"
    assert main(["fit", str(tmp_path), *flags.split(), client.scheduler.address]) == 0
    expected = TreeClassifier(alpha=0.01, max_depth=4).fit(
        table[["age", "city"]], table.three, table.weight
    )
    assert expected.to_text() in capsys.readouterr().out


def test_the_curves_error_counts_groups_as_it_does_in_memory(client):
    rng = np.random.default_rng(0)
    group = np.arange(5000) // 25
    table = pd.DataFrame({"x": rng.integers(0, 9, 5000), "group": group})
    table["y"] = (table.x > 4) + rng.normal(size=200)[group] + rng.normal(0, 0.1, 5000)
    tree = TreeRegressor(max_depth=1)
    in_memory = tree.fit(table[["x"]], table.y, groups=group).path_.cv_se
    by_rows = tree.fit(table[["x"]], table.y).path_.cv_se
    found = tree.fit(dd.from_pandas(table, npartitions=3), "y", groups="group").path_.cv_se
    np.testing.assert_allclose(found, in_memory, rtol=0.2)
    assert (found > 2 * by_rows).all()


def test_copies_of_a_row_do_not_vouch_for_noise(client):
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.normal(size=(400, 4)), columns=[*"abcy"])
    frame = dd.from_pandas(pd.concat([noise] * 6, ignore_index=True), npartitions=3)
    assert TreeRegressor(cv=3).fit(frame, "y").n_leaves_ == 1


def test_a_rates_intervals_are_those_of_the_fit_in_memory(client):
    table = few_valued().assign(cost=lambda own: own.claims * 250.5)[["owns", "years", "cost"]]
    tree = TreeRegressor(criterion="poisson", alpha=0)
    expected = tree.fit(table[["owns"]], table.cost, exposure=table.years).leaf_intervals()
    frame = dd.from_pandas(table, npartitions=3)
    found = tree.fit(frame, "cost", exposure="years").leaf_intervals()
    np.testing.assert_allclose([found.low, found.high], [expected.low, expected.high])
