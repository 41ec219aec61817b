"""Listing and watching one kind, for as long as it takes and with no version silently lost."""

import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import msgspec

from agonize.cluster.kube import (
    EVENTS,
    FLEET_AUTOSCALERS,
    FLEETS,
    GAME_SERVER_SETS,
    GAME_SERVERS,
    PODS,
    TRY_LATER,
    ApiError,
    Home,
    Json,
    Kube,
    Stream,
)
from agonize.cluster.simulated.nodes import SIMULATED_LABEL
from agonize.history import events
from agonize.history.objects import GAME_SERVER_LABEL

# How long the API server may be away before the watch gives up.
OUTAGE_LIMIT = 60.0
_RECONNECT_PAUSE = 0.1
_GONE = 410
# A stream is busy once it has brought so many lines without a second's silence.
_BUSY_LINES = 200
_BATCH_SECONDS, _BATCH_A_SERVER, _LONGEST_BATCH = 0.04, 0.0001, 1.0
_FROM_A_BUFFER = 0.0003
_FATAL = (400, 401, 403, 404)
# On a Pod of our own game, it names the container whose log holds the SDK calls.
GAME_CONTAINER_LABEL = "agonize.dev/game-container"
_KINDS = {
    events.GameServerSeen.watch: GAME_SERVERS,
    events.GameServerSetSeen.watch: GAME_SERVER_SETS,
    events.FleetSeen.watch: FLEETS,
    events.FleetAutoscalerSeen.watch: FLEET_AUTOSCALERS,
    events.PodSeen.watch: PODS,
    events.KubernetesEventSeen.watch: EVENTS,
}


@dataclass(frozen=True)
class WatchSource:
    watch: str  # its name in the history
    path: str
    label_selector: str = ""
    # The server is asked to close the watch this often, so a longer silence means a dead connection.
    renew_every: int = 120
    # If any, only these are recorded. A watch for each would have no common order.
    namespaces: Collection[str] = ()
    batch_seconds: float = _BATCH_SECONDS  # for how long the lines of a busy stream gather

    def covers(self, namespace: str) -> bool:
        return not self.namespaces or namespace in self.namespaces


class _Version(msgspec.Struct, rename="camel", gc=False):
    resource_version: str
    uid: str = ""
    namespace: str = ""


class _Versioned(msgspec.Struct, gc=False):
    metadata: _Version


class _Versions(msgspec.Struct):
    """A list, with no more of each object than its version."""

    metadata: _Version
    items: list[_Versioned]


class Sink(Protocol):
    def listed(self, watch: str, objects: list[Json], gap: str | None) -> None: ...

    def changed_object(self, watch: str, change: str, found: Json) -> None: ...

    def reconnected(self, watch: str) -> None: ...


