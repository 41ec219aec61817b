"""An end-to-end, stress and chaos harness for Agones.

The names in `__all__` are the public API; everything else may change. Each is imported on first use,
so that `import agonize` costs nothing. (PYTEST_DONT_REWRITE: `agonize run` imports this before pytest.)
"""

import ast
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from agonize.checks.base import Check
    from agonize.faults.chaos import Chaos
    from agonize.faults.course import Injection
    from agonize.history import events
    from agonize.load.arrivals import Arrivals
    from agonize.load.handle import Load
    from agonize.load.stress import Stress
    from agonize.rehearse.rehearsal import Rehearsal, Release
    from agonize.run.attempt import Attempt
    from agonize.run.configuration import load_settings
    from agonize.run.run import Run
    from agonize.run.start import start_run
    from agonize.scenario.agones import Agones
    from agonize.scenario.allocation import Allocation
    from agonize.scenario.autoscaler import Autoscaler, Stub
    from agonize.scenario.fleet import Fleet
    from agonize.scenario.game import Game, GameSilent
    from agonize.scenario.server import GameServer, Pod
    from agonize.scenario.workspace import Refused, WaitFailed

__all__ = [
    "Agones", "Allocation", "Arrivals", "Attempt", "Autoscaler", "Chaos", "Check", "Fleet", "Game", "GameServer",
    "GameSilent", "Injection", "Load", "Pod", "Refused", "Rehearsal", "Release", "Run", "Stress", "Stub", "WaitFailed",
    "events", "load_settings", "start_run",
]  # fmt: skip


def __getattr__(name: str) -> object:
    if name in __all__:
        # The imports above say where each name is, so what runs cannot differ from what a type checker sees.
        for line in ast.walk(ast.parse(Path(__file__).read_bytes())):
            if isinstance(line, ast.ImportFrom) and any(each.name == name for each in line.names):
                return globals().setdefault(name, getattr(__import__(str(line.module), fromlist=[name]), name))
    raise AttributeError(f"module 'agonize' has no attribute {name!r}")
