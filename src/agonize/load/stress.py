"""The `stress` fixture."""

import itertools
import random
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

from agonize.cluster.endpoint import Endpoint, Route
from agonize.cluster.progress import Progress
from agonize.history import objects
from agonize.history.events import (
    Broken,
    FleetAutoscalerSeen,
    FleetSeen,
    GameServerSeen,
    GameServerSetSeen,
    PodSeen,
)
from agonize.history.standin import caveat_for
from agonize.install.installation import Installation
from agonize.load.arrivals import MAX_RATE, Arrivals
from agonize.load.endpoints import allocator_endpoint, kubernetes_endpoint
from agonize.load.generator import Crew
from agonize.load.handle import Load, RunningLoad
from agonize.load.matches import Afterwards, MatchPlan
from agonize.load.options import local_workers, profile_of, soak_seconds
from agonize.load.programs import WorkCount, footprint
from agonize.measure.allocations import AllocationMeter
from agonize.measure.figures import Durations, Figures, as_measurements
from agonize.measure.scaling import ScalingMeter
from agonize.measure.spread import SEARCH_PRECISION
from agonize.model.states import IN_SERVICE
from agonize.report.fortio import write_fortio
from agonize.report.terminal import every
from agonize.scenario.allocation import narrowed
from agonize.scenario.fleet import Fleet
from agonize.scenario.workspace import Workspace
from agonize.settings import Settings

__tracebackhide__ = True

_SCALED = (GameServerSeen, GameServerSetSeen, FleetSeen)
_CONNECTIONS = 2000
_LEFTOVER_PATIENCE = 45.0
_LOWEST_RATE = 1.0
_TICK, _TICK_A_LEVEL = 10.0, 0.3  # a line of progress counts every server
_LAST_ANSWERS = 3.0


