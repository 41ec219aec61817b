"""An autoscaler whose policy fails does nothing."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from agonize.checks.autoscalers.scalers import FleetKey, ScalerCheck, able, fleet_key, writes_status
from agonize.checks.fleets.eventual import Standing
from agonize.history.describe import title
from agonize.history.events import Event, FleetAutoscalerSeen, FleetSeen, Invoked

# An autoscaler resizes its Fleet first and writes its status afterwards, with retries.
_REPORT_SECONDS = 10
# A sync that began before an edit may be waiting for a slow webhook, and then cannot write its status.
_SYNC_SECONDS = 20
_IDLE_STATUS = ("currentReplicas", "desiredReplicas", "scalingLimited")


@dataclass(slots=True)
class _Scaling:
    """What may explain a change to one Fleet's replicas."""

    scalers: set[str] = field(default_factory=set)
    requested: set[int] = field(default_factory=set)  # by the harness
    desired: int | None = None  # by the last policy that worked
    edited_at: float = float("-inf")
    unexplained: FleetSeen | None = None


class PolicyErrorHarmless(ScalerCheck):
    name = "policy-error-harmless"
    promise = "An autoscaler whose policy fails leaves its Fleet alone, and says that it is unable to scale."
    observes = (*ScalerCheck.observes, Invoked)

    def __init__(self) -> None:
        super().__init__()
        self._scalings: defaultdict[FleetKey, _Scaling] = defaultdict(_Scaling)

    def observe(self, event: Event) -> None:
        match event:
            case Invoked(request={"patch": {"spec": {"replicas": int(replicas)}}}) if event.target.kind == "Fleet":
                self._scalings[event.target.namespace, event.target.name].requested.add(replicas)
            case _:
                super().observe(event)

    def standings(self) -> Iterator[Standing]:
        if self.coverage.observed:
            return  # anybody may have resized a Fleet
        for scaler, fleet in self.pairs():
            if not able(scaler.object) and scaler.object.metadata.uid not in self.blamed:
                change = self._scalings[fleet_key(scaler.object)].unexplained
                errors = [_resized(change)] if change and self._saw_everything() else []
                watches = (FleetAutoscalerSeen, FleetSeen)
                yield Standing(scaler, errors, change or fleet, watches, patience=_REPORT_SECONDS)

    def fleet_changed(self, before: FleetSeen | None, event: FleetSeen) -> None:
        fleet = event.object
        scaling = self._scalings.get((fleet.metadata.namespace, fleet.metadata.name))
        if scaling is None or before is None or event.change != "modified":
            return
        replicas = fleet.spec.replicas
        explained = replicas in (before.object.spec.replicas, scaling.desired) or replicas in scaling.requested
        if not explained and len(scaling.scalers) == 1 and event.time - scaling.edited_at > _SYNC_SECONDS:
            scaling.unexplained = event

    def scaler_changed(self, before: FleetAutoscalerSeen | None, event: FleetAutoscalerSeen) -> None:
        scaler = event.object
        scaling = self._scalings[fleet_key(scaler)]
        if before is not None:
            self._review(before, event)
        elif scaling.scalers:
            scaling.unexplained = None  # it may be the newcomer's work
        if not event.gone:
            scaling.scalers.add(scaler.metadata.uid)
        if able(scaler):
            scaling.desired = scaler.status.get("desiredReplicas", 0)
        elif before is not None and writes_status(before, event):
            self.judged()
            if stale := [f"{name} is {scaler.status[name]}" for name in _IDLE_STATUS if scaler.status.get(name)]:
                self.blame(f"{title(event)} is unable to scale, yet {' and '.join(stale)}.", before, event)

    def _review(self, before: FleetAutoscalerSeen, after: FleetAutoscalerSeen) -> None:
        scaling = self._scalings[fleet_key(before.object)]
        scaling.scalers.discard(before.object.metadata.uid)
        edited = after.gone or before.object.spec != after.object.spec
        if edited:
            scaling.edited_at = after.time
        change = scaling.unexplained
        if change is None:
            return
        overdue = self.quiet.between(change.time, after.time, self.faults) > _REPORT_SECONDS
        if overdue and not able(before.object) and not self.coverage.observed and self._saw_everything():
            self.blame(f"{title(before)} was unable to scale, yet {_resized(change)}.", change, before)
        if overdue or edited or able(after.object):
            scaling.unexplained = None

    def _saw_everything(self) -> bool:
        return self.coverage.unbroken(FleetSeen.watch) and self.coverage.unbroken(FleetAutoscalerSeen.watch)


def _resized(change: FleetSeen) -> str:
    return f"{title(change)} was resized to {change.object.spec.replicas} when nobody else had asked for that"
