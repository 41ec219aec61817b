"""The sidecar writes the states that its game asks for, and ends a reservation on time."""

import itertools
import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from agonize.checks.base import Check
from agonize.checks.eventual import EventualCheck, Standing
from agonize.checks.sdk.modelled import sidecars_own
from agonize.history.events import Event, GameServerSeen, SdkCall
from agonize.history.objects import LAST_ALLOCATED_ANNOTATION
from agonize.model.sidecar.calls import number
from agonize.model.sidecar.game_logs import GameLog, GameLogs, Move
from agonize.model.sidecar.sidecars import Sidecars
from agonize.model.stamps import seconds
from agonize.model.states import STATE_ROUTES
from agonize.model.versions import RecentVersions

# `reservedUntil` has whole seconds, and a sidecar that restarts sets its timer by that.
_ROUNDING = 1.0
# The timer starts when the sidecar hears that Reserved is stored, which may be after the watch has shown it.
_TIMER_SLACK = 1.5
_OVERTAKING_WRITES = 2
_RFC_3339 = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)")


class _Cause(NamedTuple):
    state: str
    call: SdkCall
    earliest: float  # on the node's clock
    is_timer: bool = False


def _duration(call: SdkCall) -> int:
    return (number(call.body.get("seconds")) or 0) if call.path == "/reserve" and isinstance(call.body, dict) else 0


class SdkStatesAsked(Check):
    name = "sdk-states-asked"
    promise = (
        "The sidecar writes a state only as its game asked, with the time of an allocation or the end of a "
        "reservation, and returns a server to Ready only when its reservation has run out."
    )
    observes = ()
    consults = (GameLogs,)

    def __init__(self) -> None:
        self.view[GameLogs].when_complete.append(self._judge)

    def finish(self) -> None:
        for log in self.view[GameLogs]:
            self._judge(log)

    def _judge(self, log: GameLog) -> None:
        moves = [move for move in log.moves if move.after.object.status.state != "Unhealthy"]
        if not (log.ended and log.whole) or log.other_callers:
            for _ in moves:
                self.not_judged("no whole log shows all the calls to the sidecar")
            return
        causes, used = list(_causes(log)), 0
        for count, move in enumerate(moves):
            self.judged()
            state, latest = move.after.object.status.state, self._node_time(log, move.after)
            # Of two calls in one batch only the second is written, and it may be written twice.
            may_repeat = used > count or self.faults.reply_lost(log.server.object, 0, move.after.time)
            places = range(max(0, used - may_repeat), len(causes))
            fitting = [n for n in places if causes[n].state == state and causes[n].earliest <= latest]
            flaws = [_flaw(move, causes[n], latest) for n in fitting]
            if None in flaws:
                used = fitting[flaws.index(None)] + 1
            elif fitting:
                used = fitting[0] + 1
                self._report(move, f"but {flaws[0]}", causes[fitting[0]].call)
            else:
                self._report_unasked(log, move, latest)

    def _node_time(self, log: GameLog, event: Event) -> float:
        return log.latest_node_time(event.time, self.coverage.header.started)

    def _report_unasked(self, log: GameLog, move: Move, latest: float) -> None:
        calls = [call for call in log.state_calls if call.start <= latest]
        why = "which its game had not asked for"
        if move.after.object.status.state == "RequestReady" and calls and calls[-1].path == "/reserve":
            length = f"{_duration(calls[-1])} s" if _duration(calls[-1]) else "ever"
            why = f"at most {latest - calls[-1].start:.1f} s after its game reserved it for {length}"
        self._report(move, why, *calls[-2:])

    def _report(self, move: Move, flaw: str, *calls: SdkCall) -> None:
        ref, (old, new) = move.after.object.ref, (each.object.status.state for each in move)
        self.violated(ref, f"The sidecar of GameServer {ref} moved it from {old} to {new}, {flaw}.", *calls, *move)


def _causes(log: GameLog) -> Iterator[_Cause]:
    calls = [call for call in log.state_calls if call.status in (0, 200, 503)]
    for place, call in enumerate(calls):
        yield _Cause(STATE_ROUTES[call.path], call, call.start)
        if length := _duration(call):
            end = call.start + length - _ROUNDING * log.sidecar_restarted
            stopped = any(other.status == 200 and other.end < end for other in calls[place + 1 :])
            if not stopped or log.sidecar_restarted:
                yield _Cause("RequestReady", call, end, is_timer=True)


