"""The `rehearsal` fixture."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal, TypedDict, Unpack

from agonize.cluster.endpoint import Route
from agonize.cluster.kube import FLEETS, SECRETS
from agonize.cluster.simulated.nodes import placement
from agonize.errors import BadInput, Inconclusive, Unsupported
from agonize.history.standin import title_of
from agonize.install.reconcile import roll_back, upgrade_in_place
from agonize.load.arrivals import Arrivals
from agonize.load.matches import Afterwards
from agonize.measure.figures import Figures
from agonize.rehearse.answers import seconds
from agonize.rehearse.documents import Document
from agonize.rehearse.fitting import Fit, fitted, images_of
from agonize.rehearse.fitting.policies import require_schedules
from agonize.rehearse.fitting.requests import room_in, shares_that_fit
from agonize.rehearse.manifests import Files, Manifests, read_manifests, require_rollout
from agonize.rehearse.nodes import rehearse_drain, rehearse_node_loss
from agonize.rehearse.period import MeasuredPeriod
from agonize.rehearse.rollout import rehearse_rollout
from agonize.rehearse.studio_fleet import StudioFleet
from agonize.rehearse.traffic import PlayerOptions, Traffic
from agonize.rehearse.upgrade import HelmStep, Upgrade
from agonize.report.summary import Question
from agonize.report.words import short_number
from agonize.run.attempt import Attempt
from agonize.scenario.fleet import Fleet
from agonize.scenario.template import server_template
from agonize.settings import Settings

__tracebackhide__ = True

_READY_TIMEOUT = 120.0
_DRAIN_LIMIT = 60.0
SAMPLE_SIZE = 8


@dataclass(frozen=True)
class Release:
    """An Agones to install, as `--agones`, `--values`, `--set` and `--gates` give one. What is None is the run's."""

    agones: str | Path | None = None
    values: Sequence[str | Path] | None = None
    set: Sequence[str] | None = None
    gates: str | None = None


def _settings_for(release: Release, run: Settings) -> Settings:
    return run.replace(
        agones=run.given.get("agones") if release.agones is None else str(release.agones),
        values=run.values if release.values is None else tuple(map(str, release.values)),
        set=run.set if release.set is None else tuple(release.set),
        gates=run.gates if release.gates is None else (release.gates,),
    )


class FleetOptions(TypedDict, total=False):
    fleet: str | None  # which one, if the files hold several
    game: Literal["own", "builtin"]
    replicas: int | None
    ready_timeout: float
    activate: Sequence[str]


class Options(FleetOptions, PlayerOptions, total=False):
    pass


