"""Plays the matches that a load's allocations begin: seats their players, and ends each when its time is up."""

import math
import threading
from collections.abc import Callable, Container
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, get_args

from agonize.cluster.kube import GAME_SERVERS, Json
from agonize.history import objects
from agonize.history.events import Event, GameServerSeen, Played
from agonize.load.players import Players, Visit
from agonize.model.allocation.sessions import Seats, Sessions
from agonize.record.world import Tracked
from agonize.scenario.background import TaskQueue
from agonize.scenario.game import Game, GameSilent, takes_commands
from agonize.scenario.server import GameServer
from agonize.scenario.simulation import counted, write_as_sidecar
from agonize.scenario.template import merged
from agonize.scenario.workspace import Refused, Workspace

Afterwards = Literal["ready", "shutdown", "game"]

# The sidecar holds what a game asks for this long before it writes.
_SIDECAR_DELAY = 0.5
# A game that has just died keeps a thread for as long as a command waits, and must not hold up the other matches.
_THREADS_FOR_GAMES, _THREADS = 32, 8
_WATCH_LAG = 30.0


@dataclass(frozen=True)
class MatchPlan:
    length: float
    then: Afterwards
    players: Players | None = None
    # If it is given, the game's part in sessions is played too, with so many on a server under a label lock.
    sessions: int | None = None
    # For how many more players there is room. A request that is due while there is none is left out.
    room: Callable[[], float] = lambda: math.inf

    def __post_init__(self) -> None:
        if self.then not in get_args(Afterwards):
            raise ValueError(f"then is 'ready', 'shutdown' or 'game', not {self.then!r}")


@dataclass(eq=False)
class _Stay:
    """One stay of a server in Allocated. What is planned for it is never done to a later one."""

    server: Tracked[objects.GameServer]
    has_strangers: bool = False  # sessions that are not this load's
    sessions: set[str] = field(default_factory=set)  # by operation
    seated: set[str] = field(default_factory=set)  # those of them that hold a seat
    is_over: bool = False
    writing: threading.Lock = field(default_factory=threading.Lock)


