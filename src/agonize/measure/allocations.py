"""What became of the requests of loads, and how long each took from when it was due."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from itertools import accumulate

from agonize.history.events import Completed, Event, GameServerSeen, Invoked, Played
from agonize.history.objects import GameServer
from agonize.measure.figures import OUTCOMES, Durations, Figures
from agonize.measure.seats import SeatMeter
from agonize.model.allocation.messages import Request
from agonize.model.allocation.sessions import sessions_in

# A server that is seen to go for another reason than this load may have gone this much earlier.
_WATCH_LAG = 5.0
# The generator has kept up if its own delay is under either of these.
_DELAY_LIMIT = 0.25
_DELAY_SHARE = 0.1

UNSENT = "Unsent"
ENDINGS = ("allocated", "refused", "contention", "error", "unknown", "unanswered")


def ending_of(answer: Completed) -> str:
    state = answer.result.get("state")
    if answer.sent is None or answer.answered is None:
        return "unknown"  # lost with its worker
    if state in ("Allocated", "Contention"):
        return str(state).lower()
    if state == "UnAllocated":
        return "refused"
    return "error" if answer.result.get("code") or state == UNSENT else "unknown"


class FreeServers:
    """When there surely was a server that a request could have had."""

    def __init__(self, request: Request, start: float, present: Iterable[GameServer]) -> None:
        self._request = request
        self._due_of_unseen: dict[str, float] = {}  # until the write
        self._free_since: dict[str, float] = {}
        self._were_free: list[tuple[float, float]] = []
        for server in present:
            self._see(start, server, gone=False)

    def observe(self, event: Event) -> None:
        if isinstance(event, GameServerSeen):
            self._see(event.time, event.object, event.gone)
        elif isinstance(event, Invoked) and event.due is not None:
            self._due_of_unseen[event.operation] = event.due
        elif isinstance(event, Completed) and event.outcome == "failed":
            self._due_of_unseen.pop(event.operation, None)

    def throughout(self, requests: Iterable[tuple[float, float]], end: float) -> int:
        """For how many of these one server was free from the sending until the answer."""
        spans = sorted([*self._were_free, *((since, end) for since in self._free_since.values())])
        furthest = [-math.inf, *accumulate((until for _, until in spans), max)]
        return sum(furthest[bisect_right(spans, (sent, math.inf))] >= answered for sent, answered in requests)

    def _see(self, time: float, server: GameServer, gone: bool) -> None:
        uid = server.metadata.uid
        taken_for = self._due_of_unseen.pop(server.operation, None)
        if not gone and any(not each.objection(server, counts_and_lists=True) for each in self._request.choices):
            self._free_since.setdefault(uid, time)
        elif (since := self._free_since.pop(uid, None)) is not None:
            # Whenever the watch shows it, a request cannot have taken it before being due.
            self._were_free.append((since, time - _WATCH_LAG if taken_for is None else taken_for))


class AllocationMeter:
    """Follows the operations whose ids begin with `prefix`, all of which ask for `request`."""

    def __init__(
        self, prefix: str, request: Request, start: float, present: Sequence[GameServer] = (), dead: Container[str] = ()
    ) -> None:
        """`dead` are the names of the servers that cannot answer, as they change."""
        self.latency = Durations()
        self.service_time = Durations()  # without the generator's own delay
        self.generator_delay = Durations()
        self.codes: Counter[str] = Counter()
        self._prefix, self._dead = prefix, dead
        self._due: dict[str, float] = {}  # until the answer
        self._outcomes: Counter[str] = Counter()
        self._unanswered: set[str] = set()
        self._first_due, self._last_due, self._last_answer = math.inf, -math.inf, -math.inf
        self._refusals: list[tuple[float, float]] = []
        self._free = FreeServers(request, start, present)
        sessions = sessions_in(request)
        self._seats = SeatMeter(sessions.seats, start, present) if sessions and sessions.seats else None

    def observe(self, event: Event) -> None:
        self._free.observe(event)
        if isinstance(event, GameServerSeen):
            if self._seats:
                self._seats.observe(event)
        elif isinstance(event, Invoked):
            if event.due is not None and event.operation.startswith(self._prefix):
                self._due[event.operation] = event.due
                self._first_due, self._last_due = min(self._first_due, event.due), max(self._last_due, event.due)
        elif isinstance(event, Completed) and (due := self._due.pop(event.operation, None)) is not None:
            self._complete(event, due)
        elif isinstance(event, Played) and not event.served and event.operation.startswith(self._prefix):
            self._unanswered.add(event.operation)

    @property
    def kept_up(self) -> bool:
        return self.generator_delay.percentile(99) <= max(_DELAY_LIMIT, _DELAY_SHARE * self.latency.percentile(99))

    @property
    def seconds(self) -> float:
        return max(0.0, self._last_answer - self._first_due)

    def figures(self, end: float) -> Figures:
        """Call it once the watch has caught up."""
        refused_while_free = self._free.throughout(self._refusals, end)
        outcomes = self._outcomes + Counter(
            refused_while_free=refused_while_free, exhausted=len(self._refusals) - refused_while_free
        )
        requests = outcomes.total()
        figures: Figures = {"requests": requests, **{name: outcomes[name] for name in OUTCOMES}}
        figures["unanswered"] = unanswered = min(len(self._unanswered), outcomes["allocated"])
        if self._last_due > self._first_due:
            figures["offered_rate"] = (requests - 1) / (self._last_due - self._first_due)
        if self.latency:
            figures |= {
                "allocation_rate": outcomes["allocated"] / max(self.seconds, 1e-6),
                **{f"p{percent}": self.latency.percentile(percent) for percent in (50, 90, 99)},
                "slowest": self.latency.percentile(100),
                "failure_rate": 100 * (1 - (outcomes["allocated"] - unanswered) / requests),
                "error_rate": 100 * (outcomes["error"] + outcomes["unknown"]) / requests,
                "generator_delay": self.generator_delay.percentile(99),
            }
        if self._seats and (packing := self._seats.packing(self._first_due, self._last_due)) is not None:
            figures["packing"] = packing
        return figures

    def _complete(self, event: Completed, due: float) -> None:
        ending = ending_of(event)
        if ending == "allocated" and event.result.get("gameServerName") in self._dead:
            self._unanswered.add(event.operation)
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
