"""What stands in for kubelets, games and sidecars on simulated nodes."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import msgspec

from agonize.checks.judge import rare_collections
from agonize.cluster.kube import DISRUPTION_BUDGETS, GAME_SERVERS, ApiError, Json
from agonize.cluster.progress import Progress
from agonize.cluster.provider import Transport
from agonize.cluster.simulated.nodes import simulated_nodes
from agonize.history.events import Event, GameServerSeen
from agonize.history.objects import GameServer
from agonize.record.world import Tracked
from agonize.scenario.background import TaskQueue
from agonize.scenario.game import Game, GameSilent
from agonize.scenario.template import merged
from agonize.scenario.workspace import Workspace

__tracebackhide__ = True

_STATES = {"/ready": "RequestReady", "/allocate": "Allocated", "/shutdown": "Shutdown"}
_COUNTERS = "/v1beta1/counters/"
_RETRY_LIMIT = 120.0
_GONE, _CONFLICT, _THROTTLED = 404, 409, 429


class PlayedGame(Game):
    """Unlike the sidecar's, each write is stored before the call returns."""

    def sdk(self, method: str, path: str, body: Any = None) -> Any:
        self._before_acting()
        if path in _STATES:
            write_status(self._workspace, self._server, lambda _: {"state": _STATES[path]})
        elif path.startswith(_COUNTERS) and set(body or ()) == {"countDiff"}:
            name = path.removeprefix(_COUNTERS)
            write_status(self._workspace, self._server, lambda server: counted(server, name, body["countDiff"]))
        else:
            self._route()
        return {}

    def _route(self, over: Transport | None = None, name: str | None = None) -> NoReturn:
        raise GameSilent("On simulated nodes no game runs. Only ready, allocate, shutdown and count are played.")


def counted(server: GameServer, name: str, difference: int) -> Json:
    if (counter := (server.status.counters or {}).get(name)) is None:
        raise ValueError(f"{server.metadata.name} has no counter {name}")
    return {"counters": {name: {"count": max(0, min(counter.count + difference, counter.capacity))}}}


def write_status(workspace: Workspace, tracked: Tracked[GameServer], change: Callable[[GameServer], Json]) -> None:
    write_as_sidecar(workspace, tracked, lambda server: {"status": status} if (status := change(server)) else {})


def write_as_sidecar(workspace: Workspace, tracked: Tracked[GameServer], change: Callable[[GameServer], Json]) -> None:
    """Compare and swap until the patch is stored, or `change` has none, or the server is past writing to."""
    server, deadline = tracked.view, time.monotonic() + _RETRY_LIMIT
    path = GAME_SERVERS.path(workspace.namespace, server.metadata.name)
    stale = False
    while True:
        try:
            if stale:
                server = msgspec.json.decode(workspace.kube.read("GET", path), type=GameServer)
            if server.live and server.status.state != "Unhealthy" and (patch := change(server)):
                _swap(workspace, path, server, patch)
            return
        except ApiError as error:
            if error.status == _GONE:
                return
            if (error.refused and error.status not in (_CONFLICT, _THROTTLED)) or time.monotonic() > deadline:
                raise
            stale = True
            if error.status != _CONFLICT:
                time.sleep(0.5)


def _swap(workspace: Workspace, path: str, server: GameServer, changes: Json) -> None:
    patch = merged(changes, {"metadata": {"resourceVersion": server.metadata.resource_version}})
    request = {"patch": patch, "subresource": ""}
    with workspace.operations.perform("patch", workspace.target(GAME_SERVERS, server), request) as ending:
        stored = workspace.kube.patch(path, patch)["metadata"]
        ending.result = {"uid": stored["uid"], "resourceVersion": stored["resourceVersion"]}


@contextmanager
def simulation(workspace: Workspace, log: Path, progress: Progress) -> Iterator[None]:
    recorder, called = workspace.recorder, set[str]()

    def call_ready_once(event: Event) -> None:
        if isinstance(event, GameServerSeen):
            uid = event.object.metadata.uid
            if event.gone:
                called.discard(uid)
            elif event.object.status.state == "Scheduled" and uid not in called:
                called.add(uid)
                games.add(partial(write_status, workspace, workspace.world.server(uid), _ready))

    # Nothing drains these nodes, and for the chart's budget Kubernetes would read a server at each change of a Pod.
    workspace.kube.delete(DISRUPTION_BUDGETS.path(workspace.namespace))
    with (
        rare_collections(),
        simulated_nodes(
            workspace.cluster, workspace.kube, workspace.namespace, workspace.simulated, log, progress
        ) as kwok,
        closing(TaskQueue(recorder, "Playing the games")) as games,
    ):
        recorder.in_background("KWOK", kwok.raise_if_it_dies)
        recorder.listeners.append(call_ready_once)
        yield


def _ready(server: GameServer) -> Json:
    return {"state": "RequestReady"} if server.status.state == "Scheduled" else {}
