"""What clusters need downloaded or compiled, and whether that is done."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from agonize.cluster.docker import image_id
from agonize.cluster.embedded import host
from agonize.cluster.embedded.node import base_images
from agonize.cluster.images.assemble import has_python_image, python_image
from agonize.cluster.kind.program import node_image, obtain_node_image, supported_kind_on_path
from agonize.cluster.programs import HELM, KIND, KUBECTL, KUBERNETES, Bundle, kubernetes_is_packaged
from agonize.cluster.progress import Progress
from agonize.cluster.provider import Cluster
from agonize.cluster.simulated.nodes import KWOK_VERSION, find_kwok, has_kwok


class Download(NamedTuple):
    title: str
    megabytes: int  # roughly, of the cache
    obtain: Callable[[Progress], object]


def missing_for_start(cluster: Cluster) -> Iterator[Download]:
    yield from _missing(HELM, 80)
    if not cluster.owned:
        yield from _missing_kubectl()
        return
    if cluster.provider == "kind":
        if not supported_kind_on_path():
            yield from _missing(KIND, 20)
        if not image_id(image := node_image(cluster.settings)):
            yield Download(
                f"the node image {image.partition('@')[0]}", 0, lambda shown: obtain_node_image(image, shown)
            )
    else:
        yield from _missing(KUBERNETES, 800)
        if packages := host.yet_to_download():
            yield Download(f"{' and '.join(packages)} from the distribution", 200, host.obtain_missing)
    if not has_python_image(cluster.architecture):
        obtain = base_images if cluster.provider == "embedded" else lambda to: python_image(to, cluster.architecture)
        yield Download("Python for the game's image", 300, obtain)


def missing_for_later(cluster: Cluster) -> Iterator[Download]:
    """What only some commands and suites need."""
    if cluster.owned:
        yield from _missing_kubectl(", for `agonize exec`")
        if not has_kwok():
            title = f"KWOK {KWOK_VERSION}, for simulated nodes: it is compiled with Go, in a minute or two"
            yield Download(title, 400, find_kwok)


def _missing_kubectl(purpose: str = "") -> list[Download]:
    return _missing(KUBECTL, 160, purpose) if kubernetes_is_packaged() else []


def _missing(bundle: Bundle, megabytes: int, purpose: str = "") -> list[Download]:
    title = f"{bundle.name} from conda-forge{purpose}"
    return [] if bundle.is_obtained() else [Download(title, megabytes, bundle.obtain)]
