"""The owner of a run's cluster, which is started for one run, kept between runs, or somebody else's."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec

from agonize.cluster import registry
from agonize.cluster.cache import is_cached
from agonize.cluster.checkup import (
    CheckupLine,
    check_machine,
    missing_for_later,
    missing_for_start,
    room_for,
    stop_if_lacking,
)
from agonize.cluster.docker import image_id
from agonize.cluster.existing.provider import NO_LOADING, ExistingCluster
from agonize.cluster.images.sources import is_pulled
from agonize.cluster.kind.program import node_image, obtain_node_image
from agonize.cluster.programs import CRANE, HELM
from agonize.cluster.progress import Progress
from agonize.cluster.provider import Cluster
from agonize.cluster.registry import mismatch, new_cluster, provider_asked_for
from agonize.cluster.undo import UndoLog
from agonize.errors import BadInput, SetupError, Unavailable
from agonize.files import load_json
from agonize.history.standin import NOT_AGONES, STANDIN
from agonize.install.build import ImageGatherer, resolve_build
from agonize.install.chart import release_folder
from agonize.install.installation import Installation, api_errors_explained, as_found, installed
from agonize.install.reconcile import forget_release
from agonize.report.terminal import TerminalProgress
from agonize.run.configuration import load_settings
from agonize.settings import RELEASE_NAME, Settings, names_in

_MOST_NODES = 32


def kept_cluster(settings: Settings) -> Cluster | None:
    """The one that a run with these settings uses. The default one is passed over if it is not what they ask for."""
    cluster = registry.cluster_named(settings.name)
    return cluster if cluster.running and ("name" in settings.given or not mismatch(cluster, settings)) else None


def planned_cluster(settings: Settings) -> Cluster:
    """The kept cluster that a run with these settings will use, or else one like that which it will start."""
    return kept_cluster(settings) or new_cluster(registry.cluster_for_one_run().folder, settings)


def machine_findings(cluster: Cluster, settings: Settings) -> list[CheckupLine]:
    if not cluster.owned:
        return []
    if settings.nodes > _MOST_NODES:
        raise BadInput(f"A cluster has 1 to {_MOST_NODES} nodes. Change --nodes {settings.nodes}.")
    return list(check_machine(cluster, settings.nodes, settings.pod_budget))


def planned_settings(settings: Settings) -> Settings:
    """These settings, with what they will inherit from a kept cluster."""
    cluster = kept_cluster(settings)
    return _with_remembered(settings, cluster) if cluster else settings


def planned_gates(settings: Settings, progress: Progress) -> dict[str, bool] | None:
    """The gates that a run with these settings will start with, if that is known before there is a cluster."""
    if settings.cluster == "existing" and "agones" not in settings.given:
        return None
    chosen = planned_settings(settings).replace(images=())
    return resolve_build(chosen, progress, gathering=None).gates


def keep_installation(settings: Settings, progress: Progress) -> Installation:
    """Start or update a cluster that outlives this process."""
    _announce_standin(settings, progress)
    with _prepared(registry.cluster_named(settings.name), settings, progress) as installation:
        installation.remember_build()
        installation.cluster.keep()
    return installation


@contextmanager
def installation_for_run(settings: Settings, progress: Progress) -> Iterator[Installation]:
    """The kept cluster if there is one, or else a new one that goes at the end unless it is kept."""
    _announce_standin(settings, progress)
    if cluster := kept_cluster(settings):
        progress.note(f"Using the kept cluster {cluster.folder.name}")
    else:
        cluster = registry.cluster_named(settings.name) if "name" in settings.given else registry.cluster_for_one_run()
    with _prepared(cluster, settings, progress) as installation:
        yield installation


@contextmanager
def cluster_to_read(options: dict[str, Any]) -> Iterator[Cluster]:
    """An existing cluster if the options name one, or else a running one of ours."""
    settings = load_settings(**options)
    if provider_asked_for(settings) != "existing":
        yield running_cluster(options["name"])
        return
    progress = TerminalProgress()
    cluster = ExistingCluster(registry.cluster_for_one_run().folder, settings.only("cluster", *names_in("existing")))
    with registry.using(cluster, progress):
        try:
            cluster.log_in(progress)
            yield cluster
        finally:
            cluster.destroy()


def running_cluster(name: str | None) -> Cluster:
    """The named one, or the default one, or else the only one."""
    name = load_settings(name=name).given.get("name")
    running = {cluster.folder.name: cluster for cluster in registry.all_clusters() if cluster.running}
    if cluster := running.get(name or Settings.name):
        return cluster
    running = {name: cluster for name, cluster in running.items() if cluster.owned}  # an existing one must be named
    if not running:
        raise Unavailable("No cluster is running. Start one with `agonize up`.")
    if name or len(running) > 1:
        raise BadInput(f"Choose a running cluster with --name: {', '.join(running)}.")
    return next(iter(running.values()))


def _announce_standin(settings: Settings, progress: Progress) -> None:
    if planned_settings(settings).agones == STANDIN:
        progress.note(NOT_AGONES)


@contextmanager
def _prepared(cluster: Cluster, settings: Settings, progress: Progress) -> Iterator[Installation]:
    # A kept cluster is shared by whoever runs next, and nobody may come upon an existing one unasked.
    if not cluster.owned or (settings.cluster == "existing" and not registry.made_by_a_run(cluster)):
        raise BadInput("An existing cluster is not kept or named. Give --cluster existing and --context to each run.")
    provider_asked_for(settings)
    registry.clear_leftovers(progress)
    with registry.using(cluster, progress):
        cluster = registry.cluster_at(cluster.folder)  # whoever had it before may have made it anew
        if cluster.running:
            _require_as_asked(cluster, settings)
            _undo_what_was_left(cluster, progress)
        else:
            cluster.destroy()
            cluster = new_cluster(cluster.folder, settings)
        try:
            yield _prepare(cluster, settings, progress)
        finally:
            if not cluster.kept:
                _destroy(cluster, progress)


def _undo_what_was_left(cluster: Cluster, progress: Progress) -> None:
    with api_errors_explained():
        if UndoLog(cluster).play():
            progress.note("Undid the faults that an earlier run left behind")
            forget_release(cluster)


def _destroy(cluster: Cluster, progress: Progress) -> None:
    try:
        cluster.destroy()
    except SetupError as error:  # it must not take the place of the verdict
        progress.note(f"Warning: {error}")


def _require_as_asked(cluster: Cluster, settings: Settings) -> None:
    advice = "Remove it with `agonize down`, or start another with --name."
    if option := mismatch(cluster, settings):
        raise BadInput(f"The kept cluster {cluster.folder.name} was not made with {option}. {advice}")
    if "nodes" in settings.given and settings.nodes != len(cluster.nodes):
        raise BadInput(
            f"The kept cluster {cluster.folder.name} has {len(cluster.nodes)} nodes, not {settings.nodes}. {advice}"
        )


def _prepare(cluster: Cluster, settings: Settings, progress: Progress) -> Installation:
    def start() -> None:
        if not cluster.running:
            # Only a container shows the limits of Docker's virtual machine, and that takes an image.
            if cluster.provider == "kind" and not image_id(image := node_image(cluster.settings)):
                obtain_node_image(image, progress)
                stop_if_lacking(machine_findings(cluster, settings))
            cluster.start(settings.nodes, progress)

    build = _with_remembered(settings, cluster).only(*names_in("build"))
    if cluster.owned:
        stop_if_lacking(machine_findings(cluster, settings))
        return installed(cluster, build, progress, start)
    if build.images or build.agones == STANDIN:
        raise BadInput(NO_LOADING)
    if build.chaos_mesh:
        raise BadInput("Chaos Mesh is not installed into an existing cluster. Install it yourself, and it is found.")
    installation = (
        installed(cluster, build, progress, start)
        if "agones" in build.given
        else as_found(cluster, build, progress, start)
    )
    if settings.allow_disruption:
        return installation
    lacking = {"gate-switching": "and reinstalling Agones for it takes --allow-disruption"} | installation.lacking
    return msgspec.structs.replace(installation, lacking=lacking, may_disturb=False)


def _with_remembered(settings: Settings, cluster: Cluster) -> Settings:
    """Unless `--agones` names another build, what `agonize up` was given fills in the rest."""
    remembered = cluster.folder / "settings.json"
    if "agones" in settings.given or not remembered.exists():
        return settings
    return settings.over(load_json(remembered, Settings))


def prefetch(settings: Settings, progress: Progress) -> None:
    """Download and compile ahead of a run."""
    cluster, settings = planned_cluster(settings), planned_settings(settings)
    downloads = [*missing_for_start(cluster), *missing_for_later(cluster)]
    stop_if_lacking([room_for(downloads)])
    # The build comes first, since a mistake in the options shows there.
    if cluster.owned:
        resolve_build(settings, progress, ImageGatherer.of(cluster, progress))
    elif "agones" in settings.given:
        resolve_build(settings, progress, gathering=None)
    for download in downloads:
        download.obtain(progress)


def still_to_fetch(cluster: Cluster, settings: Settings, progress: Progress) -> Iterator[str]:
    """Found without the network."""
    yield from (each.title for each in missing_for_start(cluster))
    if release := RELEASE_NAME.fullmatch(settings.agones):
        missing = list(_of_a_release(release[1], cluster, settings, progress))
        if missing and not CRANE.is_obtained():
            yield "crane from conda-forge"
        yield from missing
    yield from (each.title for each in missing_for_later(cluster))


def _of_a_release(version: str, cluster: Cluster, settings: Settings, progress: Progress) -> Iterator[str]:
    has_chart = is_cached(release_folder(version, settings.chart_repo))
    if not has_chart:
        yield f"the chart of Agones {version}"
    if not (has_chart and HELM.is_obtained()):  # only the two together can name them
        yield f"the images of Agones {version}"
        return
    build = resolve_build(settings, progress, gathering=None)
    given = {name for archive in build.archives for name in archive.images}
    for image in build.rendering.images:
        if image not in given and not is_pulled(image, cluster.architecture):
            yield f"the image {image}"
