"""A Fleet comes to have as many servers as it asks for, and no set that it has done with."""

from collections.abc import Iterator

from agonize.checks.eventual import EventualCheck, Standing
from agonize.checks.fleets.marks import StuckFleet
from agonize.checks.fleets.refused_sets import allow_for_a_refused_set
from agonize.checks.fleets.status import ASLEEP
from agonize.history.describe import title
from agonize.history.events import Event, FleetSeen, GameServerSeen, GameServerSetSeen
from agonize.history.objects import Fleet
from agonize.model.fleets.families import Families, FleetFamily, SetFamily, latest
from agonize.model.fleets.freeze import is_frozen
from agonize.model.fleets.quotas import Quotas
from agonize.model.quiet import PATIENCE
from agonize.model.strategy import is_current, keeps_surge, rolls, surged_sizes

# How long a set keeps a server in Error, so that a bad template does not make servers without end.
_ERROR_DELAY = 30.0
_OF_A_SET = (GameServerSetSeen, GameServerSeen)


class SizeConverges(EventualCheck):
    name = "size-converges"
    promise = "At rest, a Fleet has the servers that it asks for, and only those in use are of an old template."
    consults = (Families, Quotas)

    def standings(self) -> Iterator[Standing]:
        families = self.view[Families]
        for seen, family in families.sets():
            yield self._of_set(seen, family)
            for state in ("Unhealthy", "Error"):
                if family.states[state]:
                    yield self._of_broken(seen, family, state)
        yield from (self._of_fleet(*each) for each in families.fleets())

    def _of_set(self, seen: GameServerSetSeen, family: SetFamily) -> Standing:
        short = family.live < family.asked
        errors = _miscount(family.live, family.asked, family.in_use)
        # Only whether it may remove a server depends on that server's state.
        causes = latest(family.editions[-1], family.turnover if short else family.moved)
        standing = Standing(seen, _lapse(seen, errors), causes, _OF_A_SET)
        if family.asleep:
            standing.skip = ASLEEP
        elif short:
            self._allow_for_quotas(standing)
            standing.awaited = standing.not_before < causes[0].time
        elif errors and family.live - family.states["Unhealthy"] - family.states["Error"] < family.asked:
            self._allow_for_quotas(standing)  # it removes no broken server until it has made the replacement
        return standing

    def _of_broken(self, seen: GameServerSetSeen, family: SetFamily, state: str) -> Standing:
        broken = (each for each in family.servers.values() if each.object.live and each.object.status.state == state)
        oldest = min(broken, key=lambda each: each.time)
        lapse = f"{title(seen)} has not replaced {oldest.object.metadata.name}, which is {state}"
        standing = Standing(seen, lapse, (oldest,), _OF_A_SET, topic=state)
        if state == "Error":
            standing.patience, standing.awaited = _ERROR_DELAY + PATIENCE, False
        # It creates before it removes, and stops at the first failure.
        self._allow_for_quotas(standing)
        return standing

    def _allow_for_quotas(self, standing: Standing) -> None:
        quotas, namespace = self.view[Quotas], standing.subject.object.metadata.namespace
        standing.not_before = quotas.eased_at(namespace, "servers", "pods")
        if quotas.used_up(namespace, "servers", "pods"):
            standing.skip = "a quota held a set back"
        elif self.coverage.observed:
            standing.excuse = "an observed history does not show whether a quota holds it back"

    def _of_fleet(self, seen: FleetSeen, family: FleetFamily) -> Standing:
        fleet, members = seen.object, [member for _, member in family.members()]
        old = [member for each, member in family.members() if not is_current(each.object, fleet)]
        current = [member for member in members if member not in old]
        changes = [family.editions[-1], family.last_loss, *(member.editions[-1] for member in members)]
        if not current:
            errors = ["it has no GameServerSet of its present template"]
        elif len(members) == 1:
            asked, wanted = members[0].asked, fleet.spec.replicas
            errors = [] if asked == wanted else [f"its set asks for {asked} servers and should ask for {wanted}"]
        else:
            errors = self._rollout_errors(fleet, old, current)
        causes = latest(*changes, *(each for member in old for each in (member.moved, member.reported)))
        if len(members) > 1:
            causes = latest(*causes, *(each for member in current for each in (member.moved, member.reported)))
        standing = Standing(seen, _lapse(seen, errors), causes, (FleetSeen, *_OF_A_SET))
        if len(members) == len(current) == 1:  # with enough servers in use, what the set asks for changes nothing
            standing.awaited = members[0].live != max(fleet.spec.replicas, members[0].in_use)
        if errors:
            allow_for_a_refused_set(standing, family, self.view)
        # A Fleet sizes its sets by what they report, so it answers only for sets that have done their part.
        if not all(map(_sound, members)):
            standing.skip = "a Fleet's sets had not done their part"
        elif current and _rolling(fleet, old, current) and _on_hold(old, current):
            standing.skip = "a rolling update was waiting for servers"
        elif errors:
            # Old sets are shrunk before the step that fails, down to what the Fleet's frozen status says must stay.
            kept = min(max(fleet.status.ready_replicas - 1, 0), fleet.spec.replicas)
            idle = sum(each.live - each.in_use for each in old)
            standing.facts = StuckFleet(is_frozen(family, self.view), idle <= kept)
        return standing

    def _rollout_errors(self, fleet: Fleet, old: list[SetFamily], current: list[SetFamily]) -> list[str]:
        sets = old + current
        live, in_use = sum(each.live for each in sets), sum(each.in_use for each in sets)
        replicas, surplus = fleet.spec.replicas, 0
        if keeps_surge(self.coverage.header.gates):
            sizes = surged_sizes(fleet, in_use, [each.in_use for each in current])
            replicas, surplus = sizes[0], sizes[-1] - sizes[0]
        elif _rolling(fleet, old, current):
            # Until every old set asks for none, a rollout leaves room for their Allocated servers but not for Reserved.
            surplus = sum(each.states["Reserved"] for each in sets if each.asked)
        errors = _miscount(live, replicas, in_use, surplus)
        for each in old:
            if each.seen and (idle := each.live - each.in_use):
                errors.append(f"its old set {each.seen.object.metadata.name} has {idle} not in use")
        return errors


