"""The controller of Fleets, with RollingUpdateFix."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable

from agones_model import shapes
from agones_model.shapes import Json
from agones_model.store import Cache, Store, Stored, Version

_COUNTS = ("replicas", "readyReplicas", "reservedReplicas", "allocatedReplicas")
_SUMS = ("count", "capacity", "allocatedCount", "allocatedCapacity")
_INHERITED = ("scheduling", "priorities")


def total(sets: Iterable[Version], *paths: str) -> int:
    return sum(each[path] or 0 for each in sets for path in paths)


class FleetController:
    def __init__(self, store: Store, lag: float) -> None:
        self._store = store
        self._cache = Cache(store, lag)
        self._numbers = itertools.count(1)
        self._allocations = Counter[Stored]()
        store.watchers["Fleet"].append(self._wake)
        store.watchers["GameServerSet"].append(lambda each: self._wake(each.owner))
        store.watchers["GameServer"].append(self._count_allocation)

    def sync(self, stored: Stored) -> None:
        if (fleet := self._cache.get(stored)) is None or stored.gone:
            return
        sets = self._cache.members(stored)
        active = next((each for each in sets if each["spec.template"] == fleet["spec.template"]), None)
        rest = [each for each in sets if each is not active]
        replicas = self.apply_strategy(fleet, active, rest)
        self.delete_empty(rest)
        inherited = {key: fleet[f"spec.{key}"] for key in _INHERITED}
        if active:
            self._edit(active, replicas=replicas, **inherited)
        else:
            self._add_set(fleet, replicas=replicas, **inherited)
        self._store.update(stored.now, status=_summary(sets) | {"allocations": self._allocations[stored]})

    def apply_strategy(self, fleet: Version, active: Version | None, rest: list[Version]) -> int:
        """Shrinks the old sets, and gives the size of the new one."""
        wanted = fleet["spec.replicas"]
        if not total(rest, "spec.replicas"):
            return int(max(0, wanted - total(rest, "status.allocatedReplicas", "status.reservedReplicas")))
        if fleet["spec.strategy.type"] == "Recreate":
            for each in rest:
                self._edit(each, replicas=0)
            return int(max(0, wanted - total(rest, "status.allocatedReplicas")))
        self.shrink_old(fleet, [active] if active else [], rest)
        return self.grown(fleet, [active] if active else [], rest)

    def grown(self, fleet: Version, new: list[Version], rest: list[Version]) -> int:
        asked, wanted = total(new, "spec.replicas"), int(fleet["spec.replicas"])
        if asked != total(new, "status.replicas"):
            return asked
        # Agones 1.60 lets this fall below zero, which is a known fault.
        room = max(0, wanted - total(rest, "status.allocatedReplicas"))
        if asked >= room:
            return room
        surge = _amount(fleet["spec.strategy.rollingUpdate.maxSurge"], wanted, math.ceil)
        return max(0, min(asked + surge, wanted + surge - total(rest, "status.replicas"), room))

    def shrink_old(self, fleet: Version, new: list[Version], rest: list[Version]) -> None:
        wanted, reported = fleet["spec.replicas"], fleet["status.readyReplicas"] or 0
        unavailable = _amount(fleet["spec.strategy.rollingUpdate.maxUnavailable"], reported, math.floor)
        spare = total(new + rest, "status.readyReplicas") - min(reported - min(unavailable or 1, wanted), wanted)
        healthy = "status.readyReplicas", "status.reservedReplicas", "status.allocatedReplicas"
        budget = spare - (total(new, "spec.replicas") - total(new, *healthy, "status.shutdownReplicas"))
        if budget <= 0:
            return
        cleaned = set()
        for each in rest:
            if (unhealthy := min(budget, each["spec.replicas"] - total([each], *healthy))) > 0:
                self._edit(each, replicas=each["spec.replicas"] - unhealthy)
                budget -= unhealthy
                cleaned.add(each)
        for each in (each for each in rest if each["spec.replicas"]):
            asked = each["spec.replicas"]
            if spare <= 0 or each in cleaned or asked != each["status.replicas"]:
                break
            if not each["status.shutdownReplicas"]:
                self._edit(each, replicas=0 if asked == each["status.allocatedReplicas"] else max(0, asked - spare))
                spare -= min(asked, spare)

    def delete_empty(self, rest: list[Version]) -> None:
        for each in rest:
            # Agones goes by the status alone, and so can delete servers that it has not counted: a known fault.
            if not (total([each], "status.replicas", "status.shutdownReplicas") or each.of.present or each.of.gone):
                self._store.remove(each.of)

    def _edit(self, server_set: Version, **spec: object) -> None:
        if any(server_set[f"spec.{key}"] != value for key, value in spec.items()):
            self._store.update(server_set, spec=spec)
            self._store.announce(server_set.of.owner or server_set.of, "ScalingGameServerSet")

    def _add_set(self, fleet: Version, **spec: object) -> None:
        name, labels = f"{fleet.of.name}-{next(self._numbers)}", {shapes.FLEET: fleet.of.name}
        spec |= {key: fleet[f"spec.{key}"] for key in ("template", "allocationOverflow")}
        self._store.create(shapes.resource("GameServerSet", name, fleet.body, labels=labels) | {"spec": spec}, fleet.of)
        self._store.announce(fleet.of, "CreatingGameServerSet")

    def _wake(self, fleet: Stored | None) -> None:
        self._store.clock.enqueue(self.sync, fleet, lag=self._cache.lag)

    def _count_allocation(self, server: Stored) -> None:
        if server.now.state == "Allocated" != server.versions[-2].state and server.owner and server.owner.owner:
            self._allocations[server.owner.owner] += 1
            self._wake(server.owner.owner)


def _amount(given: int | str, whole: int, rounded: Callable[[float], int]) -> int:
    return given if isinstance(given, int) else rounded(int(given.removesuffix("%")) * whole / 100)


def _summary(sets: list[Version]) -> Json:
    status: Json = {name: total(sets, f"status.{name}") for name in _COUNTS}
    for group, key in (("counters", "rooms"), ("lists", "players")):
        status[group] = {key: {name: total(sets, f"status.{group}.{key}.{name}") for name in _SUMS}}
    return status
