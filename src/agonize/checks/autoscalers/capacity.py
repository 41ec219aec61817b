"""The Counter and List policies."""

from collections.abc import Iterator
from typing import Any

from agonize.checks.autoscalers.scalers import ScalerCheck, able, at_next_sync, policy, with_buffer
from agonize.checks.fleets.eventual import Finding
from agonize.history.objects import Fleet


class CapacityPolicy(ScalerCheck):
    name = "capacity-policy"
    promise = "At rest, a Counter or List autoscaler keeps its buffer and its limits to within one GameServer."

    def findings(self) -> Iterator[Finding]:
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
