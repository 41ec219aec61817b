"""Allocated servers that a set no longer wants are marked, so that their games can wind down."""

from collections.abc import Iterator

from agonize.checks.fleets.census import Census
from agonize.checks.fleets.eventual import EventualCheck, Finding
from agonize.history.events import Event, GameServerSeen, GameServerSetSeen
from agonize.history.objects import AllocationOverflow, GameServer


class OverflowMarked(EventualCheck):
    name = "overflow-marked"
    promise = "Allocated GameServers beyond a set's replicas get its overflow labels and annotations."
    observes = (GameServerSeen, GameServerSetSeen, *EventualCheck.EVENTS)
    aspect = "overflow marking"

    def __init__(self) -> None:
        super().__init__()
        self._census = Census()

    def observe(self, event: Event) -> None:
        if isinstance(event, GameServerSeen):
            self._census.see_server(event)
        elif isinstance(event, GameServerSetSeen):
            self._census.see_owner(event)
        else:
            super().observe(event)

    def findings(self) -> Iterator[Finding]:
        for family in self._census.sets():
            server_set = family.seen.object
            marks = server_set.spec.allocation_overflow
            if marks is None or not (marks.labels or marks.annotations) or server_set.terminating:
                continue
            # Agones goes by the status, and a wrong status is another check's business.
            excess = min(server_set.status.allocated_replicas, family.count("Allocated")) - server_set.spec.replicas
            if excess > 0:
                # Like Agones, this counts a marked server that is being deleted.
                marked = sum(server.status.state == "Allocated" and _bears(server, marks) for server in family.servers)
                errors = [f"marked servers number {marked} and should number {excess}"] if marked < excess else []
                yield Finding(family.seen, errors, family.last_change, (GameServerSetSeen, GameServerSeen))


def _bears(server: GameServer, marks: AllocationOverflow) -> bool:
    labelled = (marks.labels or {}).items() <= server.metadata.labels.items()
    return labelled and (marks.annotations or {}).items() <= server.metadata.annotations.items()
