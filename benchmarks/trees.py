"""One tree on one thread, and the whole cross-validated job on two."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV

from benchmarks import contenders
from benchmarks.contenders import runs_on, timed
from benchmarks.workloads import (
    CLASS_CRITERIA,
    OTHER_CONTAINERS,
    VARIED,
    Workload,
    drawn,
    headline,
    make_data,
    public_data,
)

PEERS = {"scikit-learn": contenders.scikit_learn, "rpart": contenders.rpart, "YDF": contenders.ydf}


def training_loss(workload, data, values):
    """The same simple loss for every program, which shows whether their trees are alike."""
    if workload.criterion in CLASS_CRITERIA:
        return np.mean((values - np.eye(workload.n_classes)[data.y]) ** 2)
    return np.mean((values - (data.y[:, 1] if data.y.ndim == 2 else data.y)) ** 2)


def one_tree_row(workload, data, peers=PEERS):
    """A peer's ratio is marked † if its tree differs from ours by over 5% in size or loss."""
    ours, row = contenders.ours(workload, data), {"workload": workload.name}
    row |= {"leaves": f"{ours.n_leaves:,}", "seconds": f"{ours.seconds:.3g}"}
    loss = training_loss(workload, data, ours.values)
    for name, run in peers.items():
        row[name] = ""
        if theirs := run(workload, data):
            their_loss = training_loss(workload, data, theirs.values)
            is_alike = np.allclose([theirs.n_leaves, their_loss], [ours.n_leaves, loss], 0.05, 1e-9)
            row[name] = f"{theirs.seconds / ours.seconds:.1f}" + "†" * (not is_alike)
    return row


def one_tree(seed):
    """One tree, one thread, at our defaults unless stated: each peer's time over ours"""
    for workload in (*headline(100_000), *headline(1_000_000), *headline(100_000, min_leaf=1)):
        has_binned = workload == headline(100_000)[0]
        binned = {"LightGBM (binned)": contenders.lightgbm if has_binned else lambda *_: None}
        yield one_tree_row(workload, make_data(workload, seed), PEERS | binned)


def boosters(seed):
    """One tree, one thread, beside the libraries of ensembles: each one's time over ours"""
    peers = {
        "XGBoost, exact": contenders.xgboost,
        "XGBoost, hist (binned)": partial(contenders.xgboost, method="hist"),
        "oneDAL": contenders.onedal,
    }
    shallow = Workload("1,000,000 rows, regression, depth 8", 1_000_000, max_depth=8)
    for workload in (*headline(100_000), shallow):
        yield one_tree_row(workload, make_data(workload, seed), peers)


def small_tree_job(seed):
    """The 10-fold job with max_leaves=16, on two threads"""
    for workload in (*headline(100_000), *headline(1_000_000)):
        data = make_data(workload, seed)
        X, seconds = contenders.in_container(workload, data.X), {}
        for max_leaves in (16, None):
            tree = contenders.estimator_for(workload, n_jobs=2, max_leaves=max_leaves)
            seconds[max_leaves] = timed(partial(tree.fit, X, data.y))[0]
        binned = contenders.lightgbm(workload, data, most_leaves=16).seconds
        yield {
            "workload": workload.name,
            "seconds": f"{seconds[16]:.3g}",
            "the job with no limit, over that": f"{seconds[None] / seconds[16]:.1f}",
            "that, over one LightGBM tree": f"{seconds[16] / binned:.1f}",
        }


def workloads(seed):
    """One tree, one thread, on 100,000 x 20 unless stated: each peer's time over ours"""
    for workload in VARIED:
        # Only scikit-learn shares our containers.
        peers = PEERS if workload.container == "numpy" else dict.fromkeys(PEERS, lambda *_: None)
        peers = peers | {"scikit-learn": contenders.scikit_learn}
        yield one_tree_row(workload, make_data(workload, seed), peers)


def drawn_shapes(seed):
    """One tree, one thread, on shapes drawn from the seed: each peer's time over ours"""
    for workload in drawn(seed):
        yield one_tree_row(workload, make_data(workload, seed))


def real_tables(seed):
    """One tree, one thread, on public tables: each peer's time over ours"""
    for name in ("credit_data", "spam", "ames", "LetterRecognition", "diamonds"):
        data, n_classes = public_data(name)
        criterion = "gini" if n_classes else "squared_error"
        yield one_tree_row(Workload(name, criterion=criterion, n_classes=n_classes), data)


def whole_job(seed):
    """The whole 10-fold job, ours on two threads and peers on one: each time over ours"""
    for workload in headline(100_000):
        data = make_data(workload, seed)
        job, alone = (contenders.ours(workload, data, "cv", n_jobs) for n_jobs in (2, 1))
        rpart = contenders.rpart(workload, data, n_folds=10)
        yield {
            "workload": workload.name,
            "seconds": f"{job.seconds:.3g}",
            "rpart's job": f"{rpart.seconds / job.seconds:.1f}",
            "one YDF tree": f"{contenders.ydf(workload, data).seconds / job.seconds:.2f}",
            "our job, one thread": f"{alone.seconds / job.seconds:.2f}",
            "rpart's job over that": f"{rpart.seconds / alone.seconds:.1f}",
        }


