"""A Fleet comes to have as many servers as it asks for."""

from collections.abc import Iterator

from agonize.checks.fleets.census import IN_USE, CensusCheck, FleetFamily, SetFamily
from agonize.checks.fleets.eventual import Finding, latest
from agonize.checks.fleets.strategy import rolls, surged_sizes
from agonize.checks.fleets.templates import is_current
from agonize.history.events import FleetSeen, GameServerSeen, GameServerSetSeen


class SizeConverges(CensusCheck):
    name = "size-converges"
    promise = "At rest, a Fleet has the servers that it asks for, and only those in use are of an old template."
    aspect = "size"

    def findings(self) -> Iterator[Finding]:
        sets = self.census.sets()
        for member in sets:
            if member.answerable and not member.starved(bool(self.quotas)):
                finding = Finding(member.seen, _of_set(member), member.last_change, (GameServerSetSeen, GameServerSeen))
                if self.coverage.observed and member.short:
                    finding.excuse = "an observed history does not show whether a quota holds it back"
                yield finding
        for family in self.census.fleets(sets):
            # A Fleet sizes its sets by what they report, so it answers only for sets that have done their part.
            if all(map(_sound, family.sets)) and (errors := _of_fleet(family, self.keeps_surge)) is not None:
                last = latest(family.last_change, *(member.last_change for member in family.sets))
                frozen = errors and family.frozen(self.keeps_surge)
                fault = "rollout-freezes-fleet" if frozen else None
                yield Finding(family.seen, errors, last, (FleetSeen, GameServerSetSeen, GameServerSeen), fault)


def _of_set(member: SetFamily) -> list[str]:
    errors = _miscount(len(member.live), member.seen.object.spec.replicas, member.count(*IN_USE))
    if unhealthy := member.count("Unhealthy"):
        errors.append(f"it has not replaced {unhealthy} Unhealthy")
    return errors


def _sound(member: SetFamily) -> bool:
    status = member.seen.object.status
    reported = status.replicas, status.allocated_replicas + status.reserved_replicas
    return member.answerable and not _of_set(member) and reported == (len(member.live), member.count(*IN_USE))


def _of_fleet(family: FleetFamily, surging: bool) -> list[str] | None:
    """None if a rollout is rightly on hold."""
    fleet = family.seen.object
    old = [member for member in family.sets if not is_current(member.seen.object, fleet)]
    if len(old) == len(family.sets):
        return ["it has no GameServerSet of its present template"]
    draining = [member for member in family.sets if member.seen.object.spec.replicas]
    surplus = 0
    if rolls(fleet) and (len(draining) > 1 or any(member.seen.object.spec.replicas for member in old)):
        if _on_hold(family, old):
            return None
        # Until every old set asks for none, a rollout leaves room for their Allocated servers but not for Reserved.
        surplus = sum(member.count("Reserved") for member in draining)
    live = sum(len(member.live) for member in family.sets)
    replicas, in_use = fleet.spec.replicas, sum(member.count(*IN_USE) for member in family.sets)
    if surging:
        current = [member.count(*IN_USE) for member in family.sets if is_current(member.seen.object, fleet)]
        sizes = surged_sizes(fleet, in_use, current)
        replicas, surplus = sizes[0], sizes[-1] - sizes[0]
    errors = _miscount(live, replicas, in_use, surplus)
    for member in old:
        if idle := len(member.live) - member.count(*IN_USE):
            errors.append(f"its old set {member.seen.object.metadata.name} has {idle} not in use")
    return errors


def _on_hold(family: FleetFamily, old: list[SetFamily]) -> bool:
    if any(len(member.live) > member.count("Ready", *IN_USE) for member in family.sets):
        return True
    # Old sets shrink one at a time, and one that cannot get down to its size keeps the others waiting.
    shrinking = [member for member in old if member.seen.object.spec.replicas]
    return len(shrinking) > 1 and any(len(member.live) > member.seen.object.spec.replicas for member in shrinking)


def _miscount(live: int, replicas: int, in_use: int, surplus: int = 0) -> list[str]:
    wanted = max(replicas, in_use)
    return [] if wanted <= live <= wanted + surplus else [f"live servers number {live} and should number {wanted}"]
