"""What became of the requests of loads, how long each took from when it was due, and what a Fleet kept Ready."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable
from itertools import accumulate

from agonize.history.events import Completed, Event, GameServerSeen, Invoked
from agonize.history.objects import OPERATION_ANNOTATION, GameServer, Object
from agonize.measure.figures import OUTCOMES, Durations, Figures
from agonize.measure.scaling import ScalingMeter
from agonize.model.allocation.messages import Request

# A server that is seen to go for another reason than this load may have gone this much earlier.
_WATCH_LAG = 5.0
# The generator has kept up if its own delay is under either of these.
_DELAY_LIMIT = 0.25
_DELAY_SHARE = 0.1

UNSENT = "Unsent"
ENDINGS = ("allocated", "refused", "contention", "error", "unknown")


def ending_of(answer: Completed) -> str:
    state = answer.result.get("state")
    if answer.sent is None or answer.answered is None:
        return "unknown"  # lost with its worker
    if state in ("Allocated", "Contention"):
        return str(state).lower()
    if state == "UnAllocated":
        return "refused"
    return "error" if answer.result.get("code") or state == UNSENT else "unknown"


def session_in(request: Request) -> tuple[str, int] | None:
    """The counter that a request increments, and by how much."""
    actions = (request.counters or {}).items()
    return next(((name, each.amount) for name, each in actions if each.action == "Increment" and each.amount), None)


class AllocationMeter:
    """Follows the operations whose ids begin with `prefix`, all of which ask for `request`."""

    def __init__(self, prefix: str, request: Request, start: float, present: Iterable[GameServer] = ()) -> None:
        self.latency = Durations()
        self.service_time = Durations()  # without the generator's own delay
        self.generator_delay = Durations()
        self.codes: Counter[str] = Counter()
        self._prefix, self._request = prefix, request
        self._due: dict[str, float] = {}  # until the answer
        self._due_of_unseen: dict[str, float] = {}  # until the write
        self._outcomes: Counter[str] = Counter()
        self._first_due, self._last_due, self._last_answer = math.inf, -math.inf, -math.inf
        self._refusals: list[tuple[float, float]] = []
        self._free_since: dict[str, float] = {}
        self._were_free: list[tuple[float, float]] = []
        self._packing = _Packing(session[0]) if (session := session_in(request)) else None
        for server in present:
            self._see(start, server, gone=False)

    def observe(self, event: Event) -> None:
        if isinstance(event, GameServerSeen):
            self._see(event.time, event.object, event.gone)
        elif isinstance(event, Invoked):
            if event.due is not None and event.operation.startswith(self._prefix):
                self._due[event.operation] = self._due_of_unseen[event.operation] = event.due
                self._first_due, self._last_due = min(self._first_due, event.due), max(self._last_due, event.due)
        elif isinstance(event, Completed) and (due := self._due.pop(event.operation, None)) is not None:
            self._complete(event, due)

    @property
    def kept_up(self) -> bool:
        return self.generator_delay.percentile(99) <= max(_DELAY_LIMIT, _DELAY_SHARE * self.latency.percentile(99))

    @property
    def seconds(self) -> float:
        return max(0.0, self._last_answer - self._first_due)

    def figures(self, end: float) -> Figures:
        """Call it once the watch has caught up."""
        refused_while_free = self._refused_while_free(end)
        outcomes = self._outcomes + Counter(
            refused_while_free=refused_while_free, exhausted=len(self._refusals) - refused_while_free
        )
        requests = outcomes.total()
        figures: Figures = {"requests": requests, **{name: outcomes[name] for name in OUTCOMES}}
        if self._last_due > self._first_due:
            figures["offered_rate"] = (requests - 1) / (self._last_due - self._first_due)
        if self.latency:
            figures |= {
                "allocation_rate": outcomes["allocated"] / max(self.seconds, 1e-6),
                **{f"p{percent}": self.latency.percentile(percent) for percent in (50, 90, 99)},
                "slowest": self.latency.percentile(100),
                "failure_rate": 100 * (1 - outcomes["allocated"] / requests),
                "error_rate": 100 * (outcomes["error"] + outcomes["unknown"]) / requests,
                "generator_delay": self.generator_delay.percentile(99),
            }
        if self._packing and self._packing.room_seconds:
            figures["packing"] = 100 * self._packing.session_seconds / self._packing.room_seconds
        return figures

    def _complete(self, event: Completed, due: float) -> None:
        ending = ending_of(event)
        if event.outcome == "failed":
            self._due_of_unseen.pop(event.operation, None)
        if event.sent is None or event.answered is None:
            self._outcomes[ending] += 1
            return
        self.latency.add(event.answered - due)
        self.service_time.add(event.answered - event.sent - event.paused)
        self.generator_delay.add(event.sent - due + event.paused)
        self._last_answer = max(self._last_answer, event.answered)
        if ending == "refused":
            self._refusals.append((event.sent, event.answered))
        else:
            self._outcomes[ending] += 1
        if ending in ("error", "unknown"):
            self.codes[f"{event.result.get('code') or 'no answer'}: {event.error}"[:160]] += 1

    def _see(self, time: float, server: GameServer, gone: bool) -> None:
        uid = server.metadata.uid
        taken_for = self._due_of_unseen.pop(server.metadata.annotations.get(OPERATION_ANNOTATION, ""), None)
        if not gone and any(not each.objection(server, counts_and_lists=True) for each in self._request.choices):
            self._free_since.setdefault(uid, time)
        elif (since := self._free_since.pop(uid, None)) is not None:
            # Whenever the watch shows it, a request cannot have taken it before being due.
            self._were_free.append((since, time - _WATCH_LAG if taken_for is None else taken_for))
        if self._packing:
            self._packing.see(time, server, gone, counts=self._first_due <= time <= self._last_due)

    def _refused_while_free(self, end: float) -> int:
        """Only if one server was surely free from the request until its answer."""
        spans = sorted([*self._were_free, *((since, end) for since in self._free_since.values())])
        furthest = [-math.inf, *accumulate((until for _, until in spans), max)]
        return sum(furthest[bisect_right(spans, (sent, math.inf))] >= answered for sent, answered in self._refusals)


class _Packing:
    """Adds up, over time, the sessions on Allocated servers and the room that those have."""

    def __init__(self, counter: str) -> None:
        self.session_seconds = self.room_seconds = 0.0
        self._counter = counter
        self._held: dict[str, tuple[int, int]] = {}
        self._sessions = self._room = 0
        self._time = 0.0

    def see(self, time: float, server: GameServer, gone: bool, counts: bool) -> None:
        if counts:
            self.session_seconds += self._sessions * (time - self._time)
            self.room_seconds += self._room * (time - self._time)
        self._time = time
        sessions, room = self._held.pop(server.metadata.uid, (0, 0))
        self._sessions, self._room = self._sessions - sessions, self._room - room
        counter = (server.status.counters or {}).get(self._counter)
        if counter and not gone and server.live and server.status.state == "Allocated":
            self._held[server.metadata.uid] = counter.count, counter.capacity
            self._sessions, self._room = self._sessions + counter.count, self._room + counter.capacity


class ServiceMeter:
    """What the requests of loads got from a Fleet during a period, and what the Fleet kept Ready for them."""

    def __init__(self, start: float, present: Iterable[Object]) -> None:
        self.endings: Counter[str] = Counter()
        self.given: Counter[str] = Counter()  # how often each server was allocated, by its name
        self._start = start
        self._scaling = ScalingMeter(start, present)

    def observe(self, event: Event) -> None:
        self._scaling.observe(event)
        if isinstance(event, Completed) and event.sent is not None and event.sent >= self._start:
            self.endings[ending_of(event)] += 1
            if event.outcome == "ok":
                self.given[event.result["gameServerName"]] += 1

    def figures(self, end: float) -> Figures:
        ready = list(self._scaling.totals().real["Ready"].spans(end))
        requests = self.endings.total()
        refused = requests - self.endings["allocated"]
        return {
            "requests": requests,
            "refused": refused,
            "failure_rate": 100 * refused / max(requests, 1),
            "lowest_ready": min(count for _, _, count in ready),
            "empty_buffer": sum(stop - start for start, stop, count in ready if not count),
            "idle_server_hours": sum((stop - start) * count for start, stop, count in ready) / 3600,
        }
