"""The status of a set, and of a Fleet, comes to describe what it has."""

from collections.abc import Iterator

from agonize.checks.eventual import EventualCheck, Standing
from agonize.checks.fleets.marks import StaleSet, StuckFleet
from agonize.checks.fleets.refused_sets import allow_for_a_refused_set
from agonize.history.describe import title
from agonize.history.events import FleetSeen, GameServerSeen, GameServerSetSeen
from agonize.history.objects import ReplicaStatus
from agonize.model.fleets import figures
from agonize.model.fleets.families import Families, FleetFamily, SetFamily, latest
from agonize.model.fleets.figures import Figures
from agonize.model.fleets.freeze import is_frozen
from agonize.model.fleets.lag import USUAL_SKEW
from agonize.model.fleets.quotas import Quotas

ASLEEP = "all of a set's servers were being deleted"

_LARGEST_SUM = 2**63 - 1  # where Agones stops adding


class StatusConverges(EventualCheck):
    name = "status-converges"
    promise = "At rest, a GameServerSet's status sums up its GameServers, and a Fleet's status its sets."
    consults = (Families, Quotas)

    def standings(self) -> Iterator[Standing]:
        families = self.view[Families]
        yield from (self._of_set(*each) for each in families.sets())
        yield from (self._of_fleet(*each) for each in families.fleets())

    def too_young(self, standing: Standing) -> None:
        self.not_judged("a quota held a set back")
        self.noticed(f"{standing.lapse}, while a quota holds it back")

    def _of_set(self, seen: GameServerSetSeen, family: SetFamily) -> Standing:
        status, quotas, namespace = seen.object.status, self.view[Quotas], seen.object.metadata.namespace
        # The status can be seen before its cause, so a change to it starts the clock too.
        errors = _errors(figures.replicas_reported(status), figures.replicas_in(family))
        written, changed = family.reported, family.moved
        if not errors:
            servers = (each.object for each in self.view[Families].servers(family))
            errors = self._holding_errors(status, figures.holdings_of(servers))
            written, changed = (
                seen,
                max(filter(None, (changed, family.recounted)), key=lambda each: each.time, default=None),
            )
        causes = latest(family.editions[-1], written, changed)
        standing = Standing(seen, _lapse(seen, errors), causes, (GameServerSetSeen, GameServerSeen))
        if family.asleep:
            standing.skip = ASLEEP
        elif errors:
            # A set that fails to create a server skips its status.
            short = family.live - family.states["Unhealthy"] < family.asked
            used_up = short and quotas.used_up(namespace, "servers")
            standing.awaited, standing.not_before = not used_up, quotas.eased_at(namespace, "servers")
            written_since = bool(written and changed and written.time > changed.time + USUAL_SKEW)
            standing.facts = StaleSet(short, used_up, family.ever_reported, written_since)
        return standing

    def _of_fleet(self, seen: FleetSeen, family: FleetFamily) -> Standing:
        status, members = seen.object.status, family.members()
        actual = sum((figures.replicas_reported(each.object.status) for each, _ in members), Figures())
        del actual["shutdownReplicas"]  # a Fleet has no such field
        errors = _errors(figures.replicas_reported(status), actual)
        own, of_sets = family.reported or seen, [member.reported for _, member in members]
        if not errors:
            actual = sum((figures.holdings_reported(each.object.status) for each, _ in members), Figures())
            errors, own, of_sets = self._holding_errors(status, actual), seen, [each for each, _ in members]
        (due,) = latest(family.editions[-1], family.last_loss, *of_sets)
        standing = Standing(seen, _lapse(seen, errors), latest(own, due), (FleetSeen, GameServerSetSeen))
        if errors:
            standing.facts = StuckFleet(is_frozen(family, self.view), left_alone=own.time <= due.time + USUAL_SKEW)
            allow_for_a_refused_set(standing, family, self.view)
        return standing

    def _holding_errors(self, status: ReplicaStatus, actual: Figures) -> list[str]:
        groups = ("counters", "lists") if self.coverage.gate_may_be_on("CountsAndLists") else ()
        players = ("players",) if status.players and self.coverage.gate_may_be_on("PlayerTracking") else ()
        return [
            each for each in _errors(figures.holdings_reported(status), actual) if each.startswith(groups + players)
        ]


def _errors(reported: Figures, actual: Figures) -> list[str]:
    return [
        f"{path} is {reported[path]} and should be {wanted}"
        for path in dict.fromkeys([*reported, *actual])
        if reported[path] != (wanted := min(actual[path], _LARGEST_SUM))
    ]


def _lapse(seen: FleetSeen | GameServerSetSeen, errors: list[str]) -> str:
    return f"In the status of {title(seen)}, {'; '.join(errors)}" if errors else ""
