"""Allocated servers that a set no longer wants are marked, so that their games can wind down."""

from collections.abc import Iterator

from agonize.checks.fleets.census import Census
from agonize.checks.fleets.eventual import ConvergenceCheck, Standing
from agonize.history.describe import title
from agonize.history.events import Completed, Event, GameServerSeen, GameServerSetSeen, Invoked
from agonize.history.objects import AllocationOverflow, GameServer
from agonize.model import states
from agonize.model.intents import Intents, patches_a_server


class OverflowMarked(ConvergenceCheck):
    name = "overflow-marked"
    promise = "Allocated GameServers beyond a set's replicas get its overflow labels and annotations, and keep them."
    observes = (GameServerSeen, GameServerSetSeen, Invoked, Completed, *ConvergenceCheck.EVENTS)
    aspect = "overflow marking"

    def __init__(self) -> None:
        super().__init__()
        self._census = Census()
        # By the UID of a set that has any: its present marks or, in a history with no times, all that it has had.
        self._marks: dict[str, list[AllocationOverflow]] = {}
        self._edits = Intents(patches_a_server)

    def observe(self, event: Event) -> None:
        if isinstance(event, GameServerSeen):
            if self._marks and (before := self._census.last_seen(event.object)):
                self._judge_kept(before, event)
            self._census.see_server(event)
            if event.gone:
                self._edits.forget(event.object.metadata)
        elif isinstance(event, GameServerSetSeen):
            self._census.see_owner(event)
            self._note_marks(event)
        else:
            self._edits.observe(event)
            super().observe(event)

    def standings(self) -> Iterator[Standing]:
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
                yield Standing(family.seen, errors, family.last_change, (GameServerSetSeen, GameServerSeen))

    def _note_marks(self, event: GameServerSetSeen) -> None:
        uid, marks = event.object.metadata.uid, event.object.spec.allocation_overflow
        if not self.coverage.untimed:
            self._marks.pop(uid, None)
        if marks and not event.gone and marks not in self._marks.setdefault(uid, []):
            self._marks[uid].append(marks)

    def _judge_kept(self, before: GameServerSeen, after: GameServerSeen) -> None:
        """Only keys are compared: an allocation, the SDK or an edit of the set may give a mark another value."""
        owner, new = before.object.owner("GameServerSet"), after.object.metadata
        if owner is None:
            return
        borne = [marks for marks in self._marks.get(owner.uid, ()) if _bears(before.object, marks)]
        lost = [("label", key) for marks in borne for key in marks.labels or () if key not in new.labels]
        lost += [
            ("annotation", key) for marks in borne for key in marks.annotations or () if key not in new.annotations
        ]
        for kind, key in lost:
            if self._edits.may_have_edited(new, "metadata", f"{kind}s", key):
                continue
            finding, writer = f"{title(after)} lost its overflow {kind} {key}", states.known_writer(before, after)
            if writer in states.AGONES or not (writer or self.coverage.observed):
                self.violated(after.object.ref, f"{finding}.", before, after)
            elif not writer:
                self.cannot_tell(f"{finding}, and the writer is not known")
            return


def _bears(server: GameServer, marks: AllocationOverflow) -> bool:
    labelled = (marks.labels or {}).items() <= server.metadata.labels.items()
    return labelled and (marks.annotations or {}).items() <= server.metadata.annotations.items()
