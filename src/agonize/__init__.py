"""An end-to-end, stress and chaos harness for Agones. (PYTEST_DONT_REWRITE: `agonize run` imports this first.)"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from agonize.api import *  # noqa: F403


def __getattr__(name: str) -> object:
    """The API is imported on first use, because every pytest run imports this package."""
    if name == "__all__" or not name.startswith("_"):
        return getattr(import_module("agonize.api"), name)
    raise AttributeError(f"module 'agonize' has no attribute {name!r}")
