"""The short, fixed workloads that both sides get, and the figures of each that are compared."""

import statistics
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple, get_args

from agonize.cluster.endpoint import Route
from agonize.cluster.kube import Json
from agonize.compare.pace import PACE, collect_garbage, pace_samples
from agonize.errors import Unsupported
from agonize.load.arrivals import Arrivals
from agonize.measure.figures import KINDS, Kind, figure_of
from agonize.run.attempt import Attempt
from agonize.scenario.fleet import Fleet

_SCALED, _ROLLED_OUT = 80, 20
_QUIET, _MOST_QUIET_WAITS = 0.2, 50
# No multiple of the allocator's two batches a second, so that requests fall evenly over its wait.
_STEADY = Arrivals.constant(21, seconds=2)
_BURST = Arrivals.constant(400, seconds=0.5)
_LABELS, _INCREMENTS = 3, 20
_ROUTES: tuple[Route, ...] = get_args(Route)
_NEEDS: dict[Route, set[str]] = {"kubernetes": set(), "grpc": {"allocator", "grpc"}, "rest": {"allocator"}}
# Which of them does the work depends on the route and on the gates, so they count as one.
_ALLOCATORS = ("extensions", "allocator", "processor")
# Less than this is as good as none, and a ratio to it would mean nothing.
_FLOORS = {"failure_rate": 2.0, "conflicts_per_server": 0.5}
_LEAST = 0.001


class Figure(NamedTuple):
    name: str

    @property
    def kind(self) -> Kind:
        return KINDS[figure_of(self.name)]

    @property
    def floor(self) -> float:
        return _FLOORS.get(figure_of(self.name), _LEAST)

    def pace_in(self, measured: Mapping[str, float]) -> float | None:
        """The machine's, while this was measured, if it is a figure that the machine's speed can move."""
        return measured.get(f"{self.name.partition('.')[0]}.{PACE}") if self.kind.unit in ("s", "ms", "/s") else None

    def value_in(self, measured: Mapping[str, float]) -> float | None:
        names = {self.name.replace(".allocators.", f".{role}.") for role in _ALLOCATORS} & measured.keys()
        return sum(measured[name] for name in names) if names else None


@dataclass(frozen=True)
class Workload:
    name: str
    play: Callable[[Attempt], None]
    figure_names: tuple[str, ...]
    simulated: bool = False

    @property
    def figures(self) -> list[Figure]:
        return list(map(Figure, self.figure_names))


def _scaling(attempt: Attempt) -> None:
    fleet = attempt.agones.fleet(replicas=0).ready()
    for name, size in (("scale_up", _SCALED), ("scale_down", 0)):
        with _phase(attempt, name):
            fleet.scale(size).settled()


def _rollout(attempt: Attempt) -> None:
    fleet = attempt.agones.fleet(replicas=_ROLLED_OUT).settled()
    with _phase(attempt, "rollout"):
        fleet.roll_out(labels={"version": "2"}).settled()


def _allocation(attempt: Attempt) -> None:
    routes = [each for each in _ROUTES if _NEEDS[each] <= set(attempt.installation.capabilities)]
    fleet = _podless_fleet(attempt, len(routes) * _size_for(_STEADY))
    for route in routes:
        _load(attempt, route, fleet, _STEADY, route)


def _burst(attempt: Attempt) -> None:
    if not _NEEDS["grpc"] <= set(attempt.installation.capabilities):
        raise Unsupported("it needs the allocator service over gRPC")
    _load(attempt, "burst", _podless_fleet(attempt, _size_for(_BURST)), _BURST, "grpc")


def _sessions(attempt: Attempt) -> None:
    _require_counters(attempt)
    counters = {"sessions": {"count": 0, "capacity": 4}}
    fleet = attempt.agones.fleet(replicas=20, counters=counters, development="127.0.1.1").ready()
    has_room = {"counters": {"sessions": {"minAvailable": 1}}}
    spec = {
        "selectors": [{"gameServerState": "Allocated", **has_room}, {"gameServerState": "Ready", **has_room}],
        "priorities": [{"type": "Counter", "key": "sessions", "order": "Ascending"}],
        "counters": {"sessions": {"action": "Increment", "amount": 1}},
    }
    _load(attempt, "sessions", fleet, Arrivals.constant(11, seconds=2), "kubernetes", spec)


