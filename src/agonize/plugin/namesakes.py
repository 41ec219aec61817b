"""Keeps test files of the same name apart. `agonize run` loads it whenever it runs a shipped suite."""

import sys
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

import pytest

from agonize.plugin.session import address_of
from agonize.shipped import is_shipped


class _ShippedModule(pytest.Module):
    def collect(self) -> Iterable[pytest.Item | pytest.Collector]:
        """pytest imports a file under a name that another suite or the user may need too."""
        names = self.path.stem, f"{self.path.parent.name}.{self.path.stem}"  # by --import-mode
        namesakes = _unload(names)
        try:
            return super().collect()
        finally:
            _unload(names)
            sys.modules.update(namesakes)


def _unload(names: Iterable[str]) -> dict[str, ModuleType]:
    return {name: sys.modules.pop(name) for name in names if name in sys.modules}


def pytest_pycollect_makemodule(module_path: Path, parent: pytest.Collector) -> pytest.Module | None:
    if is_shipped(module_path):
        return _ShippedModule.from_parent(parent, path=module_path)
    if module_path.is_relative_to(parent.config.rootpath):
        return None
    # Outside the root, pytest leaves a target's own path out of its ids, and results are kept by id.
    return pytest.Module.from_parent(parent, path=module_path, nodeid=address_of(module_path))
