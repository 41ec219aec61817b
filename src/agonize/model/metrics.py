"""What Agones's metrics should say about one namespace."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from agonize.history import events
from agonize.history.events import Completed, Event, GameServerSeen, Invoked, MetricsRead, Seen
from agonize.history.objects import FLEET_LABEL, Fleet, FleetAutoscaler
from agonize.history.releases import minor_release
from agonize.model.view import Model, View

SERVERS = "agones_gameservers_count"
ENTRIES = "agones_gameservers_total"
ALLOCATIONS = "agones_gameservers_allocations_total"
STATE_DURATION = "agones_gameserver_state_duration"
REQUEST_DURATION = "agones_gameserver_allocations_duration_seconds"
NODES = "agones_nodes_count"
_OF_FLEETS = (
    "agones_fleets_replicas_count",
    "agones_fleet_counters",
    "agones_fleet_lists",
    "agones_fleet_rollout_percent",
)
_OF_AUTOSCALERS = "agones_fleet_autoscalers_"
# Labels that the history cannot foretell. Series that differ only in these are added up.
_IGNORED_LABELS = ("namespace", "cluster_name")
# Later releases may clear this counter with the others, as the manual says that they do.
_ALLOCATIONS_NEVER_CLEARED = ((1, 59), (1, 60))
# With more than this, the counters are no longer followed, so that memory stays flat.
_MOST_SERIES = 500
# How much longer than the history's a stay in a state can seem to the controller, whose watch may lag.
_STAY_ERROR = 15.0


class Series(NamedTuple):
    name: str
    labels: tuple[tuple[str, str], ...]

    def __str__(self) -> str:
        return self.name + "{" + ",".join(f'{key}="{value}"' for key, value in self.labels) + "}"


def series(name: str, /, **labels: str) -> Series:
    return Series(name, tuple(sorted(each for each in labels.items() if each[0] not in _IGNORED_LABELS)))


class Expectation(NamedTuple):
    """A series that is missing counts as 0, unless it is `required`. One that must be gone has no `most`."""

    least: float
    most: float | None
    watch: str  # whose objects it follows
    source: Seen | None = None
    required: bool = False
    cumulative: bool = False  # it only ever catches up with the history, so more than `most` is wrong at once

    def allows(self, value: float | None) -> bool:
        if value is None:
            return not self.required and self.least <= 0
        return self.most is not None and self.least <= value <= self.most


class Figure(NamedTuple):
    series: Series
    value: float | None
    expected: Expectation

    def __str__(self) -> str:
        least, most = self.expected.least, self.expected.most
        if most is None:
            wanted = "gone, with its object"
        elif least == most:
            wanted = f"{most:g}"
        else:
            wanted = f"at least {least:g}" if (self.value or 0) < least else f"at most {most:g}"
        return f"{self.series} is {'missing' if self.value is None else f'{self.value:g}'} and should be {wanted}"


class TrueMetrics(Model):
    observes = (GameServerSeen, Invoked, Completed)

    def __init__(self, view: View) -> None:
        super().__init__(view)
        # By Fleet and state: how often servers entered it, how often they left it, and how long they had stayed.
        self._entries: Counter[tuple[str, str]] = Counter()
        self._exits: Counter[tuple[str, str]] = Counter()
        self._stays: dict[tuple[str, str], float] = {}
        self._since: dict[str, float] = {}
        # Of allocations from the Fleet that is named after the namespace, by role and scheduling.
        self._requests: dict[str, Invoked] = {}
        self._granted: dict[tuple[str, str], tuple[int, float]] = {}
        self._lost_count = self._lost_requests = False
        # For each role, the series that the check has reported, until they come right.
        self.reported: dict[str, set[Series]] = {}

    def observe(self, event: Event) -> None:
        if self._lost_count:
            return
        if isinstance(event, GameServerSeen):
            self._see(event)
        elif isinstance(event, Invoked):
            if event.action == "allocate":
                self._requests[event.operation] = event
        elif isinstance(event, Completed) and (request := self._requests.pop(event.operation, None)):
            self._answered(request, event)

    @property
    def counts(self) -> bool:
        """Whether the history has every change that Agones has counted, and Agones has seen each of them."""
        return not self._lost_count and self.view.coverage.unbroken(GameServerSeen.watch) and not any(self.view.faults)

    def figures(self, reading: MetricsRead) -> list[Figure]:
        """Each series that can be judged, with what it is and should be."""
        values: dict[Series, float] = {}
        for sample in reading.samples:
            key = series(sample.name, **sample.labels)
            values[key] = values.get(key, 0) + sample.value
        expected = dict(self._of_controller() if reading.role == "controller" else self._of_allocator(reading.role))
        if not any(key.name == NODES for key in values):  # an existing cluster's are not recorded
            expected.pop(series(NODES, empty="false"), None)
        for key in values.keys() - expected.keys():
            if surplus := self._of_surplus(key):
                expected[key] = surplus
        return [Figure(key, values.get(key), each) for key, each in sorted(expected.items())]

    def _see(self, event: GameServerSeen) -> None:
        server, before = event.object, self.view.before(event)
        uid = server.metadata.uid
        if before is None:
            self._since[uid] = event.time
            self._lost_count = event.change != "added"
        elif (old := before.object.status.state) != server.status.state:
            fleet = server.metadata.labels.get(FLEET_LABEL) or "none"
            self._entries[fleet, server.status.state] += 1
            self._exits[fleet, old] += 1
            self._stays[fleet, old] = self._stays.get((fleet, old), 0) + event.time - self._since[uid] + _STAY_ERROR
            self._since[uid] = event.time
            self._lost_count = len(self._entries) > _MOST_SERIES
        if event.change != "modified" and event.gone:
            self._since.pop(uid, None)

    def _answered(self, request: Invoked, answer: Completed) -> None:
        labels = (answer.result.get("metadata") or {}).get("labels") or {}
        if answer.outcome == "unknown" or request.request.get("multiClusterSetting"):
            self._lost_requests = True
        elif answer.outcome == "ok" and labels.get(FLEET_LABEL) == self.view.coverage.header.namespace:
            role = "extensions" if request.route == "kubernetes" else "allocator"
            key = role, request.request.get("scheduling") or "Packed"
            count, seconds = self._granted.get(key, (0, 0.0))
            self._granted[key] = count + 1, seconds + answer.time - request.time

    def _of_controller(self) -> Iterator[tuple[Series, Expectation]]:
        view, watch = self.view, GameServerSeen.watch
        groups: dict[tuple[str, str], list[GameServerSeen]] = {}
        for seen in view.servers.values():
            fleet = seen.object.metadata.labels.get(FLEET_LABEL) or "none"
            groups.setdefault((fleet, seen.object.status.state), []).append(seen)
        for (fleet, state), group in groups.items():
            yield series(SERVERS, fleet_name=fleet, type=state), Expectation(len(group), len(group), watch, group[-1])
        # Other namespaces have servers too, so only a least number is known.
        placed = (each.object for each in view.servers.values() if view.pod_of(each.object))
        if nodes := {each.status.node_name for each in placed} - {""}:
            yield series(NODES, empty="false"), Expectation(len(nodes), math.inf, watch)
        for fleet_seen in view.fleets.values():
            yield from _exactly(_of_fleet(fleet_seen.object), fleet_seen)
        for autoscaler in view.autoscalers.values():
            yield from _exactly(_of_autoscaler(autoscaler.object), autoscaler)
        if self.counts:
            yield from self._counters()

    def _counters(self) -> Iterator[tuple[Series, Expectation]]:
        """The deletion of any Fleet in the cluster sets most of them back to nothing."""
        release = minor_release(self.view.coverage.header.system.get("version", ""))
        for (fleet, state), count in self._entries.items():
            yield series(ENTRIES, fleet_name=fleet, type=state), _up_to(count)
            if state == "Allocated":
                least = count if release in _ALLOCATIONS_NEVER_CLEARED else 0
                yield series(ALLOCATIONS, fleet_name=fleet), _up_to(count, least)
        for (fleet, state), count in self._exits.items():
            yield series(f"{STATE_DURATION}_count", fleet_name=fleet, type=state), _up_to(count)
            yield series(f"{STATE_DURATION}_sum", fleet_name=fleet, type=state), _up_to(self._stays[fleet, state])

    def _of_allocator(self, role: str) -> Iterator[tuple[Series, Expectation]]:
        if not self._counts_requests():
            return
        labels = {"fleet_name": self.view.coverage.header.namespace, "status": "Allocated", "is_multicluster": "false"}
        for (served_by, scheduling), (count, seconds) in self._granted.items():
            if served_by == role:
                labels["scheduling_strategy"] = scheduling
                yield series(f"{REQUEST_DURATION}_count", **labels), _up_to(count, count)
                yield series(f"{REQUEST_DURATION}_sum", **labels), _up_to(seconds + count * 0.01, 1e-6)

    def _counts_requests(self) -> bool:
        through_processor = self.view.coverage.header.gates.get("ProcessorAllocator")
        return self.counts and not (self._lost_requests or self._requests or through_processor)

    def _of_surplus(self, key: Series) -> Expectation | None:
        """A series that nothing in the history calls for. One of an object that exists is left as it last was."""
        labels = dict(key.labels)
        if key.name == SERVERS:
            return Expectation(0, 0, GameServerSeen.watch)
        if key.name in _OF_FLEETS:
            there = any(each.object.metadata.name == labels.get("name") for each in self.view.fleets.values())
            return None if there else Expectation(0, None, events.FleetSeen.watch)
        if key.name.startswith(_OF_AUTOSCALERS):
            there = any(
                each.object.metadata.name == labels.get("name")
                and each.object.spec.get("fleetName") == labels.get("fleet_name")
                for each in self.view.autoscalers.values()
            )
            return None if there else Expectation(0, None, events.FleetAutoscalerSeen.watch)
        if key.name.startswith(REQUEST_DURATION):
            return _up_to(0) if self._counts_requests() else None
        return _up_to(0) if self.counts and key.name.startswith((ENTRIES, ALLOCATIONS, STATE_DURATION)) else None


def _exactly(gauges: Iterator[tuple[Series, int]], owner: Seen) -> Iterator[tuple[Series, Expectation]]:
    if not owner.object.terminating:
        yield from ((key, Expectation(value, value, owner.watch, owner, required=True)) for key, value in gauges)


def _up_to(most: float, least: float = 0) -> Expectation:
    return Expectation(least, most, GameServerSeen.watch, cumulative=True)


def _of_fleet(fleet: Fleet) -> Iterator[tuple[Series, int]]:
    name, status = fleet.metadata.name, fleet.status
    replicas = {
        "total": status.replicas,
        "desired": fleet.spec.replicas,
        "ready": status.ready_replicas,
        "reserved": status.reserved_replicas,
        "allocated": status.allocated_replicas,
    }
    yield from ((series("agones_fleets_replicas_count", name=name, type=kind), n) for kind, n in replicas.items())
    for label, sums in (("counter", status.counters), ("list", status.lists)):
        for key, each in (sums or {}).items():
            figures = {
                "total_count": each.count,
                "total_capacity": each.capacity,
                "allocated_count": each.allocated_count,
                "allocated_capacity": each.allocated_capacity,
            }
            for kind, value in figures.items():
                yield series(f"agones_fleet_{label}s", name=name, type=kind, **{label: key}), value


def _of_autoscaler(autoscaler: FleetAutoscaler) -> Iterator[tuple[Series, int]]:
    def gauge(ending: str, **more: str) -> Series:
        fleet = str(autoscaler.spec.get("fleetName"))
        return series(_OF_AUTOSCALERS + ending, name=autoscaler.metadata.name, fleet_name=fleet, **more)

    status = autoscaler.status
    yield gauge("current_replicas_count"), status.get("currentReplicas", 0)
    yield gauge("desired_replicas_count"), status.get("desiredReplicas", 0)
    yield gauge("able_to_scale"), int(status.get("ableToScale", False))
    yield gauge("limited"), int(status.get("scalingLimited", False))
    if buffer := autoscaler.spec.get("policy", {}).get("buffer"):
        yield gauge("buffer_limits", type="min"), buffer.get("minReplicas", 0)
        yield gauge("buffer_limits", type="max"), buffer.get("maxReplicas", 0)
        size = buffer.get("bufferSize", 0)
        if not isinstance(size, str):
            yield gauge("buffer_size", type="count"), size
        elif size.endswith("%"):
            yield gauge("buffer_size", type="percentage"), int(size[:-1])
