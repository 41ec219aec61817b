"""The GameServer state machine: each move, and the parts of Agones that may make it."""

from functools import cache

from agonize.history.events import GameServerSeen
from agonize.history.objects import DEVELOPMENT_ANNOTATION, GameServer
from agonize.model.coverage import follows_directly

# Field managers, which Kubernetes names after the program that writes.
CONTROLLER = frozenset({"controller"})
SIDECAR = frozenset({"sdk-server"})
ALLOCATORS = frozenset({"extensions", "allocator", "processor"})
AGONES = CONTROLLER | SIDECAR | ALLOCATORS

# Players may be on such a server, or be sent to it.
IN_SERVICE = frozenset({"Ready", "Reserved", "Allocated"})
GIVEN_UP = frozenset({"Unhealthy", "Error", "Shutdown"})
BEFORE_THE_POD = frozenset({"", "PortAllocation", "Creating"})
BEFORE_READY = BEFORE_THE_POD | {"Starting", "Scheduled", "RequestReady"}

# The SDK's calls that ask for a state.
STATE_ROUTES = {"/ready": "RequestReady", "/allocate": "Allocated", "/reserve": "Reserved", "/shutdown": "Shutdown"}

Moves = dict[str, frozenset[str]]

# The sidecar writes whatever the game asks for, however early it asks.
_BY_THE_GAME: Moves = dict.fromkeys(("RequestReady", "Reserved", "Allocated", "Shutdown", "Unhealthy"), SIDECAR)
_WITH_A_POD: Moves = _BY_THE_GAME | {"Shutdown": CONTROLLER | SIDECAR, "Unhealthy": CONTROLLER | SIDECAR}

_MOVES: dict[str, Moves] = {
    "PortAllocation": dict.fromkeys(("Creating", "Shutdown", "Unhealthy", "Error"), CONTROLLER),
    "Creating": _WITH_A_POD | {"Starting": CONTROLLER, "Error": CONTROLLER},
    "Starting": _WITH_A_POD | {"Scheduled": CONTROLLER},
    "Scheduled": _WITH_A_POD,
    "RequestReady": _WITH_A_POD | {"Ready": CONTROLLER},
    "Ready": _WITH_A_POD | {"Allocated": ALLOCATORS | SIDECAR},
    "Reserved": _WITH_A_POD,
    "Allocated": _WITH_A_POD,
    "Unhealthy": {},
    # A server in Error seldom has a Pod, but if it has, nothing stops its sidecar.
    "Error": _BY_THE_GAME,
    "Shutdown": {},
}


def is_development(server: GameServer) -> bool:
    return DEVELOPMENT_ANNOTATION in server.metadata.annotations


def writers(server: GameServer, state: str) -> frozenset[str]:
    """Who may move this server straight to `state`. Empty if nobody may."""
    return _moves(server.status.state, _in_set(server), is_development(server)).get(state, frozenset())


def known_writer(before: GameServerSeen, after: GameServerSeen) -> str:
    """Who wrote `after`. Only a write that changes the state tells, so it is empty for any other."""
    moved = follows_directly(after) and before.object.status.state != after.object.status.state
    return after.writer if moved else ""


def is_revival(before: GameServerSeen, after: GameServerSeen) -> bool:
    """A user has brought back a server that Agones had given up, and may already be replacing or deleting."""
    is_back = before.object.status.state in GIVEN_UP and after.object.status.state not in GIVEN_UP
    return is_back and known_writer(before, after) not in ("", *AGONES)


def reachable(server: GameServer, state: str) -> bool:
    """Whether any series of moves leads this server to `state`."""
    in_set, development = _in_set(server), is_development(server)
    found = {server.status.state}
    while further := {end for start in found for end in _moves(start, in_set, development)} - found:
        found |= further
    return state in found


def _in_set(server: GameServer) -> bool:
    return server.owner("GameServerSet") is not None


@cache
def _moves(state: str, in_set: bool, development: bool) -> Moves:
    moves = dict(_MOVES.get(state, {}))
    # A set clears away its broken servers, and shuts down any in a state that it does not know.
    if in_set and state != "Shutdown":
        moves["Shutdown"] = moves.get("Shutdown", frozenset()) | CONTROLLER
    if development and state == "Creating":
        moves["Ready"] = CONTROLLER
    return moves
