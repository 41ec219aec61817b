"""The public API, as in `from agonize import Fleet`. Everything else may change."""

from agonize.checks.base import Check
from agonize.cluster.kube import ApiError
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
from agonize.scenario.quota import ResourceQuota
from agonize.scenario.server import GameServer, Pod
from agonize.scenario.workspace import Refused, WaitFailed

__all__ = [
    "Agones", "Allocation", "ApiError", "Arrivals", "Attempt", "Autoscaler", "Chaos", "Check", "Fleet", "Game",
    "GameServer", "GameSilent", "Injection", "Load", "Pod", "Refused", "Rehearsal", "Release", "ResourceQuota", "Run",
    "Stress", "Stub", "WaitFailed", "events", "load_settings", "start_run",
]  # fmt: skip
