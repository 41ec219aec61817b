"""The players who tell when a match stops answering."""

import threading
from contextlib import suppress

from agonize.cluster.kube import GAME_SERVERS
from agonize.errors import RelayDown
from agonize.history import objects
from agonize.history.events import Event, GameServerSeen, MatchHeard, Played
from agonize.record.world import Tracked
from agonize.scenario.game import takes_commands
from agonize.scenario.server import GameServer
from agonize.scenario.workspace import Workspace

_EVERY = 0.5


class MatchPlayers:
    """A player for each match, who keeps talking to its game and notes when that stops answering."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._playing: set[str] = set()
        self._closed = threading.Event()

    def observe(self, event: Event) -> None:
        if isinstance(event, GameServerSeen) and (uid := event.object.metadata.uid) not in self._playing:
            server = self._workspace.world.server(uid)
            if self._is_in_play(server) and takes_commands(self._workspace, server.view):
                self._playing.add(uid)
                self._workspace.recorder.in_background("A player", lambda: self._play(server))

    def close(self) -> None:
        self._closed.set()

    def _play(self, server: Tracked[objects.GameServer]) -> None:
        workspace, answered, arriving = self._workspace, True, server.view.operation
        target = workspace.target(GAME_SERVERS, server.view)
        game = workspace.read(lambda: GameServer(workspace, server)).game
        while workspace.recorder.is_open:
            answers = answered
            with suppress(RelayDown):  # which says nothing about the game
                answers = game.answers()
            with workspace.recorder.changed:
                if not self._is_in_play(server):
                    self._playing.remove(server.view.metadata.uid)
                    return
                if answers != answered:
                    workspace.recorder.record(MatchHeard(target, answers))
                if arriving and not answers:
                    workspace.recorder.record(Played(arriving, target, False, "its server did not answer"))
            answered, arriving = answers, ""
            self._closed.wait(_EVERY)

    def _is_in_play(self, server: Tracked[objects.GameServer]) -> bool:
        view = server.view
        allocated = view.status.state == "Allocated" and view.live and bool(view.status.ports)
        return allocated and not (server.gone or self._closed.is_set())
