"""Importing the optional libraries."""

from importlib import import_module
from types import ModuleType


def require(module: str, extra: str) -> ModuleType:
    """Import a module, or say which extra brings it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"This needs {error.name}, which is not installed. "
            f'In the Secateur folder, run: pip install ".[{extra}]"',
            name=error.name,
        ) from None
