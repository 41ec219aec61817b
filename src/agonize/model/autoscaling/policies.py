"""The outcomes that each of the seven policies may have, for one version of a Fleet."""

from collections.abc import Iterable, Iterator

from agonize.history.events import FleetSeen
from agonize.history.objects import Fleet
from agonize.model.autoscaling.capacity import capacity_outcomes
from agonize.model.autoscaling.outcome import UNREADABLE, Outcome, Sync, failed
from agonize.model.autoscaling.recent import Recent
from agonize.model.autoscaling.schedule import in_force
from agonize.model.autoscaling.specs import Json, kind_of, settings_of, with_buffer
from agonize.model.autoscaling.stock import Holding, Stock
from agonize.model.autoscaling.stub import Stubs
from agonize.model.view import Model

NO_FLEET = failed("its Fleet does not exist")
IDLE = Outcome("idle", why="its schedule is not in force")


class Policies(Model):
    consults = (Recent, Stock, Stubs)

    def outcomes(self, policy: Json, fleet: FleetSeen | None, sync: Sync) -> list[Outcome]:
        if fleet is None:
            return [NO_FLEET]
        applied = (kind_of(policy),)
        return [each if each.applied else each._replace(applied=applied) for each in self._of(policy, fleet, sync)]

    def _of(self, policy: Json, fleet: FleetSeen, sync: Sync) -> Iterable[Outcome]:
        kind, settings = kind_of(policy), settings_of(policy)

        def pictures() -> list[list[Holding]] | None:
            sync.consulted_servers = True
            return self.view[Stock].pictures(fleet, kind, settings.get("key", ""), sync)

        match kind if settings else "":
            case "Buffer":
                return [_buffered(settings, fleet.object)]
            case "Counter" | "List":
                return capacity_outcomes(kind, settings, fleet.object, pictures, sync.removes_in_use)
            case "Webhook":
                return self.view[Stubs].webhook_outcomes(settings, fleet.object, sync)
            case "Wasm":
                return self.view[Stubs].wasm_outcomes(settings, fleet.object, sync)
            case "Schedule":
                return self._scheduled(settings, fleet, sync)
            case "Chain":
                return self._chained(settings, fleet, sync)
        return [UNREADABLE, failed(UNREADABLE.why)]

    def _scheduled(self, settings: Json, fleet: FleetSeen, sync: Sync) -> Iterator[Outcome]:
        possible = in_force(settings, *self.view[Recent].cluster_times(sync.since, sync.until))
        if True in possible:
            yield from self._of(settings.get("policy") or {}, fleet, sync)
        if False in possible:
            yield IDLE

    def _chained(self, entries: list[Json], fleet: FleetSeen, sync: Sync) -> Iterator[Outcome]:
        passed_over: list[Outcome] = []
        for index, entry in enumerate(each or {} for each in entries):
            # The docs give an entry without an id its index. Agones leaves the id empty.
            ids = (entry["id"],) if entry.get("id") else (str(index), "")
            applied = tuple(f"Chain:{each}:{kind_of(entry)}" for each in ids)
            outcomes = list(self._of(entry, fleet, sync))
            yield from (each._replace(applied=applied) for each in outcomes if not each.chooses_nothing)
            if not (passed_over := [each for each in outcomes if each.chooses_nothing]):
                return
        yield from passed_over


def _buffered(settings: Json, fleet: Fleet) -> Outcome:
    """Reserved servers count as buffer."""
    if (unlimited := with_buffer(fleet.status.allocated_replicas, settings.get("bufferSize"))) is None:
        return UNREADABLE
    size = min(max(unlimited, settings.get("minReplicas", 0)), settings.get("maxReplicas", 0))
    return Outcome("size", size, limited=size != unlimited)
