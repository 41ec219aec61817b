"""What the faults of a storm can be aimed at."""

from agonize.faults.base import Aim, NotYet
from agonize.faults.targets import GameOf, Leader, Replica, SidecarOf
from agonize.scenario.fleet import Fleet
from agonize.scenario.server import GameServer

EVERYTHING = "everything"
# Replicas are counted round and round, so this spreads a pick evenly over one to six of them.
_REPLICA_NUMBERS = range(60)

A_SIDECAR = Aim("servers", lambda fleet, nodes: [SidecarOf(each) for each in _in_service(fleet)])
A_GAME = Aim("servers", lambda fleet, nodes: [GameOf(each) for each in _in_service(fleet)])
THE_LEADER = Aim("controller", lambda fleet, nodes: [Leader("controller")])
A_NODE = Aim(EVERYTHING, lambda fleet, nodes: nodes, heavy=True)


def a_replica_of(role: str) -> Aim:
    return Aim(role, lambda fleet, nodes: [Replica(role, number) for number in _REPLICA_NUMBERS])


def _in_service(fleet: Fleet) -> list[GameServer]:
    servers = [each for each in fleet.servers() if each.state in ("Ready", "Allocated")]
    if not servers:
        raise NotYet(f"{fleet.name} has no Ready or Allocated server")
    return servers
