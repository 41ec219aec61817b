"""Asking Agones for a server."""

from typing import cast

from agonize.cluster.endpoint import Route
from agonize.cluster.kube import ALLOCATIONS, Json
from agonize.history import objects
from agonize.history.events import GameServerSeen, Target
from agonize.record.world import Tracked
from agonize.scenario.allocator.client import Allocator
from agonize.scenario.allocator.replies import AllocationReply
from agonize.scenario.fleet import Fleet
from agonize.scenario.server import GameServer
from agonize.scenario.template import merged
from agonize.scenario.workspace import Goal, Refused, Workspace

__tracebackhide__ = True

# Lets an allocation select one server that is in no Fleet.
SERVER_LABEL = "agonize.dev/server"


class Allocation:
    """Agones's answer to one request."""

    def __init__(self, reply: AllocationReply, server: GameServer | None) -> None:
        status = reply.status
        self.state: str = status["state"]  # Allocated, UnAllocated, Contention, Invalid or Unknown
        self.code = reply.code  # the HTTP status, or the name of the gRPC code
        self.message = reply.message
        self.address: str = status.get("address", "")
        self.ports: dict[str, int] = {port["name"]: port["port"] for port in status.get("ports") or ()}
        self._server = server

    @property
    def allocated(self) -> bool:
        return self._server is not None

    @property
    def server(self) -> GameServer:
        if self._server is None:
            raise Refused(f"No server was allocated: Agones answered {self.state} {self.message}".strip())
        return self._server

    def __repr__(self) -> str:
        return f"<Allocation: {self._server.name if self._server else self.state}>"


def narrowed(spec: Json, source: Fleet | GameServer | None) -> Json:
    """The same request, with each selector held to this source."""
    if source is None:
        return spec
    if isinstance(source, GameServer) and SERVER_LABEL not in source.labels:
        raise ValueError(f"No label tells {source.name} from the rest of its Fleet. Allocate from the Fleet.")
    only = {"matchLabels": {objects.FLEET_LABEL if isinstance(source, Fleet) else SERVER_LABEL: source.name}}
    return spec | {"selectors": [merged(selector, only) for selector in spec.get("selectors", [{}])]}


def stamped(spec: Json, operation: str) -> Json:
    return merged(spec, {"metadata": {"annotations": {objects.OPERATION_ANNOTATION: operation}}})


def request_allocation(workspace: Workspace, allocator: Allocator, route: Route, spec: Json) -> Allocation:
    operation, target = workspace.operations.new_id(), Target(ALLOCATIONS.kind, workspace.namespace)
    spec = stamped(spec, operation)
    with workspace.operations.perform("allocate", target, spec, operation, route) as ending:
        reply = allocator.allocate(route, workspace.namespace, spec)
        ending.outcome, ending.result, ending.error = reply.outcome, reply.status, reply.message
    server = _stored_on(workspace, reply.status["gameServerName"], operation) if reply.outcome == "ok" else None
    return Allocation(reply, server)


def _stored_on(workspace: Workspace, name: str, operation: str) -> GameServer:
    """The server, once the watch has shown this allocation on it."""

    def namesakes() -> list[Tracked[objects.GameServer]]:
        known = workspace.world.of_watch(GameServerSeen.watch).values()
        return [cast(Tracked[objects.GameServer], each) for each in known if each.view.metadata.name == name]

    def holder() -> Tracked[objects.GameServer] | None:
        return next((each for each in namesakes() if operation in each.allocations), None)

    workspace.wait(
        Goal(
            f"{name} to show the allocation that Agones acknowledged",
            reached=holder,
            seen=lambda: "; ".join(" > ".join(each.states) for each in namesakes()) or "no such server",
        ),
        timeout=40,
    )
    server = workspace.read(holder)
    assert server
    return GameServer(workspace, server, since=server.allocations[operation])
