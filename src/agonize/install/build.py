"""The Agones to be tested. Every mistake in the options is found here, before a cluster starts."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from agonize.cluster.images.archive import Archive, full_name, read_archives
from agonize.cluster.progress import Progress
from agonize.errors import BadInput
from agonize.history.standin import STANDIN
from agonize.install.chaos_mesh import ChaosMeshBuild, resolve_chaos_mesh
from agonize.install.chart import Chart, find_chart
from agonize.install.gates import (
    format_gates,
    gates_in_effect,
    parse_gates,
    refuse_impossible_gates,
    refuse_stray_gates,
)
from agonize.install.helm import HelmRelease, values_option
from agonize.install.helm_settings import conceal_settings
from agonize.install.images import Gathering
from agonize.install.rendering import Rendering, render
from agonize.install.standin import standin_image
from agonize.settings import Settings
from agonize.shipped import FIXTURES

_OUR_OWN = HelmRelease()
_VALUES_LIMIT = 16 * 2**20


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
    settings: Settings, progress: Progress, gathering: Gathering | None, release: HelmRelease = _OUR_OWN
) -> Build:
    """Without `gathering`, no image is fetched."""
    conceal_settings(settings.set)  # a kept cluster or a scenario may have given them
    files = [release.values or FIXTURES / "values/small-cluster.yaml", *map(Path, settings.values)]
    contents = [_read_values(file) for file in files]
    archives = read_archives(map(Path, settings.images))
    chart = find_chart(settings.agones, settings.chart_repo, progress)
    asked = parse_gates(",".join(settings.gates), chart.default_gates)
    refuse_impossible_gates(asked, chart.version)
    refuse_stray_gates(settings.set, chart.default_gates)

    values = list(map(values_option, files))
    # With any other product, Agones calls a cloud's metadata address. Somebody else's release keeps its own.
    product = [] if release.values else ["agones.cloudProduct=generic"]
    sets = [f"--set={each}" for each in (*settings.set, *product)]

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


def _read_values(file: Path) -> bytes:
    try:
        # Helm reads it again, more than once, which a pipe would not survive.
        if not file.is_file():
            raise BadInput(f"There is no values file at {file}. Give --values a YAML file of Helm values.")
        if file.stat().st_size > _VALUES_LIMIT:
            raise BadInput(f"{file} is over the limit of {_VALUES_LIMIT >> 20} MiB. Give --values a YAML file.")
        return file.read_bytes()
    except OSError as error:
        raise BadInput(
            f"Cannot read the values file {file}: {error.strerror}. Check its path and permissions."
        ) from None
