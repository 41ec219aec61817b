"""Counters and lists change by what was asked for: no less, and no more."""

from collections.abc import Iterable, Iterator
from typing import Any

from agonize.checks.eventual import Standing
from agonize.checks.sdk.modelled import ModelledCheck
from agonize.history.events import Event
from agonize.model.sidecar.calls import Call
from agonize.model.sidecar.mismatch import Mismatch
from agonize.model.sidecar.search import calls_behind, changes_in
from agonize.model.sidecar.sidecars import Sidecars

_BELIEFS_SEARCHED = 20


class CountersConserved(ModelledCheck):
    name = "counters-conserved"
    promise = "Each SDK update of a counter or list is stored exactly once, and undoes nobody else's."
    kinds = ("stored counter", "stored list")

    def standings(self) -> Iterator[Standing]:
        for debt in self.view[Sidecars].debts():
            if debt.batch and debt.register.spec.kind in ("counter", "list"):
                yield self.owing(debt)

    def explain(self, mismatch: Mismatch[Any]) -> tuple[str, Iterable[Event]]:
        spec, (*_, before, after), (base, batch) = mismatch.spec, mismatch.versions, mismatch.beliefs[0]
        move = (
            f"On GameServer {after.seen.object.ref}, {spec} went from {spec.words(base)} to {spec.words(after.value)}"
        )
        if not batch:
            return f"{move}, which no pending call asked for", (before.seen, after.seen)
        call, how = next(_culprits(mismatch), (calls_behind(batch)[-1], ""))
        wanted = spec.words(spec.value(base, changes_in(batch)))
        return f"{move}, not to {wanted}" + (f", as if {call} was {how}" if how else ""), (
            call.invoked,
            before.seen,
            after.seen,
        )


def _culprits(mismatch: Mismatch[Any]) -> Iterator[tuple[Call, str]]:
    """Each call that would explain the stored value, had it been dropped or repeated."""
    for base, batch in mismatch.beliefs[:_BELIEFS_SEARCHED]:
        for call in calls_behind(batch):
            own = [write.change for write in batch if write.step.call is call]
            rest = [write.change for write in batch if write.step.call is not call]
            for how, changes in (("lost", rest), ("applied twice", [*changes_in(batch), *own])):
                if mismatch.spec.gives(base, changes, mismatch.versions[-1].value):
                    yield call, how
