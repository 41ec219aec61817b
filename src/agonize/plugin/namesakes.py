"""Keeps test files of the same name apart. `agonize run` loads it whenever it runs a shipped suite."""

import sys
from collections.abc import Iterable
from pathlib import Path

import pytest

from agonize.plugin.session import address_of
from agonize.shipped import is_shipped


class _ShippedModule(pytest.Module):
    def collect(self) -> Iterable[pytest.Item | pytest.Collector]:
        """pytest imports a file by its bare name, which another suite or the user may need too."""
        name = self.path.stem
        namesake = sys.modules.pop(name, None)
        try:
            return super().collect()
        finally:
            sys.modules.pop(name, None)
            if namesake:
                sys.modules[name] = namesake


def pytest_pycollect_makemodule(module_path: Path, parent: pytest.Collector) -> pytest.Module:
    if is_shipped(module_path):
        return _ShippedModule.from_parent(parent, path=module_path)
    # Outside the root, pytest leaves a target's own path out of its ids, and results are kept by id.
    return pytest.Module.from_parent(parent, path=module_path, nodeid=address_of(module_path))