def _flaw(move: Move, cause: _Cause, latest: float) -> str | None:
    server = move.after.object
    until, length = server.status.reserved_until, 0 if cause.is_timer else _duration(cause.call)
    if not length and until:
        return f"left reservedUntil at {until}"
    if length and not cause.earliest + length - _ROUNDING <= (seconds(until) or -math.inf) <= latest + length:
        return f"set reservedUntil to {until or 'nothing'}, which is not {length} s later"
    if cause.state == "Allocated":
        stamp = server.metadata.annotations.get(LAST_ALLOCATED_ANNOTATION)
        if not cause.earliest - _ROUNDING <= _rfc3339(stamp) <= latest:
            return f"{LAST_ALLOCATED_ANNOTATION} is {stamp or 'missing'}, which is not the time of that in RFC 3339"
    return None


def _rfc3339(stamp: str | None) -> float:
    return (seconds(stamp) if _RFC_3339.fullmatch(stamp or "") else None) or -math.inf


class _Timer(NamedTuple):
    call: SdkCall
    entry: GameServerSeen
    due: float  # in the history's time, at the latest
    lapse: str


def _timer(log: GameLog) -> _Timer | None:
    server = log.server.object
    if server.status.state != "Reserved" or log.server.gone or not (log.state_calls and log.moves):
        return None
    call, entry = log.state_calls[-1], log.moves[-1].after
    if call.status != 200 or not (length := _duration(call)) or entry.object.status.state != "Reserved":
        return None
    lapse = f"GameServer {server.ref} is still Reserved although it was reserved for {length} s"
    return _Timer(call, entry, max(entry.time, call.time) + length, lapse)


class ReservationEnds(EventualCheck):
    name = "reservation-ends"
    promise = "A GameServer that its game reserved for some seconds does not stay Reserved for longer."
    observes = (GameServerSeen,)
    consults = (GameLogs, Sidecars, RecentVersions)

    def __init__(self) -> None:
        super().__init__()
        self.view[GameLogs].when_complete.append(self._count)

    def observe(self, event: Event) -> None:
        assert isinstance(event, GameServerSeen)
        if (
            not event.object.status.reserved_until
            or (log := self.view[GameLogs].get(event.object.metadata.uid)) is None
        ):
            return
        if (timer := _timer(log)) and self._overtaking(log, timer.due + _TIMER_SLACK) is event:
            message = f"{timer.lapse}, and its sidecar has stored labels that were set after that time."
            self.violated(event.object.ref, message, timer.call, timer.entry, event)

    def standings(self) -> Iterator[Standing]:
        for log in self.view[GameLogs]:
            if timer := _timer(log):
                standing = sidecars_own(self.view, log.server, timer.lapse, (timer.call, timer.entry))
                standing.not_before, standing.awaited = max(standing.not_before, timer.due), False
                yield standing

    def too_young(self, standing: Standing) -> None:
        self.not_judged("the test ended during the reservation")

    def finish(self) -> None:
        for log in self.view[GameLogs]:
            self._count(log)

    def _count(self, log: GameLog) -> None:
        for move in log.moves:
            if move.before.object.status.reserved_until and move.after.object.status.state == "RequestReady":
                self.judged()

    def _overtaking(self, log: GameLog, due: float) -> GameServerSeen | None:
        """The sidecar writes in turn, so later labels that get through show that it is late, and not just slow."""
        uid = log.server.object.metadata.uid
        sidecar = self.view[Sidecars].get(uid)
        if sidecar is None or log.sidecar_restarted or self.faults.during(0, math.inf):
            return None
        count, calls = 0, sidecar.key_calls["label"].values()
        for before, after in itertools.pairwise(self.view[RecentVersions].of(uid)):
            later = (call for call in calls if call.invoked.time > due)
            if any(call.is_shown_by(after.object) and not call.is_shown_by(before.object) for call in later):
                count, due = count + 1, after.time
                if count == _OVERTAKING_WRITES:
                    return after
        return None
