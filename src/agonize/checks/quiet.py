"""How long Agones has had, undisturbed, to keep an eventual promise."""

from agonize.history.events import SystemPodSeen

# Agones looks at every object again after 30 s, so by then even a missed change must show.
PATIENCE = 35.0
# A new controller first waits for the lease of the old one.
_TAKEOVER = 20.0
# The controller cannot create a server, or change a set or a Fleet, without the webhooks of extensions.
_NEEDED_ROLES = ("controller", "extensions")


class Quiet:
    """Follows Agones's own Pods. Time does not count while they are down or being replaced."""

    def __init__(self) -> None:
        self._calm_since = 0.0
        self._running: dict[str, set[str]] = {}  # UIDs, for each needed role that the history has shown

    def observe(self, event: SystemPodSeen) -> None:
        pod = event.object
        if event.change != "listed" or self._down():
            self.restart(event.time + _TAKEOVER)
        if (role := pod.metadata.labels.get("agones.dev/role", "")) in _NEEDED_ROLES:
            running = self._running.setdefault(role, set())
            states = [status.state for status in pod.status.container_statuses]
            if event.gone or not states or any(state.waiting or state.terminated for state in states):
                running.discard(pod.metadata.uid)
            else:
                running.add(pod.metadata.uid)

    def restart(self, time: float) -> None:
        self._calm_since = max(self._calm_since, time)

    def between(self, start: float, end: float) -> float:
        """The seconds of quiet that lead up to `end`, which is now."""
        return 0.0 if self._down() else max(0.0, end - max(start, self._calm_since))

    def _down(self) -> bool:
        return not all(self._running.values())
