"""A rolling update that asks for a set of negative size. That is refused, and the Fleet's sync gets no further."""

from agonize.model.fleets.families import FleetFamily
from agonize.model.strategy import is_current, keeps_surge, rolls
from agonize.model.view import View


def is_frozen(family: FleetFamily, view: View) -> bool:
    # With the surge kept, sizing stops at zero.
    if family.seen is None or keeps_surge(view.coverage.header.gates):
        return False
    fleet, sets = family.seen.object, [seen.object for seen, _ in family.members()]
    if not rolls(fleet) or not 0 < fleet.spec.replicas < sum(each.status.allocated_replicas for each in sets):
        return False
    old = [each for each in sets if not is_current(each, fleet)]
    return (
        sum(each.status.allocated_replicas for each in old) > fleet.spec.replicas
        and any(each.spec.replicas for each in old)
        # A new set is left alone until it has the size that it asks for.
        and all(each.spec.replicas == each.status.replicas for each in sets if is_current(each, fleet))
    )
