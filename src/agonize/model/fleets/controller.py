"""When the controller may have lost what it keeps in memory, or not have heard that a write was stored."""

import math

from agonize.history.events import Effect, Event, SystemPodSeen
from agonize.history.objects import Pod
from agonize.model.view import Model, View


class Controller(Model):
    observes = (SystemPodSeen,)

    def __init__(self, view: View) -> None:
        super().__init__(view)
        self._changed_at = -math.inf

    def upset(self, start: float, end: float = math.inf) -> str:
        """What befell it in between, if anything. A restart is seen late, so any since the start counts."""
        if self._changed_at > start:
            return "a controller restarted or was replaced"
        for fault in self.view.faults.during(start, end):
            if fault.api_server or ("controller" in fault.roles and fault.effects != {Effect.SLOW}):
                return f"{fault} reached a controller"
        return ""

    def observe(self, event: Event) -> None:
        if isinstance(event, SystemPodSeen) and event.object.role == "controller":
            before = self.view.before(event)
            restarted = before is not None and _restarts(before.object) != _restarts(event.object)
            if restarted or event.change == "added" or event.gone or event.object.terminating:
                self._changed_at = event.time


def _restarts(pod: Pod) -> int:
    return sum(status.restart_count for status in pod.container_statuses)
