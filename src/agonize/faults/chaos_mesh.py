"""The back end that has Chaos Mesh do it, through its custom resources."""

import secrets

from agonize.cluster.kube import ApiError, Json, Resource, unless_missing
from agonize.cluster.undo import Remove, Undoing
from agonize.errors import Inconclusive, Unavailable
from agonize.faults.base import NotYet, Site, keep_trying
from agonize.faults.native import LONGEST_EFFECT, Mechanism, NativeBackend
from agonize.faults.process import require_netem
from agonize.faults.targets import TrackedContainer, require_leaving
from agonize.install.chaos_mesh import NETWORK_CHAOS, POD_CHAOS, STRESS_CHAOS, wait_until_usable

_LASTING = {"duration": f"{LONGEST_EFFECT}s"}
_WEBHOOK_PATIENCE = 30


class ChaosMeshBackend(NativeBackend):
    def __init__(self, site: Site) -> None:
        super().__init__(site)
        try:
            wait_until_usable(site.kube, site.namespace)
        except Unavailable as error:
            raise Inconclusive(str(error)) from None

    def kill(self, containers: list[TrackedContainer]) -> Mechanism:
        if self._is_blind_to(containers):
            return super().kill(containers)
        spec = {"action": "container-kill", "containerNames": _names(containers)}
        return _Experiment(self._site, POD_CHAOS, containers, spec)

    def delete(self, containers: list[TrackedContainer], grace: int | None) -> Mechanism:
        # Left out, it would mean none.
        own = max(each.tracked.manifest["spec"]["terminationGracePeriodSeconds"] for each in containers)
        spec = {"action": "pod-kill", "gracePeriod": own if grace is None else grace}
        return _PodKill(self._site, POD_CHAOS, containers, spec)

    def partition(self, containers: list[TrackedContainer], addresses: list[str]) -> Mechanism:
        spec = {"action": "partition", "direction": "to", "externalTargets": addresses}
        return _Experiment(self._site, NETWORK_CHAOS, containers, spec | _LASTING)

    def delay(self, containers: list[TrackedContainer], seconds: float) -> Mechanism:
        # Without netem its deletion would hang, and spoil later faults of the Pod.
        if self._site.cluster.owned:
            require_netem(self._site, containers)
        spec = {"action": "delay", "delay": {"latency": f"{seconds * 1000:.0f}ms"}}
        return _Experiment(self._site, NETWORK_CHAOS, containers, spec | _LASTING)

    def stress(self, containers: list[TrackedContainer], workers: int) -> Mechanism:
        if self._is_blind_to(containers):
            return super().stress(containers, workers)
        spec = {"stressors": {"cpu": {"workers": workers}}, "containerNames": _names(containers)}
        return _Experiment(self._site, STRESS_CHAOS, containers, spec | _LASTING)

    def _is_blind_to(self, containers: list[TrackedContainer]) -> bool:
        """With SidecarContainers on, the sidecar is an init container, and Chaos Mesh selects none of those."""
        blind = any(each.name == init.name for each in containers for init in each.pod.spec.init_containers)
        if blind:
            self._site.require_nodes("Chaos Mesh cannot select an init container, so this")
        return blind


class _Experiment(Mechanism):
    """It lives in the test's namespace, so it ends with that at the latest, and names each Pod that it selects."""

    via = "chaos-mesh"

    def __init__(self, site: Site, resource: Resource, containers: list[TrackedContainer], spec: Json) -> None:
        super().__init__(site, containers)
        name = f"agonize-{secrets.token_hex(4)}"
        self._title = f"{resource.kind} {site.namespace}/{name}"
        self._collection, self._path = resource.path(site.namespace), resource.path(site.namespace, name)
        namespace = containers[0].pod.metadata.namespace
        selector = {"pods": {namespace: [each.pod.metadata.name for each in containers]}}
        self._manifest = resource.manifest(metadata={"name": name}, spec=spec | {"mode": "all", "selector": selector})

    def start(self) -> None:
        keep_trying(self._create, _WEBHOOK_PATIENCE)

    def proof(self) -> str:
        """Its conditions are no proof: they can be true with nothing selected, or before anything is done."""
        records = self._site.kube.get(self._path).get("status", {}).get("experiment", {}).get("containerRecords") or []
        injected = [each for each in records if each.get("phase") == "Injected" and each.get("injectedCount")]
        if len(injected) < len(self._containers):
            failures = [
                event["message"] for each in records for event in each.get("events") or () if "message" in event
            ]
            raise NotYet(": ".join([f"{self._title} has reached {len(injected)} Pods", *failures[-1:]]))
        return f"{self._title} has reached {', '.join(each['id'] for each in injected)}"

    def stop(self) -> None:
        self._site.kube.delete(self._path)
        with unless_missing():
            finalizers = self._site.kube.get(self._path)["metadata"].get("finalizers", ())
            raise NotYet(f"{self._title} is stuck on its finalizer {', '.join(finalizers)}")

    def undoings(self) -> list[Undoing]:
        # One that Chaos Mesh applied by half is never lifted, and ends only with its Pod.
        stuck_in = self._containers if "duration" in self._manifest["spec"] else []
        return [Remove(self._path), *(Remove(each.path) for each in stuck_in)]

    def _create(self) -> None:
        try:
            self._site.kube.create(self._collection, self._manifest)
        except ApiError as error:
            if error.status != 409:  # an earlier try was stored after all
                raise


class _PodKill(_Experiment):
    def proof(self) -> str:
        return f"{super().proof()}, and {require_leaving(self._containers)}"


def _names(containers: list[TrackedContainer]) -> list[str]:
    return sorted({each.name for each in containers})
