"""An allocation takes a server that it asked for, and Kubernetes holds what it acknowledges."""

from agonize.checks.allocation.marks import Choice
from agonize.checks.base import Check
from agonize.history.events import Completed, Event, GameServerSeen
from agonize.model.allocation.effects import reply_flaws, write_flaws
from agonize.model.allocation.ledger import Grant, Ledger, Write


class _WriteCheck(Check):
    """Judges the write behind each acknowledged allocation."""

    observes = (GameServerSeen, Completed)
    consults = (Ledger,)

    def __init__(self) -> None:
        self._ledger = self.view[Ledger]

    def observe(self, event: Event) -> None:
        if grant := self._ledger.granted:
            if grant.write:
                self._judge(grant, grant.write)
        elif self._ledger.answered and isinstance(event, Completed) and event.outcome == "ok":
            self.not_judged("the history cannot show the allocation's write")

    def finish(self) -> None:
        for grant in self._ledger.unseen.values():
            if grant.may_be_elsewhere:
                self.not_judged("a policy may have sent the allocation to another namespace")
            else:
                self._judge_unseen(grant, self._ledger.blind_spot(grant))

    def _judge(self, grant: Grant, write: Write) -> None:
        raise NotImplementedError

    def _judge_unseen(self, grant: Grant, blind_spot: str | None) -> None:
        raise NotImplementedError


class SelectorMatched(_WriteCheck):
    """The write is a compare-and-swap, so the allocator chose by exactly the version before it."""

    name = "selector-matched"
    promise = "An allocation takes a live GameServer that matches one of its selectors, and never a Reserved one."

    def _judge_unseen(self, grant: Grant, blind_spot: str | None) -> None:
        if blind_spot:
            self.cannot_see(f"Allocation {grant.operation} was not seen on GameServer {grant.ref}, and {blind_spot}")
        else:
            self.not_judged("the allocation was never stored")

    def _judge(self, grant: Grant, write: Write) -> None:
        if write.before is None or not write.exact:
            self.cannot_see(f"{_took(grant)} during a gap, which hides what it was chosen by")
            return
        if write.only_marks:
            self.not_judged("an earlier write may have chosen the server")
            return
        self.judged()
        objections, counts_and_lists = [], self.coverage.gate_may_be_on("CountsAndLists")
        for selector in grant.request.choices:
            objection = selector.objection(write.before.object, counts_and_lists=counts_and_lists)
            if objection is None:
                return
            objections.append(objection)
        message = f"{_took(grant)}, which matched no selector: {'; '.join(dict.fromkeys(objections))}."
        choice = Choice(grant.attempt, grant.request, write.before, write.after)
        self.violated(grant.ref, message, grant.attempt.invoked, write.before, write.after, facts=choice)


def _took(grant: Grant) -> str:
    return f"Allocation {grant.operation} took GameServer {grant.ref}"


class AllocationStored(_WriteCheck):
    name = "allocation-stored"
    promise = (
        "An acknowledged allocation is stored in its own namespace, in one write that changes only what it asked "
        "for, and the reply repeats what was stored."
    )

    def awaited(self) -> list[str]:
        return [
            f"GameServer {grant.ref} to show allocation {grant.operation}"
            for grant in self._ledger.unseen.values()
            if not (grant.hidden or grant.may_be_elsewhere)
        ]

    def _judge_unseen(self, grant: Grant, blind_spot: str | None) -> None:
        finding = f"Allocation {grant.operation} was answered with GameServer {grant.ref}"
        writes = grant.attempt.writes
        if blind_spot:
            self.cannot_see(f"{finding}; its write was not seen, but {blind_spot}")
        elif near := [write for write in writes if write.after.object.ref == grant.ref]:
            self._judge(grant, near[-1])
        else:
            others = ", ".join(sorted({write.after.object.ref for write in writes}))
            flaw = f"but it is stored only on {others}" if others else "but it was never stored in that namespace"
            proof = (grant.attempt.invoked, grant.completed, *(write.after for write in writes))
            self.judged()
            self.violated(grant.ref, f"{finding}, {flaw}.", *proof)

    def _judge(self, grant: Grant, write: Write) -> None:
        self.judged()
        counts_and_lists = self.coverage.gate_may_be_on("CountsAndLists")
        flaws = list(write_flaws(grant, write)) or list(
            reply_flaws(grant, write.after.object, counts_and_lists=counts_and_lists)
        )
        if not flaws:
            return
        subject = f"Allocation {grant.operation} of GameServer {grant.ref}"
        if write.before is not None and write.exact:
            proof = (grant.attempt.invoked, write.before, write.after, grant.completed)
            self.violated(grant.ref, f"{subject} was acknowledged, but {'; '.join(flaws)}.", *proof)
        else:
            self.cannot_see(f"{subject} was written during a gap, and in the next version seen {flaws[0]}")
