"""The controllers of GameServerSets and of their overflow."""

import itertools
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

from agones_model import shapes
from agones_model.clock import TryAgain
from agones_model.shapes import Json
from agones_model.store import IN_USE, Cache, Store, Stored, Version


def count_of(held: Json) -> int:
    """Of a counter or a list."""
    return int(held["count"]) if "count" in held else len(held["values"])


def room(server: Version, priority: Json) -> int:
    """Its available capacity, with the sign that puts the first by this priority lowest."""
    held = server[f"status.{priority['type'].lower()}s.{priority['key']}"]
    free: int = held["capacity"] - count_of(held)
    return -free if priority["order"] == "Descending" else free


def in_order_of_removal(servers: Iterable[Version], owner: Version, store: Store) -> list[Version]:
    counted = (each.now for each in store.objects["GameServer"] if each.now.state in ("Ready", "Allocated"))
    loads = Counter(each["status.nodeName"] for each in counted)

    def rank(server: Version) -> tuple[object, ...]:
        rooms, node = [room(server, each) for each in owner["spec.priorities"] or ()], server["status.nodeName"]
        if owner["spec.scheduling"] == "Distributed":
            return rooms, server["metadata.creationTimestamp"]
        return bool(node), loads[node], node or "", server.state == "Ready", rooms, server.of.name

    return sorted(servers, key=rank)


class SetController:
    def __init__(self, store: Store, lag: float) -> None:
        self._store = store
        self._cache = Cache(store, lag)
        self._with_own_writes = Cache(store, lag)
        self._numbers = itertools.count(1)
        store.watchers["GameServer"].append(lambda server: store.clock.enqueue(self.sync, server.owner, lag=lag))
        store.watchers["GameServerSet"].append(lambda each: store.clock.enqueue(self.sync, each, lag=lag))
        store.watchers["GameServerSet"].append(lambda each: store.clock.enqueue(self.mark_overflow, each, lag=lag))

    def sync(self, stored: Stored) -> None:
        if (server_set := self._cache.get(stored)) is None:
            return
        servers = self._with_own_writes.members(stored)
        try:
            self.resize(server_set, [each for each in servers if each.live])
        finally:  # Agones 1.60 skips the status if a creation fails, which is a known fault
            if not stored.gone:
                self._store.update(server_set, status=_summary(servers))

    def resize(self, server_set: Version, live: list[Version]) -> None:
        broken = [each for each in live if each.state == "Unhealthy"]
        surplus = len(live) - len(broken) - server_set["spec.replicas"]
        for _ in range(-surplus):
            self.add_server(server_set)
        idle = [each for each in live if each.state not in ("Unhealthy", *IN_USE)]
        for server in broken + (self.victims(server_set, idle)[:surplus] if surplus > 0 else []):
            with suppress(TryAgain):  # the version that it conflicts with wakes the set again
                self._with_own_writes.remember(self._store.update(server, status={"state": "Shutdown"}))
                self._store.announce(server_set.of, "SuccessfulDelete")

    def victims(self, server_set: Version, idle: list[Version]) -> list[Version]:
        return in_order_of_removal(idle, server_set, self._store)

    def add_server(self, server_set: Version) -> None:
        body = shapes.server(f"{server_set.of.name}-{next(self._numbers)}", server_set.body)
        self._with_own_writes.remember(self._store.create(body, server_set.of).now)
        self._store.announce(server_set.of, "SuccessfulCreate")

    def mark_overflow(self, stored: Stored) -> None:
        if (server_set := self._cache.get(stored)) is None:
            return
        labels = server_set["spec.allocationOverflow.labels"]
        allocated = [each for each in self._cache.members(stored) if each.state == "Allocated"]
        unmarked = [each for each in allocated if not labels.items() <= each["metadata.labels"].items()]
        overflow = (server_set["status.allocatedReplicas"] or 0) - server_set["spec.replicas"]
        if (missing := overflow - (len(allocated) - len(unmarked))) > 0:
            for server in in_order_of_removal(unmarked, server_set, self._store)[:missing]:
                self._store.update(server, metadata={"labels": labels})


def _summary(servers: list[Version]) -> Json:
    live = [server for server in servers if server.live]
    states = Counter(server.state for server in live)

    def sums(path: str) -> Json:
        totals = dict.fromkeys(("count", "capacity", "allocatedCount", "allocatedCapacity"), 0)
        for server in live:
            for name, number in (("count", count_of(server[path])), ("capacity", server[path]["capacity"])):
                totals[name] += number
                totals[f"allocated{name.title()}"] += number * (server.state == "Allocated")
        return totals

    return {
        "replicas": len(live),
        **{f"{state.lower()}Replicas": states[state] for state in ("Ready", *IN_USE)},
        "shutdownReplicas": len(servers) - len(live),
        "counters": {"rooms": sums("status.counters.rooms")},
        "lists": {"players": sums("status.lists.players")},
    }
