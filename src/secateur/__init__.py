"""Small decision trees: grown by CART, pruned exactly, and sized by cross-validation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from secateur.assess.evaluation import evaluate
    from secateur.assess.stability import stability
    from secateur.assess.threshold import choose_threshold
    from secateur.estimators.from_sklearn import from_sklearn
    from secateur.estimators.trees import SurvivalTree, TreeClassifier, TreeRegressor, load
    from secateur.path.hand_built import Node, compare, pruning_path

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
    "Node": "path.hand_built",
    "SurvivalTree": "estimators.trees",
    "TreeClassifier": "estimators.trees",
    "TreeRegressor": "estimators.trees",
    "choose_threshold": "assess.threshold",
    "compare": "path.hand_built",
    "evaluate": "assess.evaluation",
    "from_sklearn": "estimators.from_sklearn",
    "load": "estimators.trees",
    "pruning_path": "path.hand_built",
    "stability": "assess.stability",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'secateur' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"secateur.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
