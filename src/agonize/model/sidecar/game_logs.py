"""What each game's own log says of its state calls and health pings, beside the states that its sidecar wrote."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from agonize.history.events import Completed, Event, GameServerSeen, Invoked, PodSeen, SdkCall, SdkLogEnded
from agonize.history.objects import SIDECAR_CONTAINER, Health
from agonize.history.pod_spec import GAME_HEALTH
from agonize.model.coverage import follows_directly, repeats
from agonize.model.pods import has_unlogged_callers, is_tapped, server_uid
from agonize.model.states import SIDECAR, STATE_ROUTES
from agonize.model.view import Model, View

# A log that is this late is taken to show a clock that is set otherwise.
_LONGEST_LAG = 60.0
_CLOCK_ERROR = 0.1


class Move(NamedTuple):
    """The sidecar changed the server's state, or the end of its reservation."""

    before: GameServerSeen
    after: GameServerSeen


@dataclass(slots=True)
class Silence:
    """The time from one answered ping to the next."""

    last_ping: SdkCall | None
    next_ping: SdkCall | None = None
    # Other calls that were answered meanwhile show that the sidecar was running.
    last_sign: SdkCall | None = None
    lulls: list[float] = field(default_factory=list)  # the longest few between those

    @property
    def start(self) -> float:
        return self.last_ping.start if self.last_ping else -math.inf

    @property
    def end(self) -> float:
        return self.next_ping.end if self.next_ping else math.inf

    def length(self, until: float) -> float:
        """The most that the sidecar can have measured by then."""
        return min(self.end, until) - self.start


@dataclass(slots=True)
class GameLog:
    server: GameServerSeen
    moves: list[Move] = field(default_factory=list)
    state_calls: list[SdkCall] = field(default_factory=list)
    # Those that are over, and were longer than a period of the health checks. The last one goes on.
    silences: list[Silence] = field(default_factory=lambda: [Silence(None)])
    states: set[str] = field(default_factory=set)  # all that the server has shown
    after_gap: bool = False
    muted_by: Invoked | None = None  # the command that stopped its pings
    is_probed: bool = True  # the kubelet probes the sidecar, which is what starts its health checks
    is_overheard: bool = False  # by a tap, since the game is somebody else's
    begun: bool = False
    ended: bool = False
    whole: bool = True
    running_since: float = math.inf  # when the kubelet had reported the game's container
    # The sidecar has restarted, or something other than this one run of the game can have called it.
    sidecar_restarted: bool = False
    other_callers: bool = False
    _least_offset: float = -math.inf

    @property
    def health(self) -> Health:
        return self.server.object.spec.health

    def latest_node_time(self, time: float, started: float) -> float:
        """The most that the node's clock can have shown at this time of a history that began at `started`."""
        in_step = started < self._least_offset + _LONGEST_LAG
        return time + max(self._least_offset, started if in_step else -math.inf) + _CLOCK_ERROR

    def read(self, call: SdkCall) -> None:
        self.begun, self.ended = True, False
        if (offset := call.end - call.time) > self._least_offset:  # a call is recorded after its end
            self._least_offset = offset
        silence = self.silences[-1]
        if call.path in STATE_ROUTES:
            self.state_calls.append(call)
        if call.status != 200:
            return
        if call.path != "/health":
            if since := silence.last_sign or silence.last_ping:
                lulls = sorted([*silence.lulls, call.end - since.start], reverse=True)
                silence.lulls = lulls[: self.health.failure_threshold + 1]
                silence.last_sign = call
        elif silence.last_ping and call.end - silence.last_ping.start <= self.health.period_seconds:
            silence.last_ping, silence.last_sign, silence.lulls = call, None, []
        else:
            silence.next_ping = call
            self.silences.append(Silence(call))


