"""Which ends of a container a declared fault can cause."""

from agonize.checks.disruptions import AFTERMATH, GRACE, Disruption, Disruptions
from agonize.checks.servers.pods import seconds_lived
from agonize.history.events import Effect
from agonize.history.objects import Pod, Termination

_KILLED = 137
# The ways in which a program ends when the kubelet stops it for a failed probe. A Go panic exits with 2.
_STOPPED = frozenset({0, _KILLED, 143})
_FATAL = 1
_NODE_LOST = 255
_LEASE_HOLDERS = ("controller", "processor")


class Causes:
    def __init__(self) -> None:
        self._spent: set[tuple[Disruption, str, str]] = set()  # each kill accounts for one end of its container

    def take_kill(self, faults: Disruptions, pod: Pod, container: str, end: Termination, now: float) -> bool:
        """Whether this end was a kill that no earlier end has been put down to."""
        if end.exit_code not in (None, _KILLED) or end.reason == "OOMKilled":
            return False
        for fault in faults.during(now, now):
            key = fault, pod.metadata.uid, container
            if fault.hits_container(pod, container, Effect.KILL) and key not in self._spent:
                self._spent.add(key)
                return True
        return False


def side_effect_of(faults: Disruptions, pod: Pod, container: str, end: Termination, now: float) -> Disruption | None:
    """The fault that can have led to this end, other than by killing the container itself."""
    if end.reason == "OOMKilled":
        return None
    for fault in faults:
        codes = _exit_codes(fault, pod, container, end, now)
        if codes and (end.exit_code is None or end.exit_code in codes):
            return fault
    return None


def _exit_codes(fault: Disruption, pod: Pod, container: str, end: Termination, now: float) -> set[int]:
    on_node = pod.spec.node_name in fault.nodes
    current = fault.overlaps(now, now)
    if on_node and Effect.KILL in fault.effects:
        return {*_STOPPED, _FATAL, _NODE_LOST} if current else set()
    stalled = on_node or fault.hits_container(pod, container, Effect.FREEZE, Effect.SLOW)
    # A container that failed its probe looks well for as long as it takes to stop.
    codes = set(_STOPPED) if stalled and (current or now <= fault.undone + GRACE + AFTERMATH) else set()
    if current and (stalled or fault.api_server or fault.hits_container(pod, container, Effect.DISCONNECT)):
        # It exits with 0 when it loses its lease, and with 1 if it has just won that and cannot start its work.
        if pod.role in _LEASE_HOLDERS:
            codes |= {0, _FATAL}
        # One that is starting gives up, or waits until it fails its probe. Lengths of time need no common clock.
        if seconds_lived(end) <= now - fault.begun.time + AFTERMATH:
            codes |= {*_STOPPED, _FATAL}
    return codes
