"""A node that fails for good."""

import threading
from contextlib import suppress

from agonize.cluster.kube import NODES, ApiError
from agonize.cluster.provider import is_ready
from agonize.faults.nodes import KillNode
from agonize.faults.replacement import Replacement
from agonize.measure.figures import Figures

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
        self._stopped, self._removing = threading.Event(), threading.Lock()

    def reacted(self, timeout: float | None = None) -> bool:
        """Wait until every Fleet is whole again. False if one is not in time."""
        limit = self.removed_after + REACTION_LIMIT if timeout is None else timeout
        return self.site.workspace.recorder.wait_for(self._is_whole, limit)

    def inject(self) -> None:
        recorder = self.site.workspace.recorder
        self._began = recorder.now()
        self._replacement = self.site.workspace.read(lambda: Replacement(recorder.world, self._node))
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
        if self.whole is None and self.not_ready is not None and not self._stopped.is_set():
            if self.given_up is None and self._replacement.are_given_up():
                self.given_up = self._age()
            if self._replacement.is_over():
                self.whole = self._age()
        return self.whole is not None
