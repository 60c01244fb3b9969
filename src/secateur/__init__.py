"""Small decision trees: grown by CART, pruned exactly, and sized by cross-validation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from secateur.assess.evaluation import evaluate
    from secateur.assess.threshold import choose_threshold
    from secateur.assess.variation import stability
    from secateur.estimators.candidates import compare
    from secateur.estimators.classifier import TreeClassifier
    from secateur.estimators.hand_built import Node, pruning_path
    from secateur.estimators.loading import load
    from secateur.estimators.regressor import TreeRegressor
    from secateur.estimators.sklearn_trees import from_sklearn
    from secateur.estimators.survival import SurvivalTree

__version__ = "0.1.0"
__all__ = [
    "Node",
    "SurvivalTree",
    "TreeClassifier",
    "TreeRegressor",
    "choose_threshold",
    "compare",
    "evaluate",
    "from_sklearn",
    "load",
    "pruning_path",
    "stability",
]

# Each name is imported when it is first used, so that `secateur --help` need not load Numba.
_HOMES = {
    "Node": "estimators.hand_built",
    "SurvivalTree": "estimators.survival",
    "TreeClassifier": "estimators.classifier",
    "TreeRegressor": "estimators.regressor",
    "choose_threshold": "assess.threshold",
    "compare": "estimators.candidates",
    "evaluate": "assess.evaluation",
    "from_sklearn": "estimators.sklearn_trees",
    "load": "estimators.loading",
    "pruning_path": "estimators.hand_built",
    "stability": "assess.variation",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'secateur' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"secateur.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
