"""The sizes that the Buffer, Counter and List policies choose, and that a policy which fails does nothing."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from agonize.checks.autoscalers.scalers import (
    FleetKey,
    ScalerCheck,
    able,
    at_next_sync,
    fleet_key,
    policy,
    with_buffer,
    writes_status,
)
from agonize.checks.fleets.eventual import Standing
from agonize.history.describe import title
from agonize.history.events import Event, FleetAutoscalerSeen, FleetSeen, Invoked
from agonize.history.objects import Fleet

# An autoscaler resizes its Fleet first and writes its status afterwards, with retries.
_REPORT_SECONDS = 10
# A sync that began before an edit may be waiting for a slow webhook, and then cannot write its status.
_SYNC_SECONDS = 20
_IDLE_STATUS = ("currentReplicas", "desiredReplicas", "scalingLimited")


class BufferPolicy(ScalerCheck):
    name = "buffer-policy"
    promise = "A Buffer autoscaler sizes its Fleet to the Allocated servers plus the buffer, within its limits."

    def standings(self) -> Iterator[Standing]:
        for scaler, fleet in self.pairs():
            settings, status = policy(scaler.object, "Buffer"), scaler.object.status
            unlimited = with_buffer(fleet.object.status.allocated_replicas, settings.get("bufferSize"))
            if unlimited is None or scaler.object.metadata.uid in self.blamed:
                continue
            least, most = _limits(settings)
            wanted = min(max(unlimited, least), most)
            figures = (
                ("the Fleet's spec.replicas", fleet.object.spec.replicas, wanted),
                ("desiredReplicas", status.get("desiredReplicas", 0), wanted),
                ("scalingLimited", status.get("scalingLimited", False), wanted != unlimited),
                ("ableToScale", able(scaler.object), True),
            )
            errors = [f"{name} is {actual} and should be {right}" for name, actual, right in figures if actual != right]
            yield at_next_sync(scaler, fleet, errors)

    def scaler_changed(self, before: FleetAutoscalerSeen | None, event: FleetAutoscalerSeen) -> None:
        """What holds of every decision, whichever version of the Fleet it rested on."""
        scaler, settings = event.object, policy(event.object, "Buffer")
        if before is None or not writes_status(before, event):
            return
        if not settings or not able(scaler) or scaler.metadata.uid in self.blamed:
            return
        self.judged()
        (least, most), desired = _limits(settings), scaler.status.get("desiredReplicas", 0)
        if not least <= desired <= most:
            flaw = f"outside its limits of {least} to {most}"
        elif scaler.status.get("scalingLimited") and desired not in (least, most):
            flaw = f"and calls that limited, though its limits are {least} and {most}"
        elif desired < min(with_buffer(0, settings.get("bufferSize")) or 0, most):
            flaw = f"fewer than its buffer of {settings['bufferSize']}"
        else:
            return
        self.blame(f"{title(event)} wants {desired} replicas, {flaw}.", before, event)


def _limits(settings: dict[str, Any]) -> tuple[int, int]:
    return settings.get("minReplicas", 0), settings.get("maxReplicas", 0)


class CapacityPolicy(ScalerCheck):
    name = "capacity-policy"
    promise = "At rest, a Counter or List autoscaler keeps its buffer and its limits to within one GameServer."

    def standings(self) -> Iterator[Standing]:
        for scaler, fleet in self.pairs():
            for kind, group in (("Counter", "counters"), ("List", "lists")):
                settings = policy(scaler.object, kind)
                if settings and able(scaler.object) and (errors := _errors(settings, group, fleet.object)) is not None:
                    yield at_next_sync(scaler, fleet, errors)


def _errors(settings: dict[str, Any], group: str, fleet: Fleet) -> list[str] | None:
    """None if the Fleet cannot be judged."""
    status, key = fleet.status, settings.get("key", "")
    sums = ((status.counters if group == "counters" else status.lists) or {}).get(key)
    fresh = (fleet.spec.template.get("spec", {}).get(group) or {}).get(key) or {}
    each = fresh.get("capacity", 0)
    in_use = status.allocated_replicas + status.reserved_replicas
    if (
        sums is None
        or each <= fresh.get("count", len(fresh.get("values") or ()))  # a new server would add no room
        or status.replicas != max(fleet.spec.replicas, in_use)  # the Fleet has yet to obey
        or sums.capacity != each * status.replicas  # servers differ, so one server's worth is not known
        or (wanted := with_buffer(sums.allocated_count, settings.get("bufferSize"))) is None
    ):
        return None
    total, free, buffer = sums.capacity, sums.capacity - sums.count, wanted - sums.allocated_count
    least, most = settings.get("minCapacity", 0), settings.get("maxCapacity", 0)
    can_shrink = status.replicas > max(1, in_use)  # these policies never go below one server
    if total + each <= least:
        return [f"capacity is {total}, below minCapacity of {least}"]
    if free + each <= buffer and total + each <= most:
        return [f"free capacity is {free}, short of the buffer of {buffer}"]
    if can_shrink and free - each >= buffer and total - each >= least:
        return [f"free capacity is {free}, beyond the buffer of {buffer}"]
    # With more than its buffer free, Agones shrinks a Fleet only as far as the buffer, whatever the limit.
    if can_shrink and free <= buffer and total - each >= most:
        return [f"capacity is {total}, above maxCapacity of {most}"]
    return []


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
        overdue = self.view.quiet.between(change.time, after.time) > _REPORT_SECONDS
        if overdue and not able(before.object) and not self.coverage.observed and self._saw_everything():
            self.blame(f"{title(before)} was unable to scale, yet {_resized(change)}.", change, before)
        if overdue or edited or able(after.object):
            scaling.unexplained = None

    def _saw_everything(self) -> bool:
        return self.coverage.unbroken(FleetSeen.watch) and self.coverage.unbroken(FleetAutoscalerSeen.watch)


def _resized(change: FleetSeen) -> str:
    return f"{title(change)} was resized to {change.object.spec.replicas} when nobody else had asked for that"
