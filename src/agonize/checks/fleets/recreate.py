"""With the Recreate strategy, the old servers go first."""

from agonize.checks.fleets.steps import KEPT, StepCheck
from agonize.history.events import FleetSeen
from agonize.model.fleets.steps import Step
from agonize.model.strategy import rolls


class RecreateClearsFirst(StepCheck):
    name = "recreate-clears-first"
    promise = (
        "Recreate gives up all old GameServers at once, and only then asks for as many new ones as are not Allocated."
    )

    def concerns(self, step: Step) -> bool:
        return step.growth != 0

    def ruling(self, step: Step, edition: FleetSeen) -> str | None:
        if rolls(edition.object):
            return None
        if step.growth < 0:
            return f"shrank an old set to {step.size}, and not to none" if step.size else KEPT
        moments = step.bases(edition)
        if asked := min(each.total("asked", but=step.uid) for each in moments):
            return f"asked for new servers while its old sets still asked for {asked}"
        allocated = min(each.total("allocated", but=step.uid) for each in moments)
        if step.size + allocated > (replicas := edition.object.spec.replicas):
            return f"asked for {step.size} new servers, with {replicas} replicas and {allocated} old ones Allocated"
        return KEPT
