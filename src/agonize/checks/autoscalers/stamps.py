"""The time of the last resize, as an autoscaler reports it."""

from collections.abc import Iterator
from itertools import pairwise

from agonize.checks.autoscalers.scalers import WATCHES
from agonize.checks.eventual import EventualCheck, Standing
from agonize.history.describe import title
from agonize.history.events import Event, FleetAutoscalerSeen, FleetSeen
from agonize.model.autoscaling.decisions import Decisions
from agonize.model.autoscaling.recent import LATE, Recent, resizes
from agonize.model.autoscaling.specs import fleet_key, key_of, writes_status
from agonize.model.stamps import seconds

_STAMP = "lastScaleTime"
# The clock of the controller's node is not in the history.
_CLOCK_ERROR = 60.0


class ScaleTimeRecorded(EventualCheck):
    name = "scale-time-recorded"
    promise = "An autoscaler's lastScaleTime moves when it resizes its Fleet, and only then."
    observes = (FleetSeen, FleetAutoscalerSeen)
    consults = (Recent, Decisions)

    def __init__(self) -> None:
        super().__init__()
        # All by the autoscaler's UID.
        self._claimed: dict[str, int] = {}  # the Fleet's version from the last resize that a stamp stands for
        self._unearned: dict[str, tuple[FleetAutoscalerSeen, FleetAutoscalerSeen, float]] = {}
        self._unstamped: dict[str, FleetSeen] = {}

    def observe(self, event: Event) -> None:
        if isinstance(event, FleetAutoscalerSeen):
            self._see_scaler(event)
        elif isinstance(event, FleetSeen):
            for uid in list(self._unearned):
                self._match(uid)
            if self.view[Decisions].own_resize is event:
                self._see_resize(event)

    def standings(self) -> Iterator[Standing]:
        for before, stamped, since in self._unearned.values():
            desired = stamped.object.status.get("desiredReplicas", 0)
            lapse = f"{title(stamped)} moved its {_STAMP}, though its Fleet was not resized to {desired}"
            skip = self.view[Recent].blind_spot(fleet_key(stamped.object), since)
            yield Standing(stamped, lapse, (before, stamped), WATCHES, "unearned", LATE, skip=skip)
        for uid, resize in self._unstamped.items():
            scaler = self.view.autoscalers[uid]
            lapse = f"{title(scaler)} resized {title(resize)}, and has not moved its {_STAMP}"
            yield Standing(scaler, lapse, (resize,), WATCHES, "unstamped", LATE, skip=self._obstacle(resize))

    def _see_resize(self, resize: FleetSeen) -> None:
        terms = self.view[Recent].trails[key_of(resize)].scalers
        if len(terms) != 1:
            return
        scaler = terms[0].latest
        uid = scaler.object.metadata.uid
        if self._claimed.get(uid) == resize.object.version or (
            scaler.object.status and _STAMP not in scaler.object.status
        ):
            return
        # If the controller's cache lacks the autoscaler's last version, the write fails, and the retry resizes nothing.
        if scaler.change != "added" and resize.time - scaler.time < LATE:
            self.not_judged("the write of the status may have met a conflict")
        else:
            self._unstamped.setdefault(uid, resize)

    def _see_scaler(self, event: FleetAutoscalerSeen) -> None:
        uid, status, before = event.object.metadata.uid, event.object.status, self.view.before(event)
        if before is None:
            return
        if event.gone:
            for each in (self._claimed, self._unearned, self._unstamped):
                each.pop(uid, None)
        elif not writes_status(before, event) or _STAMP not in status | before.object.status:
            if self._unstamped.pop(uid, None):
                self.not_judged("the autoscaler was edited meanwhile, or reports no such time")
        elif status.get(_STAMP) != before.object.status.get(_STAMP):
            self._unstamped.pop(uid, None)
            self._see_stamp(before, event)

    def _see_stamp(self, before: FleetAutoscalerSeen, event: FleetAutoscalerSeen) -> None:
        recent, uid, stamp = self.view[Recent], event.object.metadata.uid, event.object.status.get(_STAMP)
        since = recent.horizon(event.time)
        earliest, latest = recent.cluster_times(since, event.time)
        moment = seconds(stamp)
        if moment is None:
            self.violated(event.object.ref, f"{title(event)} has lost its {_STAMP}.", before, event)
        elif not earliest - _CLOCK_ERROR <= moment <= latest + _CLOCK_ERROR and not recent.blind_spot(
            fleet_key(event.object), since
        ):
            self.violated(event.object.ref, f"{title(event)} set its {_STAMP} to {stamp}, not to now.", before, event)
        elif uid in self._unearned and event.time - self._unearned[uid][1].time < 4 * LATE:
            self.not_judged("an earlier stamp is still unexplained")
        else:
            self._unearned[uid] = before, event, since
            self._match(uid)

    def _match(self, uid: str) -> None:
        """Each stamp needs a resize of its own."""
        _, stamped, since = self._unearned[uid]
        trail = self.view[Recent].trails.get(fleet_key(stamped.object))
        wanted, claimed = stamped.object.status.get("desiredReplicas", 0), self._claimed.get(uid, 0)
        for before, after in pairwise(trail.fleets_since(since) if trail else ()):
            fits = before and after and resizes(before, after) and after.object.spec.replicas == wanted
            if fits and after and after.object.version > claimed:
                self._claimed[uid] = after.object.version
                del self._unearned[uid]
                self.judged()
                return

    def _obstacle(self, resize: FleetSeen) -> str:
        recent, key = self.view[Recent], key_of(resize)
        # A controller that is stopped between the two writes never makes the second.
        if self.view.quiet.between(resize.time, resize.time + LATE) < LATE - 0.001:
            return "the controller was disturbed"
        trail = recent.trails.get(key)
        if trail is None or len(trail.terms_since(resize.time - LATE)) > 1:
            return "another autoscaler may have made the resize"
        return recent.blind_spot(key, resize.time)