class Stress:
    """Loads and measures the test's namespace."""

    def __init__(
        self,
        workspace: Workspace,
        installation: Installation,
        settings: Settings,
        test: str,
        logs: Path,
        progress: Progress,
        is_alone: bool = False,
    ) -> None:
        """Only for a test that `is_alone` is all that Agones does its own doing, and counted."""
        self._is_alone = is_alone
        self.level = settings.level
        self.soak_seconds = soak_seconds(settings)
        self.profile = profile_of(settings)
        self._workspace, self._installation, self._settings, self._logs = workspace, installation, settings, logs
        self._test = test.rpartition("::")[2].removeprefix("test_").removesuffix("]")
        self._random = random.Random(f"{settings.seed} {test}")
        self._numbers = itertools.count(1)
        self._endpoint = cache(self._find_endpoint)
        self._loads: dict[RunningLoad, str] = {}  # with what the progress line calls each
        self._phases: list[str] = []
        self._nodes = "simulated" if workspace.simulated else "real"
        progress.note(f"\n{test}, on {self._nodes} nodes")
        pause = max(_TICK, self.level * _TICK_A_LEVEL)
        workspace.activities.enter_context(every(pause, partial(self._tick, progress, time.monotonic())))

    @contextmanager
    def phase(self, name: str) -> Iterator[Figures]:
        """Measure how the Fleets scale during the block. What it yields is filled when the block ends."""
        recorder, figures = self._workspace.recorder, Figures()
        with ExitStack() as held:
            work = self._count_work()
            with recorder.changed:
                began = recorder.now()
                meter = ScalingMeter(began, self._present(*(kind.watch for kind in _SCALED)))
                held.enter_context(recorder.listening(meter.observe))
            self._phases.append(name)
            held.callback(self._phases.remove, name)
            yield figures
            recorder.catch_up(*_SCALED)
        end = recorder.now()
        done = work()
        figures |= meter.figures(end) | done
        self._measured(name, figures)
        self._export(f"fleet_{meter.largest_fleet(end)}_{name}", meter.convergence(end), end - began, resolution=1)

    def load(
        self,
        fleet: Fleet | None,
        arrivals: Arrivals,
        *,
        name: str | None = "allocation",
        route: Route = "kubernetes",
        spec: dict[str, Any] | None = None,
        match_length: float | None = None,
        then: Afterwards = "ready",
        connections: int = _CONNECTIONS,
    ) -> Load:
        """Start allocating in the background. After `match_length` seconds each server goes `then`."""
        plan = MatchPlan(match_length or 0, then)
        spec = narrowed(spec or {}, fleet)
        return self.play(arrivals, spec, None if match_length is None else plan, name, route, connections)

    def play(
        self,
        arrivals: Arrivals,
        spec: dict[str, Any],
        plan: MatchPlan | None,
        name: str | None = None,
        route: Route = "kubernetes",
        connections: int = _CONNECTIONS,
    ) -> Load:
        endpoint = self._endpoint(route)
        work = self._count_work() if name else Figures
        run = RunningLoad(self._workspace, next(self._numbers), spec, plan)
        crew = Crew(local_workers(self._settings), self._settings.remote_workers, self._workspace.cluster.inside)
        self._loads[run] = name or "load"
        run.dispatcher.start(endpoint, arrivals, random.Random(self._random.random()), crew, connections, self._logs)
        return Load(run, partial(self._publish, name, run.meter), work)

    def search(
        self,
        fleet: Fleet,
        *,
        p99: float,
        failure_rate: float,
        name: str = "search",
        route: Route = "kubernetes",
        first: float = 20,
        limit: float = MAX_RATE,
        seconds: float = 5,
    ) -> float:
        """The highest rate at which p99 and the percentage of requests that get no server stay within these."""
        steps = []

        def holds(rate: float) -> bool:
            run = self.load(fleet, Arrivals.constant(rate, seconds), name=None, route=route, match_length=0)._run
            figures = run.finish()
            fleet.ready()
            failures, latency = figures["failure_rate"], figures["p99"]
            steps.append(f"{rate:g}/s: p99 {latency:.2f} s, {failures:.0f}% failed")
            steps[-1] += f", {figures['exhausted']:g} for want of a server" * bool(figures["exhausted"])
            if failures > failure_rate or run.meter.service_time.percentile(99) > p99:
                return False  # even without the generator's own delay
            run.require_kept_up()
            return latency <= p99

        found = highest_rate(holds, first, limit)
        self._measured(name, {"highest_rate": found})
        self._workspace.findings.notices.append(f"{name} tried {'; '.join(steps)}")
        return found

    def soak(self, churn: Callable[[], object], *, name: str = "soak") -> Figures:
        """Repeat `churn`, which should undo what it does, for `soak_seconds`, and measure what grows."""
        self._phases.append(f"{name}, warming up")
        at_first = len(self._churned())
        churn()  # caches and connections that fill once are no growth
        before, deadline = footprint(self._workspace), time.monotonic() + self.soak_seconds
        for number in itertools.count(1):
            self._phases[-1] = f"{name}, round {number}"
            churn()
            if time.monotonic() >= deadline:
                break
        self._phases.pop()
        self._workspace.recorder.catch_up()
        self._workspace.recorder.wait_for(lambda: len(self._churned()) <= at_first, _LEFTOVER_PATIENCE)
        after = footprint(self._workspace)
        figures = {key: after[key] - before[key] for key in before if key in after}
        figures["leftovers"] = max(0, len(self._churned()) - at_first)
        self._measured(name, figures)
        return figures

    def wind_down(self) -> None:
        """Let the loads that the test left running have their answers, so that none is of unknown outcome."""
        for run in self._loads:
            run.dispatcher.stop()
        for run in self._loads:
            if run.dispatcher.wait(_LAST_ANSWERS) and run.dispatcher.trouble and not run.was_awaited:
                self._workspace.recorder.record(Broken(f"a load broke off: {run.dispatcher.trouble}"))

    def _count_work(self) -> Callable[[], Figures]:
        """What it returns gives the work that has been done from now on."""
        if not self._is_alone:
            return Figures
        count = WorkCount(self._workspace)
        self._workspace.activities.callback(count.close)
        return count.figures

    def _find_endpoint(self, route: Route) -> Endpoint:
        if route == "kubernetes":
            return kubernetes_endpoint(self._workspace)
        return allocator_endpoint(self._workspace, self._installation.rendering, route, self._settings.allocator)

    def _present(self, *watches: str) -> list[objects.Object]:
        with self._workspace.recorder.changed:
            return [each.view for watch in watches for each in self._workspace.world.present(watch, objects.Object)]

    def _churned(self) -> list[objects.Object]:
        return self._present(*(kind.watch for kind in (*_SCALED, PodSeen)), FleetAutoscalerSeen.watch)

    def _tick(self, progress: Progress, began: float) -> None:
        """A line on how the test is getting on."""
        with self._workspace.recorder.changed:
            running = ((run.meter, name) for run, name in list(self._loads.items()) if not run.dispatcher.over)
            answers = [f"{name}: {len(meter.latency)} answers" for meter, name in running]
            parts = [_servers_by_state(self._workspace), *self._phases, *answers]
        progress.note(f"  {time.monotonic() - began:4.0f} s  {'; '.join(parts)}")

    def _publish(self, name: str | None, meter: AllocationMeter, figures: Figures) -> None:
        if name is None:
            return
        self._measured(name, figures)
        self._export(f"{self._test}_{name}", meter.latency, meter.seconds, resolution=0.001)
        for words, count in meter.codes.most_common(3):
            self._workspace.findings.notices.append(f"{count} requests of {name} ended with {words}")

    def _measured(self, name: str, figures: Figures) -> None:
        self._workspace.findings.measurements += as_measurements(name, figures)

    def _export(self, name: str, times: Durations, seconds: float, resolution: float) -> None:
        if self._settings.perf_output and times:
            system = self._installation.system
            remark = f"({self._nodes} nodes) {caveat_for(system) or ''}"
            folder, name = Path(self._settings.perf_output), f"stress_{self.level}_{name}"
            write_fortio(folder, name, system["version"], remark.strip(), times, seconds, resolution)


def highest_rate(holds: Callable[[float], bool], first: float, limit: float = MAX_RATE) -> float:
    """Double until it fails, then halve the gap to within a fifth. Zero if not even one request a second holds."""
    good, bad, rate = 0.0, None, min(first, limit)
    while True:
        good, bad = (rate, bad) if holds(rate) else (good, rate)
        if bad is None:
            if rate >= limit:
                return good
            rate = min(2 * rate, limit)
        elif bad - good <= SEARCH_PRECISION * bad or bad <= _LOWEST_RATE:
            return good
        else:
            rate = max((good + bad) / 2, _LOWEST_RATE)


def _servers_by_state(workspace: Workspace) -> str:
    world = workspace.world
    wanted = sum(each.view.spec.replicas for each in world.present(FleetSeen.watch, objects.Fleet))
    states = Counter(
        "going" if not server.live else server.status.state if server.status.state in IN_SERVICE else "starting"
        for server in (each.view for each in world.servers())
    )
    return ", ".join([f"{wanted} servers wanted", *(f"{count} {state}" for state, count in sorted(states.items()))])
