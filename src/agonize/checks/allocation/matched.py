"""An allocation gets a server that it asked for."""

from agonize.checks.allocation.ledger import Grant, Ledger, Write
from agonize.checks.base import Check
from agonize.history.events import Event


class SelectorMatched(Check):
    """The write is a compare-and-swap, so the allocator chose by exactly the version before it."""

    name = "selector-matched"
    promise = "An allocation takes a live GameServer that matches one of its selectors, and never a Reserved one."
    observes = Ledger.EVENTS

    def __init__(self) -> None:
        self._ledger = Ledger()

    def observe(self, event: Event) -> None:
        grant = self._ledger.observe(event)
        if grant is not None and grant.write is not None:
            self._judge(grant, grant.write)

    def finish(self) -> None:
        for grant in self._ledger.unseen.values():
            if reason := self._ledger.blind_spot(grant):
                self.cannot_see(f"Allocation {grant.operation} was not seen on GameServer {grant.ref}, and {reason}")

    def _judge(self, grant: Grant, write: Write) -> None:
        subject = f"Allocation {grant.operation} took GameServer {grant.ref}"
        if write.before is None or not write.exact:
            self.cannot_see(f"{subject} during a gap, which hides what it was chosen by")
            return
        if write.only_marks:
            return  # an earlier write chose the server, which allocation-stored reports
        self.judged()
        objections, counts_and_lists = [], self.coverage.gate_may_be_on("CountsAndLists")
        for selector in grant.request.choices:
            objection = selector.objection(write.before.object, counts_and_lists=counts_and_lists)
            if objection is None:
                return
            objections.append(objection)
        message = f"{subject}, which matched no selector: {'; '.join(dict.fromkeys(objections))}."
        # On their way from the Kubernetes API to the processor, the older fields are dropped.
        dropped = write.after.writer == "processor" and not grant.request.selectors
        fault = "processor-ignores-required" if dropped and write.before.object.status.state == "Ready" else None
        self.violated(grant.ref, message, grant.attempt.invoked, write.before, write.after, known_fault=fault)
