"""The SDK server. It answers at once from its cache and its batches, and writes those later."""

from collections.abc import Callable
from functools import partial

from agones_model import shapes
from agones_model.shapes import Json
from agones_model.store import Cache, Store, Stored, Version

_STATES = {"/ready": "RequestReady", "/allocate": "Allocated", "/reserve": "Reserved", "/shutdown": "Shutdown"}


class Refusal(Exception):
    pass


class Sidecar:
    """Its game has one counter, `rooms`, and one list, `players`."""

    def __init__(self, store: Store, cache: Cache, server: Stored) -> None:
        self.server = server
        self.running = True
        self._store, self._clock, self._cache = store, store.clock, cache
        cache.remember(server.now)  # it lists the server before it serves
        self._state = ""
        self._reserved_for = 0
        self._timer = 0  # each call for a state stops the timers of all before it
        self._metadata: Json = {"labels": {}, "annotations": {}}
        self._counter: Json = {}  # the batch: a capacity, a count and a countDiff
        self._list: Json = {}  # a capacity, and the values to delete and to append
        self._last_ping, self._failures = self._clock.now, 0
        self._clock.after(server["spec.health.initialDelaySeconds"], self.check_health)

    def answer(self, method: str, path: str, body: Json) -> Json:
        if path == "/health":
            self._last_ping, self._failures = self._clock.now, 0
        elif path in _STATES:
            self._timer, self._reserved_for = self._timer + 1, body.get("seconds", 0)
            self._enqueue_state(_STATES[path])
        elif path.startswith("/metadata/"):
            self._metadata[f"{path.removeprefix('/metadata/')}s"][f"agones.dev/sdk-{body['key']}"] = body["value"]
            self._clock.enqueue(self.write_metadata)
        elif path == "/gameserver":
            return shapes.summary(self._known().body)
        else:
            return self._answer_for_holding(method, path, body)
        return {}

    def watch(self, hear: Callable[[Version], None]) -> None:
        def show(version: Version) -> None:
            if self.running and not version.gone:
                hear(version)

        def notice(server: Stored) -> None:
            if server is self.server:
                self._clock.after(self._cache.lag, partial(show, server.now))

        show(self._known())
        for version in self.server.versions:
            if (late := version.time + self._cache.lag - self._clock.now) > 0:
                self._clock.after(late, partial(show, version))
        self._store.watchers["GameServer"].append(notice)

    def check_health(self) -> None:
        health = self.server["spec.health"]
        self._failures += self._clock.now - self._last_ping > health["periodSeconds"]
        if self._failures >= health["failureThreshold"]:
            self._enqueue_state("Unhealthy")
        elif self.running:
            self._clock.after(health["periodSeconds"], self.check_health)

    def write_state(self) -> None:
        server, state, now = self._known(), self._state, self._clock.now
        if not server.live or server.state == "Unhealthy":
            return
        seconds = self._reserved_for if state == "Reserved" else 0
        stamps = {shapes.LAST_ALLOCATED: shapes.stamp(now, exact=True)} if state == "Allocated" else {}
        status = {"state": state, "reservedUntil": shapes.stamp(now + seconds) if seconds else None}
        self._write(status=status, metadata={"annotations": stamps})
        if seconds:
            self._clock.after(seconds, partial(self.end_reservation, self._timer))

    def end_reservation(self, timer: int) -> None:
        if timer == self._timer:
            self.answer("POST", "/ready", {})

    def write_metadata(self) -> None:
        self._write(metadata=self._metadata)

    def write_counter(self) -> None:
        self._cache.remember(self._write("UpdateCounter", status={"counters": {"rooms": self.counter()}}))
        self._counter = {}

    def write_list(self) -> None:
        self._cache.remember(self._write("UpdateList", status={"lists": {"players": self.players()}}))
        self._list = {}

    def counter(self) -> Json:
        capacity, count = self._sum(self._counter)
        return {"capacity": capacity, "count": max(0, min(count, capacity))}

    def players(self) -> Json:
        stored, batch = self._known()["status.lists.players"], self._list
        capacity = batch.get("capacity", stored["capacity"])
        kept = [each for each in stored["values"] if each not in batch.get("delete", ())]
        return {"capacity": capacity, "values": list(dict.fromkeys([*kept, *batch.get("append", ())]))[:capacity]}

    def update_counter(self, body: Json) -> None:
        earlier = 0 if "count" in body else self._counter.get("countDiff", 0)
        batch = self._counter | body | {"countDiff": earlier + body.get("countDiff", 0)}
        capacity, count = self._sum(batch)
        if body.keys() != {"capacity"} and not 0 <= count <= capacity:
            raise Refusal(f"out of range. Found Count: {count}, Capacity: {capacity}")
        self._counter = batch

    def update_list(self, verb: str, body: Json) -> None:
        now, value, appended = self.players(), body.get("value"), self._list.get("append", [])
        if not verb:
            self._list |= body
        elif verb == "addValue":
            if value in now["values"] or len(now["values"]) >= now["capacity"]:
                raise Refusal(f"no room for {value}")
            self._list["append"] = [*appended, value]
        elif value in appended:
            appended.remove(value)
        elif value in now["values"]:
            self._list["delete"] = [*self._list.get("delete", ()), value]
        else:
            raise Refusal(f"not found: value {value}")

    def _answer_for_holding(self, method: str, path: str, body: Json) -> Json:
        name, _, verb = path.rpartition("/")[2].partition(":")
        if name == "rooms":
            if method != "GET":
                self.update_counter(body)
                self._clock.enqueue(self.write_counter)
            return {"name": name} | {key: str(number) for key, number in self.counter().items()}
        if name != "players":
            raise Refusal(f"not found: {name}")
        if method != "GET":
            self.update_list(verb, body)
            self._clock.enqueue(self.write_list)
        now = self.players()
        return {} if method == "PATCH" else {"name": name, "capacity": str(now["capacity"]), "values": now["values"]}

    def _sum(self, batch: Json) -> tuple[int, int]:
        counter = self._known()["status.counters.rooms"] | batch
        return counter["capacity"], counter["count"] + batch.get("countDiff", 0)

    def _enqueue_state(self, state: str) -> None:
        if self._state != "Unhealthy":
            self._state = state
        self._clock.enqueue(self.write_state)

    def _known(self) -> Version:
        return self._cache.get(self.server) or self.server.now

    def _write(self, *reasons: str, **patch: Json) -> Version:
        if not self.running:
            return self._known()
        written = self._store.update(self._known(), "sdk-server", **patch)
        self._store.announce(self.server, *reasons)
        return written
