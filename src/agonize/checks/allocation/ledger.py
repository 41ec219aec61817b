"""Joins each acknowledged allocation to the write behind it, whichever is recorded first."""

from collections import OrderedDict
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from agonize.history.events import Completed, Event, GameServerSeen, Header, Invoked, Synced
from agonize.history.objects import LAST_ALLOCATED_ANNOTATION, OPERATION_ANNOTATION
from agonize.model.allocation.messages import AllocationStatus, Marks, Request
from agonize.model.coverage import CUT_SHORT, Coverage, follows_directly, repeats


class Write(NamedTuple):
    """A version that an operation may have written, and the last version seen before it."""

    before: GameServerSeen | None
    after: GameServerSeen

    @property
    def exact(self) -> bool:
        """No gap lies between the two, so one write made all the difference."""
        return self.before is not None and follows_directly(self.after)

    @property
    def only_marks(self) -> bool:
        """It marked a server that an earlier write had allocated, and did not allocate it again."""
        if self.before is None or not self.exact or self.before.object.status.state != "Allocated":
            return False
        return _stamp(self.after) is not None and _stamp(self.after) == _stamp(self.before)


@dataclass(slots=True)
class PendingRequest:
    invoked: Invoked
    # Agones retries a write whose answer it lost, so one operation can be stored several times.
    writes: list[Write] = field(default_factory=list)
    # For each list of servers made since the request, the names of those that had not changed.
    unchanged: list[set[str]] = field(default_factory=list)


@dataclass(slots=True)
class Grant:
    """An allocation that Agones acknowledged."""

    attempt: PendingRequest
    completed: Completed
    request: Request
    reply: AllocationStatus
    ref: str
    write: Write | None = None

    @property
    def operation(self) -> str:
        return self.completed.operation

    @property
    def hidden(self) -> bool:
        """Its write may have fallen into a gap."""
        return any(self.ref not in names for names in self.attempt.unchanged)

    def made(self, write: Write) -> bool:
        server = write.after.object
        if server.ref != self.ref:
            return False
        stamp = ((self.reply.metadata or Marks()).annotations or {}).get(LAST_ALLOCATED_ANNOTATION)
        half_done = write.exact and server.status.state != "Allocated"
        return stamp is None or stamp == _stamp(write.after) or half_done


class Ledger:
    EVENTS = (Header, GameServerSeen, Invoked, Completed, *Coverage.EVENTS)

    def __init__(self) -> None:
        self.servers: dict[str, GameServerSeen] = {}
        self.in_flight: OrderedDict[str, PendingRequest] = OrderedDict()
        self.unseen: dict[str, Grant] = {}
        self._coverage = Coverage()
        self._unchanged: dict[str, bool] = {}  # by name, for the list that is under way

    def observe(self, event: Event) -> Grant | None:
        """Return a grant when it is acknowledged and, if its write comes later, again then."""
        if isinstance(event, GameServerSeen):
            return self._see(event)
        if isinstance(event, Completed):
            return self._complete(event)
        if isinstance(event, Invoked):
            if event.action == "allocate" and self._coverage.header.namespace in ("", event.target.namespace):
                self.in_flight[event.operation] = PendingRequest(event)
        else:
            self._coverage.observe(event)
            if isinstance(event, Synced) and event.watch == GameServerSeen.watch:
                self._close_list()
        return None

    def blind_spot(self, grant: Grant) -> str | None:
        """Why a write that was never seen may have happened all the same."""
        if not self._coverage.ended:
            return CUT_SHORT
        if grant.hidden or not self._coverage.current(GameServerSeen.watch):
            return "the watch of GameServers has a gap"
        return None

    def _see(self, event: GameServerSeen) -> Grant | None:
        metadata = event.object.metadata
        before = self.servers.get(metadata.uid)
        if event.change == "listed" or event.change == "vanished":
            ref = event.object.ref
            self._unchanged[ref] = repeats(event, before) and self._unchanged.get(ref, True)
        if event.gone:
            self.servers.pop(metadata.uid, None)
        else:
            self.servers[metadata.uid] = event

        operation = metadata.annotations.get(OPERATION_ANNOTATION)
        if operation is None or (before is not None and _same_allocation(before, event)):
            return None
        write = Write(before, event)
        if attempt := self.in_flight.get(operation):
            attempt.writes.append(write)
        elif grant := self.unseen.get(operation):
            grant.attempt.writes.append(write)
            if grant.made(write):
                grant.write = write
                return self.unseen.pop(operation)
        return None

    def _complete(self, event: Completed) -> Grant | None:
        attempt = self.in_flight.pop(event.operation, None)
        if attempt is None or event.outcome != "ok":
            return None
        # Not strict, because the allocator's REST interface writes large integers as strings.
        request = msgspec.convert(attempt.invoked.request, Request, strict=False)
        reply = msgspec.convert(event.result, AllocationStatus, strict=False)
        traceable = ((request.metadata or Marks()).annotations or {}).get(OPERATION_ANNOTATION) == event.operation
        if not traceable or reply.source not in ("", "local"):
            return None
        ref = f"{attempt.invoked.target.namespace}/{reply.game_server_name}"
        grant = Grant(attempt, event, request, reply, ref)
        grant.write = next(filter(grant.made, attempt.writes), None)
        if grant.write is None:
            self.unseen[event.operation] = grant
        return grant

    def _close_list(self) -> None:
        names = {ref for ref, unchanged in self._unchanged.items() if unchanged}
        for attempt in (*self.in_flight.values(), *(grant.attempt for grant in self.unseen.values())):
            attempt.unchanged.append(names)
        self._unchanged.clear()


def _stamp(event: GameServerSeen) -> str | None:
    """Agones changes this with every allocation, even of a server that is Allocated already."""
    return event.object.metadata.annotations.get(LAST_ALLOCATED_ANNOTATION)


def _same_allocation(before: GameServerSeen, after: GameServerSeen) -> bool:
    old, new = before.object.metadata.annotations, after.object.metadata.annotations
    return old.get(OPERATION_ANNOTATION) == new[OPERATION_ANNOTATION] and _stamp(before) == _stamp(after)
