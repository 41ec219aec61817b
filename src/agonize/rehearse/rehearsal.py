"""The `rehearsal` fixture."""

from collections.abc import Sequence
from dataclasses import dataclass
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
from agonize.load.handle import Afterwards
from agonize.measure.figures import Figures
from agonize.rehearse.documents import Document
from agonize.rehearse.fitting import Fit, starting_size
from agonize.rehearse.manifests import Files, Manifests, read_manifests, require_rollout
from agonize.rehearse.period import MeasuredPeriod
from agonize.rehearse.rollout import rehearse_rollout
from agonize.rehearse.studio_fleet import StudioFleet
from agonize.rehearse.upgrade import HelmStep, Upgrade
from agonize.run.attempt import Attempt
from agonize.scenario.fleet import Fleet
from agonize.scenario.template import server_template
from agonize.settings import Settings

__tracebackhide__ = True

_READY_TIMEOUT = 120.0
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


class Rehearsal:
    """Runs a studio's own manifests in the test's namespace. Each method starts the Fleet, so a test calls one."""

    def __init__(self, attempt: Attempt) -> None:
        self.upgrade_from = attempt.context.settings.upgrade_from
        self._attempt, self._workspace, self._installation = attempt, attempt.workspace, attempt.installation
        self._stress = attempt.stress

    def fleet(self, files: Files, **options: Unpack[FleetOptions]) -> Fleet:
        """Apply the files, and return their Fleet once it is Ready, for a scenario of your own."""
        return self._started(files, options).fleet

    def rollout(
        self,
        old: Files,
        new: Files,
        *,
        allocated: float = 50,
        match_length: float = 30,
        then: Afterwards = "shutdown",
        timeout: float | None = None,
        **options: Unpack[FleetOptions],
    ) -> Figures:
        """Roll `new` out while that percentage of the servers is in matches. It fails if the rollout does not end."""
        if not (0 <= allocated <= 100 and match_length > 0):
            raise ValueError("allocated is a percentage, and match_length is over 0")
        old, new = self._read(old, options), self._read(new, options)
        require_rollout(old, new)
        studio = self._deploy(old, options)
        limit = timeout or 2 * self._workspace.wait_limit + 4 * match_length
        return rehearse_rollout(studio, self._stress, new, allocated, match_length, then, limit)

    def load(
        self,
        files: Files,
        arrivals: Arrivals,
        *,
        match_length: float,
        then: Afterwards = "shutdown",
        route: Route = "kubernetes",
        **options: Unpack[FleetOptions],
    ) -> Figures:
        """A launch day: requests arrive whether or not the Fleet keeps up."""
        workspace, studio = self._workspace, self._started(files, options)
        spec, period = studio.allocation, MeasuredPeriod(studio)
        load = self._stress.load(
            None, arrivals, name="load", route=route, spec=spec, match_length=match_length, then=then
        )
        load.answered()
        workspace.recorder.wait_for(lambda: False, arrivals.seconds - period.seconds)  # its last request may come early
        took = period.seconds
        period.end()
        if not period.figures["requests"]:  # every limit would hold
            raise Inconclusive("By chance the load had no request. Give it a higher rate or more time.")

        starts = workspace.read(lambda: studio.scaling.figures(workspace.recorder.now()))
        period.figures = load.result() | period.figures
        period.figures |= {name: starts[name] for name in ("startup_p50", "startup_p99") if name in starts}
        startup = period.percentiles_in_words("startup_", "Half the servers started in {}, and 99% in {}.")
        return period.publish(
            "load",
            period.requests_in_words(),
            period.percentiles_in_words("", "Half were answered within {}, and 99% within {}."),
            "" if workspace.simulated else startup,
            period.buffer_in_words(),
            period.idleness_in_words(took),
            period.losses_in_words(),
            *studio.troubles(),
        )

    def upgrade(
        self,
        files: Files | None = None,
        *,
        start: Release | None = None,
        to: Release | None = None,
        rollback: bool = False,
        rate: float | None = None,
        match_length: float = 5,
        **options: Unpack[FleetOptions],
    ) -> Figures:
        """Upgrade Agones from `start` `to` another, each the run's own unless given. Mark the test as for a fault."""
        installation, cluster, progress = self._installation, self._workspace.cluster, self._attempt.progress
        if not cluster.owned:
            raise Unsupported("an upgrade is rehearsed only on a cluster that agonize made")
        if not self._attempt.requirements.may_disturb:
            raise BadInput("An upgrade disturbs the whole cluster. Mark the test `disruptive` and `alone`.")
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
        studio = self._deploy(self._sample() if files is None else files, options)
        upgrade = Upgrade(studio, self._attempt.agones, chaos, installation.rendering.game_namespace)
        return upgrade.rehearse(self._stress, steps, rate, match_length)

    def _read(self, files: Files, options: FleetOptions) -> Manifests:
        manifests = read_manifests(files, options.get("fleet"))
        manifests.conceal()
        if manifests.of_kind(SECRETS):
            self._installation.secrets_mark.touch()
        return manifests

    def _deploy(self, files: Files, options: FleetOptions) -> StudioFleet:
        workspace, game = self._workspace, options.get("game", "own")
        if unknown := options.keys() - FleetOptions.__annotations__.keys():
            raise TypeError(f"Unknown option {min(unknown)!r}")
        if game not in ("own", "builtin"):
            raise ValueError(f"game is 'own' or 'builtin', not {game!r}")
        manifests, replicas = self._read(files, options), options.get("replicas")
        if 0 < workspace.simulated < (size := starting_size(manifests, replicas)):
            raise BadInput(f"The simulated nodes hold {workspace.simulated} servers, not {size}. Raise --level.")
        fit = Fit(
            replicas,
            workspace.cluster.python_image if game == "builtin" else None,
            workspace.cluster.owned,
            placement(workspace.namespace) if workspace.simulated else None,
        )
        ready_timeout = options.get("ready_timeout", _READY_TIMEOUT)
        return StudioFleet(workspace, self._attempt.folder / "logs", manifests, fit, ready_timeout)

    def _started(self, files: Files, options: FleetOptions) -> StudioFleet:
        studio = self._deploy(files, options)
        studio.start()
        studio.autoscale()
        studio.wait_until_started()
        return studio

    def _sample(self) -> Manifests:
        spec = {"replicas": SAMPLE_SIZE, "template": server_template({}, self._workspace.cluster.python_image)}
        return Manifests(Document("the built-in Fleet", FLEETS.manifest(metadata={"name": "sample"}, spec=spec)))
