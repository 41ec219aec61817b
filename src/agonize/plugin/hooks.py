"""The hooks that a conftest.py can implement."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from agonize.checks.base import Check


@pytest.hookspec
def pytest_agonize_checks() -> "Iterable[type[Check]] | None":
    """Return checks of your own. They judge every history, along with the built-in ones."""
