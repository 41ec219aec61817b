"""The lines that prove a violation."""

from collections import deque
from collections.abc import Iterable
from itertools import pairwise

from msgspec import Struct

from agonize.history import events
from agonize.history.describe import describe
from agonize.history.events import Event, Seen
from agonize.model.view import Model, View

# Among many objects, each keeps only the version before its latest.
_MANY_OBJECTS = 200
_DEPTH_AMONG_FEW = 32
_DEPARTED_KEPT = 6


class Evidence(Struct, frozen=True):
    time: float
    text: str


class RecentVersions(Model):
    """A check may cite a version long after it came, and its line should still say what it changed."""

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

    def observe(self, event: Seen) -> None:  # type: ignore[override]
        present, uid = self._present, event.object.metadata.uid
        if (versions := present.get(uid)) is None:
            versions = present[uid] = []
        versions.append(event)
        if len(present) > _MANY_OBJECTS:
            del versions[:-2]
        elif len(versions) > _DEPTH_AMONG_FEW:
            del versions[0]
        if event.change != "modified" and event.gone:
            self._departed.append(present.pop(uid))

    def before(self, event: Event) -> Seen | None:
        if not isinstance(event, Seen):
            return None
        kept = (self._present.get(event.object.metadata.uid, ()), *self._departed)
        return next((earlier for versions in kept for earlier, later in pairwise(versions) if later is event), None)


def evidence_of(cited: Iterable[Event | Evidence], view: View) -> list[Evidence]:
    view.add(RecentVersions)  # a check that runs without a judge has none yet
    recent = view[RecentVersions]
    return [
        each if isinstance(each, Evidence) else Evidence(each.time, describe(each, recent.before(each)))
        for each in sorted(cited, key=lambda each: each.time)
    ]
