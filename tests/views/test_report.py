"""The report, in a real browser."""

import datetime as dt
import re
import shutil
from contextlib import contextmanager

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers.awkward import NASTY, awkward_tree, deep_chain
from helpers.shared import credit
from playwright.sync_api import sync_playwright
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

from secateur import SurvivalTree, TreeClassifier, TreeRegressor, evaluate, load

CHROMIUM = shutil.which("chromium")


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("needs chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@contextmanager
def opened(browser, tree, folder, *results, width=1200, **options):
    """The report's page, which must cause no error, no dialog and no request but for itself."""
    path, events = folder / "report.html", []
    page = browser.new_page(viewport={"width": width, "height": 800})
    tree.report(path, *results, **options)
    for name in ("console", "pageerror", "dialog"):
        page.on(name, lambda event: events.append(event))
    page.on("request", lambda request: events.append(request.url))
    page.goto(path.as_uri())
    yield page
    page.close()
    assert set(events) == {path.as_uri()}


def shown_nodes(page, selector):
    rows = page.locator(f"{selector}[data-node]:visible")
    return rows.evaluate_all("rows => rows.map(row => Number(row.dataset.node))")


def leaves_of(tree):
    return [rule.leaf for rule in tree.to_rules()]


@pytest.fixture(scope="module")
def costly():
    return TreeClassifier(costs={("bad", "good"): 4}).fit(*credit())


def test_it_opens_with_what_is_decided_why_and_how_well(browser, tmp_path, costly):
    X, y = credit()
    result, is_flagged = evaluate(costly, X, y, cv=3), costly.predict(X) == "bad"
    with opened(browser, costly, tmp_path, result, data_name="loans.csv") as page:
        brief, header = page.inner_text("#brief"), page.inner_text("header")
        low, high = result.intervals["sensitivity"]
        assert f"catches {result.metrics['sensitivity']:.1%} ({low:.1%} to {high:.1%})" in brief
        assert f"calls {1 - result.metrics['specificity']:.1%} (" in brief
        assert all(words in brief for words in ("to cost 4", "passes 20.0%", "had not seen"))
        assert not any(word in brief for word in ("alpha", "paired"))
        assert all(x in header for x in ("loans.csv", str(dt.date.today())))
    with opened(browser, costly, tmp_path) as page:
        brief = page.inner_text("#brief")
        assert f"catches {is_flagged[y == 'bad'].mean():.1%} (" in brief
        assert f"calls {is_flagged[y == 'good'].mean():.1%} (" in brief
        assert f"AUC is {roc_auc_score(y, costly.predict_proba(X)[:, 1]):.3f}" in brief
        assert "somewhat worse on new rows" in brief


def test_the_fingerprint_survives_saving_and_tells_trees_apart(tmp_path, costly):
    def fingerprint(tree):
        tree.report(tmp_path / "report.html")
        return re.search(r'"Model (\w{12})"', (tmp_path / "report.html").read_text())[1]

    costly.save(tmp_path / "tree.json")
    assert fingerprint(costly) == fingerprint(load(tmp_path / "tree.json"))
    X, y = credit()
    renamed = clone(costly).fit(X.replace({"Records": {"yes": "yea"}}), y)
    assert len({*map(fingerprint, (costly, renamed, costly.prune(leaves=3)))}) == 3


def test_the_slider_shows_every_small_size_and_never_moves_the_shipped_tree(browser, tmp_path):
    tree = TreeClassifier().fit(*credit())
    assert set(range(1, 25)) - set(tree.path_.n_leaves)
    with opened(browser, tree, tmp_path) as page:
        mark = float(page.get_attribute("#shipped-point", "cx"))
        page.focus("#slider")
        for size in range(1, 25):
            page.keyboard.press("ArrowRight" if size > 1 else "Home")
            is_shipped = size == tree.n_leaves_
            assert page.inner_text("#size").endswith("the shipped tree") == is_shipped
            assert (float(page.get_attribute("#point", "cx")) == mark) == is_shipped
            expected = [] if is_shipped else leaves_of(tree.prune(leaves=size))
            assert shown_nodes(page, "#other-tree .leaf") == expected
            assert shown_nodes(page, "#tree .leaf") == leaves_of(tree)
        page.click("#reset")
        assert page.inner_text("#size") == f"{tree.n_leaves_} leaves: the shipped tree"


def test_the_shipped_tree_prints_whole_after_a_slider_move_and_a_fold(browser, tmp_path, costly):
    with opened(browser, costly, tmp_path) as page:
        page.emulate_media(media="print")
        printed = page.inner_text("main")
        page.emulate_media(media="screen")
        page.locator("#slider").press("Home")
        page.locator("#tree .fold").first.click()
        page.locator("#case input").first.fill("3")
        assert shown_nodes(page, "#tree .row") == [0]
        page.emulate_media(media="print")
        assert shown_nodes(page, ".leaf") == leaves_of(costly)
        assert page.inner_text("main") == printed
        breaks = page.locator("#rules tr, #tree .row").evaluate_all(
            "rows => rows.map(row => getComputedStyle(row).breakInside)"
        )
        assert set(breaks) == {"avoid"}


def test_the_slider_is_in_step_after_going_back(browser, tmp_path, costly):
    with opened(browser, costly, tmp_path) as page:
        page.locator("#slider").press("Home")
        page.goto("about:blank")
        page.go_back()
        stop = page.evaluate("data.stops[document.getElementById('slider').value]")
        assert page.inner_text("#size") == stop["name"]
        assert page.is_hidden("#other") == bool(stop.get("isShipped"))


@pytest.mark.parametrize("width", [390, 1200])
def test_nothing_is_squeezed_or_cut_off(browser, tmp_path, width):
    X, y = deep_chain(40)[1], np.arange(41) % 2 * 1e6
    tree = TreeRegressor(alpha=None, min_samples_leaf=1).fit(
        pd.DataFrame({"Declared income": X[:, 0]}), y
    )
    with opened(browser, tree, tmp_path, width=width) as page:
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        widths = page.locator("#tree [data-node] .way").evaluate_all(
            "x => x.map(y => y.offsetWidth)"
        )
        assert min(widths) > 170
        edges = page.locator("#curve text").evaluate_all("x => x.map(y => y.getBBox().x)")
        assert min(edges) >= -1
        assert "200,000,000,000" in page.text_content("#curve")


def test_a_long_list_of_levels_opens(browser, tmp_path):
    codes = np.arange(600) % 30
    tree = TreeRegressor(max_leaves=2).fit(
        pd.DataFrame({"a": [f"v{x:02}" for x in codes]}), codes > 14
    )
    with opened(browser, tree, tmp_path) as page:
        way = page.locator("#tree .leaf .way").first
        assert "v14" not in way.inner_text()
        way.locator(".more").click()
        assert "v14" in way.inner_text()


@pytest.mark.parametrize("seed", range(6))
def test_an_entered_case_reaches_the_leaf_that_predict_gives(browser, tmp_path, seed):
    tree, X = awkward_tree(seed)
    X = X.with_columns(pl.col(pl.Datetime).dt.truncate("1ms"))[-60:]
    enter = """cells => {
        for (const field of document.getElementById("case").elements) {
            const cell = cells[field.name], options = [...field.options ?? []];
            const option = options.find(x => x.text === cell) ?? options.at(-1);
            field.value = cell && option ? option.value : cell;
        }
        document.getElementById("case").dispatchEvent(new Event("input"));
        return document.getElementById("result").textContent;
    }"""

    def typed(cell):
        if isinstance(cell, dt.datetime):
            return cell.isoformat(timespec="milliseconds")
        return "" if cell is None else str(cell).replace("\n", "\\n")

    with opened(browser, tree, tmp_path) as page:
        for row, leaf in zip(X.rows(), tree.apply(X), strict=True):
            assert f"eaf [{leaf}]: " in page.evaluate(enter, [*map(typed, row)])


def test_a_code_that_is_entered_is_a_blank(browser, tmp_path):
    X = pd.DataFrame({"a": [1, 2, 3, -999]})
    tree = TreeRegressor(alpha=0, missing_values=[-999]).fit(X, [0, 0, 5, 5])
    with opened(browser, tree, tmp_path) as page:
        page.fill("#case input", "-999")
        assert shown_nodes(page, "#tree .leaf.reached") == tree.apply(X[3:]).tolist() == [2]


def test_survival_has_its_curves_and_the_events_name(browser, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.random((900, 2))
    y = pd.DataFrame({"days": rng.exponential(np.exp(-3 * X[:, 0])), "stroke": X[:, 1] < 0.8})
    with opened(browser, SurvivalTree(alpha=0, max_leaves=9).fit(X, y), tmp_path) as page:
        assert page.inner_text("h1") == "Decision tree for days until stroke"
        assert page.locator("svg[aria-label*=stroke] polyline").count() == 9


def test_fresh_rows_are_not_called_training_rows(browser, tmp_path):
    X, y = credit()
    tree = TreeClassifier().fit(X[:3000], y[:3000]).refit_leaves(X[3000:], y[3000:])
    with opened(browser, tree, tmp_path) as page:
        for part in ("#brief", "#tree", "#rules", "#evidence"):
            assert "fresh rows" in page.inner_text(part)
            assert "training rows" not in page.inner_text(part)


def test_a_tree_off_the_path_has_a_stop_of_its_own(browser, tmp_path):
    tree = TreeClassifier().fit(*credit()).prune(nodes=[3])
    with opened(browser, tree, tmp_path) as page:
        assert shown_nodes(page, "#tree .leaf") == leaves_of(tree)
        assert "off the path" in page.inner_text("#facts")


@pytest.mark.parametrize("n_leaves", [1, 10])
def test_users_text_stays_text(browser, tmp_path, n_leaves):
    X, y = pd.DataFrame({"<!--<script>$js": NASTY}), pd.Series(NASTY, name=NASTY[4])
    tree = TreeClassifier(alpha=0, max_leaves=n_leaves, priors=dict.fromkeys(NASTY, 0.1)).fit(X, y)
    result = evaluate(tree, X, y, cv="prefit")
    with opened(browser, tree, tmp_path, result, data_name=NASTY[4]) as page:
        assert page.inner_text("h1") == page.title() == f"Decision tree for {NASTY[4]}"
        assert page.locator("img").count() == 0
        page.set_content(tree._repr_mimebundle_()["text/html"])
        assert NASTY[4] in page.inner_text("p")
        assert page.locator("img").count() == 0


def test_a_path_of_100000_leaves_makes_a_small_file(browser, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100_000, 8))
    tree = TreeRegressor(alpha=None, min_samples_leaf=1).fit(X, X.sum(axis=1))
    with opened(browser, tree, tmp_path) as page:
        assert (tmp_path / "report.html").stat().st_size < 3_000_000
        assert page.locator("#tree .leaf").count() == 1000
        assert "Only 999 splits fit here" in page.inner_text("main")


def test_other_sizes_list_no_people(tmp_path):
    X, y = (part[:800] for part in credit())
    tree = TreeClassifier(level_guard=False).fit(X.assign(name=[f"person-{x}" for x in X.index]), y)
    tree.report(tmp_path / "report.html")
    assert tree.n_leaves_ == 1
    assert "person-" not in (tmp_path / "report.html").read_text()


def test_an_id_column_that_no_split_uses_stays_out_of_the_report(tmp_path):
    X, y = credit()
    X = X.assign(person=[f"person-{row}" for row in X.index])
    TreeClassifier().fit(X, y).report(tmp_path / "report.html")
    assert "person-" not in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(("alpha", "words"), [(None, "was not pruned"), (20, "and then pruned")])
def test_the_method_says_whether_it_was_pruned(tmp_path, alpha, words):
    X = np.arange(30.0)[:, None]
    TreeRegressor(alpha=alpha).fit(X, X[:, 0]).report(tmp_path / "report.html")
    assert words in (tmp_path / "report.html").read_text("utf-8")
