"""Downloading and compiling ahead of a run, and saying what is still to come."""

from collections.abc import Iterator

from agonize.cluster.cache import is_cached
from agonize.cluster.checkup import missing_for_later, missing_for_start, room_for, stop_if_lacking
from agonize.cluster.images.sources import is_pulled
from agonize.cluster.programs import CRANE, HELM
from agonize.cluster.progress import Progress
from agonize.cluster.provider import Cluster
from agonize.install.build import ImageGatherer, resolve_build
from agonize.install.chart import release_folder
from agonize.run.owner import planned_cluster, planned_settings
from agonize.settings import RELEASE_NAME, Settings


def prefetch(settings: Settings, progress: Progress) -> None:
    cluster, settings = planned_cluster(settings), planned_settings(settings)
    downloads = [*missing_for_start(cluster), *missing_for_later(cluster)]
    stop_if_lacking([room_for(downloads)])
    # The build comes first, since a mistake in the options shows there.
    if cluster.owned:
        resolve_build(settings, progress, ImageGatherer(cluster.architecture, cluster.provider == "kind", progress))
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
