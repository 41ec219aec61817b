"""The controller's picture of the cluster. One thread uses it, and sees its own writes at once, but for deletions."""

import time
from collections import Counter, defaultdict
from contextlib import suppress
from queue import Empty, SimpleQueue

from agonize.standin.api import Api, ApiError, path, path_of
from agonize.standin.objects import FLEET_LABEL, Json, labels, state
from agonize.standin.web import spawn

_SELECTORS = {"Pod": "labelSelector=agones.dev/gameserver"}


class Store:
    def __init__(self, api: Api, kinds: list[str]) -> None:
        self.api = api
        # Entries into Allocated that a Fleet's status does not show yet, by its namespace and name.
        self.allocations: Counter[tuple[str, str]] = Counter()
        self._objects: dict[str, dict[str, Json]] = defaultdict(dict)  # by kind and UID
        self._events: SimpleQueue[tuple[str, Json]] = SimpleQueue()
        self._changed: set[str] = set()
        self._unfinished: set[str] = set()
        for kind in kinds:
            spawn(self._follow, kind, self._list(kind))

    def changed_namespaces(self, timeout: float) -> set[str]:
        """Take in what the watches have brought."""
        with suppress(Empty):
            while True:
                self._take(*self._events.get(timeout=0 if self._changed else timeout))
        changed, self._changed, self._unfinished = self._changed | self._unfinished, set(), set()
        return changed

    def look_again(self, item: Json) -> None:
        """Though nothing changes."""
        self._unfinished.add(item["metadata"]["namespace"])

    def all(self, kind: str, namespace: str | None = None) -> list[Json]:
        items = self._objects[kind].values()
        return [item for item in items if namespace in (None, item["metadata"].get("namespace"))]

    def children(self, owner: Json, kind: str) -> list[Json]:
        uid = owner["metadata"]["uid"]
        return [
            item
            for item in self._objects[kind].values()
            if any(each["uid"] == uid for each in item["metadata"].get("ownerReferences", ()))
        ]

    def create(self, item: Json) -> Json:
        return self._keep(self.api.request("POST", path(item["kind"], item["metadata"]["namespace"]), item))

    def swap(self, item: Json, changes: Json) -> Json:
        return self._keep(self.api.swap(item, changes))

    def replace(self, item: Json, *subresource: str) -> Json:
        return self._keep(self.api.request("PUT", path_of(item, *subresource), item))

    def report(self, item: Json, status: Json) -> Json:
        return item if item.get("status") == status else self.replace(item | {"status": status}, "status")

    def delete(self, item: Json) -> None:
        self.api.request("DELETE", path_of(item), {"preconditions": {"uid": item["metadata"]["uid"]}})

    def _keep(self, item: Json) -> Json:
        known, namespace = self._objects[item["kind"]], item["metadata"].get("namespace", "")
        before = known.get(item["metadata"]["uid"])
        if before is None or _version(before) < _version(item):
            known[item["metadata"]["uid"]] = item
            self._changed.add(namespace)
            if before and item["kind"] == "GameServer" and state(before) != state(item) == "Allocated":
                self.allocations[namespace, labels(item).get(FLEET_LABEL, "")] += 1
        return item

    def _take(self, change: str, item: Json) -> None:
        if change == "LISTED":
            kind = item["kind"].removesuffix("List")
            present = {self._keep(each | {"kind": kind})["metadata"]["uid"] for each in item["items"]}
            for each in self.all(kind):
                if each["metadata"]["uid"] not in present and _version(each) <= _version(item):
                    self._take("DELETED", each)
        elif change == "DELETED":
            self._objects[item["kind"]].pop(item["metadata"]["uid"], None)
            self._changed.add(item["metadata"].get("namespace", ""))
        elif change != "BOOKMARK":
            self._keep(item)

    def _list(self, kind: str) -> int:
        while True:
            try:
                listing = self.api.request("GET", f"{path(kind)}?{_SELECTORS.get(kind, '')}")
            except ApiError as error:
                print(f"Cannot list {kind}: {error}", flush=True)
                time.sleep(0.2)
            else:
                self._events.put(("LISTED", listing))
                return _version(listing)

    def _follow(self, kind: str, version: int) -> None:
        while True:
            query = f"{_SELECTORS.get(kind, '')}&allowWatchBookmarks=true&resourceVersion={version}"
            for event in self.api.watch(path(kind), query):
                if event["type"] == "ERROR":
                    version = self._list(kind)
                    break
                version = _version(event["object"])
                self._events.put((event["type"], event["object"]))
            time.sleep(0.2)


def _version(item: Json) -> int:
    return int(item["metadata"]["resourceVersion"])
