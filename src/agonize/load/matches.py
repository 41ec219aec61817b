"""Ends the matches that a load began, so that their servers come back and the load can last."""

from contextlib import suppress
from functools import partial
from typing import Literal

from agonize.cluster.kube import Json
from agonize.history import objects
from agonize.history.events import Event, GameServerSeen
from agonize.record.world import Tracked
from agonize.scenario.background import TaskQueue
from agonize.scenario.game import GameSilent, takes_commands
from agonize.scenario.server import GameServer
from agonize.scenario.simulation import counted, write_status
from agonize.scenario.workspace import Refused, Workspace

Afterwards = Literal["ready", "shutdown"]


class Matches:
    """It goes by the watch, and so also frees a server whose client never heard of it."""

    def __init__(
        self, workspace: Workspace, prefix: str, seconds: float, then: Afterwards, session: tuple[str, int] | None
    ) -> None:
        self.ends = TaskQueue(workspace.recorder, "Ending matches", delay=seconds)
        self._workspace, self._prefix, self._then = workspace, prefix, then
        self._counter, self._amount = session or ("", 0)
        self._latest: dict[str, str] = {}
        self._empty_at: dict[str, int] = {}  # each server's count before its first session

    def observe(self, event: Event) -> None:
        if not isinstance(event, GameServerSeen):
            return
        metadata = event.object.metadata
        operation = metadata.annotations.get(objects.OPERATION_ANNOTATION, "")
        if event.gone:
            self._latest.pop(metadata.uid, None)
            self._empty_at.pop(metadata.uid, None)
        elif operation.startswith(self._prefix) and self._latest.get(metadata.uid) != operation:
            self._latest[metadata.uid] = operation
            if counter := (event.object.status.counters or {}).get(self._counter):
                self._empty_at.setdefault(metadata.uid, max(0, counter.count - self._amount))
            self.ends.add(partial(self._end, self._workspace.world.server(metadata.uid)))

    def _end(self, server: Tracked[objects.GameServer]) -> None:
        # Through the SDK, leaving when the last session ends would race with the next one.
        if self._counter or not takes_commands(self._workspace, server.view):
            write_status(self._workspace, server, self._after_match)
            return
        game = self._workspace.read(lambda: GameServer(self._workspace, server)).game
        with suppress(GameSilent, Refused):  # the checks judge a game or a sidecar that has gone
            if self._then == "ready":
                game.ready()
            else:
                game.shutdown()

    def _after_match(self, server: objects.GameServer) -> Json:
        if server.status.state != "Allocated":
            return {}
        status = (
            counted(server, self._counter, -self._amount) if self._counter in (server.status.counters or ()) else {}
        )
        if status and status["counters"][self._counter]["count"] > self._empty_at.get(server.metadata.uid, 0):
            return status
        return status | {"state": "RequestReady" if self._then == "ready" else "Shutdown"}
