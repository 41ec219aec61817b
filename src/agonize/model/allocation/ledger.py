"""Joins each allocation request to its answer and to the writes behind it, whichever is recorded first."""

from collections import OrderedDict
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from agonize.history.events import Completed, Event, GameServerSeen, Invoked, Synced
from agonize.history.objects import LAST_ALLOCATED_ANNOTATION, OPERATION_ANNOTATION
from agonize.model.allocation.messages import AllocationStatus, Marks, Request
from agonize.model.coverage import CUT_SHORT, follows_directly, repeats
from agonize.model.view import Model, View

# A write can be seen after its request was refused or given up, but not this many such requests later.
_UNGRANTED_KEPT = 4096


def stamp_of(event: GameServerSeen) -> str | None:
    """Agones changes this with every allocation, even of a server that is Allocated already."""
    return event.object.metadata.annotations.get(LAST_ALLOCATED_ANNOTATION)


def _operation_of(event: GameServerSeen | None) -> str | None:
    return None if event is None else event.object.metadata.annotations.get(OPERATION_ANNOTATION)


class Write(NamedTuple):
    """A version that an operation may have written, and the last version seen before it."""

    before: GameServerSeen | None
    after: GameServerSeen

    @property
    def exact(self) -> bool:
        """No gap lies between the two, so one write made all the difference."""
        return self.before is not None and follows_directly(self.after)

    @property
    def first(self) -> bool:
        """It brought the operation to this server. A later one may be the game's own call of Allocate."""
        return _operation_of(self.before) != _operation_of(self.after)

    @property
    def only_marks(self) -> bool:
        """It marked a server that an earlier write had allocated, and did not allocate it again."""
        if self.before is None or not self.exact or self.before.object.status.state != "Allocated":
            return False
        return stamp_of(self.after) is not None and stamp_of(self.after) == stamp_of(self.before)


@dataclass(slots=True, eq=False)
class Burst:
    """Requests that overlap, from one moment at which none was open to the next. Only these can be rivals."""

    number: int
    began: float
    size: int = 0


@dataclass(slots=True, eq=False)
class Attempt:
    invoked: Invoked
    request: Request | None  # None if a field has the wrong type
    turn: int  # its place in the history
    burst: Burst
    answer: Completed | None = None
    # Agones retries a write whose answer it lost, so one operation can be stored several times.
    writes: list[Write] = field(default_factory=list)
    # For each list of servers made since the request, the names of those that had not changed.
    unchanged: list[set[str]] = field(default_factory=list)

    @property
    def operation(self) -> str:
        return self.invoked.operation

    @property
    def in_a_load(self) -> bool:
        return self.invoked.due is not None


@dataclass(slots=True, eq=False)
class Grant:
    """An allocation that Agones acknowledged."""

    attempt: Attempt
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

    @property
    def may_be_elsewhere(self) -> bool:
        """A policy can name another namespace, which the history does not show."""
        return self.request.multi_cluster and not self.attempt.writes

    def made(self, write: Write) -> bool:
        server = write.after.object
        if server.ref != self.ref:
            return False
        stamp = ((self.reply.metadata or Marks()).annotations or {}).get(LAST_ALLOCATED_ANNOTATION)
        half_done = write.exact and server.status.state != "Allocated"
        return stamp is None or stamp == stamp_of(write.after) or half_done


