"""Whether a machine is fit for a cluster. `doctor` prints these findings, and a run stops at any that is lacking."""

import shutil
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from agonize.cluster.cache import cache_folder
from agonize.cluster.downloads import Download, missing_for_start
from agonize.cluster.machine import FEWEST_PODS, Sizing, machine_of, raising
from agonize.cluster.provider import Cluster
from agonize.errors import Unavailable

_SPARE_MEGABYTES = 100
_ADVISED_WATCHES = 524288  # by kind's documentation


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
