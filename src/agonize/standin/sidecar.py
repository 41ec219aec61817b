"""The REST SDK. Where Agones's sidecar queues a write, this one stores it before it answers."""

import os
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime

from agonize.standin.api import THROTTLED, Api, ApiError, path
from agonize.standin.holdings import Refusal, updated
from agonize.standin.objects import LAST_ALLOCATED, Json, live, metadata_complaints, planted, state, timestamp
from agonize.standin.web import PROBE_PORT, SDK_PORT, Reply, serve, spawn

_STATES = {"ready": "RequestReady", "allocate": "Allocated", "reserve": "Reserved", "shutdown": "Shutdown"}


class Sidecar:
    def __init__(self, api: Api, namespace: str, name: str) -> None:
        self._api = api
        self._collection = path("GameServer", namespace)
        self._name = name
        self._pinged = threading.Event()
        self._probed = threading.Event()
        self._reservation_over = threading.Event()

    def start(self) -> None:
        spawn(self._resume_reservation, self._reservation_over)
        serve(self._probe, PROBE_PORT)
        serve(self._answer, SDK_PORT, host="127.0.0.1")
        spawn(self._check_health)

    def _probe(self, method: str, steps: list[str], body: Json) -> Reply:
        self._probed.set()
        return 200, {}

    def _answer(self, method: str, steps: list[str], body: Json) -> Reply:
        try:
            return self._route(method, steps, body)
        except (ApiError, Refusal) as error:
            return 500, {"code": 2, "message": str(error)}

    def _route(self, method: str, steps: list[str], body: Json) -> Reply:
        match method, *steps:
            case "POST", "health":
                self._pinged.set()
                return 200, {}
            case "POST", call if call in _STATES:
                self._call_for(_STATES[call], int(body.get("seconds", 0)))
                return 200, {}
            case "PUT", "metadata", ("label" | "annotation") as kind:
                return self._mark({f"{kind}s": {f"agones.dev/sdk-{body['key']}": body["value"]}})
            case "GET", "gameserver":
                return 200, _for_the_game(self._read())
            case "GET", "watch", "gameserver":
                return 200, ({"result": _for_the_game(server)} for server in self._versions())
            case _, "v1beta1", ("counters" | "lists") as group, target:
                key, _, verb = target.partition(":")
                return 200, {"name": key} | self._holding(group, key, None if method == "GET" else verb, body)
        return 404, {"code": 5, "message": "the stand-in has no such route"}

    def _call_for(self, wanted: str, seconds: int) -> None:
        if wanted == "Reserved" and planted("refuses-reserve"):
            raise Refusal("no reservations today")
        if not planted("timer-runs-on"):
            self._reservation_over.set()
        written = "Ready" if wanted == "RequestReady" and planted("skips-request-ready") else wanted
        try:
            self._enter(written, seconds)
        except ApiError as error:
            if error.status != THROTTLED:
                raise
            spawn(self._insist, written, None, seconds)
        if wanted == "Reserved" and seconds:
            self._reservation_over = threading.Event()
            spawn(self._release, self._reservation_over, seconds)
        if wanted == "RequestReady" and planted("replays-ready"):
            spawn(self._replay_ready)
        if wanted == "RequestReady" and planted("sidecar-crashes"):
            threading.Timer(3, os._exit, [2]).start()

    def _enter(self, wanted: str, seconds: int = 0, only_from: str | None = None) -> None:
        changes: Json = {"status": {"state": wanted, "reservedUntil": timestamp(seconds) if seconds else None}}
        if wanted == "Allocated":
            changes["metadata"] = {"annotations": {LAST_ALLOCATED: timestamp()}}

        def may_leave(server: Json) -> bool:
            return live(server) and state(server) != "Unhealthy" and only_from in (None, state(server))

        self._write(lambda server: changes if may_leave(server) else {})

    def _resume_reservation(self, over: threading.Event) -> None:
        """That of an earlier life of this container."""
        if until := next(self._versions())["status"].get("reservedUntil"):
            self._release(over, datetime.fromisoformat(until).timestamp() - time.time())

    def _release(self, over: threading.Event, seconds: float) -> None:
        if not over.wait(seconds * (2 if planted("reserves-too-long") else 1)):
            self._insist("RequestReady", only_from=None if planted("timer-runs-on") else "Reserved")

    def _replay_ready(self) -> None:
        if any(state(server) == "Allocated" for server in self._versions()):
            self._insist("RequestReady")

    def _check_health(self) -> None:
        self._probed.wait()
        health = next(self._versions())["spec"]["health"]
        periods = health["failureThreshold"] + (-0.9 if planted("fails-health-early") else 0.5)
        while self._pinged.wait(health["periodSeconds"] * periods):
            self._pinged.clear()
        self._insist("Unhealthy")

    def _insist(self, wanted: str, only_from: str | None = None, seconds: int = 0) -> None:
        """For a write that no caller waits for, and so nobody else would repeat."""
        while True:
            with suppress(ApiError):
                return self._enter(wanted, seconds, only_from)
            time.sleep(0.5)

    def _mark(self, metadata: Json) -> Reply:
        if complaints := metadata_complaints(metadata):
            return 400, {"code": 3, "message": complaints[0]}
        self._write(lambda server: {} if planted("sdk-drops-metadata") else {"metadata": metadata})
        return 200, {}

    def _holding(self, group: str, key: str, verb: str | None, body: Json) -> Json:
        def held(server: Json) -> Json:
            part = server["spec" if verb is None and planted("stale-reads") else "status"]
            if key not in part.get(group, {}):
                raise Refusal(f"{key} was not found among the {group}")
            return dict(part[group][key])

        if verb is None:
            return held(self._read())
        result = held(self._write(lambda server: {"status": {group: {key: updated(group, verb, held(server), body)}}}))
        if "countDiff" in body and planted("stores-one-too-many"):
            self._write(lambda server: {"status": {group: {key: {"count": held(server)["count"] + 1}}}})
        return result

    def _read(self) -> Json:
        return self._api.request("GET", f"{self._collection}/{self._name}")

    def _write(self, changes_to: Callable[[Json], Json]) -> Json:
        while True:
            server = self._read()
            try:
                return self._api.swap(server, changes) if (changes := changes_to(server)) else server
            except ApiError as error:
                if error.status != 409:
                    raise

    def _versions(self) -> Iterator[Json]:
        """The present version, and each one after it."""
        while True:
            events = self._api.watch(self._collection, f"fieldSelector=metadata.name={self._name}")
            yield from (event["object"] for event in events if event["type"] != "ERROR")
            time.sleep(0.5)


def _for_the_game(server: Json) -> Json:
    metadata, health = server["metadata"], server["spec"]["health"]
    shown = {key: metadata.get(key) for key in ("name", "namespace", "uid", "labels", "annotations")}
    shown |= {"generation": str(metadata["generation"]), "resource_version": metadata["resourceVersion"]}
    for moment in ("creation", "deletion"):
        stamp = metadata.get(f"{moment}Timestamp")
        shown[f"{moment}_timestamp"] = str(int(datetime.fromisoformat(stamp).timestamp()) if stamp else 0)
    if planted("hides-labels"):
        del shown["labels"]
    in_snake_case = {re.sub("[A-Z]", lambda found: f"_{found[0].lower()}", key): each for key, each in health.items()}
    return {"object_meta": shown, "spec": {"health": in_snake_case}, "status": server["status"]}


def start() -> None:
    Sidecar(Api("sdk-server"), os.environ["POD_NAMESPACE"], os.environ["GAMESERVER_NAME"]).start()
