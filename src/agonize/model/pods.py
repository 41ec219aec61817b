"""How Agones builds a game's Pod, as far as the checks need to know."""

import math
from datetime import datetime

from agonize.history.objects import SIDECAR_CONTAINER, ContainerStatus, Pod, Termination


def server_uid(pod: Pod) -> str | None:
    """The GameServer whose game this Pod runs. A user may give a server further Pods, under other names."""
    owner = pod.owner("GameServer")
    return owner.uid if owner and owner.name == pod.metadata.name else None


def has_sidecar(pod: Pod) -> bool:
    return any(container.name == SIDECAR_CONTAINER for container in pod.spec.init_containers + pod.spec.containers)


def has_native_sidecar(pod: Pod) -> bool:
    """The Pod was made with SidecarContainers on. It says so even where the gates are not known."""
    return any(container.name == SIDECAR_CONTAINER for container in pod.spec.init_containers)


def status_of(pod: Pod, container: str) -> ContainerStatus | None:
    for status in pod.container_statuses:
        if status.name == container:
            return status
    return None


def seconds_lived(end: Termination) -> float:
    if not (end.started_at and end.finished_at):
        return math.inf
    return (datetime.fromisoformat(end.finished_at) - datetime.fromisoformat(end.started_at)).total_seconds()
