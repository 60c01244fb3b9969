import numpy as np
import pytest
from helpers.shared import credit
from helpers.small_tables import EFFORT

from secateur import TreeClassifier, choose_threshold, evaluate, load

RUNS = 40 * EFFORT


def screening(rng, n_rows):
    X = rng.normal(size=(n_rows, 5))
    return X, rng.logistic(size=n_rows) < 3 * X[:, 0] + 2 * X[:, 1] * X[:, 2] - 2


@pytest.mark.filterwarnings("ignore:.*row is flagged")
@pytest.mark.parametrize("goal", [{"min_sensitivity": 0.75}, {"max_alert_rate": 0.25}])
def test_the_bound_holds_at_its_stated_confidence(goal):
    rng = np.random.default_rng(0)
    X_new, y_new = screening(rng, 50_000)
    sensitivities, alert_rates = [], []
    for _ in range(RUNS):
        tree = choose_threshold(
            TreeClassifier(cv=5), *screening(rng, 1500), confidence=0.9, cv=5, **goal
        )
        sensitivities.append(tree.predict(X_new[y_new]).mean())
        alert_rates.append(tree.predict(X_new).mean())
    is_met = (
        np.array(sensitivities) >= 0.75
        if "min_sensitivity" in goal
        else np.array(alert_rates) <= 0.25
    )
    print(goal, is_met.mean())
    assert is_met.mean() >= 0.9
    assert 0.1 < np.median(alert_rates) < 0.5  # it is not met by flagging all, or none


def test_the_threshold_is_saved_and_every_export_obeys_it(tmp_path):
    X, y = credit()
    choose_threshold(TreeClassifier(cv=3), X, y, min_sensitivity=0.8, cv=3).save(
        tmp_path / "t.json"
    )
    tree = load(tmp_path / "t.json")
    is_flagged = tree.predict(X) == "bad"
    assert (is_flagged == (tree.predict_proba(X)[:, 0] >= tree.operating_point_.threshold)).all()
    assert tree.operating_point_.threshold < 0.3
    sensitivity = evaluate(tree, X, y, cv="prefit").metrics["sensitivity"]
    assert sensitivity == pytest.approx(is_flagged[y == "bad"].mean())
    for export in (tree.to_sql, tree.to_python, tree.to_onnx):
        export(verify=X)
    assert "With 95% confidence, its sensitivity is at least 80.0%" in tree.to_text()
    with pytest.raises(ValueError, match="chosen threshold"):
        evaluate(tree, X, y)
    assert "not assured" in tree.prune(leaves=5).to_text()


@pytest.mark.parametrize(
    ("goal", "message", "label"),
    [
        ({"min_sensitivity": 0.99}, "Every row is flagged", "bad"),
        ({"max_alert_rate": 0.001}, "No row", "good"),
    ],
)
def test_it_says_so_when_only_all_or_none_will_do(goal, message, label):
    X, y = credit()
    with pytest.warns(UserWarning, match=message):
        tree = choose_threshold(TreeClassifier(max_leaves=4, cv=3), X, y, cv=3, **goal)
    assert set(tree.predict(X)) == {label}
