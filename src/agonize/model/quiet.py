"""How long Agones has had, undisturbed, to keep an eventual promise."""

from agonize.history.events import Effect, SystemPodSeen
from agonize.history.objects import GameServer
from agonize.model.disruptions import Disruption, Disruptions

# Agones looks at every object again after 30 s, so by then even a missed change must show.
PATIENCE = 35.0
# A program that was cut off from the API server backs off before it watches again.
RECONNECTION = 20.0
# A new controller first waits for the lease of the old one.
_TAKEOVER = 20.0
# The controller cannot create a server, or change a set or a Fleet, without the webhooks of extensions.
_NEEDED_ROLES = ("controller", "extensions")
# Above this many new versions of GameServers a second, Agones's queues and the API server's cache can be a minute late.
_BUSY_RATE = 5
_SHARE_OF_BUSY_TIME = 0.1


class Quiet:
    """Follows Agones's own Pods. Time does not count while they are down or being replaced."""

    def __init__(self, faults: Disruptions) -> None:
        self._faults = faults
        self._calm_since = 0.0
        self._busy_until = 0.0
        self._running: dict[str, set[str]] = {}  # UIDs, for each needed role that the history has shown

    def observe(self, event: SystemPodSeen) -> None:
        pod = event.object
        if event.change != "listed" or self._down():
            self._calm_since = max(self._calm_since, event.time + _TAKEOVER)
        if (role := pod.role) in _NEEDED_ROLES:
            running = self._running.setdefault(role, set())
            states = [status.state for status in pod.status.container_statuses]
            if event.gone or not states or any(state.waiting or state.terminated for state in states):
                running.discard(pod.metadata.uid)
            else:
                running.add(pod.metadata.uid)

    def note_rate(self, versions: int, start: float, end: float) -> None:
        if versions > _BUSY_RATE * (end - start):
            self._busy_until = end

    def between(self, start: float, end: float) -> float:
        """The seconds of quiet that lead up to `end`, which is now."""
        calm_since = max(start, self._calm_since, *map(_controller_free_since, self._faults))
        return 0.0 if self._down() else max(0.0, end - calm_since)

    def less_busy_time(self, seconds: float, end: float) -> float:
        """What these seconds before `end` are worth, if Agones was busy with other objects meanwhile."""
        idle = min(seconds, end - self._busy_until)
        return idle + (seconds - idle) * _SHARE_OF_BUSY_TIME

    def _down(self) -> bool:
        return not all(self._running.values())


def sidecar_free_since(server: GameServer, faults: Disruptions) -> float:
    """When the last fault was healed that could hold up this server's sidecar or kubelet. Infinite if one is not."""
    in_the_way = (each for each in faults if each.api_server or each.hits_server(server, "sidecar"))
    return max((each.healed for each in in_the_way), default=0.0)


def _controller_free_since(fault: Disruption) -> float:
    if fault.api_server:
        return fault.healed + RECONNECTION
    if fault.roles.isdisjoint(_NEEDED_ROLES):
        return fault.healed if Effect.BLOCK_CREATION in fault.effects else 0.0
    return fault.healed + (0.0 if fault.effects <= {Effect.SLOW, Effect.BLOCK_CREATION} else _TAKEOVER)