def _sdk(attempt: Attempt) -> None:
    _require_counters(attempt)
    agones, times = attempt.agones, []
    server = agones.server(counters={"rooms": {"count": 0, "capacity": _INCREMENTS}}).ready()
    collect_garbage(attempt.workspace.kube)
    with attempt.stress.phase("labels"):
        for number in map(str, range(_LABELS)):
            began = time.monotonic()
            server.game.set_label("round", number)
            server.shows(labels={"agones.dev/sdk-round": number})
            times.append(time.monotonic() - began)
    agones.measure("labels.p50", statistics.median(times), "s")
    collect_garbage(attempt.workspace.kube)
    with attempt.stress.phase("counter"):
        began = time.monotonic()
        server.game.calls(("PATCH", "/v1beta1/counters/rooms", {"countDiff": 1}), times=_INCREMENTS)
        server.shows(status={"counters": {"rooms": {"count": _INCREMENTS}}})
        agones.measure("counter.took", time.monotonic() - began, "s")


@contextmanager
def _phase(attempt: Attempt, name: str) -> Iterator[None]:
    collect_garbage(attempt.workspace.kube)
    with attempt.stress.phase(name):
        with _paced(attempt, name):
            yield
        # The controller writes its Events one at a time, long after what they tell of, and they count as its work.
        view = attempt.workspace.recorder.judge.view
        for _ in range(_MOST_QUIET_WAITS):
            seen = view.events
            time.sleep(_QUIET)
            if view.events == seen:
                break


def _load(
    attempt: Attempt, name: str, fleet: Fleet, arrivals: Arrivals, route: Route, spec: Json | None = None
) -> None:
    collect_garbage(attempt.workspace.kube)
    load = attempt.stress.load(fleet, arrivals, name=name, route=route, spec=spec)
    with _paced(attempt, name):
        load.result()


@contextmanager
def _paced(attempt: Attempt, name: str) -> Iterator[None]:
    with pace_samples() as samples:
        yield
    attempt.agones.measure(f"{name}.{PACE}", statistics.median(samples), "s")


def _podless_fleet(attempt: Attempt, size: int) -> Fleet:
    """Development servers are allocated like any other, and take a third of the time to make."""
    return attempt.agones.fleet(replicas=size, development="127.0.1.1").ready()


def _size_for(arrivals: Arrivals) -> int:
    return round(arrivals.peak_rate * arrivals.seconds)


def _require_counters(attempt: Attempt) -> None:
    if not attempt.installation.gates.get("CountsAndLists"):
        raise Unsupported("it needs the gate CountsAndLists")


def _of(part: str, *figures: str) -> tuple[str, ...]:
    return tuple(f"{part}.{each}" for each in figures)


_OF_A_LOAD = ("p50", "p99", "failure_rate", "allocators.api_requests_per_allocation")
_OF_NEW_SERVERS = (
    "converge",
    "stored_writes_per_server",
    "controller.api_writes_per_server",
    "controller.cpu_per_server",
)

WORKLOADS = (
    Workload(
        "scaling",
        _scaling,
        _of("scale_up", *_OF_NEW_SERVERS, "controller.conflicts_per_server", "controller.peak_memory")
        + _of("scale_up", "extensions.cpu_per_server")
        + _of("scale_down", "converge", "controller.api_writes", "controller.cpu"),
        simulated=True,
    ),
    Workload("rollout", _rollout, _of("rollout", *_OF_NEW_SERVERS), simulated=True),
    Workload("allocation", _allocation, tuple(name for route in _ROUTES for name in _of(route, *_OF_A_LOAD))),
    Workload(
        "burst",
        _burst,
        _of("burst", "allocation_rate", "failure_rate", "allocators.cpu_per_allocation", "allocators.peak_memory"),
    ),
    Workload("sessions", _sessions, _of("sessions", *_OF_A_LOAD)),
    Workload("sdk", _sdk, _of("labels", "p50", "stored_writes") + _of("counter", "took", "stored_writes")),
)
