"""One of the programs that serve allocations."""

from collections import Counter

from agones_model import shapes
from agones_model.sets import room
from agones_model.shapes import Json
from agones_model.store import Cache, Store, Version


class Allocator:
    def __init__(self, store: Store, role: str, lag: float) -> None:
        self._store, self._role = store, role
        self._cache = Cache(store, lag)

    def allocate(self, request: Json) -> Json:
        """The status of the reply. Raises `TryAgain` if the server that it chose has changed."""
        if request.get("scheduling", "Packed") not in ("Packed", "Distributed"):
            return {"state": "Invalid"}
        if not (offered := self.offers(request)):
            return {"state": "UnAllocated"}
        server, now = offered[0], shapes.stamp(self._store.clock.now, exact=True)
        marks = {"annotations": request["metadata"]["annotations"] | {shapes.LAST_ALLOCATED: now}}
        status = {"state": "Allocated"} | _acted_on(server, request)
        server = self._store.update(server, self._role, metadata=marks, status=status)
        self._cache.remember(server)
        fields = "state", "address", "addresses", "nodeName", "ports", "counters", "lists"
        metadata = {key: server[f"metadata.{key}"] for key in ("labels", "annotations")}
        named = {"gameServerName": server.of.name, "source": "local", "metadata": metadata}
        return {key: server[f"status.{key}"] for key in fields} | named

    def offers(self, request: Json) -> list[Version]:
        """The best first."""
        known = filter(None, map(self._cache.get, self._store.objects["GameServer"]))
        servers = [each for each in known if each.live and each.state in ("Ready", "Allocated")]
        self._store.random.shuffle(servers)
        loads = Counter((each["status.nodeName"], each.state) for each in servers)

        def rank(server: Version) -> tuple[object, ...]:
            rooms, node = [room(server, each) for each in request.get("priorities", ())], server["status.nodeName"]
            if request.get("scheduling") == "Distributed":
                return (rooms,)
            return -loads[node, "Allocated"], -loads[node, "Ready"], rooms, node

        servers.sort(key=rank)
        return [each for selector in request["selectors"] for each in servers if _matches(each, selector)]


def _matches(server: Version, selector: Json) -> bool:
    rooms = server["status.counters.rooms"]
    return bool(
        server.state == selector.get("gameServerState", "Ready")
        and selector["matchLabels"].items() <= server["metadata.labels"].items()
        and rooms["capacity"] - rooms["count"] >= selector.get("counters", {}).get("rooms", {}).get("minAvailable", 0)
    )


def _acted_on(server: Version, request: Json) -> Json:
    rooms, counting = server["status.counters.rooms"], request.get("counters", {}).get("rooms", {})
    capacity = counting.get("capacity", rooms["capacity"])
    change = counting.get("amount", 0) * (-1 if counting.get("action") == "Decrement" else 1)
    rooms = {"capacity": capacity, "count": max(0, min(min(rooms["count"], capacity) + change, capacity))}
    players, listing = server["status.lists.players"], request.get("lists", {}).get("players", {})
    capacity = listing.get("capacity", players["capacity"])
    values = list(dict.fromkeys(players["values"] + listing.get("addValues", [])))[:capacity]
    players = {"capacity": capacity, "values": [each for each in values if each not in listing.get("deleteValues", ())]}
    return {"counters": {"rooms": rooms}, "lists": {"players": players}}
