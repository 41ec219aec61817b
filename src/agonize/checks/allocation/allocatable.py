"""A server that matches does not stay hidden from the allocators."""

from dataclasses import dataclass
from itertools import chain

from agonize.checks.allocation.marks import Hidden, Missed
from agonize.checks.allocation.suspicions import Suspicions
from agonize.checks.base import Check
from agonize.history.events import Completed, Effect, Ended, Event, GameServerSeen, Invoked, Settled
from agonize.model.allocation.ledger import Attempt, Ledger
from agonize.model.allocation.messages import Request
from agonize.model.allocation.offers import Offer, Offers
from agonize.model.coverage import follows_directly
from agonize.model.quiet import PATIENCE

_MANY_REFUSALS = 5
# A server that is seen to stop matching this soon after a refusal may have stopped before it.
_WATCH_LAG = 1.0


@dataclass(slots=True)
class _Streak:
    """The refusals that one version of a server sat through."""

    first: Completed
    last: Completed
    last_asked: Invoked
    last_request: Request
    length: int = 1


class ReadyAllocatable(Check):
    """One refusal is enough where the allocator certainly knew the server. Elsewhere it takes a long streak."""

    name = "ready-allocatable"
    promise = "A request is not answered UnAllocated while its allocator knows a free GameServer that matches it."
    observes = (GameServerSeen, Completed, Settled, Ended)
    consults = (Ledger, Offers)

    def __init__(self) -> None:
        self._ledger, self._offers = self.view[Ledger], self.view[Offers]
        self._suspicions = Suspicions[Completed](self._offers)
        self._streaks: dict[Offer, _Streak] = {}
        self._blamed: set[Offer] = set()
        self._false_refusals = 0

    def observe(self, event: Event) -> None:
        if self._suspicions.pending:
            self._review()
        if isinstance(event, GameServerSeen):
            if self._streaks and (offer := self._offers.withdrawn) and (streak := self._streaks.pop(offer, None)):
                self._end_streak(offer, streak, event)
        elif isinstance(event, Completed) and (attempt := self._ledger.answered):
            if event.outcome == "ok":
                self.judged()
            elif event.result.get("state") == "UnAllocated":
                self._refuse(attempt, event)

    def finish(self) -> None:
        for _ in self._suspicions.pending:
            self.not_judged("the history ends before the watch has caught up")
        for offer, streak in self._streaks.items():
            self._judge_streak(offer, streak, unbroken=self.coverage.current(GameServerSeen.watch))
        if self._false_refusals:
            requests = "1 request was" if self._false_refusals == 1 else f"{self._false_refusals} requests were"
            self.noticed(f"{requests} answered UnAllocated although a GameServer matched")

    def _refuse(self, attempt: Attempt, refusal: Completed) -> None:
        asked, request = attempt.invoked, attempt.request
        if request is None or request.multi_cluster:
            self.not_judged("the history does not show where the request looked")
        elif not self.coverage.current(GameServerSeen.watch):
            self.not_judged("a gap hides which servers there were")
        elif self._cache_held_back(asked, asked.time, refusal.time):
            self.not_judged("a fault kept the allocator from looking")
        else:
            self._weigh(attempt, request, refusal)

    def _weigh(self, attempt: Attempt, request: Request, refusal: Completed) -> None:
        matches = (
            offer
            for offer, _ in self._offers.matching(attempt)
            if offer.seen.time <= attempt.invoked.time or offer.seen.object.status.state == "Allocated"
        )
        if (oldest := next(matches, None)) is None:
            self.judged()
            return
        self._lengthen_streak(oldest, attempt.invoked, request, refusal)
        suspects = () if attempt.in_a_load else chain([oldest], matches)
        if known := {offer: refusal for offer in suspects if self._offers.knew(attempt, offer)}:
            self._suspicions.pending.append((attempt, known))
        else:
            self.not_judged("the allocator may not have known the server that matched")

    def _review(self) -> None:
        for attempt, proof in self._suspicions.settled():
            if proof is None:
                self.not_judged("a rival may have had the server that matched")
                continue
            offer, refusal = proof
            server = offer.seen.object
            finding = (
                f"Request {attempt.operation} was answered UnAllocated, although its allocator knew that "
                f"GameServer {server.ref} was {server.status.state} and matched it, and no other request took that"
            )
            self.judged()
            self._blame(offer, finding, attempt.invoked, refusal, facts=Missed(attempt, offer.seen))

    def _lengthen_streak(self, offer: Offer, asked: Invoked, request: Request, refusal: Completed) -> None:
        earlier = self._streaks.get(offer)
        if earlier and self._cache_held_back(asked, earlier.last.time, asked.time):
            # The time under the fault must not lengthen the streak.
            self._judge_streak(offer, earlier, unbroken=True)
            earlier = None
        first, length = (earlier.first, earlier.length + 1) if earlier else (refusal, 1)
        self._streaks[offer] = _Streak(first, refusal, asked, request, length)

    def _end_streak(self, offer: Offer, streak: _Streak, event: GameServerSeen) -> None:
        just_taken = event.time - streak.last.time < _WATCH_LAG and not event.object.terminating
        if just_taken and not self._offers.first_match(streak.last_request, event.object) and not _long(offer, streak):
            self.judged()
        else:
            self._judge_streak(offer, streak, unbroken=follows_directly(event))

    def _judge_streak(self, offer: Offer, streak: _Streak, *, unbroken: bool) -> None:
        if offer in self._blamed:
            return
        self.judged()
        if not _long(offer, streak):
            self._false_refusals += streak.length if unbroken else 0
            return
        finding = (
            f"GameServer {offer.seen.object.ref} was Ready while {streak.length} requests that matched it were "
            f"answered UnAllocated over {streak.last.time - streak.first.time:.0f} s"
        )
        if unbroken:
            facts = Hidden(streak.last_asked, offer.seen)
            self._blame(offer, finding, streak.first, streak.last_asked, streak.last, facts=facts)
        else:
            self.cannot_see(f"{finding}, but a gap hides when it changed")

    def _blame(self, offer: Offer, finding: str, *proof: Event, facts: object = None) -> None:
        """Once for each version of a server."""
        if offer not in self._blamed:
            self._blamed.add(offer)
            self.violated(offer.seen.object.ref, f"{finding}.", offer.seen, *proof, facts=facts)

    def _cache_held_back(self, request: Invoked, start: float, end: float) -> bool:
        """An allocator may have been unable to learn of new servers at some moment in between."""
        return bool(self.faults.between_allocator_and_api(request, start, end, Effect.DISCONNECT, Effect.FREEZE))


def _long(offer: Offer, streak: _Streak) -> bool:
    lasted = streak.last_asked.time - streak.first.time
    return offer.seen.object.status.state == "Ready" and streak.length >= _MANY_REFUSALS and lasted > PATIENCE