def steered_job(seed):
    """The whole job on two threads, steered: its time over the plain job's"""
    from secateur import Split

    start = Split(0, at=0.5, right=Split(1, exclude=[2]))
    for workload in (*headline(5000), *headline(100_000), headline(1_000_000)[1]):
        X, y = _arrays(workload, seed)
        options = {"plain": {}, "start": {"start": start}, "round cuts": {"round_cuts": 2}}
        if workload.criterion in CLASS_CRITERIA:
            options["min_events"] = {"min_events": 30}
        options["all"] = {name: x for option in options.values() for name, x in option.items()}
        seconds = dict.fromkeys(options, np.inf)
        # In turns, so that a slow spell of the machine falls on all alike.
        for name in [*options] * runs_on(X):
            tree = contenders.estimator_for(workload, n_jobs=2, **options[name])
            seconds[name] = min(seconds[name], timed(partial(tree.fit, X, y), 1)[0])
        plain = seconds.pop("plain")
        row = {"workload": workload.name, "plain, seconds": f"{plain:.3g}"}
        row |= dict.fromkeys(("start", "round cuts", "min_events", "all"), "")
        yield row | {name: f"{own / plain:.2f}" for name, own in seconds.items()}


def small_tables(seed):
    """Small tables, overheads included: each peer's time over ours"""
    as_frame = Workload("200 rows, regression, as pandas", 200, container="pandas")
    for workload in (*headline(200), as_frame, *headline(1000)):
        data = make_data(workload, seed)
        tree, job = (contenders.ours(workload, data, alpha, -1).seconds for alpha in (None, "cv"))
        yield {
            "workload": workload.name,
            "tree, ms": f"{tree * 1000:.2f}",
            "scikit-learn": f"{contenders.scikit_learn(workload, data).seconds / tree:.1f}",
            "rpart": f"{contenders.rpart(workload, data).seconds / tree:.1f}",
            "job, ms": f"{job * 1000:.1f}",
            "rpart's job": f"{contenders.rpart(workload, data, n_folds=10).seconds / job:.1f}",
        }


def prediction(seed):
    """`predict` of the same tree: scikit-learn's time over ours"""
    from secateur import from_sklearn

    cases = [Workload(kind, container=kind) for kind in ("numpy", *OTHER_CONTAINERS)]
    cases += [Workload("numpy, 20% blank", blank_share=0.2), Workload("numpy, not pruned")]
    for workload in cases:
        data, new = (make_data(replace(workload, n_rows=n), seed) for n in (100_000, 1_000_000))
        alpha = contenders.estimator_for(workload).fit(data.X, data.y).alpha_
        theirs = contenders.sklearn_tree(workload)
        theirs.set_params(ccp_alpha=alpha * (workload is not cases[-1]))
        theirs.fit(contenders.in_container(workload, data.X), data.y)
        ours = from_sklearn(theirs)
        row = {"table": workload.name, "leaves": f"{ours.n_leaves_:,}"}
        for name, rows, n_jobs in (
            ("1,000,000 rows", new.X, 2),
            ("the same, one thread", new.X, 1),
            ("one row", new.X[:1], 2),
        ):
            X, fits = contenders.in_container(workload, rows), (theirs, ours)
            ours.set_params(n_jobs=n_jobs)
            times = [timed(lambda fit=fit, X=X: fit.predict(X), runs_on(X))[0] for fit in fits]
            row[name] = f"{np.divide(*times):.1f}"
        yield row


def other_ratios(seed):
    """Other ratios"""
    workload = Workload("", 2000)
    X, y = _arrays(workload, seed)
    peer = contenders.sklearn_tree(workload)

    def grid_search():
        alphas = np.maximum(peer.cost_complexity_pruning_path(X, y).ccp_alphas, 0)
        return GridSearchCV(peer, {"ccp_alpha": alphas}, cv=10).fit(X, y)

    job = contenders.estimator_for(workload, n_jobs=1).fit(X, y)  # compiles
    theirs, ours = (timed(work)[0] for work in (grid_search, lambda: job.fit(X, y)))
    yield _ratio(
        "`GridSearchCV` over the path, 2,000 rows, over our job, one thread", theirs / ours
    )

    workload = Workload("", 1_000_000)
    data = make_data(workload, seed)
    one, two = (contenders.ours(workload, data, None, n_jobs).seconds for n_jobs in (1, 2))
    yield _ratio("one tree of 1,000,000 rows, one thread over two", one / two)
    yield _ratio("the path of a fully grown tree, over its growth", _path_share(seed))
    yield from _explanation_ratios(seed, np.ascontiguousarray(data.X))


def _path_share(seed):
    from secateur import TreeRegressor
    from secateur.engine.prune import find_path

    X, y = _arrays(Workload(""), seed)
    whole, tree = timed(lambda: TreeRegressor(alpha=None, min_samples_leaf=1, n_jobs=1).fit(X, y))
    path = timed(lambda: find_path(tree._model.tree.parent, tree._model.tree.risk))[0]
    return path / (whole - path)


def _explanation_ratios(seed, X_new):
    workload = Workload("")
    X, y = _arrays(workload, seed)
    tree = contenders.estimator_for(workload).fit(X, y)
    in_full = timed(lambda: tree.explain(X_new).contributions)[0]
    in_full /= timed(lambda: tree.predict(X_new))[0]
    yield _ratio("`explain(X).contributions` over `predict`, 1,000,000 rows, array", in_full)
    frame = pd.DataFrame(X_new)
    for name, rows in (("array", X_new), ("pandas frame", frame)):
        predict = timed(lambda rows=rows: tree.predict(rows))[0]
        explain = timed(lambda rows=rows: tree.explain(rows))[0]
        yield _ratio(f"`explain` over `predict`, 1,000,000 rows, {name}", explain / predict)
    as_text = timed(lambda: tree.explain(frame).to_frame())[0]
    yield _ratio(
        "`explain(X).to_frame()`, with all its text, over the same `predict`", as_text / predict
    )


def _arrays(workload, seed):
    data = make_data(workload, seed)
    return np.ascontiguousarray(data.X), data.y


def _ratio(what, value):
    return {"what": what, "ratio": f"{value:,.0f}" if value >= 100 else f"{value:.3g}"}
