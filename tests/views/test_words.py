"""The text, the rules and the explanations, read back as a person would, agree with predict."""

import datetime as dt
import re

import numpy as np
import pandas as pd
import pytest
from helpers.awkward import NASTY, PLAIN, awkward_cases, deep_chain
from helpers.shared import credit
from helpers.small_tables import examples
from hypothesis import given

from secateur import Split, TreeClassifier, TreeRegressor

VALUE = r"-?\d[\d.e+-]*(?: \d\d:[\d:.]+)?"
NAME = r"[a-h][0-7]"
CONDITION = re.compile(
    rf"(?:(?P<low>{VALUE}) < )?(?P<name>{NAME}) "
    rf"(?:(?P<sign><=|>) (?P<cut>{VALUE})|is (?P<isnt>not )?(?P<one>\w+)(?: met)?"
    r"|(?P<notin>not )?in \{(?P<many>[^}]*)\})(?P<blank>,? or blank)?(?P<mark>\*)?"
)


def holds(text, row, known):
    """Whether a sentence of conditions is true of a row."""

    def truth(match):
        value = row[match["name"]]
        if match["one"] in ("blank", "anything", "never"):
            return {"blank": (value is None) != bool(match["isnt"])}.get(
                match["one"], match["one"] == "anything"
            )
        if value is None:
            return bool(match["blank"] or (match["mark"] and match["name"] not in known["named"]))
        if match["sign"]:
            read = type(value).fromisoformat if isinstance(value, dt.date) else float
            is_low = value <= read(match["cut"])
            return is_low == (match["sign"] == "<=") and not (
                match["low"] and value <= read(match["low"])
            )
        is_new = value not in known[match["name"]]
        if is_new and (match["mark"] or match["one"] == "unseen"):
            return True
        is_listed = str(value) in (match["one"] or match["many"]).split(", ")
        return is_listed != bool(match["isnt"] or match["notin"])

    logic = CONDITION.sub(lambda match: str(truth(match)), text).replace("always", "True")
    return eval(re.sub(r"(\w+) \(if (\w+): ", r"(\1 or \2 and ", logic))


def plain_case(case):
    tree, X = case.tree_and_rows()
    known = {column.name: column.categories for column in tree._model.schema.columns}
    # The columns in which, by the legend, the mark takes no blank.
    legend = tree.to_rules().legend
    known["named"] = re.findall(NAME, legend) if "a blank" in legend else list(known)
    return tree, X[::3], known


@examples(75)
@given(case=awkward_cases(PLAIN, zones=False))
def test_each_row_meets_the_rule_of_its_leaf_and_no_other(case):
    tree, X, known = plain_case(case)
    rules = tree.prune(leaves=12).to_rules()
    sentences = [re.match(r"\[\d+\] (?:if )?(.*) →", rule.text)[1] for rule in rules]
    tree = tree.prune(leaves=12)
    for row, leaf, prediction in zip(X.to_dicts(), tree.apply(X), tree.predict(X), strict=True):
        met = [rule for rule, text in zip(rules, sentences, strict=True) if holds(text, row, known)]
        assert [(rule.leaf, rule.prediction) for rule in met] == [(leaf, prediction)]


@examples(75)
@given(case=awkward_cases(PLAIN, zones=False))
def test_following_the_node_table_leads_to_each_rows_leaf(case):
    tree, X, known = plain_case(case)
    children = {}
    for node in tree.to_frame().itertuples():
        children.setdefault(node.parent, []).append(node)
    for row, leaf in zip(X.to_dicts(), tree.apply(X), strict=True):
        at = 0
        while at in children:
            (at,) = (child.node for child in children[at] if holds(child.condition, row, known))
        assert at == leaf


@examples(75)
@given(case=awkward_cases(PLAIN, zones=False))
def test_explanations_are_true_of_the_row_and_add_up_to_the_prediction(case):
    tree, X, known = plain_case(case)
    explanation = tree.explain(X)
    assert (explanation.predictions == tree.predict(X)).all()
    assert (explanation.leaves == tree.apply(X)).all()
    expected = tree.predict(X)
    if isinstance(tree, TreeClassifier):
        expected = tree.predict_proba(X)[explanation.labels[:, None] == tree.classes_]
    close = {"rtol": 0, "atol": 1e-12 * abs(expected).max()}
    total = explanation.baselines + explanation.contributions.sum(axis=1)
    np.testing.assert_allclose(total, expected, **close)
    frame = explanation.to_frame(n_reasons=2)
    np.testing.assert_allclose(frame.filter(regex="baseline|effect").sum(axis=1), expected, **close)

    for row, own in zip(X.to_dicts(), explanation, strict=True):
        assert all(holds(condition, row, known) for condition in own.conditions)
        effects = [reason.effect for reason in own.reasons]
        assert effects in (sorted(effects), sorted(effects, reverse=True))
        np.testing.assert_allclose(own.baseline + sum(effects), own.value, **close)
        for reason in own.reasons:
            assert reason.condition.endswith("blank") <= (
                reason.condition
                == f"{reason.column} is {'not ' * (row[reason.column] is not None)}blank"
            )


