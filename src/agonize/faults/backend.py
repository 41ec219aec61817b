"""What both back ends can do to containers."""

from typing import Protocol

from agonize.cluster.undo import Undoing
from agonize.faults.base import NotYet
from agonize.faults.targets import Container

# No effect outlasts this by itself, whatever becomes of the harness.
LONGEST_EFFECT = 1800


class Mechanism:
    via = "native"

    def start(self) -> None:
        raise NotImplementedError

    def proof(self) -> str:
        """Raises `NotYet`."""
        raise NotImplementedError

    def stop(self) -> None:
        """Safe whether or not it has started, or has been stopped."""

    def undoings(self) -> list[Undoing]:
        return []


class Backend(Protocol):
    """Each method only prepares an effect. It raises `Unsupported` if this cluster cannot have it."""

    def kill(self, containers: list[Container]) -> Mechanism: ...

    def delete(self, containers: list[Container], grace: int | None) -> Mechanism:
        """Their Pods, with this grace period or else their own."""

    def partition(self, containers: list[Container], addresses: list[str]) -> Mechanism:
        """From these addresses. The first has the API server on port 443."""

    def delay(self, containers: list[Container], seconds: float) -> Mechanism: ...

    def stress(self, containers: list[Container], workers: int) -> Mechanism: ...


def require_leaving(containers: list[Container]) -> str:
    for each in containers:
        if not (each.tracked.gone or each.pod.terminating):
            raise NotYet(f"{each.pod.metadata.name} is not being deleted")
    return f"the watch shows the deletion of {', '.join(each.pod.metadata.name for each in containers)}"