class Rehearsal:
    """Runs a studio's own manifests in the test's namespace. Each method starts the Fleet, so a test calls one."""

    def __init__(self, attempt: Attempt) -> None:
        self.upgrade_from = attempt.context.settings.upgrade_from
        self._attempt, self._workspace, self._installation = attempt, attempt.workspace, attempt.installation
        self._stress = attempt.stress

    def fleet(self, files: Files, **options: Unpack[FleetOptions]) -> Fleet:
        """Apply the files, and return their Fleet once it is Ready, for a scenario of your own."""
        studio = self._deploy([self._read(files, options)], options, FleetOptions)
        _start_whole(studio)
        return studio.fleet

    def rollout(
        self,
        old: Files,
        new: Files,
        *,
        allocated: float = 50,
        match_length: float = 30,
        then: Afterwards = "shutdown",
        timeout: float | None = None,
        **options: Unpack[Options],
    ) -> Figures:
        """Roll `new` out while that percentage of the servers is in matches. It fails if the rollout does not end."""
        _require_share(allocated, match_length)
        old, new = self._read(old, options), self._read(new, options)
        require_rollout(old, new)
        question = f"Does Fleet {old.fleet.name} roll out with {allocated:g}% of its servers in matches?"
        traffic = self._traffic(question, [old, new], match_length, then, options)
        return rehearse_rollout(traffic, new, allocated, timeout or 2 * self._workspace.wait_limit + 4 * match_length)

    def drain(
        self,
        files: Files,
        *,
        allocated: float = 50,
        match_length: float = 30,
        then: Afterwards = "shutdown",
        timeout: float | None = None,
        **options: Unpack[Options],
    ) -> Figures:
        """Drain the node that has most of the Fleet. It fails if that does not finish. Mark the test as for a fault."""
        traffic = self._on_nodes("Can a node of Fleet {} be drained", files, allocated, match_length, then, options)
        return rehearse_drain(traffic, self._attempt.chaos, allocated, timeout or _DRAIN_LIMIT + 4 * match_length)

    def node_loss(
        self,
        files: Files,
        *,
        allocated: float = 50,
        match_length: float = 30,
        then: Afterwards = "shutdown",
        removed_after: float = 0,
        **options: Unpack[Options],
    ) -> Figures:
        """Lose the node that has most of the Fleet. It fails if that is not made good. Mark the test as for a fault."""
        traffic = self._on_nodes("What does losing a node cost Fleet {}", files, allocated, match_length, then, options)
        return rehearse_node_loss(traffic, self._attempt.chaos, allocated, removed_after)

    def load(
        self,
        files: Files,
        arrivals: Arrivals,
        *,
        match_length: float,
        then: Afterwards = "shutdown",
        route: Route = "kubernetes",
        **options: Unpack[Options],
    ) -> Figures:
        """A launch day: requests arrive whether or not the Fleet keeps up."""
        workspace, manifests = self._workspace, self._read(files, options)
        demand = f"up to {short_number(arrivals.peak_rate)} requests/s for matches of {seconds(match_length)}"
        traffic = self._traffic(
            f"Does Fleet {manifests.fleet.name} serve {demand}?", [manifests], match_length, then, options
        )
        _start_whole(studio := traffic.studio)
        period, load = MeasuredPeriod(traffic), traffic.start(arrivals, "load", route)
        load.answered()
        workspace.recorder.wait_for(lambda: False, arrivals.seconds - period.seconds)  # its last request may come early
        period.end()
        traffic.finish(load)
        period.tally()
        if not period.figures["requests"]:  # every limit would hold
            raise Inconclusive("By chance the load had no request. Give it a higher rate or more time.")

        starts = workspace.read(lambda: studio.scaling.figures(workspace.recorder.now()))
        behind = None
        try:
            period.figures = load.result() | period.figures
        except Inconclusive as error:  # only its timings are in doubt
            behind = error
        period.figures |= {name: starts[name] for name in ("startup_p50", "startup_p99") if name in starts}
        startup = period.percentiles_in_words("startup_", "Half the servers started in {}, and 99% in {}.")
        figures = period.publish(
            "load",
            period.percentiles_in_words("", "Half the requests were answered within {}, and 99% within {}."),
            period.seats_in_words(),
            period.buffer_in_words(),
            "" if workspace.simulated else startup,
            period.idleness_in_words(),
            *studio.troubles(),
        )
        if behind:
            raise behind
        period.require_conditions()
        return figures

    def upgrade(
        self,
        files: Files | None = None,
        *,
        start: Release | None = None,
        to: Release | None = None,
        rollback: bool = False,
        rate: float | None = None,
        match_length: float = 5,
        then: Afterwards = "shutdown",
        **options: Unpack[Options],
    ) -> Figures:
        """Upgrade Agones from `start` `to` another, each the run's own unless given. Mark the test as for a fault."""
        installation, cluster, progress = self._installation, self._workspace.cluster, self._attempt.progress
        self._require_whole_cluster("an upgrade")
        chaos = self._attempt.chaos
        old, new = (
            installation.prepare(_settings_for(each or Release(), installation.build), progress) for each in (start, to)
        )
        installation.mark_replaced(old if start else None, progress)
        before, after = title_of(old.chart.system), title_of(new.chart.system)
        forward, back = partial(upgrade_in_place, new, cluster, progress), partial(roll_back, cluster, progress)
        steps = [HelmStep("upgrade", f"The upgrade from {before} to {after}", forward)]
        if rollback:
            steps.append(HelmStep("rollback", f"The rollback to {before}", back))
        manifests = self._read(self._sample() if files is None else files, options)
        question = f"Does Fleet {manifests.fleet.name} survive an upgrade from {before} to {after}?"
        traffic = self._traffic(question, [manifests], match_length, then, options)
        upgrade = Upgrade(traffic, self._attempt.agones, chaos, installation.rendering.game_namespace)
        return upgrade.rehearse(steps, rate)

    def _read(self, files: Files, options: FleetOptions) -> Manifests:
        manifests = read_manifests(files, options.get("fleet"))
        manifests.conceal()
        if manifests.of_kind(SECRETS):
            self._installation.secrets_mark.touch()
        return manifests

    def _require_whole_cluster(self, what: str) -> None:
        if not self._workspace.cluster.owned:
            raise Unsupported(f"{what} is rehearsed only on a cluster that agonize made")
        if not self._attempt.requirements.may_disturb:
            raise BadInput(f"{what.capitalize()} disturbs the whole cluster. Mark the test `disruptive` and `alone`.")

    def _on_nodes(
        self, question: str, files: Files, allocated: float, match_length: float, then: Afterwards, options: Options
    ) -> Traffic:
        _require_share(allocated, match_length)
        self._require_whole_cluster("a fault of a node")
        if self._workspace.simulated or len(self._workspace.cluster.nodes) < 2:
            raise BadInput("It takes two real nodes or more, so that the servers have somewhere to go. Give --nodes.")
        manifests = self._read(files, options)
        question = f"{question.format(manifests.fleet.name)} with {allocated:g}% of its servers in matches?"
        return self._traffic(question, [manifests], match_length, then, options)

    def _traffic(
        self, question: str, versions: list[Manifests], match_length: float, then: Afterwards, options: Options
    ) -> Traffic:
        files = [name for each in versions for name in each.sources]
        images = [image for each in versions for image in images_of(each)]
        builtin = "the built-in game" * (options.get("game") == "builtin")
        game = "nothing, on simulated nodes" if self._workspace.simulated else builtin
        self._workspace.findings.question = Question(question, [*dict.fromkeys(files)], [*dict.fromkeys(images)], game)
        return Traffic(self._deploy(versions, options, Options), self._stress, match_length, then, options)

    def _deploy(self, versions: list[Manifests], options: FleetOptions, known: type) -> StudioFleet:
        """The first version. The others are to be rolled out over it."""
        workspace, cluster, game = self._workspace, self._workspace.cluster, options.get("game", "own")
        if unknown := options.keys() - known.__annotations__.keys():
            raise TypeError(f"Unknown option {min(unknown)!r}")
        if game not in ("own", "builtin"):
            raise ValueError(f"game is 'own' or 'builtin', not {game!r}")
        first, *later = versions
        require_schedules(versions, activate := tuple(options.get("activate", ())))
        may_tap = game == "own" and not workspace.simulated and not workspace.objection_to_the_tap
        fit = Fit(
            options.get("replicas"),
            cluster.python_image if game == "builtin" else None,
            cluster.owned,
            placement(workspace.namespace) if workspace.simulated else None,
            activate,
            cluster.python_image if may_tap else None,
            self._installation.rendering.port_ranges,
        )
        sized = [fitted(first, fit).manifests, *(fitted(each, fit, first).manifests for each in later)]
        if 0 < workspace.simulated < (size := sized[0].fleet.body["spec"]["replicas"]):
            raise BadInput(f"The simulated nodes hold {workspace.simulated} servers, not {size}. Raise --level.")
        if game == "builtin" and cluster.owned and not workspace.simulated:
            room = room_in(workspace.kube, cluster.nodes)
            fit = replace(fit, shares=shares_that_fit(sized, room), room=room)
        ready_timeout = options.get("ready_timeout", _READY_TIMEOUT)
        return StudioFleet(workspace, self._attempt.folder / "logs", first, fit, ready_timeout)

    def _sample(self) -> Manifests:
        spec = {"replicas": SAMPLE_SIZE, "template": server_template({}, self._workspace.cluster.python_image)}
        return Manifests(Document("the built-in Fleet", FLEETS.manifest(metadata={"name": "sample"}, spec=spec)))


def _start_whole(studio: StudioFleet) -> None:
    studio.start()
    studio.autoscale()
    studio.wait_until_started()


def _require_share(allocated: float, match_length: float) -> None:
    if not (0 <= allocated <= 100 and match_length > 0):
        raise ValueError("allocated is a percentage, and match_length is over 0")
