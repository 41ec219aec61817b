"""Agones tells a request that is wrong from one that is right."""

from agonize.checks.base import Check
from agonize.history.events import Completed, Event
from agonize.history.releases import minor_release
from agonize.model.allocation.ledger import Attempt, Ledger
from agonize.model.allocation.messages import Request
from agonize.model.allocation.validity import flaws_of, is_disputed, uses_counts_and_lists

_ACCEPTED = ("Allocated", "UnAllocated", "Contention")
# Before this, the allocator service had no matchExpressions.
_EXPRESSIONS_SINCE = (1, 59)


class AllocationValidated(Check):
    name = "allocation-validated"
    promise = "An allocation request is turned down as invalid if, and only if, it breaks a rule of its API."
    observes = (Completed,)
    consults = (Ledger,)

    def __init__(self) -> None:
        self._ledger = self.view[Ledger]
        self._complaint = ""  # the last, so that a load of wrong answers is reported once

    def observe(self, event: Event) -> None:
        if (attempt := self._ledger.answered) is None or not isinstance(event, Completed):
            return
        state = event.result.get("state")
        # The API server has refusals of its own, such as for a namespace that is going.
        turned_down = state == "Invalid" and (attempt.invoked.route != "kubernetes" or "invalid" in event.error.lower())
        if not (turned_down or state in _ACCEPTED):
            self.not_judged("the answer does not say whether the request was valid")
        elif attempt.request is None or self._has_no_rule(attempt, attempt.request):
            self.not_judged("no rule says whether the request is valid")
        else:
            self._judge(attempt, event, next(flaws_of(attempt.request), None), turned_down)

    def _has_no_rule(self, attempt: Attempt, request: Request) -> bool:
        if not self.coverage.gate_may_be_on("CountsAndLists") and uses_counts_and_lists(request):
            return True  # the Kubernetes API refuses these fields, and the service drops them
        if attempt.invoked.route != "kubernetes" and any(each.match_expressions for each in request.choices):
            release = minor_release(self.coverage.header.system.get("version", ""))
            if release and release < _EXPRESSIONS_SINCE:
                return True
        return is_disputed(request)

    def _judge(self, attempt: Attempt, answer: Completed, flaw: str | None, turned_down: bool) -> None:
        if flaw and "redacted:" in flaw:
            self.not_judged("a part of the request is redacted")
            return
        self.judged()
        if turned_down == (flaw is not None):
            return
        complaint = f"was answered {answer.result['state']}, although {flaw or 'it is valid'}"
        if complaint != self._complaint or not attempt.in_a_load:
            ref = f"{attempt.invoked.target.namespace}/{attempt.operation}"
            self.violated(ref, f"Allocation request {ref} {complaint}.", attempt.invoked, answer)
        self._complaint = complaint
