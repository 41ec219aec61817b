"""The marks by which Agones's known faults in rollouts are told from new ones."""

from agonize.checks.fleets.census import FleetFamily, SetFamily
from agonize.checks.fleets.strategy import rolls
from agonize.checks.fleets.templates import is_current

DELETES_ALLOCATED = "rollout-deletes-allocated"
FREEZES_FLEET = "rollout-freezes-fleet"


def starved(family: SetFamily, quota: bool) -> bool:
    """A set that fails to create a server skips its status, so a new one reports none of those that it has."""
    return family.short and (quota or (bool(family.live) and family.seen.object.status.replicas == 0))


def frozen(family: FleetFamily, surging: bool) -> bool:
    """The Fleet asks for a new set of negative size. That is refused, and it gets no further."""
    if surging:  # that sizing stops at zero, so a Fleet that is stuck has a new fault
        return False
    fleet = family.seen.object
    sets = [member.seen.object for member in family.sets]
    if not rolls(fleet) or not 0 < fleet.spec.replicas < sum(each.status.allocated_replicas for each in sets):
        return False
    old = [each for each in sets if not is_current(each, fleet)]
    allocated = sum(each.status.allocated_replicas for each in old)
    return allocated > fleet.spec.replicas and any(each.spec.replicas for each in old)
