"""The sizes that the Buffer, Counter and List policies choose."""

from collections.abc import Iterator
from typing import Any

from agonize.checks.autoscalers.scalers import ScalerCheck, able, at_next_sync, policy, with_buffer, writes_status
from agonize.checks.fleets.eventual import Standing
from agonize.history.describe import title
from agonize.history.events import FleetAutoscalerSeen
from agonize.history.objects import Fleet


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