class MatchKeeper:
    """It goes by the watch, and so also frees a server whose client never heard of it. Hold the lock to make one."""

    def __init__(
        self, workspace: Workspace, prefix: str, plan: MatchPlan, sessions: Sessions | None, dead: Container[str]
    ) -> None:
        self._workspace, self._prefix, self._plan, self._sessions, self._dead = workspace, prefix, plan, sessions, dead
        threads = _THREADS if workspace.simulated else _THREADS_FOR_GAMES
        self.ends = TaskQueue(workspace.recorder, "Ending matches", plan.length, threads)
        plays_the_game = sessions and plan.sessions and (sessions.kept_by_the_game or sessions.unlocked)
        self._joins = TaskQueue(workspace.recorder, "Seating players", _SIDECAR_DELAY) if plays_the_game else None
        present = {each.view.metadata.uid: each for each in workspace.world.servers()}
        self._views = {uid: each.view for uid, each in present.items()}
        self._stays = {uid: _Stay(each, True) for uid, each in present.items() if each.view.status.state == "Allocated"}

    def close(self) -> None:
        for queue in filter(None, (self.ends, self._joins)):
            queue.close()

    def observe(self, event: Event) -> None:
        if not isinstance(event, GameServerSeen):
            return
        server, uid = event.object, event.object.metadata.uid
        before, operation = self._views.pop(uid, None), server.operation
        is_on = not event.gone and server.live and server.status.state == "Allocated"
        is_new = operation != (before.operation if before else "")
        # Without sessions, a second allocation means that a gap hid the end of the first.
        if (not is_on or (is_new and not self._sessions)) and (ended := self._stays.pop(uid, None)):
            ended.is_over = True
        if not event.gone:
            self._views[uid] = server
        if is_on and (is_new or uid not in self._stays):
            stay = self._stays.setdefault(uid, _Stay(self._workspace.world.server(uid)))
            if is_new and operation.startswith(self._prefix):
                self._begin(stay, operation, before)
            else:
                stay.has_strangers = True

    def _begin(self, stay: _Stay, operation: str, before: objects.GameServer | None) -> None:
        stay.sessions.add(operation)
        if self._plan.then != "game":
            self.ends.add(partial(self._end, stay, operation))
        if self._sessions and self._sessions.taken:
            if before and any(
                _is_full(each, before) and _is_full(each, stay.server.view) for each in self._sessions.taken
            ):
                self._workspace.recorder.in_background("A player", partial(self._turn_away, stay, operation))
                return
            stay.seated.add(operation)
        if self._joins is not None:
            self._joins.add(partial(self._join, stay, operation))
        if self._plan.players:
            target = self._workspace.target(GAME_SERVERS, stay.server.view)
            self._plan.players.send(Visit(operation, target, self._game_of(stay), lambda: stay.is_over))

    def _turn_away(self, stay: _Stay, operation: str) -> None:
        target = self._workspace.target(GAME_SERVERS, stay.server.view)
        self._workspace.recorder.record(Played(operation, target, False, "its server was full"))

    def _join(self, stay: _Stay, operation: str) -> None:
        """What the game does as a player arrives."""
        assert self._sessions
        seats, unlocked = self._sessions.kept_by_the_game, self._sessions.unlocked

        def change(server: objects.GameServer) -> Json:
            patch = self._unlocking(server) if unlocked and len(stay.sessions) < (self._plan.sessions or 0) else {}
            if seats is None:
                return patch
            if _is_full(seats, server):
                stay.seated.discard(operation)  # an earlier try may have found room
                return patch
            stay.seated.add(operation)
            return patch | {"status": _seated(seats, server, operation)}

        with stay.writing:
            if operation in stay.sessions and self._write(stay, change) and seats and operation not in stay.seated:
                self._turn_away(stay, operation)

    def _end(self, stay: _Stay, operation: str) -> None:
        # Through the SDK, leaving when the last session ends would race with the next one.
        if self._sessions or not takes_commands(self._workspace, stay.server.view):
            with stay.writing:
                self._write(stay, partial(self._without, stay, operation))
                self._workspace.read(lambda: stay.sessions.discard(operation))
        elif self._is_on(stay):
            game = self._game_of(stay)
            with suppress(GameSilent, Refused):  # the checks judge a game or a sidecar that has gone
                game.ready() if self._plan.then == "ready" else game.shutdown()

    def _without(self, stay: _Stay, operation: str, server: objects.GameServer) -> Json:
        status: Json = {}
        sessions = self._sessions
        held = (*sessions.taken, sessions.kept_by_the_game) if sessions and operation in stay.seated else ()
        for seats in filter(None, held):
            status = merged(status, _unseated(seats, server, operation))
        if stay.sessions == {operation} and not (stay.has_strangers and self._may_hold_others(server)):
            return {"status": status | {"state": "RequestReady" if self._plan.then == "ready" else "Shutdown"}}
        return ({"status": status} if status else {}) | (self._unlocking(server) if self._joins is not None else {})

    def _may_hold_others(self, server: objects.GameServer) -> bool:
        if not (self._sessions and (seats := self._sessions.seats) and seats.kind == "counters"):
            return True
        at_first, now = ((each.counters or {}).get(seats.name) for each in (server.spec, server.status))
        return not (at_first and now) or abs(now.count - at_first.count) > abs(seats.step)

    def _unlocking(self, server: objects.GameServer) -> Json:
        labels = self._sessions.unlocked if self._sessions else {}
        return {} if labels.items() <= server.metadata.labels.items() else {"metadata": {"labels": labels}}

    def _write(self, stay: _Stay, change: Callable[[objects.GameServer], Json]) -> bool:
        """Whether the stay was still on. `change` is asked only about a version that the watch has shown."""
        recorder, tracked, was_on = self._workspace.recorder, stay.server, False

        def while_on(server: objects.GameServer) -> Json:
            nonlocal was_on
            with recorder.changed:
                shown = recorder.wait_for(lambda: tracked.gone or tracked.view.version >= server.version, _WATCH_LAG)
                was_on = shown and self._is_on(stay)
                return change(server) if was_on else {}

        write_as_sidecar(self._workspace, tracked, while_on)
        return was_on

    def _is_on(self, stay: _Stay) -> bool:
        """A game on a dead node can end nothing, so nothing is done in its name."""
        return self._workspace.read(lambda: not stay.is_over and stay.server.view.metadata.name not in self._dead)

    def _game_of(self, stay: _Stay) -> Game:
        return self._workspace.read(lambda: GameServer(self._workspace, stay.server)).game


def _is_full(seats: Seats, server: objects.GameServer) -> bool:
    used, room = seats.on(server)
    return used >= room > 0


def _values(seats: Seats, server: objects.GameServer) -> list[str]:
    held = (server.status.lists or {}).get(seats.name)
    return held.values or [] if held else []


def _seated(seats: Seats, server: objects.GameServer, operation: str) -> Json:
    if seats.kind == "lists":
        return {"lists": {seats.name: {"values": [*_values(seats, server), operation]}}}
    return counted(server, seats.name, seats.step)


def _unseated(seats: Seats, server: objects.GameServer, operation: str) -> Json:
    """Only a value that bears the operation's id is this player's alone."""
    if seats.kind == "counters":
        return counted(server, seats.name, -seats.step) if seats.name in (server.status.counters or ()) else {}
    others = [each for each in _values(seats, server) if operation not in each]
    return {} if others == _values(seats, server) else {"lists": {seats.name: {"values": others}}}
