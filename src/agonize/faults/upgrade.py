"""Helm replaces Agones while it works. The checks take that for a graceful removal of all its Pods."""

from collections.abc import Callable

from agonize.errors import Unavailable
from agonize.faults.base import Effect, NotYet
from agonize.faults.nodes import ClusterFault
from agonize.faults.targets import component_in
from agonize.history.events import Victim
from agonize.install.readiness import unready_component


class HelmChange(ClusterFault):
    action, effects = "upgrade", (Effect.REMOVE,)
    lasts = False

    def __init__(self, name: str, change: Callable[[], str]) -> None:
        """`change` runs Helm, and returns what shows that it did its part."""
        self.name = name
        self._change = change
        self._done = ""

    def choose(self) -> list[Victim]:
        pods = [each for each in self.site.pods() if each.view.role]
        return [component_in(each, each.view.role).victim for each in pods]

    def inject(self) -> None:
        try:
            self._done = self._change()
        except Unavailable as error:
            raise NotYet(str(error)) from None

    def proof(self) -> str:
        return self._done

    def recovered(self) -> None:
        if unready := unready_component(self.site.kube, self.site.home):
            raise NotYet(unready)
        super().recovered()
