"""What both the controller and the workers read from a pytest session."""

from pathlib import Path

import pytest

from agonize.checks.base import Check
from agonize.report.text import shown_path
from agonize.run.configuration import load_settings
from agonize.settings import OPTIONS, Settings
from agonize.shipped import ROOT, SUITES, is_shipped

CONTEXT_FILE = "context.json"  # where they meet


def settings_of(config: pytest.Config) -> Settings:
    return load_settings(**{name: config.getoption(f"--agonize-{name}") for name in OPTIONS})


def own_checks_of(config: pytest.Config) -> list[type[Check]]:
    return [check for checks in config.hook.pytest_agonize_checks() for check in checks]


def address_of(path: Path) -> str:
    """How `agonize run` finds this file or folder from the current one."""
    if is_shipped(path):
        return path.relative_to(ROOT).as_posix()
    shown = shown_path(path)
    return f"./{shown}" if shown.partition("/")[0] in SUITES else shown
