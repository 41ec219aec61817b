"""What all faults that are aimed at containers share."""

from functools import cached_property

from agonize.cluster.undo import Undoing
from agonize.faults.base import Fault, NotYet
from agonize.faults.chaos_mesh import ChaosMeshBackend
from agonize.faults.health import Recovery
from agonize.faults.native import Mechanism, NativeBackend
from agonize.faults.targets import ContainerTarget, LeaderTerms, TrackedContainer
from agonize.history.events import Victim
from agonize.history.objects import ROLES, SIDECAR_CONTAINER
from agonize.record.pod_trouble import pod_trouble


class ContainerFault(Fault):
    """A subclass says how it is done, with a `mechanism` of a back end or of its own. Its `action` begins its name."""

    def __init__(self, target: ContainerTarget) -> None:
        self.name = f"{self.action}-{target.name}"
        self._target = target
        self._containers: list[TrackedContainer] = []
        self._back_since: dict[str, float] = {}

    def mechanism(self, containers: list[TrackedContainer]) -> Mechanism:
        raise NotImplementedError

    def choose(self) -> list[Victim]:
        self._containers = self._target.find(self.site)
        self._mechanism = self.mechanism(self._containers)
        self._terms = LeaderTerms(self.site, self._containers if self.lasts else [])
        self.via = self._mechanism.via
        return [each.victim for each in self._containers]

    def inject(self) -> None:
        self._mechanism.start()

    def proof(self) -> str:
        return self._mechanism.proof()

    def undo(self) -> None:
        self._mechanism.stop()

    def recovered(self) -> None:
        for each in self._containers:
            if each.role == "sidecar":
                self._require_serving(each)
            elif each.role == "game" and not (each.leaving or _games_running(each)):
                raise NotYet(f"the kubelet has neither restarted {each} nor given its Pod up")
        if any(each.role in ROLES for each in self._containers):
            self._recovery.require()
            self._terms.require_kept_or_ended()

    def undoings(self) -> list[Undoing]:
        return self._mechanism.undoings()

    @property
    def _backend(self) -> NativeBackend:
        return ChaosMeshBackend(self.site) if self.site.has_chaos_mesh else NativeBackend(self.site)

    @cached_property
    def _recovery(self) -> Recovery:
        site = self.site
        return Recovery(site.kube, site.home, site.namespace, frozenset(each.role for each in self._containers))

    def _require_serving(self, sidecar: TrackedContainer) -> None:
        """It runs some time before it listens. Our own game shows when, by its health pings."""
        if sidecar.leaving:
            return
        if not sidecar.running:
            raise NotYet(f"{sidecar} is not running: {pod_trouble(sidecar.pod)}")
        workspace = self.site.workspace
        since = self._back_since.setdefault(sidecar.status.container_id, workspace.recorder.now())
        answered = workspace.world.sdk_answered.get(sidecar.victim.server, since)
        if answered < since and _games_running(sidecar):
            raise NotYet(f"{sidecar} does not answer its game")


def _games_running(member: TrackedContainer) -> bool:
    return any(each.state.running for each in member.pod.status.container_statuses if each.name != SIDECAR_CONTAINER)
