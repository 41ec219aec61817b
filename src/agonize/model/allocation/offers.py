"""The servers that an allocator may hand out, and which of them it certainly knew when it chose.

An allocator chooses from a cache that one watch fills, in the order of versions. So once it has taken a Ready server,
it knows every version up to the one that it took.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from agonize.history.events import (
    Completed,
    Ended,
    Event,
    GameServerSeen,
    Gap,
    Invoked,
    Reconnected,
    Settled,
    SystemPodSeen,
)
from agonize.history.objects import GameServer
from agonize.model.allocation.ledger import Attempt, Grant, Ledger
from agonize.model.allocation.messages import Request
from agonize.model.coverage import repeats
from agonize.model.quiet import PATIENCE
from agonize.model.states import ALLOCATORS
from agonize.model.view import Model, View

# Of each state. It keeps the cost of a request constant, and a server that is passed over comes to the front.
SERVERS_SEARCHED = 64
# The longest that a program which was cut off from the API server waits before it watches again.
_LONGEST_BACK_OFF = 60.0
_ROLE_ON_ROUTE = {"kubernetes": "extensions", "grpc": "allocator", "rest": "allocator"}


@dataclass(slots=True, eq=False)
class Offer:
    """One version of a live server that is Ready or Allocated."""

    seen: GameServerSeen
    # The only allocator of this role wrote it, and put it in its cache before it answered.
    cached_by: str = ""
    # Once another version has followed: the last burst that the watch had shown to its end by then.
    outlasted: int | None = None


class Offers(Model):
    observes = (GameServerSeen, Invoked, Completed, SystemPodSeen, Gap, Reconnected, Settled, Ended)
    consults = (Ledger,)

    def __init__(self, view: View) -> None:
        super().__init__(view)
        self.withdrawn: Offer | None = None  # by the latest version of a server
        self.caught_up = 0  # the watch has shown all that happened until this burst was over
        self._ledger = view[Ledger]
        # By state and then UID, with the longest unchanged first.
        self._on_offer: dict[str, dict[str, Offer]] = {"Ready": {}, "Allocated": {}}
        # For each role that has one Pod, the latest version that it has shown that it knows.
        self._shown: dict[str, int] = {}
        self._shown_before_burst: dict[str, int] = {}
        self._only_pod: dict[str, bool] = {}
        # After a write that failed, or a list, an allocator may lack a server until that next changes.
        self._shaken = -1.0

    def observe(self, event: Event) -> None:
        ledger = self._ledger
        if isinstance(event, GameServerSeen):
            self._see(event)
        elif isinstance(event, Invoked):
            if event.action == "allocate" and ledger.burst.size == 1:
                self._shown_before_burst = self._shown.copy()
            return
        elif isinstance(event, Completed):
            if ledger.answered and event.outcome == "unknown":
                self._shaken = event.time
        else:
            self._note_turning_point(event)
            return
        if ledger.granted:
            self._learn_from(ledger.granted)

    def matching(self, attempt: Attempt) -> Iterator[tuple[Offer, int]]:
        """Each with the number of the first selector that it certainly matches."""
        request, namespace = attempt.request or Request(), attempt.invoked.target.namespace
        for state in dict.fromkeys(selector.state for selector in request.choices):
            for offer in islice(self._on_offer.get(state, {}).values(), SERVERS_SEARCHED):
                server = offer.seen.object
                if server.metadata.namespace == namespace and (number := self.first_match(request, server)):
                    yield offer, number

    def first_match(self, request: Request, server: GameServer, *, certainly: bool = True) -> int | None:
        """Counted from 1. Only a filter of players, which some releases ignore, leaves a match uncertain."""
        gate = self.view.coverage.gate_may_be_on
        counts_and_lists, doubt_players = gate("CountsAndLists"), certainly and gate("PlayerAllocationFilter")
        for number, selector in enumerate(request.choices, 1):
            matches = selector.objection(server, counts_and_lists=counts_and_lists) is None
            if matches and not (doubt_players and selector.may_refuse_players(server)):
                return number
        return None

    def knew(self, attempt: Attempt, offer: Offer, taken: GameServerSeen | None = None) -> bool:
        """The allocator had this version when the request came. `taken` is the one that it chose, if any."""
        if not self._settled_before(attempt, offer.seen):
            return False
        if taken and taken.object.status.state == "Ready" and taken.object.version > offer.seen.object.version:
            return True
        return offer.cached_by == self._role(attempt) != "" or self.had_watched(attempt, offer.seen)

    def had_watched(self, attempt: Attempt, seen: GameServerSeen) -> bool:
        """The allocator's watch had shown it this version when the request came."""
        if not self._settled_before(attempt, seen):
            return False
        shown = self._shown_before_burst if attempt.burst is self._ledger.burst else {}
        if shown.get(self._role(attempt), 0) >= seen.object.version:
            return True
        quiet, began = self.view.quiet, attempt.burst.began
        return quiet.less_busy_time(quiet.between(seen.time, began), began) > PATIENCE

    def stood(self, attempt: Attempt, offer: Offer) -> bool:
        """It was still on offer after the request's burst, so no rival had taken it out of the cache."""
        shown = self.caught_up if offer.outlasted is None else offer.outlasted
        return shown >= attempt.burst.number and self._settled_before(attempt, offer.seen)

    def _settled_before(self, attempt: Attempt, seen: GameServerSeen) -> bool:
        """It was written before any rival was sent, and nothing since can have cost an allocator its copy."""
        view = self.view
        if attempt.in_a_load or not self._shaken < seen.time < attempt.burst.began:
            return False
        now = max(attempt.answer.time if attempt.answer else 0.0, view.coverage.heard[seen.watch])
        fault = view.faults.between_allocator_and_api(attempt.invoked, seen.time - _LONGEST_BACK_OFF, now)
        return fault is None and view.coverage.current(seen.watch)

    def _role(self, attempt: Attempt) -> str:
        if self.view.coverage.header.gates.get("ProcessorAllocator"):
            return "processor"
        return _ROLE_ON_ROUTE.get(attempt.invoked.route, "")

    def _see(self, event: GameServerSeen) -> None:
        server, before = event.object, self.view.before(event)
        uid, self.withdrawn = server.metadata.uid, None
        if (attempt := self._ledger.written) and event.change == "modified":
            self.caught_up = max(self.caught_up, attempt.burst.number - 1)
        if before and (offers := self._on_offer.get(before.object.status.state)) and uid in offers:
            if repeats(event, before):
                return
            self.withdrawn = offers.pop(uid)
            self.withdrawn.outlasted = self.caught_up
        if server.status.state in self._on_offer and not server.terminating and not event.gone:
            self._on_offer[server.status.state][uid] = Offer(event)

    def _note_turning_point(self, event: Event) -> None:
        if isinstance(event, Settled | Ended):
            self.caught_up = self._ledger.burst.number - bool(self._ledger.in_flight)
        elif not isinstance(event, SystemPodSeen) or event.object.role in ALLOCATORS:
            self._shaken = event.time
            self._only_pod.clear()

    def _learn_from(self, grant: Grant) -> None:
        role = self._role(grant.attempt)
        if not (grant.write and grant.write.before and grant.write.exact and self._has_one_pod(role)):
            return
        before, after = grant.write.before.object, grant.write.after
        from_the_watch = before.status.state == "Ready"  # an Allocated version may have been its own write
        if from_the_watch:
            self._shown[role] = max(self._shown.get(role, 0), before.version)
        offer = self._on_offer["Allocated"].get(before.metadata.uid)
        # A watch that lags puts an older version back in the cache, unless its generation is lower.
        newer = after.object.metadata.generation > before.metadata.generation
        if offer and offer.seen is after and (from_the_watch or newer):
            offer.cached_by = role

    def _has_one_pod(self, role: str) -> bool:
        """Otherwise the history does not tell which of them served a request."""
        if role not in self._only_pod:
            pods = [each.object for each in self.view.system_pods.values()]
            self._only_pod[role] = sum(pod.role == role and not pod.finished for pod in pods) == 1
        return role != "" and self._only_pod[role] and self.view.coverage.current(SystemPodSeen.watch)
