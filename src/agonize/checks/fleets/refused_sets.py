"""A Fleet whose new set is refused gets no further in its sync, so its size and its whole status stay as they are."""

from agonize.checks.eventual import Standing
from agonize.model.fleets.families import FleetFamily
from agonize.model.fleets.freeze import is_frozen
from agonize.model.fleets.quotas import Quotas
from agonize.model.strategy import is_current
from agonize.model.view import View


def allow_for_a_refused_set(standing: Standing, family: FleetFamily, view: View) -> None:
    if family.seen is None:
        return
    fleet, quotas = family.seen.object, view[Quotas]
    standing.not_before = max(standing.not_before, quotas.eased_at(fleet.metadata.namespace, "sets"))
    if any(is_current(seen.object, fleet) for seen, _ in family.members()):
        return
    if quotas.used_up(fleet.metadata.namespace, "sets"):
        standing.skip = standing.skip or "a quota on sets was used up"
    elif view.coverage.observed and not is_frozen(family, view):
        standing.excuse = "an observed history does not show whether a quota refuses its set"
