"""The frame for promises about how a Fleet makes and resizes its sets."""

from agonize.checks.base import Check
from agonize.history.describe import title
from agonize.history.events import Event, FleetSeen
from agonize.model.coverage import CUT_SHORT
from agonize.model.fleets.steps import Step, Steps

KEPT = ""

_Rulings = list[tuple[FleetSeen, str | None]]


class StepCheck(Check):
    """A step breaks the promise only if it does so under every edition of the Fleet that it can rest on."""

    observes = Steps.observes
    consults = (Steps,)
    # Whether a ruling goes by the Fleet's other sets.
    needs_siblings = True

    def concerns(self, step: Step) -> bool:
        raise NotImplementedError

    def ruling(self, step: Step, edition: FleetSeen) -> str | None:
        """What the Fleet did wrong, or KEPT. None if the promise does not bind this edition."""
        raise NotImplementedError

    def observe(self, event: Event) -> None:
        steps = self.view[Steps]
        for step in steps.ripe:
            if self in step.held_by:
                self._judge(step, self._rulings(step), whole=True)
        if steps.taken is not None and self.concerns(steps.taken):
            rulings = self._rulings(steps.taken)
            if all(ruling for _, ruling in rulings):  # an edition that is yet to be seen may explain it
                steps.hold(steps.taken, self)
            else:
                self._judge(steps.taken, rulings, whole=True)

    def finish(self) -> None:
        for step in self.view[Steps].waiting:
            if self in step.held_by:
                self._judge(step, self._rulings(step), whole=self.coverage.ended)

    def _rulings(self, step: Step) -> _Rulings:
        alone = self.needs_siblings and not step.siblings
        return [
            (edition, None if newest and (alone or step.growth < 0) else self.ruling(step, edition))
            for edition, newest in step.possible_editions()
        ]

    def _judge(self, step: Step, rulings: _Rulings, whole: bool) -> None:
        outcomes = {ruling for _, ruling in rulings}
        if outcomes == {None}:
            return
        if step.edited_by_harness:
            self.not_judged("the test edited a set")
        elif not rulings:
            self.not_judged("no version of the Fleet accounts for a step")
        elif None in outcomes:
            self.not_judged("an edit of the Fleet may explain a step")
        elif self.needs_siblings and any(each.hidden for each in step.moments):
            self.not_judged("a gap hides what a step rested on")
        elif KEPT in outcomes:
            self.judged()
        else:
            edition, ruling = rulings[-1]
            self._blame(step, edition, f"{title(edition)} {ruling}", whole)

    def _blame(self, step: Step, edition: FleetSeen, finding: str, whole: bool) -> None:
        if self.coverage.observed:
            self.cannot_tell(f"{finding}, and an observed history does not show who made or resized the set")
        elif step.fleet_watch_broke:
            self.cannot_see(f"{finding}, and a gap in the watch of Fleets may hide why")
        elif not whole:
            self.cannot_tell(f"{finding}, and {CUT_SHORT}")
        else:
            self.judged()
            siblings = step.siblings[-1:] if self.needs_siblings else []
            self.violated(
                edition.object.ref, f"{finding}.", edition, *siblings, *filter(None, (step.before, step.after))
            )
