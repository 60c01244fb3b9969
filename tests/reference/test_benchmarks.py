"""The benchmarks compare like with like. Nothing here looks at a time."""

from dataclasses import replace

import numpy as np
import pytest
from matplotlib import pyplot

from benchmarks import chart, contenders
from benchmarks.workloads import VARIED, headline, make_data

(COUNTS,) = (workload for workload in VARIED if workload.has_counts)
SMALL = [headline(500)[0], headline(500, min_leaf=1)[0], replace(COUNTS, n_rows=500, max_depth=4)]


@pytest.mark.parametrize("peer", [contenders.scikit_learn, contenders.rpart])
@pytest.mark.parametrize("workload", SMALL, ids=lambda workload: workload.name)
def test_a_peer_grows_our_tree_on_our_rows(peer, workload, monkeypatch):
    monkeypatch.setattr(contenders, "runs_on", lambda X: 1)
    data = make_data(workload, 0)
    ours, theirs = contenders.ours(workload, data), peer(workload, data)
    assert theirs.n_leaves == ours.n_leaves
    np.testing.assert_allclose(theirs.values, ours.values)


def test_the_chart_marks_a_peer_whose_tree_differs():
    figure = chart.draw(chart.ratios("\n## One tree\n| plain | 9 | 0.1 | 24.0 | 16.0† |  |\n"))
    pyplot.close(figure)
    lines = [line for line in figure.axes[0].lines if line.get_marker() in chart.PEERS.values()]
    assert [(line.get_label(), x) for line in lines for x in line.get_xdata()] == [
        ("scikit-learn", 24),
        ("rpart†, a different tree", 16),
    ]
