"""A Fleet counts its allocations."""

import math
import re
from collections import Counter
from collections.abc import Iterator

from agonize.checks.fleets.census import Census, FleetFamily
from agonize.checks.fleets.eventual import ConvergenceCheck, Standing, latest
from agonize.history.describe import title
from agonize.history.events import Effect, Event, FleetSeen, GameServerSeen, GameServerSetSeen, SystemPodSeen
from agonize.history.objects import FLEET_LABEL
from agonize.model.disruptions import Disruption

_FIRST_RELEASE = (1, 59)


class AllocationsCounted(ConvergenceCheck):
    name = "allocations-counted"
    promise = "At rest, a Fleet's `status.allocations` is the number of times that its GameServers became Allocated."
    observes = (GameServerSeen, GameServerSetSeen, FleetSeen, *ConvergenceCheck.EVENTS)
    aspect = "count of allocations"

    def __init__(self) -> None:
        super().__init__()
        self._census = Census()  # of sets and Fleets only
        self._allocated: set[str] = set()
        self._entries: Counter[str] = Counter()  # by the UID of a set, which may be gone
        self._last_entry: dict[str, GameServerSeen] = {}
        self._sets_of: dict[str, set[str]] = {}  # by the UID of a Fleet
        self._born: dict[str, float] = {}  # the Fleets whose creation the history shows
        self._borrowed_names: set[tuple[str, str]] = set()  # of Fleets whose label a server outside any set bears
        self._restarts: dict[str, int] = {}
        self._controller_changed = False

    def observe(self, event: Event) -> None:
        if isinstance(event, GameServerSeen):
            self._see_server(event)
        elif isinstance(event, GameServerSetSeen):
            self._census.see_owner(event)
            if not event.gone and (fleet := event.object.owner("Fleet")):
                self._sets_of.setdefault(fleet.uid, set()).add(event.object.metadata.uid)
        elif isinstance(event, FleetSeen):
            self._see_fleet(event)
        else:
            if isinstance(event, SystemPodSeen):
                self._see_system_pod(event)
            super().observe(event)

    def standings(self) -> Iterator[Standing]:
        for family in self._census.fleets(self._census.sets()):
            fleet = family.seen.object
            sets = self._sets_of.get(fleet.metadata.uid, ())
            entries, reported = sum(self._entries[uid] for uid in sets), fleet.status.allocations
            if not (entries or reported) or not self._countable(family):
                continue
            errors = [f"allocations is {reported} and should be {entries}"] if reported != entries else []
            last = latest(family.last_change, *map(self._last_entry.get, sets))
            standing = Standing(family.seen, errors, last, (FleetSeen, GameServerSetSeen, GameServerSeen))
            if (
                self._controller_changed
                or self._upset_by(fleet.metadata.uid)
                or not self.coverage.unbroken(SystemPodSeen.watch)
            ):
                standing.awaited, standing.patience = False, float("inf")
            elif not all(self.coverage.unbroken(kind.watch) for kind in (GameServerSeen, GameServerSetSeen)):
                standing.awaited, standing.patience = False, float("-inf")
                standing.excuse, standing.hidden = "a gap in a watch may hide allocations", True
            yield standing

    def unawaited(self, standing: Standing) -> None:
        if self._controller_changed:
            self.noticed(
                f"a controller restarted or was replaced, and in {title(standing.subject)} {standing.errors[0]}"
            )
        elif fault := self._upset_by(standing.subject.object.metadata.uid):
            self.noticed(f"{fault} reached a controller, and in {title(standing.subject)} {standing.errors[0]}")

    def _upset_by(self, fleet_uid: str) -> Disruption | None:
        """A controller that is cut off misses allocations, and one that loses a reply adds its tally twice."""
        for fault in self.faults.during(self._born[fleet_uid], math.inf):
            if fault.api_server or ("controller" in fault.roles and fault.effects != {Effect.SLOW}):
                return fault
        return None

    def _countable(self, family: FleetFamily) -> bool:
        fleet = family.seen.object
        # An older release has no such field, which reads as zero.
        if release := re.match(r"(\d+)\.(\d+)", self.coverage.header.system.get("version", "")):
            has_field = tuple(map(int, release.groups())) >= _FIRST_RELEASE
        else:
            has_field = bool(fleet.status.allocations) or not self.coverage.observed
        return (
            has_field
            and fleet.metadata.uid in self._born
            and (fleet.metadata.namespace, fleet.metadata.name) not in self._borrowed_names
            # A frozen Fleet's whole status is stale, which is reported once.
            and not family.frozen(self.keeps_surge)
        )

    def _see_server(self, event: GameServerSeen) -> None:
        server = event.object
        uid = server.metadata.uid
        if server.status.state != "Allocated" or event.gone:
            self._allocated.discard(uid)
        elif uid not in self._allocated:
            self._allocated.add(uid)
            if owner := server.owner("GameServerSet"):
                self._entries[owner.uid] += 1
                self._last_entry[owner.uid] = event
            elif name := server.metadata.labels.get(FLEET_LABEL):
                self._borrowed_names.add((server.metadata.namespace, name))

    def _see_fleet(self, event: FleetSeen) -> None:
        self._census.see_owner(event)
        uid = event.object.metadata.uid
        if event.change == "added":
            self._born[uid] = event.time
        elif event.gone:
            self._born.pop(uid, None)
            for set_uid in self._sets_of.pop(uid, ()):
                self._entries.pop(set_uid, None)
                self._last_entry.pop(set_uid, None)

    def _see_system_pod(self, event: SystemPodSeen) -> None:
        """The controller keeps its tally in memory."""
        pod = event.object
        if pod.role == "controller":
            restarts = sum(status.restart_count for status in pod.container_statuses)
            restarted = self._restarts.setdefault(pod.metadata.uid, restarts) != restarts
            if restarted or event.change == "added" or event.gone or pod.terminating:
                self._controller_changed = True
