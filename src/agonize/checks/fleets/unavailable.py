"""A rolling update gives up Ready servers only as fast as its Fleet allows, and waits for their replacements."""

from agonize.checks.fleets.steps import KEPT, StepCheck
from agonize.history.events import FleetSeen
from agonize.model.fleets.steps import Size, Step
from agonize.model.strategy import is_current, max_surge, max_unavailable, rolls


class UnavailableBounded(StepCheck):
    name = "unavailable-bounded"
    promise = "A step of a rolling update takes the number of Ready GameServers down by at most maxUnavailable."

    def concerns(self, step: Step) -> bool:
        if step.ready_given_up and not self.coverage.gate_may_be_on("RollingUpdateFix"):
            self.not_judged("RollingUpdateFix is off")
            return False
        return step.ready_given_up > 0

    def ruling(self, step: Step, edition: FleetSeen) -> str | None:
        if not rolls(edition.object):
            return None
        if step.ready_given_up > (allowed := _allowance(step, edition)):
            return f"gave up {step.ready_given_up} Ready servers in one step, where maxUnavailable allows {allowed}"
        return KEPT


class RolloutPauses(StepCheck):
    name = "rollout-pauses"
    promise = "A rolling update waits for new GameServers to be Ready before it gives up more old ones, or the last."

    def concerns(self, step: Step) -> bool:
        return step.before is None or step.ready_given_up > 0

    def ruling(self, step: Step, edition: FleetSeen) -> str | None:
        fleet = edition.object
        if not rolls(fleet):
            return None
        if step.before is None:  # from here on it could fail to pause
            return KEPT if _can_pause(edition) else None
        new = [each.object.metadata.uid for each in step.siblings if is_current(each.object, fleet)]
        sizes = [moment.sizes.get(uid, Size()) for moment in step.since(edition) for uid in new]
        if not new or any(each.ready or each.in_use for each in sizes):
            return None
        allowed = _allowance(step, edition)
        last = step.ready_given_up >= sum(each.object.status.ready_replicas for each in (step.after, *step.siblings))
        if last and step.ready_given_up > allowed and _can_pause(edition):
            return "gave up its last Ready servers, though no server of its new template had been Ready"
        sizes = [moment.sizes.get(uid, Size()) for moment in step.bases(edition) for uid in new]
        pending = min(each.asked - each.shut_down for each in sizes)
        if pending >= allowed and self.coverage.gate_may_be_on("RollingUpdateFix"):
            which = "its last" if last else "more"
            return f"gave up {which} Ready servers, though none of the {pending} of its new template had been Ready"
        return KEPT if _can_pause(edition) else None


def _allowance(step: Step, edition: FleetSeen) -> int:
    """The most Ready servers that the step may give up.

    Agones subtracts maxUnavailable from the Ready count in the Fleet's status, which lags. So it may also give up as
    many as have become Ready since, and any that the Fleet has no room for.
    """
    fleet, bases = edition.object, step.bases(edition)
    reported = int(min(step.reported_ready, *(each.total("ready") for each in step.since(edition))))
    room = fleet.spec.replicas - max(each.total("in_use") for each in bases)
    return max(each.total("ready") for each in bases) - min(reported, room) + max_unavailable(fleet, reported)


def _can_pause(edition: FleetSeen) -> bool:
    """The Fleet was at rest, with Ready servers to spare."""
    fleet, status = edition.object, edition.object.status
    unavailable = max_unavailable(fleet, fleet.spec.replicas)
    return (
        fleet.spec.replicas == status.ready_replicas + status.reserved_replicas + status.allocated_replicas
        # The first step is taken on trust, and a rollout pauses once as many new servers are pending as may be lost.
        and unavailable < status.ready_replicas
        and unavailable <= max_surge(fleet)
    )
