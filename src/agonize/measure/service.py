"""What the players of a rehearsal got from a Fleet during one period, and what the Fleet kept Ready for them."""

import math
from collections import Counter
from collections.abc import Container, Sequence

from agonize.history.events import Completed, Event, FaultBegun, GameServerSeen, Played
from agonize.history.objects import GameServer
from agonize.measure.allocations import FreeServers, ending_of
from agonize.measure.figures import Figures
from agonize.measure.scaling import Series
from agonize.model.allocation.messages import Request

NODE_DOWN = "its node was down"


class ServiceMeter:
    """After `close` it takes no new request, and goes on hearing what became of the others."""

    def __init__(
        self, request: Request, start: float, present: Sequence[GameServer], dead: Container[str] = ()
    ) -> None:
        self.endings: Counter[str] = Counter()
        self.given: dict[str, str] = {}  # the server's name, by operation
        self.end = math.inf
        self._start, self._dead = start, dead
        self._free = FreeServers(request, start, present)
        self._ready = {each.metadata.name for each in present if self._is_ready(each)}
        self._buffer = Series(start, len(self._ready))
        self._refusals: list[tuple[float, float]] = []
        self._fates: dict[str, str] = {}  # why each player was not served, or "" if they were

    def close(self, end: float) -> None:
        self.end = end

    def observe(self, event: Event) -> None:
        self._free.observe(event)
        if event.time <= self.end:
            self._count_ready(event)
        if isinstance(event, Played):
            self._fates[event.operation] = self._fates.get(event.operation) or event.reason
        elif isinstance(event, Completed) and event.sent is not None and self._start <= event.sent <= self.end:
            self.endings[ending := ending_of(event)] += 1
            if ending == "refused":
                self._refusals.append((event.sent, event.answered or event.time))
            elif ending == "allocated":
                name = self.given[event.operation] = event.result["gameServerName"]
                self._fates |= {event.operation: NODE_DOWN} if name in self._dead else {}

    @property
    def unserved(self) -> Counter[str]:
        """Those who were given a server in vain, by the reason."""
        return Counter(filter(None, map(self._fates.get, self.given)))

    @property
    def tried(self) -> int:
        """Of those who were given a server, for how many it is known whether it answered."""
        return len(self.given.keys() & self._fates.keys())

    def figures(self, now: float) -> Figures:
        ready = list(self._buffer.spans(min(self.end, now)))
        requests, unanswered = self.endings.total(), self.unserved.total()
        refused = requests - self.endings["allocated"] + unanswered
        while_free = self._free.throughout(self._refusals, now)
        return {
            "requests": requests,
            "refused": refused,
            "failure_rate": 100 * refused / max(requests, 1),
            "unanswered": unanswered,
            "refused_while_free": while_free,
            "exhausted": len(self._refusals) - while_free,
            "lowest_ready": min(count for _, _, count in ready),
            "empty_buffer": sum(stop - start for start, stop, count in ready if not count),
            "idle_server_hours": sum((stop - start) * count for start, stop, count in ready) / 3600,
        }

    def _is_ready(self, server: GameServer) -> bool:
        """A dead server is no buffer, whatever its state says."""
        return server.live and server.status.state == "Ready" and server.metadata.name not in self._dead

    def _count_ready(self, event: Event) -> None:
        if isinstance(event, GameServerSeen):
            self._ready.discard(name := event.object.metadata.name)
            self._ready |= {name} if self._is_ready(event.object) and not event.gone else set()
        elif isinstance(event, FaultBegun):
            self._ready = {each for each in self._ready if each not in self._dead}
        self._buffer.set(event.time, len(self._ready))
