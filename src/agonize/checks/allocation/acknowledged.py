"""No server is allocated behind its client's back."""

from collections import OrderedDict
from dataclasses import dataclass, field

from agonize.checks.base import Check
from agonize.history.events import Completed, Effect, Event, GameServerSeen, Invoked
from agonize.history.objects import OPERATION_ANNOTATION
from agonize.model.disruptions import Disruption

# A write can be seen after its request was refused, but not this many refusals later.
_REFUSALS_KEPT = 4096


@dataclass(slots=True)
class _Request:
    invoked: Invoked
    answer: Completed | None = None
    unjudged: list[GameServerSeen] = field(default_factory=list)
    server_moved_on: bool = False


class AllocationAcknowledged(Check):
    name = "allocation-acknowledged"
    promise = "A GameServer is allocated only for a request that is answered with it."
    observes = (GameServerSeen, Invoked, Completed)

    def __init__(self) -> None:
        # Open, or answered with a server that has not moved on, or of unknown outcome.
        self._requests: dict[str, _Request] = {}
        self._refused: OrderedDict[str, _Request] = OrderedDict()
        self._last_operation: dict[str, str] = {}  # by UID
        self._untold: list[str] = []
        self._orphans: dict[Disruption, list[str]] = {}

    def observe(self, event: Event) -> None:
        if isinstance(event, GameServerSeen):
            self._see(event)
        elif isinstance(event, Invoked):
            if event.action == "allocate":
                self._requests[event.operation] = _Request(event)
        elif isinstance(event, Completed) and (request := self._requests.get(event.operation)):
            request.answer = event
            self._judge(request)
            if event.outcome == "failed":
                self._refused[event.operation] = self._requests.pop(event.operation)
                if len(self._refused) > _REFUSALS_KEPT:
                    self._refused.popitem(last=False)
            elif event.outcome == "ok" and request.server_moved_on:
                del self._requests[event.operation]

    def finish(self) -> None:
        for operation, request in self._requests.items():
            self._untold += [f"{write.object.ref} by {operation}" for write in request.unjudged]
        if self._untold:
            self.noticed(f"Allocated for a request that got no clear answer: {_some(self._untold)}")
        for fault, orphans in self._orphans.items():
            self.noticed(f"Allocated under {fault} for a request that was answered otherwise: {_some(orphans)}")

    def _see(self, event: GameServerSeen) -> None:
        metadata = event.object.metadata
        operation = metadata.annotations.get(OPERATION_ANNOTATION)
        if operation is None:
            return
        previous = self._last_operation.get(metadata.uid)
        if operation != previous:
            self._last_operation[metadata.uid] = operation
            self._release(previous)
            if request := self._requests.get(operation) or self._refused.get(operation):
                request.unjudged.append(event)
                self._judge(request)
        if event.gone:
            self._release(self._last_operation.pop(metadata.uid))

    def _release(self, operation: str | None) -> None:
        if operation is None or (request := self._requests.get(operation)) is None:
            return
        if request.answer is None:
            request.server_moved_on = True
        elif request.answer.outcome == "ok":
            del self._requests[operation]

    def _judge(self, request: _Request) -> None:
        if (answer := request.answer) is None:
            return
        if answer.outcome != "unknown":
            self.judged()
        granted = answer.result.get("gameServerName") if answer.outcome == "ok" else None
        for write in request.unjudged:
            ref = write.object.ref
            if answer.outcome == "unknown":
                self._untold.append(f"{ref} by {answer.operation}")
            elif write.object.metadata.name == granted:
                continue
            elif fault := self._reply_lost_to(request.invoked, answer):
                self._orphans.setdefault(fault, []).append(f"{ref} by {answer.operation}")
            else:
                told = f"answered with {granted}" if granted else "refused"
                message = f"GameServer {ref} was allocated for request {answer.operation}, which was {told}."
                self.violated(ref, message, request.invoked, write, answer)
        request.unjudged.clear()

    def _reply_lost_to(self, request: Invoked, answer: Completed) -> Disruption | None:
        """A fault under which a write for this request may have been stored without its allocator hearing so."""
        start, end = answer.sent or request.time, answer.answered or answer.time
        return self.faults.between_allocator_and_api(request, start, end, Effect.DISCONNECT, Effect.FREEZE, Effect.KILL)


def _some(allocations: list[str]) -> str:
    return ", ".join(allocations[:3]) + (f" and {len(allocations) - 3} more" if len(allocations) > 3 else "")
