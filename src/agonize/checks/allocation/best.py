"""An allocation takes the server that its selectors, scheduling and priorities put first."""

from typing import NamedTuple

from agonize.checks.allocation.marks import Choice
from agonize.checks.allocation.suspicions import Suspicions
from agonize.checks.base import Check
from agonize.history.events import Ended, Event, GameServerSeen, Settled
from agonize.history.objects import GameServer
from agonize.model.allocation.ledger import Attempt, Ledger, Write
from agonize.model.allocation.messages import Request
from agonize.model.allocation.offers import Offer, Offers
from agonize.model.allocation.ranking import OWN_NODE_ANNOTATION, Lead, OwnNodeLoads, lead_by_node, lead_by_priority

_NO_ORDER = "nothing that the history shows puts one matching server before another"
_NOT_KNOWN = "the allocator may not have known a better server"


class _Miss(NamedTuple):
    choice: Choice
    by: str


class BestServerChosen(Check):
    name = "best-server-chosen"
    promise = (
        "An allocation takes the GameServer that comes first by the order of its selectors, then by the fullest "
        "node if it is Packed, and then by its priorities."
    )
    observes = (GameServerSeen, Settled, Ended)
    consults = (Ledger, Offers, OwnNodeLoads)

    def __init__(self) -> None:
        self._ledger, self._offers, self._nodes = self.view[Ledger], self.view[Offers], self.view[OwnNodeLoads]
        self._suspicions = Suspicions[_Miss](self._offers)

    def observe(self, event: Event) -> None:
        if self._suspicions.pending:
            for _, proof in self._suspicions.settled():
                if proof:
                    self._report(*proof)
                else:
                    self.not_judged("a rival may have had the better server")
        if (attempt := self._ledger.written) and (write := attempt.writes[-1]).after is event and write.first:
            self._consider(attempt, write)

    def finish(self) -> None:
        for _ in self._suspicions.pending:
            self.not_judged("the history ends before the watch has caught up")

    def _consider(self, attempt: Attempt, write: Write) -> None:
        request, taken = attempt.request, write.before
        if request is None or taken is None or not write.exact:
            self.not_judged("the history does not show what the server was chosen by")
        elif attempt.in_a_load:
            self.not_judged("the requests of a load are each other's rivals")
        elif len(request.choices) > 1 or request.priorities or OWN_NODE_ANNOTATION in taken.object.metadata.annotations:
            self._judge(Choice(attempt, request, taken, write.after))
        else:
            self.not_judged(_NO_ORDER)

    def _judge(self, choice: Choice) -> None:
        attempt, taken = choice.attempt, choice.taken
        own_selector = self._offers.first_match(choice.request, taken.object, certainly=False)
        if own_selector is None:
            self.not_judged("the server matched no selector")
            return
        misses: dict[Offer, _Miss] = {}
        beat_another = unknown_better = False
        for offer, selector in self._offers.matching(attempt):
            other = offer.seen.object
            if offer.seen is choice.written or not (lead := self._lead(choice, own_selector, other, selector)):
                continue
            if lead.first is not other:
                beat_another = True
            elif self._offers.knew(attempt, offer, taken):
                misses[offer] = _Miss(choice, lead.by)
            else:
                unknown_better = True
        if misses and attempt.burst.size == 1:
            self._report(*next(iter(misses.items())))
        elif misses:
            self._suspicions.pending.append((attempt, misses))
        elif beat_another and not unknown_better:
            self.judged()
        else:
            self.not_judged(_NOT_KNOWN if unknown_better else _NO_ORDER)

    def _lead(self, choice: Choice, own_selector: int, other: GameServer, selector: int) -> Lead | None:
        """None for a tie, and where the history does not decide."""
        taken, request = choice.taken.object, choice.request
        if selector != own_selector:
            early, late = sorted((selector, own_selector))
            return Lead(other if selector == early else taken, f"it matched selector {early}, against {late}")
        if request.packed and taken.status.node_name != other.status.node_name:
            mine, theirs = (self._nodes.before(choice.written, each) for each in (taken, other))
            if mine is None or theirs is None:
                return None
            if not all(self._offers.had_watched(choice.attempt, each.changed) for each in (mine, theirs)):
                return None
            if lead := lead_by_node(taken, mine, other, theirs):
                return lead
        if self._goes_by_players(request, taken, other) or not self.coverage.gate_may_be_on("CountsAndLists"):
            return None
        return lead_by_priority(request.priorities or [], taken, other)

    def _goes_by_players(self, request: Request, *servers: GameServer) -> bool:
        """Some releases put their free seats before the priorities."""
        tracked = request.packed and all(each.status.players for each in servers)
        return tracked and self.coverage.gate_may_be_on("PlayerAllocationFilter")

    def _report(self, offer: Offer, miss: _Miss) -> None:
        choice, ref = miss.choice, miss.choice.taken.object.ref
        message = (
            f"Allocation {choice.attempt.operation} took GameServer {ref}, although {offer.seen.object.ref} "
            f"was on offer and came first: {miss.by}."
        )
        self.judged()
        self.violated(ref, message, offer.seen, choice.taken, choice.attempt.invoked, choice.written, facts=choice)
