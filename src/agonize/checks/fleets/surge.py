"""A rolling update adds no more servers at a time than its Fleet allows."""

from agonize.checks.fleets.steps import KEPT, StepCheck
from agonize.history.describe import title
from agonize.history.events import Event, FleetSeen, GameServerSetSeen
from agonize.model.fleets.families import Families
from agonize.model.fleets.steps import Step
from agonize.model.strategy import keeps_surge, max_surge, rolls


class SurgeBounded(StepCheck):
    name = "surge-bounded"
    promise = "A rolling update grows the new set by at most maxSurge at a time, and not past replicas plus maxSurge."

    def __init__(self) -> None:
        self._overgrown: set[str] = set()  # Fleets that have had their notice

    def concerns(self, step: Step) -> bool:
        return step.growth > 0

    def ruling(self, step: Step, edition: FleetSeen) -> str | None:
        if not rolls(edition.object):
            return None
        surge, moments = max_surge(edition.object), step.bases(edition)
        if keeps_surge(self.coverage.header.gates):
            # The new set may take at once all the room that the old ones leave.
            siblings = ([size for uid, size in moment.sizes.items() if uid != step.uid] for moment in moments)
            others = min(sum(max(size.asked, size.replicas) for size in sizes) for sizes in siblings)
            if not others:
                return None
        else:
            # Once no old set asks for a server, the new one may jump to its full size.
            if not all(each.total("asked", but=step.uid) for each in moments):
                return None
            if step.growth > surge:
                return f"grew a set by {step.growth}, with a maxSurge of {surge}"
            others = min(each.total("replicas", but=step.uid) for each in moments)
        total, ceiling = step.size + others, _ceiling(edition)
        return f"grew to {total}, past its limit of {ceiling}" if total > ceiling else KEPT

    def observe(self, event: Event) -> None:
        super().observe(event)
        if isinstance(event, GameServerSetSeen):
            self._notice_excess(event)
        elif isinstance(event, FleetSeen) and event.gone:
            self._overgrown.discard(event.object.metadata.uid)

    def _notice_excess(self, event: GameServerSetSeen) -> None:
        fleet = self.view[Families].by_set[event.object.metadata.uid].fleet
        if not (fleet and fleet.seen and len(fleet.sets) > 1) or fleet.uid in self._overgrown:
            return
        sets = [seen.object for seen, _ in fleet.members()]
        total = sum(each.status.replicas for each in sets)
        if total > fleet.seen.object.spec.replicas and sum(bool(each.spec.replicas) for each in sets) > 1:
            ceiling = max(map(_ceiling, fleet.editions))
            if total > ceiling and all(rolls(each.object) for each in fleet.editions):
                self._overgrown.add(fleet.uid)
                self.noticed(f"{title(fleet.seen)} had {total} servers, where replicas plus maxSurge is {ceiling}")


def _ceiling(edition: FleetSeen) -> int:
    return edition.object.spec.replicas + max_surge(edition.object)