class GameLogs(Model):
    """Calls each of `when_complete` once nothing more will be heard of a server and its game."""

    observes = (GameServerSeen, PodSeen, SdkCall, SdkLogEnded, Invoked, Completed)

    def __init__(self, view: View) -> None:
        super().__init__(view)
        self.when_complete: list[Callable[[GameLog], None]] = []
        self._logs: dict[str, GameLog] = {}
        self._muting: dict[str, Invoked] = {}
        # What a Pod and its log have shown while the watch of servers is behind. The oldest come first.
        self._early: dict[str, list[Event]] = {}

    def __iter__(self) -> Iterator[GameLog]:
        return iter(self._logs.values())

    def get(self, uid: str) -> GameLog | None:
        return self._logs.get(uid)

    def observe(self, event: Event) -> None:
        if isinstance(event, SdkCall):
            if log := self._logs.get(event.server.uid):
                log.read(event)
            else:
                self._keep_for_later(event.server.uid, event)
        elif isinstance(event, GameServerSeen):
            self._see_server(event)
        elif isinstance(event, PodSeen):
            if log := self._logs.get(uid := server_uid(event.object) or ""):
                _see_pod(log, event)
            elif uid and self._has_games():
                self._keep_for_later(uid, event)
        elif isinstance(event, (Invoked, Completed)):
            self._see_command(event)
        elif isinstance(event, SdkLogEnded):
            if log := self._logs.get(event.server.uid):
                log.ended, log.whole = True, log.whole and event.whole
                self._complete_if_over(log)
            else:
                self._keep_for_later(event.server.uid, event)

    def _has_games(self) -> bool:
        header = self.view.coverage.header
        return not (header.simulated or header.observed)

    def _keep_for_later(self, uid: str, event: Event) -> None:
        early = self._early
        if uid in early:
            early[uid].append(event)
        elif isinstance(event, PodSeen) and event.change in ("added", "listed"):
            early[uid] = [event]
        while early and early[oldest := next(iter(early))][0].time < event.time - _LONGEST_LAG:
            del early[oldest]

    def _see_command(self, event: Invoked | Completed) -> None:
        if isinstance(event, Invoked):
            if event.action == "game" and event.request.get("do") in ("health", "hang"):
                self._muting[event.operation] = event
        elif (command := self._muting.pop(event.operation, None)) and (log := self._logs.get(command.target.uid)):
            log.muted_by = command if event.outcome == "ok" and not command.request.get("on") else None

    def _see_server(self, event: GameServerSeen) -> None:
        uid = event.object.metadata.uid
        if (log := self._logs.get(uid)) is None:
            if not event.gone and self._has_games():
                self._logs[uid] = GameLog(event, states={event.object.status.state}, after_gap=event.change == "listed")
                for each in self._early.pop(uid, ()):
                    self.observe(each)
            return
        if repeats(event, log.server):
            return
        before, log.server = log.server, event
        log.states.add(event.object.status.state)
        log.after_gap |= not follows_directly(event)
        old, new = before.object.status, event.object.status
        is_move = old.state != new.state or old.reserved_until != new.reserved_until
        if is_move and event.writer in SIDECAR and follows_directly(event):
            log.moves.append(Move(before, event))
        if event.gone:
            self._complete_if_over(log)

    def _complete_if_over(self, log: GameLog) -> None:
        if log.server.gone and (log.ended or not log.begun):
            del self._logs[log.server.object.metadata.uid]
            for judge in self.when_complete:
                judge(log)


def _see_pod(log: GameLog, event: PodSeen) -> None:
    pod = event.object
    log.other_callers |= has_unlogged_callers(pod)
    log.is_overheard = is_tapped(pod)
    if event.change != "modified":
        probes = (each.liveness_probe for each in pod.spec.containers if each.name == log.server.object.spec.container)
        log.is_probed = all(not each or (each.http_get and each.http_get.path == GAME_HEALTH) for each in probes)
    for status in pod.container_statuses:
        if status.name == SIDECAR_CONTAINER:
            log.sidecar_restarted |= bool(status.restart_count)
        elif status.name == log.server.object.spec.container:
            log.other_callers |= bool(status.restart_count)
            if status.state.running:
                log.running_since = min(log.running_since, event.time)
