"""Which matches ended early, when, and how."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from agonize.history.events import Completed, Event, FaultBegun, GameServerSeen, Invoked, MatchHeard, PodSeen
from agonize.history.objects import FLEET_LABEL, GameServer, Pod
from agonize.measure.dead_servers import DeadServers, killed_nodes
from agonize.model.coverage import follows_directly
from agonize.model.intents import patched_state, routes_called
from agonize.model.pods import is_disrupted, is_tapped, status_of, stopped_containers
from agonize.model.states import SIDECAR

# The watch may show an allocation a little later than the game saw it.
_SLACK, _SLACK_SHARE = 0.5, 0.1
# A game that outlives the order to stop by this long is playing on, and the kubelet is not just late with the news.
_PLAYS_ON = 3.0
# A call that the sidecar has written sooner than this after that order is the game's answer to it.
_REFLEX = 1.2
_LEFT_BY = {"RequestReady": "returned to Ready", "Ready": "returned to Ready", "Reserved": "was reserved"}
_ENDING_ROUTES = {"/shutdown", "/ready", "/reserve"}


@dataclass(eq=False)
class Match:
    """One stay of a server in Allocated, with a session for each allocation."""

    uid: str
    name: str
    node: str
    since: float
    joined: list[float]  # when each session began that may still be on
    endings: set[str] = field(default_factory=set)  # the operations that end it on purpose
    is_told_to_end: bool = False  # even if that came too late
    broke: float | None = None
    how: str = "its game stopped answering"
    stopping_since: float | None = None  # its Pod. The game may yet play the match to its end
    silent_since: float | None = None
    silences: list[tuple[float, float]] = field(default_factory=list)

    @property
    def lost(self) -> float | None:
        """When, if it was. It is final only at the end, when a silence has become one for good."""
        if self.endings:
            return None
        return self.silent_since if self.broke is None else self.broke


class Matches:
    """`least` is how long each session lasts unless it is lost. Without it, a game may shut down when it likes."""

    def __init__(self, least: float | None = None) -> None:
        self.troubled: set[Match] = set()
        self.ended_by_games = 0
        self.dead = DeadServers()
        # Whether the deletion of its Pod is how a fault is done, and not how a test ends it.
        self.is_under_attack: Callable[[Match], object] = lambda match: True
        self._least = None if least is None else least - min(_SLACK, _SLACK_SHARE * least)
        self._servers: dict[str, GameServer] = {}
        self._pods: dict[str, Pod] = {}  # by the UID of their server
        self._on: dict[str, Match] = {}
        self._in_doubt: dict[str, Match] = {}  # ended by the harness, when its game may have been dead already
        self._endings: dict[str, tuple[str, list[Match]]] = {}  # action and matches, until the answer

    def server(self, uid: str) -> GameServer | None:
        return self._servers.get(uid)

    def on(self, uid: str) -> Match | None:
        return self._on.get(uid)

    def lost_since(self, start: float) -> list[Match]:
        found = (each for each in self.troubled if each.lost is not None and each.lost >= start)
        return sorted(found, key=lambda each: (each.lost, each.name))

    def sessions_lost(self, match: Match) -> int:
        return max(1, len(self._still_on(match, match.lost or 0)))

    def observe(self, event: Event) -> None:
        self.dead.observe(event)
        match event:
            case GameServerSeen():
                self._see_server(event)
            case PodSeen():
                self._see_pod(event)
            case Invoked() if _ends_matches(event):
                self._begin_ending(event)
            case Completed():
                self._complete_ending(event)
            case MatchHeard():
                self._hear(event)
            case FaultBegun() if nodes := killed_nodes(event):
                for each in self._on.values():
                    if each.node in nodes:
                        self._break(each, event.time, "its node was lost")

    def _still_on(self, match: Match, time: float) -> list[float]:
        return [each for each in match.joined if time - each < (self._least or 0)]

    def _see_server(self, event: GameServerSeen) -> None:
        server, uid = event.object, event.object.metadata.uid
        before, match = self._servers.pop(uid, None), self._on.get(uid)
        if not event.gone:
            self._servers[uid] = server
        if event.gone or server.status.state != "Allocated":
            if match:
                self._end(self._on.pop(uid), event)
        elif before is None or before.status.state != "Allocated" or server.operation != before.operation:
            self._join(match, server, event.time)
        if event.gone:
            self._pods.pop(uid, None)
            self._in_doubt.pop(uid, None)

    def _join(self, match: Match | None, server: GameServer, time: float) -> None:
        uid, name = server.metadata.uid, server.metadata.name
        if name in self.dead:  # that match never begins
            return
        if match is None or match.endings:  # a gap hid the end of the last
            self._on[uid] = Match(uid, name, server.status.node_name, time, [time])
        elif match.broke is None:
            match.joined = [*self._still_on(match, time), time]

    def _end(self, match: Match, event: GameServerSeen) -> None:
        state, match.silent_since = event.object.status.state, None
        if state == "Unhealthy":
            self._break(match, event.time, "its server turned Unhealthy")
        elif state == "Allocated":  # and its Pod is gone too, which the other watch may show too late
            self._break(match, event.time, "its server was deleted")
        elif match.endings and _has_stopped_for(match, event.time) < _PLAYS_ON:
            self._in_doubt[match.uid] = match
        elif follows_directly(event) and match.broke is None and not match.endings:
            self._end_unasked(match, event)
        if match.broke is None and not match.silences:
            self.troubled.discard(match)

    def _end_unasked(self, match: Match, event: GameServerSeen) -> None:
        state, pod = event.object.status.state, self._pods.get(match.uid)
        if self._least is None:  # the built-in game never returns to Ready by itself
            is_early = state != "Shutdown" and not (pod and is_tapped(pod))
        else:
            is_early = bool(self._still_on(match, event.time))
        # Either the game gave up as soon as it was told to stop, or Agones has given up on it.
        is_early |= _has_stopped_for(match, event.time) < (_REFLEX if event.writer in SIDECAR else math.inf)
        if is_early:
            who = "its game shut down" if event.writer in SIDECAR else "its server was shut down"
            self._break(match, event.time, f"its server {_LEFT_BY[state]}" if state in _LEFT_BY else who)
        else:
            self.ended_by_games += 1

    def _see_pod(self, event: PodSeen) -> None:
        pod, owner = event.object, event.object.owner("GameServer")
        if owner is None or (server := self._servers.get(owner.uid)) is None:
            return
        before, self._pods[owner.uid] = self._pods.get(owner.uid), pod
        has_ended = before is not None and (event.gone or server.spec.container in stopped_containers(before, pod))
        if (
            has_ended
            and (ended := self._in_doubt.pop(owner.uid, None))
            and _has_stopped_for(ended, event.time) < _PLAYS_ON
        ):
            ended.endings.clear()
            self._break(ended, event.time, ended.how)
        if before is None or (match := self._on.get(owner.uid)) is None or match.broke is not None:
            return
        if (pod.terminating or event.gone) and match.stopping_since is None and not match.endings:
            match.stopping_since, match.how = event.time, f"its Pod was {'evicted' if is_disrupted(pod) else 'deleted'}"
        if not has_ended:
            return
        game = status_of(pod, server.spec.container)
        end = game and (game.state.terminated or game.last_state.terminated)
        is_over = self._least is not None and not self._still_on(match, event.time)
        if end and not end.exit_code and is_over and _has_stopped_for(match, event.time) >= _PLAYS_ON:
            self.ended_by_games += not match.endings
            self.troubled.discard(self._on.pop(owner.uid))
        else:
            if _has_stopped_for(match, event.time) < _PLAYS_ON:
                match.endings.clear()  # they came too late
            self._break(match, event.time, f"its game exited with code {end.exit_code}" if end else "its game ended")

    def _break(self, match: Match, time: float, how: str) -> None:
        if match.broke is None:
            match.broke, match.how = (time, how) if match.stopping_since is None else (match.stopping_since, match.how)
            self.troubled.add(match)

    def _hear(self, event: MatchHeard) -> None:
        if not (match := self._on.get(event.server.uid)):
            return
        if event.answers and match.silent_since is not None:
            match.silences.append((match.silent_since, event.time))
            match.silent_since = None
        elif not event.answers and match.silent_since is None:
            match.silent_since = event.time
            self.troubled.add(match)

    def _begin_ending(self, event: Invoked) -> None:
        named = self._on.get(event.target.uid) if event.target.kind == "GameServer" else None
        aimed_at = [each for each in ([named] if named else self._on.values()) if self._aims_at(event, each)]
        in_time = [each for each in aimed_at if each.broke is None]
        self._endings[event.operation] = event.action, in_time
        for match in aimed_at:
            match.is_told_to_end = True
        for match in in_time:
            match.endings.add(event.operation)

    def _aims_at(self, event: Invoked, match: Match) -> bool:
        server, target = self._servers[match.uid], event.target
        if target.namespace != server.metadata.namespace:
            return False
        if target.kind == "GameServer":
            return target.uid == match.uid if target.uid else target.name == server.metadata.name
        if target.kind == "Pod":
            return target.name == server.metadata.name and not self.is_under_attack(match)
        if target.kind == "Fleet":
            return target.name == server.metadata.labels.get(FLEET_LABEL)
        owner = server.owner(target.kind)
        return owner is not None and owner.name == target.name

    def _complete_ending(self, event: Completed) -> None:
        action, matches = self._endings.pop(event.operation, ("", []))
        for match in matches:
            # A load tells a game to end when its time is up, whether or not a fault has killed it.
            dead = match.silent_since is not None or match.broke is not None
            unheard = action == "game" and event.outcome == "unknown" and dead
            if event.outcome == "failed" or unheard or event.result.get("error"):  # of the game's SDK call
                match.endings.discard(event.operation)


def _has_stopped_for(match: Match, time: float) -> float:
    """How long ago its Pod was told to stop."""
    return math.inf if match.stopping_since is None else time - match.stopping_since


def _ends_matches(event: Invoked) -> bool:
    if event.action == "game":
        return event.request.get("do") == "exit" or not _ENDING_ROUTES.isdisjoint(routes_called(event))
    return event.action == "delete" or patched_state(event) in ("Shutdown", *_LEFT_BY)  # how a played game ends
