"""An end-to-end, stress and chaos harness for Agones.

The names in `__all__` are the public API; everything else may change. Each is imported on first use,
so that `import agonize` costs nothing. (PYTEST_DONT_REWRITE: `agonize run` imports this before pytest.)
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from agonize.agones.scenario.agones import Agones
    from agonize.agones.scenario.allocation import Allocation
    from agonize.agones.scenario.autoscaler import Autoscaler, Stub
    from agonize.agones.scenario.fleet import Fleet
    from agonize.agones.scenario.game import Game, GameSilent
    from agonize.agones.scenario.pod import Pod
    from agonize.agones.scenario.server import GameServer
    from agonize.agones.scenario.workspace import Refused, WaitFailed
    from agonize.checks.base import Check
    from agonize.faults.chaos import Chaos
    from agonize.faults.handle import Injection
    from agonize.history import events
    from agonize.load.arrivals import Arrivals
    from agonize.load.handle import Load
    from agonize.load.stress import Stress
    from agonize.rehearse.rehearsal import Rehearsal
    from agonize.rehearse.releases import Release

_HOMES = {
    "Agones": "agones.scenario.agones",
    "Allocation": "agones.scenario.allocation",
    "Arrivals": "load.arrivals",
    "Autoscaler": "agones.scenario.autoscaler",
    "Chaos": "faults.chaos",
    "Check": "checks.base",
    "Fleet": "agones.scenario.fleet",
    "Game": "agones.scenario.game",
    "GameServer": "agones.scenario.server",
    "GameSilent": "agones.scenario.game",
    "Injection": "faults.handle",
    "Load": "load.handle",
    "Pod": "agones.scenario.pod",
    "Refused": "agones.scenario.workspace",
    "Rehearsal": "rehearse.rehearsal",
    "Release": "rehearse.releases",
    "Stress": "load.stress",
    "Stub": "agones.scenario.autoscaler",
    "WaitFailed": "agones.scenario.workspace",
}

__all__ = [
    "Agones", "Allocation", "Arrivals", "Autoscaler", "Chaos", "Check", "Fleet", "Game", "GameServer", "GameSilent",
    "Injection", "Load", "Pod", "Refused", "Rehearsal", "Release", "Stress", "Stub", "WaitFailed", "events",
]  # fmt: skip


def __getattr__(name: str) -> object:
    if name == "events":
        return import_module("agonize.history.events")
    if name in _HOMES:
        return getattr(import_module(f"agonize.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'agonize' has no attribute {name!r}")
