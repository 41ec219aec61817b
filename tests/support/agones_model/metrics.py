"""What the controller reports to Prometheus."""

from collections import Counter
from collections.abc import Iterator

from agones_model import shapes
from agones_model.shapes import Json
from agones_model.store import Store, Stored

_REPLICAS = {"total": "status.replicas", "desired": "spec.replicas"}
_REPLICAS |= {state: f"status.{state}Replicas" for state in ("ready", "reserved", "allocated")}
_SUMS = {"total_count": "count", "total_capacity": "capacity"}
_SUMS |= {"allocated_count": "allocatedCount", "allocated_capacity": "allocatedCapacity"}
_OF_AUTOSCALERS = {"current_replicas_count": "currentReplicas", "desired_replicas_count": "desiredReplicas"}
_OF_AUTOSCALERS |= {"able_to_scale": "ableToScale", "limited": "scalingLimited"}


class Exporter:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._allocations = Counter[str]()
        store.watchers["GameServer"].append(self._count)

    def samples(self) -> Iterator[Json]:
        objects = self._store.objects
        states = Counter((each["metadata.labels"][shapes.FLEET], each.now.state) for each in objects["GameServer"])
        for (name, state), count in states.items():
            yield _sample("gameservers_count", count, fleet_name=name, type=state)
        for name, count in self._allocations.items():
            yield _sample("gameservers_allocations_total", count, fleet_name=name)
        yield _sample("nodes_count", len({each["spec.nodeName"] for each in objects["Pod"]} - {None}), empty="false")
        for fleet in objects["Fleet"]:
            yield from _of_fleet(fleet)
        for scaler in objects["FleetAutoscaler"]:
            yield from _of_autoscaler(scaler)

    def _count(self, server: Stored) -> None:
        if server.now.state == "Allocated" != server.versions[-2].state:
            self._allocations[server["metadata.labels"][shapes.FLEET]] += 1


def _of_fleet(fleet: Stored) -> Iterator[Json]:
    for kind, path in _REPLICAS.items():
        yield _sample("fleets_replicas_count", fleet[path], name=fleet.name, type=kind)
    for group, key in (("counter", "rooms"), ("list", "players")):
        for kind, field in _SUMS.items():
            value = fleet[f"status.{group}s.{key}.{field}"]
            yield _sample(f"fleet_{group}s", value, name=fleet.name, type=kind, **{group: key})


def _of_autoscaler(scaler: Stored) -> Iterator[Json]:
    named = {"name": scaler.name, "fleet_name": scaler["spec.fleetName"]}
    for ending, field in _OF_AUTOSCALERS.items():
        yield _sample(f"fleet_autoscalers_{ending}", scaler[f"status.{field}"], **named)
    if buffer := scaler["spec.policy.buffer"]:
        for kind in ("min", "max"):
            yield _sample("fleet_autoscalers_buffer_limits", buffer[f"{kind}Replicas"], type=kind, **named)
        size = str(buffer["bufferSize"])
        kind = "percentage" if size.endswith("%") else "count"
        yield _sample("fleet_autoscalers_buffer_size", int(size.removesuffix("%")), type=kind, **named)


def _sample(metric: str, value: int | None, /, **labels: str) -> Json:
    return {"name": f"agones_{metric}", "value": float(value or 0), "labels": labels}
