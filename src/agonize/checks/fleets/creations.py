"""A set makes no more servers than it asks for, and the frame for any promise about the servers that it makes."""

import math
from typing import ClassVar, NamedTuple

from agonize.checks.base import Check
from agonize.history.describe import title
from agonize.history.events import Event, GameServerSeen, GameServerSetSeen, Gap, Synced, SystemPodSeen
from agonize.history.objects import GameServerSet
from agonize.model.coverage import CUT_SHORT
from agonize.model.fleets.controller import Controller
from agonize.model.fleets.families import Families, SetFamily
from agonize.model.fleets.lag import WORST_SKEW
from agonize.model.quiet import PATIENCE
from agonize.model.view import Model

_WRITE_TIMEOUT = 30.0  # the API server's, at the least


class Creation(NamedTuple):
    server: GameServerSeen
    family: SetFamily
    edition: GameServerSetSeen | None  # the set's latest
    working: int  # the set's servers that need no replacement, this one included
    horizon: float


class CreationCheck(Check):
    """Judges each new server against the editions of its set that it can rest on. One of those may be seen after it."""

    observes = (GameServerSeen, GameServerSetSeen, Gap, Synced)
    consults: ClassVar[tuple[type[Model], ...]] = (Families,)

    def __init__(self) -> None:
        self._suspects: list[Creation] = []
        self._gap_ended = -math.inf

    def flaw(self, creation: Creation, server_set: GameServerSet) -> str:
        """What the set did wrong, if it had this spec."""
        raise NotImplementedError

    def excuse(self, creation: Creation) -> str:
        """Why a flaw may not be Agones's, in words that name no object."""
        raise NotImplementedError

    def observe(self, event: Event) -> None:
        if isinstance(event, GameServerSeen):
            if event.change == "added" and (family := self.view[Families].of(event.object)):
                self._see_creation(event, family)
            elif self._suspects and event.gone:
                self._give_up_on(event)
        elif isinstance(event, GameServerSetSeen):
            if self._suspects:
                self._review(event)
        elif isinstance(event, Gap) and event.watch == GameServerSetSeen.watch:
            self._gap_ended = math.inf
        elif self._gap_ended == math.inf and self.coverage.current(GameServerSetSeen.watch):
            self._gap_ended = event.time

    def finish(self) -> None:
        for each in self._suspects:
            self._blame(each, whole=self.coverage.ended)

    def _see_creation(self, event: GameServerSeen, family: SetFamily) -> None:
        horizon = self.view[Families].horizon(event.time)
        editions = family.editions_since(horizon)
        working = family.live - family.states["Unhealthy"] - family.states["Error"]
        creation = Creation(event, family, editions[-1] if editions else None, working, horizon)
        if not all(self.flaw(creation, each.object) for each in reversed(editions)):
            self.judged()
        elif self.coverage.watched(GameServerSetSeen.watch):
            self._suspects.append(creation)

    def _give_up_on(self, gone: GameServerSeen) -> None:
        """Its whole life has passed, and its set has not been seen."""
        family = self.view[Families].of(gone.object)
        if family and family.seen is None:
            uid = gone.object.metadata.uid
            for each in [each for each in self._suspects if each.server.object.metadata.uid == uid]:
                self._suspects.remove(each)
                self._blame(each, whole=True)

    def _review(self, event: GameServerSetSeen) -> None:
        horizon, suspects, self._suspects = self.view[Families].horizon(event.time), self._suspects, []
        for each in suspects:
            if each.family.seen is event and (each.edition is None or event.time - each.server.time <= WORST_SKEW):
                if not self.flaw(each, event.object):
                    self.judged()
                    continue
                each = each._replace(edition=each.edition or event)
            if each.server.time < horizon:
                self._blame(each, whole=True)
            else:
                self._suspects.append(each)

    def _blame(self, creation: Creation, whole: bool) -> None:
        edition, server = creation.edition, creation.server
        outage = any(each.api_server for each in self.faults.during(creation.horizon, server.time + WORST_SKEW))
        if edition is None or outage or self._gap_ended > creation.horizon:
            self.not_judged("the history does not show the set as it was")
            return
        finding = f"{title(edition)} {self.flaw(creation, edition.object)}"
        if excuse := self.excuse(creation):
            self.not_judged(excuse)
        elif whole:
            self.judged()
            self.violated(edition.object.ref, f"{finding}.", edition, server)
        elif self.coverage.observed:
            self.not_judged(CUT_SHORT)
        else:
            self.cannot_tell(f"{finding}, and {CUT_SHORT}")


class ReplicasNotExceeded(CreationCheck):
    name = "replicas-not-exceeded"
    promise = "A GameServerSet creates no GameServer while it has as many working ones as it asks for."
    consults = (Families, Controller)

    def flaw(self, creation: Creation, server_set: GameServerSet) -> str:
        if creation.working <= (asked := server_set.spec.replicas):
            return ""
        return (
            f"created {creation.server.object.metadata.name} when it asked for {asked} and had {creation.working - 1}"
        )

    def excuse(self, creation: Creation) -> str:
        """The controller remembers in memory what it has just created."""
        if not self.coverage.current(SystemPodSeen.watch):  # a new list shows any restart that a gap hid
            return "the history does not show whether the controller restarted"
        if self.view[Controller].upset(creation.horizon, creation.server.time):
            return "the controller was disturbed"
        if creation.family.revived_at > creation.horizon:
            return "a user brought back a server that the set was replacing"
        time, edition = creation.server.time, creation.edition
        busy = creation.horizon < time - 2 * PATIENCE
        if busy and edition and time - edition.time > _WRITE_TIMEOUT:
            return "Agones was so busy that a creation may have timed out and been stored"
        return ""
