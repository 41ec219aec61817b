"""A cluster with Agones ready in it: started for one run, or kept between runs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from msgspec import Struct

from agonize.agones.install.build import resolve_build
from agonize.agones.install.gates import format_gates
from agonize.agones.install.installer import install
from agonize.agones.install.rendering import Rendering
from agonize.agones.settings import Settings
from agonize.cluster import registry
from agonize.cluster.errors import BadInput, Unavailable
from agonize.cluster.kube import ApiError
from agonize.cluster.paths import replace_file
from agonize.cluster.progress import Progress
from agonize.cluster.provider import Cluster
from agonize.history.standin import NOT_AGONES, STANDIN

DEFAULT_NODES = 2
_GATES_CHANGED = "gates-changed"
_BUILD_SETTINGS = ("agones", "chart-repo", "images", "values", "set", "gates", "game-image")


class Stage(Struct, frozen=True):
    """All that a test needs to know of it, in a form that another process can be sent."""

    folder: str
    system: dict[str, str]
    capabilities: list[str]
    gates: dict[str, bool]
    images: dict[str, str]
    rendering: Rendering
    build: Settings  # the settings that say which Agones this is, inherited ones included

    @property
    def cluster(self) -> Cluster:
        return registry.cluster_at(Path(self.folder))

    def with_gates(self, gates: dict[str, bool], progress: Progress) -> "Stage":
        """Reinstall this build with further gates."""
        settings = msgspec.structs.replace(self.build, gates=(*self.build.gates, format_gates(gates)))
        Path(self.folder, _GATES_CHANGED).touch()
        return _installed(self.cluster, settings, progress, before_installing=lambda: None)

    def restore_gates(self, progress: Progress) -> None:
        """Whoever uses a kept cluster next expects the gates that it was given, not those of the last test."""
        changed = Path(self.folder, _GATES_CHANGED)
        if changed.exists() and self.cluster.kept:
            self.with_gates({}, progress)
            changed.unlink()

    def keep(self) -> None:
        """Let the cluster outlive this process. Later runs inherit its build, unless it was kept before."""
        if not self.cluster.kept:
            self.remember_build()
        self.cluster.keep()

    def remember_build(self) -> None:
        replace_file(self.cluster.folder / "settings.json", msgspec.json.encode(self.build))


def _planned_settings(settings: Settings) -> Settings:
    """These settings, with what they will inherit from a kept cluster."""
    cluster = registry.cluster_named(settings.name or registry.DEFAULT_NAME)
    return _with_remembered(settings, cluster) if cluster.running else settings


def planned_gates(settings: Settings, progress: Progress) -> dict[str, bool]:
    """The gates that a run with these settings will start with, known before there is a cluster."""
    chosen = msgspec.structs.replace(_planned_settings(settings), images=())
    return resolve_build(chosen, progress, nodes_pull_images=True).gates


def keep_stage(settings: Settings, progress: Progress) -> Stage:
    """Start or update a cluster that outlives this process."""
    _announce_standin(settings, progress)
    cluster = registry.cluster_named(settings.name or registry.DEFAULT_NAME)
    with _prepared(cluster, settings, progress) as stage:
        stage.remember_build()
        cluster.keep()
    return stage


@contextmanager
def stage_for_run(settings: Settings, progress: Progress) -> Iterator[Stage]:
    """The kept cluster if there is one, or else a new one that goes at the end unless it is kept."""
    _announce_standin(settings, progress)
    cluster = registry.cluster_named(settings.name or registry.DEFAULT_NAME)
    if cluster.running:
        progress.note(f"Using the kept cluster {cluster.folder.name}")
    elif not settings.name:
        cluster = registry.cluster_for_one_run()
    with _prepared(cluster, settings, progress) as stage:
        yield stage


@contextmanager
def api_errors_explained() -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        raise Unavailable(f"The cluster's API server failed: {error}\n`agonize down` starts afresh.") from None


def _announce_standin(settings: Settings, progress: Progress) -> None:
    if _planned_settings(settings).agones == STANDIN:
        progress.note(NOT_AGONES)


@contextmanager
def _prepared(cluster: Cluster, settings: Settings, progress: Progress) -> Iterator[Stage]:
    registry.require_provider(settings.cluster)
    registry.clear_leftovers()
    with registry.using(cluster, progress):
        try:
            yield _prepare(cluster, settings, progress)
        finally:
            if not cluster.kept:
                cluster.destroy()


def _prepare(cluster: Cluster, settings: Settings, progress: Progress) -> Stage:
    if not cluster.running:
        cluster.destroy()
    elif settings.nodes not in (None, len(cluster.nodes)):
        raise BadInput(
            f"The kept cluster {cluster.folder.name} has {len(cluster.nodes)} nodes, not {settings.nodes}. "
            "Remove it with `agonize down`, or start another with --name."
        )

    def start() -> None:
        if not cluster.running:
            cluster.start(settings.nodes or DEFAULT_NODES, progress)

    return _installed(cluster, _with_remembered(settings, cluster).only(*_BUILD_SETTINGS), progress, start)


def _installed(
    cluster: Cluster, settings: Settings, progress: Progress, before_installing: Callable[[], None]
) -> Stage:
    build = resolve_build(settings, progress, nodes_pull_images=cluster.pulls_images)
    with api_errors_explained():
        before_installing()
        install(build, cluster, progress)
    images = {name: digest for archive in build.archives for name, digest in archive.images.items()}
    chart = build.chart
    return Stage(str(cluster.folder), chart.system, chart.capabilities, build.gates, images, build.rendering, settings)


def _with_remembered(settings: Settings, cluster: Cluster) -> Settings:
    """Unless `--agones` names another build, what `agonize up` was given fills in the rest."""
    remembered = cluster.folder / "settings.json"
    if settings.agones or not remembered.exists():
        return settings
    return settings.over(msgspec.json.decode(remembered.read_bytes(), type=Settings))