class Watch:
    def __init__(self, kube: Kube, source: WatchSource, sink: Sink) -> None:
        self.source = source
        self._kube = kube
        self._sink = sink
        self._version = ""
        self._stopped = threading.Event()
        self._stream: Stream | None = None
        self._failing_since: float | None = None
        self._was_cut_off = False

    def versions_now(self) -> tuple[dict[str, int], int]:
        """The version of each object, by UID, and that of the list."""
        encoded = self._kube.read("GET", self.source.path, labelSelector=self.source.label_selector)
        listing = msgspec.json.decode(encoded, type=_Versions)
        wanted = (each.metadata for each in listing.items if self.source.covers(each.metadata.namespace))
        return {each.uid: int(each.resource_version) for each in wanted}, int(listing.metadata.resource_version)

    def relist(self, gap: str | None = None) -> None:
        listing = self._kube.get(self.source.path, labelSelector=self.source.label_selector)
        self._sink.listed(self.source.watch, list(filter(self._wanted, listing["items"])), gap)
        self._version = listing["metadata"]["resourceVersion"]

    def follow(self) -> None:
        """Deliver every change since the list, until stopped. Raises if it cannot go on."""
        step: Callable[[], None] = self._read_until_closed
        while not self._stopped.is_set():
            began, pause = time.monotonic(), _RECONNECT_PAUSE
            try:
                step()
                step, self._failing_since = self._read_until_closed, None
            except ApiError as error:
                now, self._was_cut_off = time.monotonic(), error.status != _GONE
                # A watch that stood for a while before it broke begins a new outage. One that was put off never stood.
                stood = now - began > OUTAGE_LIMIT and error.status != TRY_LATER
                if is_first := self._failing_since is None or stood:
                    self._failing_since = now
                assert self._failing_since is not None
                if error.status == _GONE:
                    step = partial(self.relist, gap=error.message)
                # An API server that is starting refuses everybody until it has read the roles and the kinds.
                elif (is_first and error.status in _FATAL) or now - self._failing_since > OUTAGE_LIMIT:
                    raise
                pause = max(pause, min(error.retry_after, OUTAGE_LIMIT))
            self._stopped.wait(pause)

    def stop(self) -> None:
        self._stopped.set()
        if self._stream:
            self._stream.interrupt()

    def _wanted(self, found: Json) -> bool:
        return self.source.covers(found["metadata"].get("namespace", ""))

    def _read_until_closed(self) -> None:
        self._stream = self._kube.stream(
            self.source.path,
            silence_limit=self.source.renew_every + 15,
            watch="true",
            resourceVersion=self._version,
            allowWatchBookmarks="true",
            timeoutSeconds=self.source.renew_every,
            labelSelector=self.source.label_selector,
        )
        if self._stopped.is_set():
            self._stream.interrupt()
        for line in _in_batches(self._stream, self.source.batch_seconds):
            notice = msgspec.json.decode(line)
            change, found = notice["type"].lower(), notice["object"]
            if change == "error":
                raise ApiError(found["code"], found["message"], found.get("details", {}).get("retryAfterSeconds", 0))
            self._failing_since = None
            if self._was_cut_off:
                self._was_cut_off = False
                self._sink.reconnected(self.source.watch)
            if change != "bookmark" and self._wanted(found):
                self._sink.changed_object(self.source.watch, change, found)
            self._version = found["metadata"]["resourceVersion"]


def _in_batches(stream: Stream, seconds: float) -> Iterator[bytes]:
    """Waking for each line of a busy stream costs more than recording it, so let some gather."""
    streak, asked = 0, time.monotonic()
    for line in stream:
        waited = time.monotonic() - asked
        yield line
        streak = streak + 1 if waited < 1 else 0
        if streak > _BUSY_LINES and waited > _FROM_A_BUFFER and stream.drained:
            time.sleep(seconds)
        asked = time.monotonic()


def run_sources(home: Home, whole_cluster: bool) -> list[WatchSource]:
    """Host ports and Agones's own health are shared between tests. Other people's Pods stay out of the record.

    So do simulated ones: their nodes are one test's own, and its history has them.
    """
    selector = f"{GAME_SERVER_LABEL},{f'!{SIMULATED_LABEL}' if whole_cluster else GAME_CONTAINER_LABEL}"
    return [WatchSource(events.PodSeen.watch, PODS.path(), selector), _agones_itself(home)]


def namespace_sources(namespace: str, home: Home, servers: int = 0) -> list[WatchSource]:
    """With thousands of `servers`, what is measured takes minutes, so the watches can wake less often."""
    batch = min(max(_BATCH_SECONDS, servers * _BATCH_A_SERVER), _LONGEST_BATCH)
    own = (WatchSource(watch, kind.path(namespace), batch_seconds=batch) for watch, kind in _KINDS.items())
    return [*own, _agones_itself(home)]


def cluster_sources(namespaces: Sequence[str], home: Home) -> list[WatchSource]:
    """Of these namespaces, or of all if none is named."""
    selectors = {events.PodSeen.watch: GAME_SERVER_LABEL}
    sources = [
        WatchSource(watch, kind.path(), selectors.get(watch, ""), namespaces=namespaces)
        for watch, kind in _KINDS.items()
    ]
    return [*sources, _agones_itself(home)]


def _agones_itself(home: Home) -> WatchSource:
    return WatchSource(events.SystemPodSeen.watch, PODS.path(home.namespace), home.selector)
