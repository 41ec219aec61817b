"""A node that fails for good."""

import threading
from contextlib import suppress

from agonize.cluster.kube import NODES, ApiError
from agonize.cluster.provider import is_ready
from agonize.faults.nodes import KillNode
from agonize.history.events import FleetSeen
from agonize.history.objects import FLEET_LABEL, Fleet, GameServer
from agonize.measure.figures import Figures
from agonize.model.states import GIVEN_UP, IN_SERVICE
from agonize.record.world import Tracked

__all__ = ["LoseNode"]

_LOOK_EVERY = 0.5
# Kubernetes takes 50 s to notice, and 40 to 60 s more to clear away the Pods of a Node that is gone.
REACTION_LIMIT = 240.0


class LoseNode(KillNode):
    """Killed. `removed_after` seconds after Kubernetes has noticed, its Node is deleted, as a cloud's controller does.

    Without that its Pods would stay for ever, and so would their GameServers.
    """

    name = "lose-node"

    def __init__(self, node: str, *, removed_after: float = 0) -> None:
        super().__init__(node)
        self.removed_after = removed_after
        # Seconds until Kubernetes noticed, Agones had given up its last server there, and that was made good.
        self.not_ready: float | None = None
        self.given_up: float | None = None
        self.whole: float | None = None
        self._replacements: list[Tracked[GameServer]] | None = None
        self._stopped, self._removing = threading.Event(), threading.Lock()

    def reacted(self, timeout: float | None = None) -> bool:
        """Wait until every Fleet is whole again. False if one is not in time."""
        limit = self.removed_after + REACTION_LIMIT if timeout is None else timeout
        return self.site.workspace.recorder.wait_for(self._is_whole, limit)

    def inject(self) -> None:
        recorder = self.site.workspace.recorder
        self._began = recorder.now()
        super().inject()
        recorder.in_background("The cloud", self._play_the_cloud)

    def undo(self) -> None:
        self._stopped.set()
        with self._removing:
            super().undo()

    def figures(self, measured: Figures) -> Figures:
        times = {"not_ready": self.not_ready, "whole": self.whole}
        return measured | {name: value for name, value in times.items() if value is not None}

    def _age(self) -> float:
        return self.site.workspace.recorder.now() - self._began

    def _play_the_cloud(self) -> None:
        path, is_removed = NODES.path("", self._node), False
        while not (self._stopped.wait(_LOOK_EVERY) or self.site.workspace.read(self._is_whole)):
            with self._removing, suppress(ApiError):
                if self.not_ready is None and not is_ready(self.site.kube.get(path)):
                    self.not_ready = self._age()
                is_due = self.not_ready is not None and self._age() >= self.not_ready + self.removed_after
                if is_due and not (is_removed or self._stopped.is_set()):
                    self.site.kube.delete(path)
                    is_removed = True

    def _is_whole(self) -> bool:
        """Under load some server is always starting, so only those count that first bring each Fleet to its size."""
        if self.whole is not None or self.not_ready is None or self._stopped.is_set():
            return self.whole is not None
        world = self.site.workspace.world
        servers = [each for each in world.servers() if each.view.live and each.view.status.state not in GIVEN_UP]
        if self._replacements is None:
            stranded = {each.view.metadata.name for each in world.pods() if each.view.spec.node_name == self._node}
            if any(each.view.status.node_name == self._node or each.view.metadata.name in stranded for each in servers):
                return False
            self.given_up = self.given_up or self._age()
            members = [each.view.metadata.labels.get(FLEET_LABEL) for each in servers]
            fleets = (each.view for each in world.present(FleetSeen.watch, Fleet))
            if any(members.count(each.metadata.name) < each.spec.replicas for each in fleets):
                return False
            self._replacements = [each for each in servers if FLEET_LABEL in each.view.metadata.labels]
        unstarted = [each for each in self._replacements if IN_SERVICE.isdisjoint(each.states)]
        if any(each.gone or not each.view.live for each in unstarted):
            self._replacements = None
        elif not unstarted:
            self.whole = self._age()
        return self.whole is not None
