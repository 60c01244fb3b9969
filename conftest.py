"""What the examples in docstrings start from: the trees of their classes' own examples."""

import doctest
import os

import pytest

os.environ["MPLBACKEND"] = "Agg"


@pytest.fixture(autouse=True)
def _example_trees(request, doctest_namespace):
    if not isinstance(request.node, pytest.DoctestItem):
        return
    from secateur import SurvivalTree, TreeClassifier

    request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
    names = {"TreeClassifier": TreeClassifier, "SurvivalTree": SurvivalTree}
    for estimator in list(names.values()):
        for example in doctest.DocTestParser().get_examples(estimator.__doc__):
            if not example.want:
                exec(example.source, names)
    doctest_namespace.update(names)
