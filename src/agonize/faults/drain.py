"""Emptying a node, as `kubectl drain` does."""

import threading
from contextlib import suppress

from agonize.cluster.kube import DISRUPTION_BUDGETS, NODES, PODS, ApiError
from agonize.cluster.undo import Patch, Undoing
from agonize.faults import targets
from agonize.faults.base import Effect, FaultKind, NotYet
from agonize.faults.nodes import NodeFault
from agonize.faults.pods import evict
from agonize.faults.targets import TrackedContainer, require_gone, require_leaving
from agonize.history.events import PodSeen, SystemPodSeen, Victim
from agonize.history.objects import Pod
from agonize.measure.figures import Figures

__all__ = ["DrainNode", "MoveAgones"]

_RETRY_EVERY = 1.0
_SAFE_TO_EVICT = "agones.dev/safe-to-evict"
NEVER_SAFE = "eviction.safe is Never"


class _Cordon(NodeFault):
    action, effects = "drain", (Effect.REMOVE,)

    def inject(self) -> None:
        self.site.kube.patch(NODES.path("", self._node), {"spec": {"unschedulable": True}})

    def undo(self) -> None:
        self.site.kube.patch(self._uncordon.path, self._uncordon.patch)

    def undoings(self) -> list[Undoing]:
        return [self._uncordon]

    @property
    def _uncordon(self) -> Patch:
        return Patch(NODES.path("", self._node), {"spec": {"unschedulable": None}})


class DrainNode(_Cordon):
    """Cordoned. It evicts each Pod of the test and of Agones, and keeps trying those that a budget protects."""

    name = "drain-node"
    kinds = (FaultKind(name, targets.A_NODE, order=21),)

    def __init__(self, node: str) -> None:
        super().__init__(node)
        self.blocked_by: dict[str, str] = {}  # why each Pod's eviction was refused, even if it went later
        self.took: float | None = None  # until the node was empty
        self._residents: list[TrackedContainer] = []
        self._evicted: list[TrackedContainer] = []
        self._began, self._gave_up = 0.0, False
        self._stopped, self._evicting = threading.Event(), threading.Lock()

    @property
    def left(self) -> list[Pod]:
        """The Pods that are still on the node."""
        return [each.pod for each in self._residents if not (each.tracked.gone or each.pod.finished)]

    def finished(self, timeout: float) -> bool:
        """Wait until the node is empty. False if it is not in time."""
        self.site.workspace.recorder.wait_for(self._is_finished, timeout)
        return self.took is not None

    def choose(self) -> list[Victim]:
        victims = super().choose()
        # Only these are declared, so that the checks excuse nothing that befalls the other games.
        declared = [each for each in self._containers() if each.pod.role or not self._objection(each.pod, dry_run=True)]
        self._declared = {each.pod.metadata.uid for each in declared}
        return [*victims, *(each.victim for each in declared)]

    def inject(self) -> None:
        recorder = self.site.workspace.recorder
        self._began = recorder.now()
        super().inject()
        recorder.catch_up(PodSeen, SystemPodSeen)
        self._evict_the_rest()
        recorder.in_background("The drain", self._keep_evicting)

    def proof(self) -> str:
        if not self.site.kube.get(NODES.path("", self._node))["spec"].get("taints"):
            raise NotYet("it has no taint")
        require_leaving(evicted := list(self._evicted))
        return f"it takes no new Pod, {len(evicted)} were evicted, and disruption budgets kept {len(self.blocked_by)}"

    def undo(self) -> None:
        self._stopped.set()
        with self._evicting:
            self._gave_up = any(not each.terminating for each in self.left)
            super().undo()

    def recovered(self) -> None:
        require_gone(self._evicted)
        self._is_finished()
        super().recovered()

    def figures(self, measured: Figures) -> Figures:
        own: Figures = {"finished": int(self.took is not None), "blocked_by": len(self.blocked_by)}
        own["evicted"] = len(self._evicted)
        if self.took is None:  # there was nothing to recover from, and a real drain would still be waiting
            return {name: value for name, value in measured.items() if name != "recover"} | own
        return measured | own | {"took": self.took}

    def _is_finished(self) -> bool:
        if self.took is None and not (self.left or self._gave_up):
            self.took = self.site.workspace.recorder.now() - self._began
        return self.took is not None

    def _keep_evicting(self) -> None:
        while not (self._stopped.wait(_RETRY_EVERY) or self._is_finished()):
            with suppress(ApiError):  # another fault may have taken the API server away
                self._evict_the_rest()

    def _evict_the_rest(self) -> None:
        with self._evicting:
            if self._stopped.is_set():
                return
            known = {each.pod.metadata.uid for each in self._residents}
            self._residents += [each for each in self._containers() if each.pod.metadata.uid not in known]
            for each in self._residents:
                if each.leaving or each in self._evicted:
                    continue
                if objection := self._evict(each.pod):
                    self.blocked_by.setdefault(each.pod.metadata.name, objection)
                else:
                    self._evicted.append(each)

    def _evict(self, pod: Pod) -> str | None:
        if pod.metadata.uid in self._declared:
            return self._objection(pod, dry_run=False)
        if objection := self._objection(pod, dry_run=True):
            return objection
        workspace = self.site.workspace
        with workspace.operations.perform("delete", workspace.target(PODS, pod), {"eviction": True}) as ending:
            if objection := self._objection(pod, dry_run=False):
                ending.outcome = "failed"
        return objection

    def _objection(self, pod: Pod, dry_run: bool) -> str | None:
        try:
            if evict(self.site, pod, dry_run):
                return None
        except ApiError as error:
            if "more than one PodDisruptionBudget" not in error.message:
                raise
            return "more than one PodDisruptionBudget selects it"
        if pod.metadata.labels.get(_SAFE_TO_EVICT) == "false":
            return NEVER_SAFE
        return self.blocked_by.get(pod.metadata.name) or f"the PodDisruptionBudget {self._budget_of(pod)}forbids it"

    def _budget_of(self, pod: Pod) -> str:
        for budget in self.site.kube.items(DISRUPTION_BUDGETS.path(pod.metadata.namespace)):
            wanted = (budget["spec"].get("selector") or {}).get("matchLabels")
            if wanted and wanted.items() <= pod.metadata.labels.items():
                return f"{budget['metadata']['name']} "
        return ""


class MoveAgones(_Cordon):
    """Takes Agones's own Pods off a node, and is over once they work elsewhere."""

    name = "move-agones"
    lasts = False

    def choose(self) -> list[Victim]:
        super().choose()
        self._moved = [each for each in self._containers() if each.pod.role]
        return [each.victim for each in self._moved]

    def inject(self) -> None:
        super().inject()
        for each in self._moved:
            self.site.kube.delete(each.path, gracePeriodSeconds=1)

    def proof(self) -> str:
        require_gone(self._moved)
        self._recovery.require()
        return f"{len(self._moved)} of Agones's Pods have left {self._node}"

    def figures(self, measured: Figures) -> Figures:
        return {}
