"""The recent versions of each object: a sidecar may still be working from one, and evidence says what each changed."""

from collections import deque
from itertools import pairwise
from typing import cast

from agonize.history import events
from agonize.history.events import Event, GameServerSeen, Seen
from agonize.model.coverage import repeats
from agonize.model.quiet import PATIENCE, RECONNECTION
from agonize.model.view import Model, View

# A sidecar's cache may be PATIENCE behind, and the game's log that shows it as much again.
_SECONDS_FOR_SIDECARS = 2 * PATIENCE + RECONNECTION
# Among many objects, each keeps only the version before its latest.
_MANY_OBJECTS = 200
_DEPTH_AMONG_FEW = 32
_DEPARTED_KEPT = 6


class RecentVersions(Model):
    observes = (
        events.GameServerSeen,
        events.GameServerSetSeen,
        events.FleetSeen,
        events.FleetAutoscalerSeen,
        events.PodSeen,
        events.SystemPodSeen,
    )

    def __init__(self, view: View) -> None:
        super().__init__(view)
        self._present: dict[str, list[Seen]] = {}
        self._departed: deque[list[Seen]] = deque(maxlen=_DEPARTED_KEPT)

    def of(self, server: str) -> list[GameServerSeen]:
        """By its UID, oldest first."""
        return cast(list[GameServerSeen], self._present.get(server, []))

    def before(self, event: Event) -> Seen | None:
        if not isinstance(event, Seen):
            return None
        kept = (self._present.get(event.object.metadata.uid, ()), *self._departed)
        return next((earlier for versions in kept for earlier, later in pairwise(versions) if later is event), None)

    def observe(self, event: Event) -> None:
        assert isinstance(event, Seen)
        present, uid = self._present, event.object.metadata.uid
        if (versions := present.get(uid)) is None:
            versions = present[uid] = []
        elif repeats(event, versions[-1]):
            return
        versions.append(event)
        depth = 2 if len(present) > _MANY_OBJECTS else _DEPTH_AMONG_FEW
        while len(versions) > depth and not self._sidecar_may_need(versions, event):
            del versions[0]
        if event.change != "modified" and event.gone:
            self._departed.append(present.pop(uid))

    def _sidecar_may_need(self, versions: list[Seen], latest: Seen) -> bool:
        header = self.view.coverage.header
        has_our_game = isinstance(latest, GameServerSeen) and not (header.simulated or header.observed)
        return has_our_game and latest.time - versions[1].time <= _SECONDS_FOR_SIDECARS
