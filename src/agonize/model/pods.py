"""How Agones builds a game's Pod, as far as the checks need to know."""

import math
from datetime import datetime
from functools import lru_cache

from agonize.history.objects import SIDECAR_CONTAINER, ContainerStatus, GameServer, Object, Pod, SpecPort, Termination
from agonize.history.pod_spec import TAP_CONTAINER
from agonize.history.releases import minor_release

ROLE_LABEL = "agones.dev/role"
VERSION_ANNOTATION = "agones.dev/sdk-version"
# With SidecarContainers off, the container that the game ran in when it became Ready.
READY_CONTAINER_ANNOTATION = "agones.dev/ready-container-id"
SAFE_TO_EVICT_ANNOTATION = "cluster-autoscaler.kubernetes.io/safe-to-evict"

NOT_FROM_AGONES = "the server does not bear the version of an Agones, as on the stand-in"

_release = lru_cache(maxsize=8)(minor_release)


def release_of(made: Object) -> tuple[int, int] | None:
    """The Agones that made this server or Pod, which after an upgrade is not the header's. None for the stand-in."""
    return _release(made.metadata.annotations.get(VERSION_ANNOTATION, ""))


def chosen_by_agones(server: GameServer) -> list[SpecPort]:
    return [port for port in server.spec.ports or () if port.port_policy in ("Dynamic", "Passthrough")]


def protocols_of(port: SpecPort) -> tuple[str, ...]:
    return ("TCP", "UDP") if port.protocol == "TCPUDP" else (port.protocol,)


def server_uid(pod: Pod) -> str | None:
    """The GameServer whose game this Pod runs. A user may give a server further Pods, under other names."""
    owner = pod.owner("GameServer")
    return owner.uid if owner and owner.name == pod.metadata.name else None


def has_sidecar(pod: Pod) -> bool:
    return any(container.name == SIDECAR_CONTAINER for container in pod.spec.init_containers + pod.spec.containers)


def has_native_sidecar(pod: Pod) -> bool:
    """The Pod was made with SidecarContainers on. It says so even where the gates are not known."""
    return any(container.name == SIDECAR_CONTAINER for container in pod.spec.init_containers)


def is_tapped(pod: Pod) -> bool:
    return any(container.name == TAP_CONTAINER for container in pod.spec.init_containers)


def has_unlogged_callers(pod: Pod) -> bool:
    """Any container beside the game and its sidecar could call the SDK. Only a tap hears them all."""
    return len(pod.spec.containers) + len(pod.spec.init_containers) > 2 and not is_tapped(pod)


def status_of(pod: Pod, container: str) -> ContainerStatus | None:
    for status in pod.container_statuses:
        if status.name == container:
            return status
    return None


def lacks_ports(pod: Pod) -> bool:
    """The scheduler finds no node on which its host ports are free."""
    if pod.spec.node_name:
        return False
    return any(each.type == "PodScheduled" and "free ports" in each.message for each in pod.status.conditions)


def is_disrupted(pod: Pod) -> bool:
    """Kubernetes has marked it for eviction, preemption or the like."""
    return any(each.type == "DisruptionTarget" and each.status == "True" for each in pod.status.conditions)


def seconds_lived(end: Termination) -> float:
    if not (end.started_at and end.finished_at):
        return math.inf
    return (datetime.fromisoformat(end.finished_at) - datetime.fromisoformat(end.started_at)).total_seconds()


def stopped_containers(before: Pod, pod: Pod) -> set[str]:
    """Those whose run has ended since: old restarts say nothing, nor does the restart of one that had ended."""
    one_off = {each.name for each in pod.spec.init_containers if each.restart_policy != "Always"}
    running = {
        each.name: each.restart_count
        for each in before.container_statuses
        if each.state.running is not None and each.name not in one_off
    }
    return {
        each.name
        for each in pod.container_statuses
        if each.name in running and (each.state.running is None or each.restart_count > running[each.name])
    }