def test_an_applicant_with_no_income_is_told_so():
    X, y = credit()
    applicant = X[X.Income.isna() & (X.Records == "no")][:1]
    assert "Income is blank" in TreeClassifier().fit(X, y).explain(applicant)[0].conditions


def test_a_surrogate_gets_the_credit_for_rows_that_it_places():
    X = pd.DataFrame({"a": range(8), "b": range(8)})
    tree = TreeRegressor(alpha=0, missing="surrogate").fit(X, [0] * 4 + [10] * 4)
    explanation = tree.explain(pd.DataFrame({"a": [7, None], "b": [0, 0]}))
    assert explanation.contributions.tolist() == [[5, 0], [0, -5]]
    assert explanation[1].conditions == ("a is blank", "b <= 3")


def test_rules_merge_the_conditions_on_a_column():
    tree = TreeRegressor(alpha=0).fit(np.arange(4)[:, None], [0, 1, 10, 11])
    assert tree.to_rules()[1].conditions == ("0 < x0 <= 1",)


def test_users_text_cannot_break_a_line_or_steer_a_terminal():
    X = pd.DataFrame({"a\x1b[31m": [*NASTY, "blank", "x, y"]})
    tree = TreeRegressor(alpha=None).fit(X, range(12))
    lines = tree.to_text().split("\n")
    assert len(lines) == 23 + 1  # the legend
    assert all(line.isprintable() for line in lines)
    assert 'is "blank"' in tree.to_text()


def test_a_chain_5000_deep_in_words():
    tree, X = deep_chain()
    assert len(tree.to_text()) < 2_000_000
    assert len(tree.to_rules()) == 5001
    assert tree.explain(X)[-2].conditions == ("4998 < x0 <= 4999",)
    assert tree.to_frame().depth.max() == 5000


@pytest.mark.parametrize("backend", ["pandas", "polars", "pyarrow"])
def test_frames_in_each_library(backend):
    X, y = credit()
    tree = TreeClassifier(max_leaves=4).fit(X, y)
    frames = [tree.to_frame(backend), tree.path_.to_frame(backend)]
    frames.append(tree.explain(X).to_frame(backend=backend))
    assert {type(frame).__module__.split(".")[0] for frame in frames} == {backend}
    assert list(map(len, frames)) == [2 * tree.n_leaves_ - 1, len(tree.path_), len(X)]


def test_blanks_are_named_where_training_had_them_and_else_marked():
    X, y = credit()
    tree = TreeClassifier().fit(X, y)
    text, rules = tree.to_text(), str(tree.to_rules())
    assert "Records is no* " in text
    assert not re.search(r"(Records|Seniority)[^(\n]*blank|new", text.rpartition("\n")[0])
    assert re.search(r"Income [^(\n]* or blank", text)
    assert text.splitlines()[-1] == rules.splitlines()[-1]
    assert text.splitlines()[-1].startswith("* also takes a blank or a level that training never")
    assert "also takes" in tree.to_dot()


def test_a_given_side_for_blanks_is_named_though_training_had_none():
    X = pd.DataFrame({"a": [1, 2, 3, 4], "b": ["x*", "x*", "y", "y"]})
    given = TreeRegressor(start=Split("a", at=1, missing="left"), alpha=0).fit(X, [0, 5, 9, 9])
    assert given.to_rules()[0].conditions == ("a <= 1 or blank [given]",)
    assert TreeRegressor(alpha=0).fit(X[["b"]], X.a).to_rules()[0].conditions == ('b is "x*"*',)


def test_the_decision_path_has_each_rows_leaf_and_the_nodes_above_it():
    X, y = credit()
    tree = TreeClassifier().fit(X, y).prune(nodes=[3])
    path, nodes = tree.decision_path(X), tree.to_frame().set_index("node")
    assert np.ravel(path.sum(axis=0))[nodes.index].tolist() == nodes.n_rows.tolist()
    assert np.ravel(path.sum(axis=1)).tolist() == (nodes.depth[tree.apply(X)] + 1).tolist()
    assert (path[np.arange(len(X)), tree.apply(X)] == 1).all()
    np.testing.assert_allclose(np.exp(tree.predict_log_proba(X)), tree.predict_proba(X))
