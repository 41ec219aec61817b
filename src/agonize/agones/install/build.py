"""The Agones to be tested. Every mistake in the options is found here, before a cluster starts."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from agonize.agones.install.chart import TRY_THE_STANDIN, Chart, find_chart
from agonize.agones.install.gates import format_gates, parse_gates, refuse_stray_gates
from agonize.agones.install.rendering import Rendering, render
from agonize.agones.install.standin import standin_image
from agonize.agones.settings import Settings
from agonize.agones.shipped import FIXTURES
from agonize.cluster.commands import CommandFailed
from agonize.cluster.errors import BadInput, Unavailable
from agonize.cluster.images.archive import Archive, full_name, read_archives
from agonize.cluster.images.pull import pull
from agonize.cluster.progress import Progress
from agonize.history.standin import STANDIN

_VALUES_LIMIT = 16 * 2**20


@dataclass(frozen=True)
class Build:
    chart: Chart
    helm_arguments: list[str]
    values_digest: str
    gates: dict[str, bool]  # every gate, as it will be
    rendering: Rendering
    archives: list[Archive]


def resolve_build(settings: Settings, progress: Progress, *, nodes_pull_images: bool) -> Build:
    files = [FIXTURES / "values/small-cluster.yaml", *map(Path, settings.values)]
    contents = [_read_values(file) for file in files]
    archives = read_archives(map(Path, settings.images))
    chart = find_chart(settings.agones, settings.chart_repo, progress)
    asked = parse_gates(",".join(settings.gates), chart.default_gates)
    refuse_stray_gates(settings.set, chart.default_gates)

    # Helm reads --values as a row of CSV, so a path with a comma in it needs quotes.
    values = ['--values="{}"'.format(str(file).replace('"', '""')) for file in files]
    # With any other product, Agones calls a cloud's metadata address.
    sets = [f"--set={each}" for each in (*settings.set, "agones.cloudProduct=generic")]

    def digest() -> str:
        return hashlib.sha256(repr((contents, sets)).encode()).hexdigest()

    rendering = render(chart, values + sets, digest(), progress)
    gates = parse_gates(rendering.gates, chart.default_gates) | asked
    # Also when only the values name gates: Agones takes no commas, and its chart takes `A=f` for true.
    if format_gates(gates) != rendering.gates:
        sets.append(f"--set-string=agones.featureGates={format_gates(gates)}")
        rendering = render(chart, values + sets, digest(), progress)
    if chart.name == STANDIN:
        archives.append(standin_image(progress))
    _warn_of_namesakes(rendering.images, archives, progress)
    if not nodes_pull_images:
        archives += _pull_missing(rendering.images, archives, progress, tags_may_move=not chart.released)
        archives += _pull_missing(list(map(full_name, settings.game_image)), archives, progress, tags_may_move=True)
    return Build(chart, values + sets, digest(), chart.default_gates | gates, rendering, archives)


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


def _warn_of_namesakes(images: list[str], archives: list[Archive], progress: Progress) -> None:
    """Under another tag or registry, the user's build is passed over and the published image is tested."""

    def last_name(image: str) -> str:
        return image.rpartition("/")[2].partition(":")[0]

    given = [name for archive in archives for name in archive.images]
    unused = {last_name(name): name for name in given if name not in images}
    for image in images:
        if image not in given and (namesake := unused.get(last_name(image))):
            progress.note(
                f"Warning: the chart uses {image}, not {namesake} from --images. "
                "To test that one, --set agones.image.registry and agones.image.tag."
            )


def _pull_missing(images: list[str], archives: list[Archive], progress: Progress, tags_may_move: bool) -> list[Archive]:
    given = sorted(name for archive in archives for name in archive.images)
    pulled = []
    for image in (image for image in images if image not in given):
        try:
            pulled.append(pull(image, progress, tag_may_move=tags_may_move))
        except CommandFailed as error:
            last_word = error.complaint.splitlines()[-1].strip().removeprefix("Error: ")
            cause = f"The run needs the image {image}, which cannot be pulled: {last_word}"
            if not given:
                raise Unavailable(f"{cause}\nCheck the network, or give it with --images. {TRY_THE_STANDIN}") from None
            raise BadInput(
                f"{cause}\nThe archives hold {', '.join(given)}. Add it to --images, or name those with "
                "--set agones.image.registry=... and --set agones.image.tag=..."
            ) from None
    return pulled