class OldSetsDeleted(EventualCheck):
    name = "old-sets-deleted"
    promise = "A Fleet deletes a GameServerSet of an old template once that has no GameServer left."
    observes = (GameServerSetSeen,)
    consults = (Families,)

    def observe(self, event: Event) -> None:
        if isinstance(event, GameServerSetSeen) and event.gone and _is_spent(event):
            fleet = self.view[Families].by_set[event.object.metadata.uid].fleet
            if fleet and fleet.seen and not is_current(event.object, fleet.seen.object):
                self.judged()

    def standings(self) -> Iterator[Standing]:
        for fleet, family in self.view[Families].fleets():
            for seen, member in family.members():
                if not member.servers and _is_spent(seen) and not is_current(seen.object, fleet.object):
                    lapse = f"{title(seen)} is of an old template and empty, and has not been deleted"
                    causes = family.editions[-1], *latest(seen, member.turnover)
                    skip = "a set was being deleted" if seen.object.terminating else ""
                    yield Standing(seen, lapse, causes, (FleetSeen, *_OF_A_SET), awaited=False, skip=skip)

    def awaited(self) -> list[str]:
        """A test waits for this. Earlier releases did not, so a history that ends first raises no doubt."""
        return [each.lapse for each in self._current() if not each.skip and each.key not in self._blamed]


def _is_spent(seen: GameServerSetSeen) -> bool:
    status = seen.object.status
    return not (seen.object.spec.replicas or status.replicas or status.shutdown_replicas)


def _sound(member: SetFamily) -> bool:
    if member.seen is None or member.seen.object.terminating or member.asleep or member.states["Unhealthy"]:
        return False
    status = member.seen.object.status
    reported = status.replicas, status.allocated_replicas + status.reserved_replicas
    return member.live == max(member.asked, member.in_use) and reported == (member.live, member.in_use)


def _rolling(fleet: Fleet, old: list[SetFamily], current: list[SetFamily]) -> bool:
    """Of several sets that look current, Agones takes all but one for old."""
    return rolls(fleet) and (any(each.asked for each in old) or sum(bool(each.asked) for each in current) > 1)


def _on_hold(old: list[SetFamily], current: list[SetFamily]) -> bool:
    if any(each.live > each.states["Ready"] + each.in_use for each in current):
        return True
    # Old sets shrink one at a time, and one that cannot get down to its size keeps the others waiting.
    shrinking = [each for each in old if each.asked]
    return len(shrinking) > 1 and any(each.live > each.asked for each in shrinking)


def _miscount(live: int, replicas: int, in_use: int, surplus: int = 0) -> list[str]:
    wanted = max(replicas, in_use)
    return [] if wanted <= live <= wanted + surplus else [f"live servers number {live} and should number {wanted}"]


def _lapse(seen: FleetSeen | GameServerSetSeen, errors: list[str]) -> str:
    return f"{title(seen)} has the wrong size: {'; '.join(errors)}" if errors else ""
