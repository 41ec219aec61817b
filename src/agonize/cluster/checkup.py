"""Whether a machine is fit for a cluster, and what it has yet to download. Both `doctor` and runs ask."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

from agonize.cluster.cache import cache_folder
from agonize.cluster.docker import image_id
from agonize.cluster.embedded import host
from agonize.cluster.embedded.node import base_images
from agonize.cluster.go_programs import ETCD, KWOK, GoProgram
from agonize.cluster.images.assemble import has_python_image, python_image
from agonize.cluster.kind.program import node_image, obtain_node_image, supported_kind_on_path
from agonize.cluster.machine import FEWEST_PODS, Sizing, machine_of, raising
from agonize.cluster.programs import HELM, KIND, KUBECTL, KUBERNETES, Bundle, kubernetes_is_packaged
from agonize.cluster.progress import Progress
from agonize.cluster.provider import Cluster
from agonize.errors import Unavailable

_SPARE_MEGABYTES = 100
_ADVISED_WATCHES = 524288  # by kind's documentation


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
        yield from _unbuilt(ETCD)
        if packages := host.yet_to_download():
            yield Download(f"{' and '.join(packages)} from the distribution", 200, host.obtain_missing)
    if not has_python_image(cluster.architecture):
        obtain = base_images if cluster.provider == "embedded" else lambda to: python_image(to, cluster.architecture)
        yield Download("Python for the game's image", 300, obtain)


def missing_for_later(cluster: Cluster) -> Iterator[Download]:
    """What only some commands and suites need."""
    if cluster.owned:
        yield from _missing_kubectl(", for `agonize exec`")
        yield from _unbuilt(KWOK, ", for simulated nodes")


def _unbuilt(program: GoProgram, purpose: str = "") -> list[Download]:
    title = f"{program}{purpose}: it is compiled with Go, in a minute or two"
    return [] if program.is_obtained() else [Download(title, 400, program.obtain)]


def _missing_kubectl(purpose: str = "") -> list[Download]:
    return _missing(KUBECTL, 160, purpose) if kubernetes_is_packaged() else []


def _missing(bundle: Bundle, megabytes: int, purpose: str = "") -> list[Download]:
    title = f"{bundle.name} from conda-forge{purpose}"
    return [] if bundle.is_obtained() else [Download(title, megabytes, bundle.obtain)]


class CheckupLine(NamedTuple):
    subject: str
    mark: Literal["ok", "advice", "lacking", "needed", "in use", "leftover", "kept"]
    text: str


def check_machine(cluster: Cluster, nodes: int, pod_budget: int | None) -> Iterator[CheckupLine]:
    """`nodes` counts only if the cluster is yet to start."""
    is_new, machine = not cluster.running, machine_of(cluster)
    sizing = Sizing(machine, cluster.provider, nodes if is_new else len(cluster.nodes))
    shortages = sizing.shortages(pod_budget or FEWEST_PODS)
    if is_new and (disk := sizing.disk_shortage()):
        shortages.append(disk)
    yield from (CheckupLine("machine", "lacking", shortage) for shortage in shortages)
    if not shortages:
        pods = pod_budget or sizing.pod_budget
        has = f"{machine.name} has {machine.cores} cores and {machine.memory / 1e9:.1f} GB of memory."
        yield CheckupLine("machine", "ok", f"{has} Tests will share {pods} game Pods.")
        for shortage in [] if pod_budget else sizing.shortages(sizing.pods_for_cores):
            yield CheckupLine("machine", "advice", f"Its cores could run more Pods. {shortage}")
    if cluster.provider == "kind" and (watches := machine.inotify_watches) and watches < _ADVISED_WATCHES:
        remedy = raising(machine, "max_user_watches", _ADVISED_WATCHES)
        yield CheckupLine("machine", "advice", f"kind advises more than its {watches} inotify watches.\n{remedy}")
    if is_new:
        yield room_for(list(missing_for_start(cluster)))


def room_for(downloads: Sequence[Download]) -> CheckupLine:
    folder = cache_folder()
    free, needed = shutil.disk_usage(folder).free, (_SPARE_MEGABYTES + sum(each.megabytes for each in downloads)) * 1e6
    has = f"{folder} has {free / 1e9:.1f} GB free"
    if free >= needed:
        return CheckupLine("cache", "ok", f"{has}.")
    remedy = "Free some space there, or set XDG_CACHE_HOME."
    return CheckupLine("cache", "lacking", f"{has}, and needs about {needed / 1e9:.1f} GB.\n{remedy}")


def stop_if_lacking(findings: Sequence[CheckupLine]) -> None:
    if lacking := [each.text for each in findings if each.mark == "lacking"]:
        raise Unavailable("\n".join(lacking))
