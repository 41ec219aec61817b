"""Turning the steps of a storm's plan into faults."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from agonize.faults.base import Fault, NotYet
from agonize.faults.containers import CpuPressure, Kill, Pause
from agonize.faults.network import Partition
from agonize.faults.nodes import DrainNode, PauseNode, RestartApiServer, RestartNode
from agonize.faults.plan import StormStep
from agonize.faults.pods import Delete
from agonize.faults.quota import Quota
from agonize.faults.targets import GameOf, Leader, Replica, SidecarOf, Target
from agonize.scenario.fleet import Fleet
from agonize.scenario.server import GameServer

T = TypeVar("T")

_OF_TARGETS: dict[str, Callable[[Target], Fault]] = {
    "kill": Kill,
    "pause": Pause,
    "partition": Partition,
    "stress": CpuPressure,
    "delete": Delete,
    "force-delete": lambda target: Delete(target, force=True),
}
_OF_NODES: dict[str, Callable[[str], Fault]] = {"restart": RestartNode, "pause": PauseNode, "drain": DrainNode}
EVERYTHING = "everything"
# Replicas are counted round and round, so this spreads a pick evenly over one to six of them.
_REPLICA_NUMBERS = range(60)


def subject_of(step: StormStep) -> str:
    """What must have recovered from earlier faults before this one can be aimed, and be shown to land."""
    match _parts(step)[1]:
        case "node" | "api-server":
            return EVERYTHING
        case "sidecar" | "game":
            return "servers"
        case "quota":
            return "extensions"  # whose webhook its proof passes through
        case role:
            return role


def fault_of(step: StormStep, fleet: Fleet, nodes: Sequence[str]) -> Fault:
    verb, noun = _parts(step)
    match noun:
        case "quota":
            return Quota()
        case "api-server":
            return RestartApiServer()
        case "node":
            return _OF_NODES[verb](_pick(step, nodes))
        case "sidecar" | "game":
            return _OF_TARGETS[verb]((SidecarOf if noun == "sidecar" else GameOf)(_pick(step, _in_service(fleet))))
        case "controller":
            return _OF_TARGETS[verb](Leader(noun))
        case _:
            return _OF_TARGETS[verb](Replica(noun, _pick(step, _REPLICA_NUMBERS)))


def _parts(step: StormStep) -> tuple[str, str]:
    if step.fault == "restart-api-server":
        return "restart", "api-server"
    verb, _, noun = step.fault.removesuffix("-pod").rpartition("-")
    return verb, noun


def _in_service(fleet: Fleet) -> list[GameServer]:
    servers = [each for each in fleet.servers() if each.state in ("Ready", "Allocated")]
    if not servers:
        raise NotYet(f"{fleet.name} has no Ready or Allocated server")
    return servers


def _pick(step: StormStep, candidates: Sequence[T]) -> T:
    return candidates[int(step.pick * len(candidates))]