class Ledger(Model):
    """`answered`, `written` and `granted` say what the latest event that it observes has brought, if anything."""

    observes = (GameServerSeen, Invoked, Completed, Synced)

    def __init__(self, view: View) -> None:
        super().__init__(view)
        self.answered: Attempt | None = None
        self.written: Attempt | None = None  # the write is the last of its `writes`
        self.granted: Grant | None = None  # when it is acknowledged and, if its write comes later, again then
        self.burst = Burst(0, 0.0)
        self.in_flight: OrderedDict[str, Attempt] = OrderedDict()
        self.unseen: dict[str, Grant] = {}
        self._standing: dict[str, Grant] = {}  # until their servers move on, in case a second write shows
        self._ungranted: OrderedDict[str, Attempt] = OrderedDict()
        self._unchanged: dict[str, bool] = {}  # by name, for the list that is under way

    def observe(self, event: Event) -> None:
        self.answered = self.written = self.granted = None
        if isinstance(event, GameServerSeen):
            self._see(event)
        elif isinstance(event, Invoked):
            if event.action == "allocate":
                self._open(event)
        elif isinstance(event, Completed):
            if attempt := self.in_flight.pop(event.operation, None):
                self._close(attempt, event)
        elif isinstance(event, Synced) and event.watch == GameServerSeen.watch:
            self._close_list()

    def blind_spot(self, grant: Grant) -> str | None:
        """Why a write that was never seen may have happened all the same."""
        if not self.view.coverage.ended:
            return CUT_SHORT
        if grant.hidden or not self.view.coverage.current(GameServerSeen.watch):
            return "the watch of GameServers has a gap"
        return None

    def _open(self, event: Invoked) -> None:
        if not self.in_flight:
            self.burst = Burst(self.burst.number + 1, event.time)
        self.burst.size += 1
        try:
            # Not strict, because the allocator's REST interface writes large integers as strings.
            request = msgspec.convert(event.request, Request, strict=False)
        except msgspec.ValidationError:
            request = None
        self.in_flight[event.operation] = Attempt(event, request, self.view.events, self.burst)

    def _see(self, event: GameServerSeen) -> None:
        before = self.view.before(event)
        if event.change == "listed" or event.change == "vanished":
            ref = event.object.ref
            self._unchanged[ref] = repeats(event, before) and self._unchanged.get(ref, True)
        operation, previous = _operation_of(event), _operation_of(before)
        if operation and (before is None or operation != previous or stamp_of(event) != stamp_of(before)):
            self._note_write(operation, Write(before, event))
        if previous and (previous != operation or event.gone):
            grant = self._standing.get(previous)
            if grant and grant.ref == event.object.ref:
                del self._standing[previous]

    def _note_write(self, operation: str, write: Write) -> None:
        grant = self.unseen.get(operation) or self._standing.get(operation)
        attempt = self.in_flight.get(operation) or (grant.attempt if grant else self._ungranted.get(operation))
        if attempt is None or (grant and grant.write and not write.first):
            return
        attempt.writes.append(write)
        self.written = attempt
        if grant and grant.write is None and grant.made(write):
            self._join(self.unseen.pop(operation), write)

    def _close(self, attempt: Attempt, answer: Completed) -> None:
        attempt.answer, self.answered = answer, attempt
        grant = self.granted = self._grant_of(attempt, answer)
        if grant is None:
            self._ungranted[answer.operation] = attempt
            if len(self._ungranted) > _UNGRANTED_KEPT:
                self._ungranted.popitem(last=False)
        elif write := next(filter(grant.made, attempt.writes), None):
            self._join(grant, write)
        else:
            self.unseen[answer.operation] = grant

    def _grant_of(self, attempt: Attempt, answer: Completed) -> Grant | None:
        """None also for an allocation whose write the history cannot show."""
        request, namespace = attempt.request, attempt.invoked.target.namespace
        if answer.outcome != "ok" or request is None or self.view.coverage.header.namespace not in ("", namespace):
            return None
        if (request.marks.annotations or {}).get(OPERATION_ANNOTATION) != answer.operation:
            return None
        reply = msgspec.convert(answer.result, AllocationStatus, strict=False)
        if request.multi_cluster and reply.source not in ("", "local"):
            return None
        return Grant(attempt, answer, request, reply, f"{namespace}/{reply.game_server_name}")

    def _join(self, grant: Grant, write: Write) -> None:
        grant.write, self.granted = write, grant
        if _operation_of(self.view.servers.get(write.after.object.metadata.uid)) == grant.operation:
            self._standing[grant.operation] = grant

    def _close_list(self) -> None:
        names = {ref for ref, unchanged in self._unchanged.items() if unchanged}
        for attempt in (*self.in_flight.values(), *(grant.attempt for grant in self.unseen.values())):
            attempt.unchanged.append(names)
        self._unchanged.clear()
