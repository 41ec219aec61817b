"""Steps that let time pass, or make things happen at the same moment."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Annotated, Literal

from msgspec import Meta

from agonize.program.code import Deferred
from agonize.program.scope import AGONES, NothingThere, Scope, at
from agonize.program.steps.base import Position, Seconds, Statement, Step
from agonize.program.steps.matches import Allocate, GameDoes, Sdk
from agonize.program.steps.objects import ChangeQuota, Delete, Edit, RollOut, Scale

AnyAction = Allocate | ChangeQuota | Delete | Edit | GameDoes | RollOut | Scale | Sdk


class Pause(Step, frozen=True, tag="pause"):
    seconds: Seconds

    def statements(self, scope: Scope) -> Iterator[Statement]:
        if self.seconds:
            yield Statement(AGONES.pause(self.seconds))


class Wait(Step, frozen=True, tag="wait"):
    """For a Fleet to be ready or settled, for all that the checks await, or for the metrics to be right."""

    until: Literal["ready", "settled", "at-rest", "metrics"]
    fleet: Position = 0

    def statements(self, scope: Scope) -> Iterator[Statement]:
        if self.until in ("at-rest", "metrics"):
            yield Statement(AGONES.settle() if self.until == "at-rest" else AGONES.metrics().settled())
        else:
            fleet = at(self.fleet, scope.all("fleet")).code
            yield Statement(fleet.ready() if self.until == "ready" else fleet.settled(), waits=True)


class Together(Step, frozen=True, tag="together"):
    steps: Annotated[list[AnyAction], Meta(min_length=2, max_length=16)]

    def statements(self, scope: Scope) -> Iterator[Statement]:
        actions = []
        for step in self.steps:
            with suppress(NothingThere):
                actions.append(step.expression(scope))
        if actions:
            yield Statement(AGONES.at_once(*map(Deferred, actions)) if actions[1:] else actions[0])


def taken_apart(steps: Iterable[Step]) -> Iterator[Step]:
    """With each `Together` replaced by its steps."""
    for step in steps:
        yield from step.steps if isinstance(step, Together) else [step]
