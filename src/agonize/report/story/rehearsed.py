"""What a rehearsal's page draws besides the usual: its versions of the Fleet, and its seats."""

from contextlib import suppress

import msgspec

from agonize.history.events import Event, GameServerSeen, Invoked
from agonize.history.objects import REVISION
from agonize.measure.scaling import Series
from agonize.measure.seats import SeatMeter
from agonize.model.allocation.messages import Request
from agonize.model.allocation.sessions import sessions_in
from agonize.model.states import IN_SERVICE


class Rehearsed:
    def __init__(self) -> None:
        # For each template in the order of its coming: its servers in service, and those of them in matches.
        self.versions: dict[str, tuple[Series, Series]] = {}
        self.seats: SeatMeter | None = None
        self._servers: dict[str, GameServerSeen] = {}
        self._has_met_a_load = False

    def observe(self, event: Event) -> None:
        if isinstance(event, GameServerSeen):
            if before := self._servers.pop(event.object.metadata.uid, None):
                self._count(before, event.time, -1)
            if not event.gone:
                self._servers[event.object.metadata.uid] = event
                self._count(event, event.time, 1)
            if self.seats:
                self.seats.observe(event)
        elif isinstance(event, Invoked) and event.due is not None and not self._has_met_a_load:
            self._has_met_a_load = True
            with suppress(msgspec.ValidationError):  # Agones has refused it too
                if (sessions := sessions_in(msgspec.convert(event.request, Request))) and sessions.seats:
                    self.seats = SeatMeter(sessions.seats, event.time, [each.object for each in self._servers.values()])

    def _count(self, seen: GameServerSeen, time: float, change: int) -> None:
        server = seen.object
        if server.live and server.status.state in IN_SERVICE:
            revision = server.metadata.annotations.get(REVISION, "")
            serving, playing = self.versions.setdefault(revision, (Series(0), Series(0)))
            serving.set(time, serving.last + change)
            playing.set(time, playing.last + change * (server.status.state == "Allocated"))
