"""No server is allocated behind its client's back."""

from agonize.checks.base import Check
from agonize.history.events import Completed, Effect, Event, GameServerSeen, Invoked
from agonize.model.allocation.ledger import Attempt, Ledger, Write
from agonize.model.disruptions import Disruption


class AllocationAcknowledged(Check):
    name = "allocation-acknowledged"
    promise = "A GameServer is allocated only for a request that is answered with it."
    observes = (GameServerSeen, Completed)
    consults = (Ledger,)

    def __init__(self) -> None:
        self._ledger = self.view[Ledger]
        self._untold: list[str] = []
        self._orphans: dict[Disruption, list[str]] = {}

    def observe(self, event: Event) -> None:
        if (attempt := self._ledger.written) and attempt.answer:
            self._judge(attempt, attempt.answer, attempt.writes[-1:])
        elif (attempt := self._ledger.answered) and attempt.answer:
            if attempt.answer.outcome == "unknown":
                self.not_judged("the request got no clear answer")
            else:
                self.judged()
            self._judge(attempt, attempt.answer, attempt.writes)

    def finish(self) -> None:
        for attempt in self._ledger.in_flight.values():
            self.not_judged("the request got no clear answer")
            self._untold += [f"{write.after.object.ref} by {attempt.operation}" for write in attempt.writes]
        if self._untold:
            self.noticed(f"Allocated for a request that got no clear answer: {_some(self._untold)}")
        for fault, orphans in self._orphans.items():
            self.noticed(f"Allocated under {fault} for a request that was answered otherwise: {_some(orphans)}")

    def _judge(self, attempt: Attempt, answer: Completed, writes: list[Write]) -> None:
        granted = answer.result.get("gameServerName") if answer.outcome == "ok" else None
        for write in writes:
            server = write.after.object
            if server.metadata.name == granted or not write.first:
                continue
            if answer.outcome == "unknown":
                self._untold.append(f"{server.ref} by {answer.operation}")
            elif fault := self._reply_lost_to(attempt.invoked, answer):
                self._orphans.setdefault(fault, []).append(f"{server.ref} by {answer.operation}")
            else:
                told = f"answered with {granted}" if granted else "refused"
                message = f"GameServer {server.ref} was allocated for request {answer.operation}, which was {told}."
                self.violated(server.ref, message, attempt.invoked, write.after, answer)

    def _reply_lost_to(self, request: Invoked, answer: Completed) -> Disruption | None:
        """A fault under which a write for this request may have been stored without its allocator hearing so."""
        start, end = answer.sent or request.time, answer.answered or answer.time
        return self.faults.between_allocator_and_api(request, start, end, Effect.DISCONNECT, Effect.FREEZE, Effect.KILL)


def _some(allocations: list[str]) -> str:
    return ", ".join(allocations[:3]) + (f" and {len(allocations) - 3} more" if len(allocations) > 3 else "")
