"""A Ready server does not stay hidden from the allocators."""

from dataclasses import dataclass
from itertools import islice

import msgspec

from agonize.checks.base import Check
from agonize.history.events import Completed, Effect, Event, GameServerSeen, Invoked
from agonize.model.allocation.messages import Request
from agonize.model.coverage import follows_directly, repeats

_MANY_REFUSALS = 5
_LONG_TIME = 35.0  # longer than the resync of an allocator's cache
# A server that is seen to stop matching this soon after a refusal may have stopped before it.
_WATCH_LAG = 1.0
# Keeps the cost of a refusal constant. A hidden server stops changing, so it comes to the front.
_SERVERS_SEARCHED = 64


@dataclass(slots=True)
class _Streak:
    """The refusals that one version of a server sat through."""

    first: Completed
    last: Completed
    last_asked: Invoked
    last_request: Request
    length: int = 1


class ReadyAllocatable(Check):
    name = "ready-allocatable"
    promise = "A Ready GameServer can be allocated: requests that match it are not refused for long."
    observes = (GameServerSeen, Invoked, Completed)

    def __init__(self) -> None:
        self._asked: dict[str, Invoked] = {}
        # By state and then UID, with the longest unchanged first.
        self._on_offer: dict[str, dict[str, GameServerSeen]] = {"Ready": {}, "Allocated": {}}
        self._streaks: dict[str, _Streak] = {}
        self._false_refusals = 0

    def observe(self, event: Event) -> None:
        if isinstance(event, GameServerSeen):
            self._see(event)
        elif isinstance(event, Invoked):
            if event.action == "allocate":
                self._asked[event.operation] = event
        elif isinstance(event, Completed):
            if (asked := self._asked.pop(event.operation, None)) is None:
                return
            if event.outcome == "ok":
                self.judged()
            elif event.result.get("state") == "UnAllocated" and self.coverage.current(GameServerSeen.watch):
                self._refuse(asked, event)

    def finish(self) -> None:
        for uid, streak in self._streaks.items():
            if server := self._offered(uid):
                self._judge(server, streak, unbroken=self.coverage.current(GameServerSeen.watch))
        if self._false_refusals:
            requests = "1 request was" if self._false_refusals == 1 else f"{self._false_refusals} requests were"
            self.noticed(f"{requests} answered UnAllocated although a GameServer matched")

    def _offered(self, uid: str) -> GameServerSeen | None:
        return self._on_offer["Ready"].get(uid) or self._on_offer["Allocated"].get(uid)

    def _see(self, event: GameServerSeen) -> None:
        server = event.object
        uid = server.metadata.uid
        if before := self._offered(uid):
            if repeats(event, before):
                return
            del self._on_offer[before.object.status.state][uid]
            if streak := self._streaks.pop(uid, None):
                just_taken = event.time - streak.last.time < _WATCH_LAG and not server.terminating
                lagged = just_taken and not self._matches(streak.last_request, event)
                if not lagged or _too_long(before, streak):
                    self._judge(before, streak, unbroken=follows_directly(event))
        if server.status.state in self._on_offer and not server.terminating and not event.gone:
            self._on_offer[server.status.state][uid] = event

    def _refuse(self, asked: Invoked, refusal: Completed) -> None:
        request = msgspec.convert(asked.request, Request, strict=False)
        if request.multi_cluster_setting and request.multi_cluster_setting.enabled:
            return
        if self._cache_held_back(asked, asked.time, refusal.time):
            return
        self.judged()
        for state in dict.fromkeys(selector.state for selector in request.choices):
            for uid, server in islice(self._on_offer.get(state, {}).items(), _SERVERS_SEARCHED):
                too_new = state == "Ready" and server.time > asked.time
                if too_new or server.object.metadata.namespace != asked.target.namespace:
                    continue
                if self._matches(request, server):
                    earlier = self._streaks.get(uid)
                    if earlier and self._cache_held_back(asked, earlier.last.time, asked.time):
                        # The time under the fault must not lengthen the streak.
                        self._judge(server, earlier, unbroken=True)
                        earlier = None
                    first, length = (earlier.first, earlier.length + 1) if earlier else (refusal, 1)
                    self._streaks[uid] = _Streak(first, refusal, asked, request, length)
                    return

    def _cache_held_back(self, request: Invoked, start: float, end: float) -> bool:
        """An allocator may have been unable to learn of new servers at some moment in between."""
        return bool(self.faults.between_allocator_and_api(request, start, end, Effect.DISCONNECT, Effect.FREEZE))

    def _matches(self, request: Request, server: GameServerSeen) -> bool:
        counts_and_lists, player_filter = map(
            self.coverage.gate_may_be_on, ("CountsAndLists", "PlayerAllocationFilter")
        )
        return any(
            selector.objection(server.object, counts_and_lists=counts_and_lists) is None
            and not (player_filter and selector.may_refuse_players(server.object))
            for selector in request.choices
        )

    def _judge(self, server: GameServerSeen, streak: _Streak, *, unbroken: bool) -> None:
        if not _too_long(server, streak):
            self._false_refusals += streak.length if unbroken else 0
            return
        ref = server.object.ref
        finding = (
            f"GameServer {ref} was Ready while {streak.length} requests that matched it were answered "
            f"UnAllocated over {streak.last.time - streak.first.time:.0f} s"
        )
        if unbroken:
            self.violated(ref, f"{finding}.", server, streak.first, streak.last_asked, streak.last)
        else:
            self.hidden_by_gap(f"{finding}, but a gap hides when it changed")


def _too_long(server: GameServerSeen, streak: _Streak) -> bool:
    lasted = streak.last_asked.time - streak.first.time
    return server.object.status.state == "Ready" and streak.length >= _MANY_REFUSALS and lasted > _LONG_TIME
