"""The API server, and the caches through which Agones sees it."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random
from typing import Any

from agones_model import shapes
from agones_model.clock import Clock, TryAgain
from agones_model.shapes import Json

IN_USE = ("Allocated", "Reserved")
QUOTAS = {"GameServer": "count/gameservers.agones.dev", "GameServerSet": "count/gameserversets.agones.dev"}


def merged(base: Any, patch: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(patch, dict)):
        return patch
    return base | {key: merged(base.get(key), value) for key, value in patch.items()}


@dataclass(eq=False, slots=True)
class Version:
    of: "Stored"
    time: float
    body: Json
    gone: bool = False

    def __getitem__(self, path: str) -> Any:
        found: Any = self.body
        for key in path.split("."):
            found = (found or {}).get(key)
        return found

    @property
    def state(self) -> str:
        return str(self.body["status"]["state"])

    @property
    def terminating(self) -> bool:
        return "deletionTimestamp" in self.body["metadata"]

    @property
    def live(self) -> bool:
        return not (self.gone or self.terminating or self.state == "Shutdown")


@dataclass(eq=False)
class Stored:
    kind: str
    name: str
    owner: "Stored | None"
    writer: str = "controller"
    versions: list[Version] = field(default_factory=list)
    members: list["Stored"] = field(default_factory=list)  # a Fleet's sets, a set's servers or a server's Pod

    def __getitem__(self, path: str) -> Any:
        return self.now[path]

    @property
    def now(self) -> Version:
        return self.versions[-1]

    @property
    def gone(self) -> bool:
        return self.now.gone

    @property
    def present(self) -> list["Stored"]:
        return [member for member in self.members if not member.gone]


class Store:
    """Appends to `log` what happens, with its true time."""

    def __init__(self, random: Random, start: float) -> None:
        self.random = random
        self.clock = Clock(random, start)
        self.log: list[Json] = []
        self.objects: defaultdict[str, list[Stored]] = defaultdict(list)  # by kind, without those that are gone
        self.watchers: defaultdict[str, list[Callable[[Stored], None]]] = defaultdict(list)
        self.quotas: dict[str, Json] = {}
        self.last_write = start
        self._version = 0

    def record(self, kind: str, **fields: Any) -> None:
        self.log.append({"type": kind, "time": self.clock.now, **fields})

    def create(self, body: Json, owner: Stored | None = None) -> Stored:
        kind = body["kind"]
        if any(len(self.objects[kind]) >= hard.get(QUOTAS.get(kind, ""), 2**31) for hard in self.quotas.values()):
            raise TryAgain(3)
        stored = Stored(kind, body["metadata"]["name"], owner)
        self.objects[kind].append(stored)
        if owner:
            owner.members.append(stored)
            self.clock.enqueue(self._collect_garbage, owner)
        self._show(stored, merged(body, {"metadata": {"creationTimestamp": shapes.stamp(self.clock.now)}}), "added")
        return stored

    def update(self, version: Version, writer: str = "controller", **patch: Json) -> Version:
        """A compare-and-swap. A write that changes nothing makes no version."""
        stored = version.of
        if version is not stored.now or version.gone:
            raise TryAgain(0.1)
        if (body := merged(version.body, patch)) == version.body:
            return version
        # A GameServer has no status subresource.
        if body["spec"] != version.body["spec"] or (stored.kind == "GameServer" and "status" in patch):
            body = merged(body, {"metadata": {"generation": version["metadata.generation"] + 1}})
        moved = stored.kind == "GameServer" and body["status"]["state"] != version.state
        stored.writer = writer if moved else stored.writer
        self._show(stored, body, "modified")
        if moved:
            self.announce(stored, stored.now.state)
        return stored.now

    def terminate(self, stored: Stored) -> None:
        self.update(stored.now, metadata={"deletionTimestamp": shapes.stamp(self.clock.now)})

    def remove(self, stored: Stored) -> None:
        self.objects[stored.kind].remove(stored)
        self._show(stored, stored.now.body, "deleted")
        self.clock.enqueue(self._collect_garbage, stored)

    def announce(self, subject: Stored, *reasons: str) -> None:
        for reason in reasons:
            version = self._next_version()
            self.record("event", change="added", object=shapes.kubernetes_event(subject.now.body, reason, version))

    def _collect_garbage(self, owner: Stored) -> None:
        for member in owner.present if owner.gone else ():
            if member.kind == "GameServerSet":
                self.remove(member)
            elif not member.now.terminating:
                self.terminate(member)

    def _next_version(self) -> int:
        """By the clock, so that the logs of several stores can be merged."""
        self._version = max(self._version + 1, int(self.clock.now * 1e6))
        return self._version

    def _show(self, stored: Stored, body: Json, change: str) -> None:
        body = merged(body, {"metadata": {"resourceVersion": str(self._next_version())}})
        stored.versions.append(Version(stored, self.clock.now, body, change == "deleted"))
        self.last_write = self.clock.now
        writer = {"writer": stored.writer} if stored.kind == "GameServer" else {}
        self.record(stored.kind.lower(), change=change, object=body, **writer)
        for watcher in self.watchers[stored.kind]:
            watcher(stored)


class Cache:
    """An informer that is `lag` seconds behind. It also holds the writes that its program chose to remember."""

    def __init__(self, store: Store, lag: float) -> None:
        self.lag = lag
        self._clock = store.clock
        self._remembered: set[Version] = set()

    def remember(self, version: Version) -> None:
        self._remembered.add(version)

    def get(self, stored: Stored) -> Version | None:
        horizon = self._clock.now - self.lag
        for version in reversed(stored.versions):
            if version.time <= horizon or version in self._remembered:
                return None if version.gone else version
        return None

    def members(self, owner: Stored) -> list[Version]:
        return list(filter(None, map(self.get, owner.members)))
