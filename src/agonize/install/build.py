"""The Agones to be tested. Every mistake in the options is found here, before a cluster starts."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from agonize.cluster.commands import CommandFailed
from agonize.cluster.docker import HELPER_FAILED
from agonize.cluster.images.archive import Archive, full_name, read_archives
from agonize.cluster.images.sources import built_name, from_engine, is_refusal, pull, renamed
from agonize.cluster.progress import Progress
from agonize.cluster.provider import Cluster
from agonize.errors import BadInput, Unavailable
from agonize.files import reading
from agonize.history.standin import STANDIN
from agonize.install.chaos_mesh import ChaosMeshBuild, resolve_chaos_mesh
from agonize.install.chart import TRY_THE_STANDIN, Chart, find_chart, standin_image
from agonize.install.features import (
    format_gates,
    gates_in_effect,
    parse_gates,
    refuse_impossible_gates,
    refuse_stray_gates,
)
from agonize.install.helm import HelmRelease, values_option
from agonize.install.helm_settings import conceal_settings, set_option
from agonize.install.rendering import Rendering, render
from agonize.settings import Settings
from agonize.shipped import FIXTURES

_OUR_OWN = HelmRelease()
_VALUES_LIMIT = 16 * 2**20


@dataclass(frozen=True)
class ImageGatherer:
    """Gets a build's images from archives, the Docker engine and registries, in that order."""

    architecture: str
    with_engine: bool
    progress: Progress

    @classmethod
    def of(cls, cluster: Cluster, progress: Progress) -> Self:
        return cls(cluster.architecture, cluster.provider == "kind", progress)

    def complete(
        self, archives: list[Archive], images: list[str], *, released: bool, games: bool = False
    ) -> list[Archive]:
        """The archives, and more for the images that they lack. A release's own are never taken from the engine."""
        archives = [self._without_suffixes(archive, images, _names(archives)) for archive in archives]
        given = _names(archives)
        missing = [image for image in images if image not in given]
        _warn_of_namesakes([] if games else missing, [name for name in given if name not in images], self.progress)
        for image in missing:
            local = self.with_engine and not released and from_engine(image, self.architecture, self.progress)
            archives.append(local or self._pull(image, given, released, games))
        for archive in archives:
            archive.require_architecture(self.architecture)
        return archives

    def _without_suffixes(self, archive: Archive, images: list[str], given: list[str]) -> Archive:
        built = {built_name(image, self.architecture): image for image in images if image not in given}
        names = {name: built[name] for name in archive.images if name in built}
        archive.require_architecture(self.architecture)  # while it still has the user's own path
        return renamed(archive, names) if names else archive

    def _pull(self, image: str, given: list[str], released: bool, of_a_game: bool) -> Archive:
        try:
            return pull(image, self.progress, self.architecture, tag_may_move=not released)
        except CommandFailed as error:
            last_word = error.complaint.splitlines()[-1].strip().removeprefix("Error: ")
        cause = f"The run needs the image {image}, which cannot be pulled: {last_word}"
        if HELPER_FAILED in last_word:
            raise Unavailable(f"{cause}\nRenew that helper's login, or give the image with --images.")
        if is_refusal(last_word):
            raise Unavailable(f"{cause}\nCheck its name, and log in with `docker login {image.partition('/')[0]}`.")
        if of_a_game:
            raise Unavailable(f"{cause}\nCheck its name and the network, or give it with --images.")
        if not given:
            raise Unavailable(f"{cause}\nCheck the network, or give it with --images. {TRY_THE_STANDIN}")
        raise BadInput(
            f"{cause}\nThe archives hold {', '.join(given)}. Add it to --images, or name those with "
            "--set agones.image.registry=... and --set agones.image.tag=..."
        )


def _names(archives: list[Archive]) -> list[str]:
    return sorted(name for archive in archives for name in archive.images)


def _warn_of_namesakes(missing: list[str], unused: list[str], progress: Progress) -> None:
    """Under another tag or registry, the user's build is passed over and the published image is tested."""

    def last_name(image: str) -> str:
        return image.rpartition("/")[2].partition(":")[0]

    namesakes = {last_name(name): name for name in unused}
    for image in missing:
        if namesake := namesakes.get(last_name(image)):
            progress.note(
                f"Warning: the chart uses {image}, not {namesake} from --images. "
                "To test that one, --set agones.image.registry and agones.image.tag."
            )


@dataclass(frozen=True)
class Build:
    chart: Chart
    release: HelmRelease
    helm_arguments: list[str]
    values_digest: str
    gates: dict[str, bool]  # every gate, as it will be
    rendering: Rendering
    archives: list[Archive]
    chaos_mesh: ChaosMeshBuild | None


def resolve_build(
    settings: Settings, progress: Progress, gathering: ImageGatherer | None, release: HelmRelease = _OUR_OWN
) -> Build:
    """Without `gathering`, no image is fetched."""
    conceal_settings(settings.set)  # a kept cluster or a scenario may have given them
    files = [release.values or FIXTURES / "values/small-cluster.yaml", *map(Path, settings.values)]
    contents = [read_values(file) for file in files]
    archives = read_archives(map(Path, settings.images))
    chart = find_chart(settings.agones, settings.chart_repo, progress)
    asked = parse_gates(",".join(settings.gates), chart.default_gates)
    refuse_impossible_gates(asked, chart.version)
    refuse_stray_gates(settings.set, chart.default_gates)

    values = list(map(values_option, files))
    # With any other product, Agones calls a cloud's metadata address. Somebody else's release keeps its own.
    product = [] if release.values else ["agones.cloudProduct=generic"]
    sets = [set_option(each) for each in (*settings.set, *product)]

    def digest() -> str:
        return hashlib.sha256(repr((contents, sets)).encode()).hexdigest()

    rendering = render(chart, values + sets, digest(), release, progress)
    gates = parse_gates(rendering.gates, chart.default_gates) | asked
    # Also when only the values name gates: Agones takes no commas, and its chart takes `A=f` for true.
    if format_gates(gates) != rendering.gates:
        sets.append(f"--set-string=agones.featureGates={format_gates(gates)}")
        rendering = render(chart, values + sets, digest(), release, progress)
    mesh = resolve_chaos_mesh(settings.chaos_mesh, progress) if gathering and settings.chaos_mesh else None
    if gathering:
        if chart.name == STANDIN:
            archives.append(standin_image(progress, gathering.architecture))
        archives = gathering.complete(archives, rendering.images, released=chart.released)
        archives = gathering.complete(archives, list(map(full_name, settings.game_image)), released=False, games=True)
        if mesh:
            archives = gathering.complete(archives, mesh.images, released=mesh.chart.released)
    in_effect = gates_in_effect(chart.default_gates | gates, chart.version)
    return Build(chart, release, values + sets, digest(), in_effect, rendering, archives, mesh)


def read_values(file: Path) -> bytes:
    # Not a pipe: Helm reads it again, more than once.
    with reading(file, "the values file", _VALUES_LIMIT, "Give --values a YAML file of Helm values.") as content:
        return content
