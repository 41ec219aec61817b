"""Upgrading Agones in place, and rolling that back, while matches go on and others start and end."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from agonize.errors import BadInput, Inconclusive, Unavailable
from agonize.faults.base import Effect, NotYet, keep_trying
from agonize.faults.chaos import Chaos
from agonize.faults.nodes import ClusterFault
from agonize.faults.targets import component_in
from agonize.history import objects
from agonize.history.events import Victim
from agonize.history.objects import SIDECAR_CONTAINER
from agonize.install.deployed import tag_of
from agonize.install.readiness import unready_component
from agonize.load.arrivals import Arrivals
from agonize.measure.figures import Figures
from agonize.model.states import IN_SERVICE
from agonize.rehearse.answers import seconds
from agonize.rehearse.outages import Probe, Probes, downtime, probing
from agonize.rehearse.period import MeasuredPeriod
from agonize.rehearse.traffic import Traffic
from agonize.report.words import counted, one_line
from agonize.scenario.agones import Agones
from agonize.scenario.game import takes_commands
from agonize.scenario.server import GameServer
from agonize.scenario.workspace import WAIT_LIMIT, Refused, WaitFailed

__tracebackhide__ = True

_LONGEST_LOAD = 3600.0  # it is stopped when the last step ends
_MOST_LASTING = 10
_WRITE_LIMIT = 30.0


class HelmChange(ClusterFault):
    """Helm replaces Agones while it works. The checks take that for a graceful removal of all its Pods."""

    action, effects = "upgrade", (Effect.REMOVE,)
    lasts = False

    def __init__(self, name: str, change: Callable[[], str]) -> None:
        """`change` runs Helm, and returns what shows that it did its part."""
        self.name = name
        self._change = change
        self._done = ""

    def choose(self) -> list[Victim]:
        pods = [each for each in self.site.pods() if each.view.role]
        return [component_in(each, each.view.role).victim for each in pods]

    def inject(self) -> None:
        try:
            self._done = self._change()
        except Unavailable as error:
            raise NotYet(str(error)) from None

    def proof(self) -> str:
        return self._done

    def recovered(self) -> None:
        if unready := unready_component(self.site.kube, self.site.home):
            raise NotYet(unready)
        super().recovered()


class HelmStep(NamedTuple):
    name: str  # "upgrade" or "rollback"
    title: str
    change: Callable[[], str]


class Upgrade:
    def __init__(self, traffic: Traffic, agones: Agones, chaos: Chaos, probe_namespace: str) -> None:
        self._traffic, self._studio, self._workspace = traffic, traffic.studio, traffic.studio.workspace
        self._agones, self._chaos, self._probe_namespace = agones, chaos, probe_namespace
        self._lasting: list[GameServer] = []  # matches that outlast every step
        self._earlier: set[str] = set()  # the servers that there were when the last step ended
        self._turnover = 0.0  # the longest that the load leaves the Fleet without need of a new server

    def rehearse(self, steps: list[HelmStep], rate: float | None) -> Figures:
        studio, match_length = self._studio, self._traffic.match_length
        studio.start()
        if (size := studio.size()) < 2:
            raise BadInput("An upgrade takes a Fleet of two servers or more. Give --replicas.")
        lasting = min(max(1, size // 4), _MOST_LASTING)
        self._lasting = [self._agones.allocate(spec=studio.of_a_ready_server).server for _ in range(lasting)]
        studio.autoscale()
        rate = rate or (size - lasting) / 2 / match_length
        arrivals, self._turnover = Arrivals.constant(rate, _LONGEST_LOAD + 2 * match_length), 1 / rate + match_length
        load = self._traffic.start(arrivals)

        figures: Figures = {}
        for step in steps:
            figures |= {f"{step.name}.{name}": value for name, value in self._take(step).items()}
            if step is not steps[-1] and size > lasting + 2:
                self._begin_a_match_on_a_new_sidecar(match_length)
        self._traffic.finish(load.stop())
        self._workspace.findings.answers += studio.troubles()
        if doubt := next(self._traffic.doubts(), None):
            raise Inconclusive(doubt)
        return figures

    def _take(self, step: HelmStep) -> Figures:
        with probing(self._workspace.kube, self._probe_namespace) as probes:
            _wait_until_working(probes, "before")
            for probe in probes:
                probe.tries.clear()
            period = MeasuredPeriod(self._traffic)
            try:
                self._chaos.inject(HelmChange(f"helm-{step.name}", step.change)).heal()
                took = period.seconds
                _wait_until_working(probes, "after")
            except Inconclusive as error:
                raise WaitFailed(f"{step.title} did not finish. {error}") from None
            self._wait_for_a_new_server(step)
        broken, sidecars = self._try_sidecars(step)
        period.end()
        period.tally()
        creating, allocating = downtime(probes.creating.tries), downtime(probes.allocating.tries)
        period.figures |= {"took": took, "create_outage": creating, "allocate_outage": allocating}
        outages = (
            _outage_in_words("Creating servers", probes.creating),
            _outage_in_words("Allocating", probes.allocating),
        )
        figures = period.publish(
            step.name,
            sidecars,
            first=[f"{step.title} took {seconds(took)}.", *outages],
        )
        if broken:
            raise WaitFailed(f"After the {step.name}, a sidecar from before it does not work: {broken[0]}")
        return figures

    def _wait_for_a_new_server(self, step: HelmStep) -> None:
        studio = self._studio
        earlier = self._earlier = {each.metadata.uid for each in self._workspace.read(studio.servers)}
        if self._traffic.sessions:  # players may keep every server that is in use from ever ending
            self._use_up_a_ready_server()

        def started() -> bool:
            return any(
                each.status.state in IN_SERVICE and each.metadata.uid not in earlier for each in studio.servers()
            )

        in_time, obstacle = studio.wait(started, studio.ready_timeout + self._turnover)
        if not in_time:
            cause = f" The cause is {obstacle}" if obstacle else ""
            raise studio.failure(f"After the {step.name}, no new server became Ready.{cause}", obstacle)

    def _use_up_a_ready_server(self) -> None:
        with suppress(Refused):  # the load took them first
            self._agones.allocate(spec=self._studio.of_a_ready_server).server.delete()

    def _begin_a_match_on_a_new_sidecar(self, match_length: float) -> None:
        def only_new_ones_are_ready() -> bool:
            ready = {each.metadata.uid for each in self._studio.servers() if each.status.state == "Ready"}
            return bool(ready) and ready.isdisjoint(self._earlier)

        if self._workspace.recorder.wait_for(only_new_ones_are_ready, 3 * match_length):
            with suppress(Refused):  # the load took them first
                self._lasting.append(self._agones.allocate(spec=self._studio.of_a_ready_server).server)

    def _try_sidecars(self, step: HelmStep) -> tuple[list[str], str]:
        """Have each game that is still in its match answer a player, and write a label through the SDK."""
        views = {each.metadata.name: each for each in self._workspace.read(self._studio.servers)}
        playing = {each: views[each.name] for each in self._lasting if each.name in views and each.state == "Allocated"}
        if not playing:
            return [], "Old sidecars were not tried, since no match from before is still on."
        if not all(takes_commands(self._workspace, each) for each in playing.values()):
            return [], "Old sidecars were not tried, which takes --game builtin on real nodes."
        broken, working = [], Counter[str]()
        for server, view in playing.items():
            try:
                server.game.set_label("rehearsed", step.name)
                server.shows(labels={"agones.dev/sdk-rehearsed": step.name}, timeout=_WRITE_LIMIT)
                working[self._sidecar_version(view)] += 1
            except (WaitFailed, Refused) as error:
                broken.append(one_line(str(error)))
        tally = " and ".join(f"{counted(count, 'sidecar')} of {version}" for version, count in working.items())
        return broken, f"Old sidecars still work: {tally} stored an SDK write." if working and not broken else ""

    def _sidecar_version(self, server: objects.GameServer) -> str:
        pod = self._workspace.read(lambda: self._workspace.world.pod_of(server))
        containers = [*pod.spec.init_containers, *pod.spec.containers] if pod else []
        return next((tag_of(each.image) for each in containers if each.name == SIDECAR_CONTAINER), "unknown")


def _wait_until_working(probes: Probes, when: str) -> None:
    since = time.monotonic()

    def require() -> None:
        for name, probe in zip(("create", "allocate"), probes, strict=True):
            if not probe.works_since(since):
                raise NotYet(f"Agones could not {name} servers {when} Helm ran: {probe.commonest_failure()}")

    try:
        keep_trying(require, WAIT_LIMIT)
    except NotYet as error:
        raise WaitFailed(f"Gave up {error}") from None


def _outage_in_words(what: str, probe: Probe) -> str:
    if not (down := downtime(probe.tries)):
        return f"{what} was never down."
    return f"{what} was down for {seconds(down)}, mostly because: {one_line(probe.commonest_failure(), 200)}."
