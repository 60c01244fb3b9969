"""Small decision trees: grown by CART, pruned exactly, and sized by cross-validation."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from secateur.assess.evaluation import evaluate
    from secateur.assess.stability import stability
    from secateur.assess.threshold import choose_threshold
    from secateur.estimators.from_sklearn import from_sklearn
    from secateur.estimators.trees import SurvivalTree, TreeClassifier, TreeRegressor, load
    from secateur.model.split import Split
    from secateur.path.hand_built import Node, compare, pruning_path

__version__ = "0.1.0"
__all__ = [
    "Node",
    "Split",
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


def __getattr__(name: str) -> Any:
    """Each name is imported when it is first used, so that `secateur --help` loads no library."""
    match name:
        case "SurvivalTree" | "TreeClassifier" | "TreeRegressor" | "load":
            import secateur.estimators.trees as home
        case "from_sklearn":
            import secateur.estimators.from_sklearn as home  # type: ignore[no-redef]
        case "Node" | "compare" | "pruning_path":
            import secateur.path.hand_built as home  # type: ignore[no-redef]
        case "Split":
            import secateur.model.split as home  # type: ignore[no-redef]
        case "evaluate":
            import secateur.assess.evaluation as home  # type: ignore[no-redef]
        case "stability":
            import secateur.assess.stability as home  # type: ignore[no-redef]
        case "choose_threshold":
            import secateur.assess.threshold as home  # type: ignore[no-redef]
        case _:
            raise AttributeError(f"module 'secateur' has no attribute {name!r}")
    globals()[name] = getattr(home, name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
