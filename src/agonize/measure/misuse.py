"""What a game does with the SDK that costs matches, or one day will. Agones breaks no promise by any of it."""

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from agonize.history.calls import call_in_words, reply_in_words
from agonize.history.events import Event, FaultBegun, GameServerSeen, SdkCall, SdkLogEnded
from agonize.history.objects import GameServer
from agonize.model.sidecar.quirks import CAPACITY_SEARCH_FAILED
from agonize.model.states import SIDECAR, STATE_ROUTES

Kind = Literal["race", "repeated Ready", "idle Shutdown", "late pings", "refused call"]

# The sidecar writes a state half a second after the call, and a game needs a moment to hear of an allocation.
_RACE = 2.5
_CLOSE_SHARE = 2 / 3
# No answer, or one from a gateway that lost its sidecar.
_NO_REFUSAL = (0, 200, 499, 503, 504)
_CALLS = {"RequestReady": "Ready", "Shutdown": "Shutdown", "Reserved": "Reserve"}
_ONCE = "Call Ready once at the start, and once after each match, and never again on a timer or as a retry."
_RESERVE_FIRST = (
    "Let the Fleet scale idle servers down. Otherwise call Reserve, wait until the watch shows Reserved, "
    "and only then Shutdown, unless a player has come."
)
_LOCK_FIRST = (
    "Before a shared server calls it, set a label that allocations do not select, "
    "and wait until the watch shows that label with no new session."
)


class Misuse(NamedTuple):
    kind: Kind
    call: str
    server: str
    evidence: str
    remedy: str


class _Version(NamedTuple):
    time: float
    state: str
    is_live: bool
    is_allocation: bool
    by_sidecar: bool


@dataclass
class _Story:
    server: GameServer | None = None
    versions: list[_Version] = field(default_factory=list)
    state_calls: list[SdkCall] = field(default_factory=list)
    last_ping: float | None = None
    longest_silence: float = 0
    # The history's time less the node's. A call is recorded after its end, so the least seen is nearest the truth.
    offset: float = math.inf

    def version_at(self, time: float) -> _Version | None:
        place = bisect_right(self.versions, time, key=lambda each: each.time)
        return self.versions[place - 1] if place else None


class MisuseMeter:
    def __init__(self, match_length: float = math.inf) -> None:
        self.calls: Counter[str] = Counter()  # by server
        self.holes: list[str] = []  # in what was overheard
        self._race = min(_RACE, 0.9 * match_length)
        self._stories: defaultdict[str, _Story] = defaultdict(_Story)
        self._refusals: list[Misuse] = []

    def observe(self, event: Event) -> None:
        if isinstance(event, GameServerSeen):
            self._see(self._stories[event.object.metadata.name], event)
        elif isinstance(event, SdkCall):
            self._hear(self._stories[event.server.name], event)
        elif isinstance(event, SdkLogEnded) and event.hole:
            self.holes.append(f"on {event.server.name} {event.hole}")
        elif isinstance(event, FaultBegun):  # it may be what holds up the next ping
            for story in self._stories.values():
                story.last_ping = None

    def found(self) -> list[Misuse]:
        """The gravest first."""
        stories = self._stories.items()
        finders = (self._races, _needless_calls, _late_pings)
        return [*(each for find in finders for name, story in stories for each in find(name, story)), *self._refusals]

    def _see(self, story: _Story, event: GameServerSeen) -> None:
        before, server, state = story.server, event.object, event.object.status.state
        moved = before is None or before.status.state != state
        is_allocation = state == "Allocated" and (moved or before is None or before.operation != server.operation)
        if moved or is_allocation or not server.live:
            story.versions.append(_Version(event.time, state, server.live, is_allocation, event.writer in SIDECAR))
        story.server = server

    def _hear(self, story: _Story, call: SdkCall) -> None:
        self.calls[call.server.name] += 1
        story.offset = min(story.offset, call.time - call.end)
        if call.status not in _NO_REFUSAL and not CAPACITY_SEARCH_FAILED.search(str(call.reply)):  # Agones's fault
            asked, reply = call_in_words(call.method, call.path, call.body), reply_in_words(call.status, call.reply)
            remedy = "Mend the call, or handle its error: the sidecar has changed nothing."
            route = f"{call.method} {call.path}"
            self._refusals.append(Misuse("refused call", route, call.server.name, f"{asked} got {reply}", remedy))
        elif call.status == 200 and call.path in STATE_ROUTES:
            story.state_calls.append(call)
        elif call.status == 200 and call.path == "/health":
            story.longest_silence = max(story.longest_silence, call.start - (story.last_ping or call.start))
            story.last_ping = call.start

    def _races(self, name: str, story: _Story) -> Iterator[Misuse]:
        for place, move in enumerate(story.versions[1:], 1):
            granted = story.versions[place - 1]
            is_undone = granted.is_allocation and not granted.by_sidecar and move.by_sidecar and move.state in _CALLS
            if not is_undone or (after := move.time - granted.time) > self._race:
                continue
            asked = (each for each in story.state_calls if STATE_ROUTES[each.path] == move.state)
            if made := [time for each in asked if (time := each.start + story.offset) <= move.time]:
                call, gap = _CALLS[move.state], made[-1] - granted.time
                when = f"{abs(gap):.1f} s {'after' if gap > 0 else 'before'} an allocation"
                is_shared = place > 1 and story.versions[place - 2].state == "Allocated"
                remedy = _LOCK_FIRST if is_shared else _ONCE if call == "Ready" else _RESERVE_FIRST
                yield Misuse(
                    "race", call, name, f"it called {call} {when}, which the sidecar undid after {after:.2f} s", remedy
                )


def _needless_calls(name: str, story: _Story) -> Iterator[Misuse]:
    earlier: SdkCall | None = None
    for call in story.state_calls:
        time = call.start + story.offset
        if call.path == "/ready" and earlier and earlier.path == "/ready":
            since = earlier.start + story.offset
            if not any(each.is_allocation and since < each.time <= time for each in story.versions):
                evidence = f"it called Ready again after {call.start - earlier.start:.1f} s, with no match between"
                yield Misuse("repeated Ready", "Ready", name, evidence, _ONCE)
        elif call.path == "/shutdown" and _was_on_offer(story, time):
            evidence = "it called Shutdown while it was Ready, so an allocation could have come first"
            yield Misuse("idle Shutdown", "Shutdown", name, evidence, _RESERVE_FIRST)
        earlier = call


def _was_on_offer(story: _Story, time: float) -> bool:
    """A game that is told to stop may call Shutdown before the watch shows why. Then the sidecar writes nothing."""
    then = story.version_at(time)
    ended = next((each for each in story.versions if not each.is_live), None)
    return bool(then and then.state == "Ready" and ended and ended.by_sidecar and ended.state == "Shutdown")


def _late_pings(name: str, story: _Story) -> Iterator[Misuse]:
    if story.server is None or (health := story.server.spec.health).disabled:
        return
    allowed = health.failure_threshold * health.period_seconds
    if story.longest_silence >= _CLOSE_SHARE * allowed:
        evidence = f"it sent no ping for {story.longest_silence:.1f} s, and {allowed} s can make it Unhealthy"
        remedy = (
            f"Ping at least every {health.period_seconds} s from a thread of its own, or raise health.periodSeconds."
        )
        yield Misuse("late pings", "Health", name, evidence, remedy)
