"""Asking Agones for a server."""

from collections.abc import Callable
from typing import cast

from agonize.agones.allocator.client import Answer
from agonize.agones.recording.world import Tracked
from agonize.agones.resources import ALLOCATIONS
from agonize.agones.scenario.server import GameServer
from agonize.agones.scenario.template import merged
from agonize.agones.scenario.workspace import Goal, Refused, Workspace
from agonize.cluster.kube import ApiError, Json
from agonize.history import objects
from agonize.history.events import GameServerSeen, Target

__tracebackhide__ = True


class Allocation:
    """Agones's answer to one request."""

    def __init__(self, answer: Answer, server: GameServer | None) -> None:
        status = answer.status
        self.state: str = status["state"]  # Allocated, UnAllocated, Contention, Invalid or Unknown
        self.code = answer.code  # the HTTP status, or the name of the gRPC code
        self.message = answer.message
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


def request_allocation(workspace: Workspace, spec: Json, send: Callable[[Json], Answer]) -> Allocation:
    """One request, by whichever route `send` takes."""
    operation = workspace.operations.new_id()
    spec = merged(spec, {"metadata": {"annotations": {objects.OPERATION_ANNOTATION: operation}}})
    with workspace.operations.perform(
        "allocate", Target(ALLOCATIONS.kind, workspace.namespace), spec, operation
    ) as ending:
        answer = send(spec)
        state = answer.status["state"]
        ending.outcome = "ok" if state == "Allocated" else "unknown" if state == "Unknown" else "failed"
        ending.result, ending.error = answer.status, answer.message
    server = _stored_on(workspace, answer.status["gameServerName"], operation) if state == "Allocated" else None
    return Allocation(answer, server)


def through_kubernetes(workspace: Workspace, spec: Json) -> Answer:
    try:
        reply = workspace.kube.create(ALLOCATIONS.path(workspace.namespace), ALLOCATIONS.manifest(spec=spec))
    except ApiError as error:
        # Agones answers 500 when its last try loses a race. A server may have been allocated all the same.
        return Answer(str(error.status or ""), {"state": "Invalid" if error.refused else "Unknown"}, error.message)
    return Answer("201", reply["status"], "")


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
