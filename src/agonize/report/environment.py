"""What a history shows to have been wrong around a test when it failed: with its cluster, and not with Agones."""

import re
from collections.abc import Iterable

from agonize.history.events import (
    Completed,
    Event,
    FaultBegun,
    Gap,
    KubernetesEventSeen,
    PodSeen,
    SdkCall,
    SystemPodSeen,
)
from agonize.history.objects import KubernetesEvent, Pod
from agonize.report.summary import Cause

# The first that the evidence shows is the cause. What is plain to see comes before what is inferred.
PRECEDENCE = ("restarted", "image-pull", "no-room", "throttled", "starved", "equipment")

CANNOT_PULL = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "RegistryUnavailable")
# Other reasons for not being scheduled, such as a selector that matches nothing, are the test's own doing.
FULL = re.compile(r"Insufficient |Too many pods|free ports|no nodes available")
# The status 429 alone would not do: a disruption budget refuses an eviction with it.
_THROTTLED = re.compile(r"too many requests|client rate limiter|client-side throttling", re.IGNORECASE)
_NODE_TROUBLE = ("NodeNotReady", "SandboxChanged", "TaintManagerEviction", "NodeShutdown")
_NODE_PRESSURE = "The node was low on resource"


def environment(name: str, evidence: str) -> Cause:
    return Cause("environment", name, " ".join(evidence.split()))


def throttling_in(text: str) -> list[Cause]:
    return [environment("throttled", line) for line in text.splitlines() if _THROTTLED.search(line)]


def troubles_in(events: Iterable[Event], until: float) -> list[Cause]:
    """Those up to that time. A Pod's counts only if it still stood, and none that the test's own faults explain."""
    witness = _Witness()
    for event in events:
        if event.time > until:
            break
        witness.observe(event)
    return [*witness.happened.values(), *witness.standing.values()]


class _Witness:
    def __init__(self) -> None:
        self.happened: dict[str, Cause] = {}
        self.standing: dict[str, Cause] = {}  # by the Pod's UID
        self._working: set[str] = set()  # Agones's own Pods
        self._broken_on_purpose: set[str] = set()  # roles
        self._cluster_broken_on_purpose = False

    def observe(self, event: Event) -> None:
        match event:
            case FaultBegun(victims=victims):
                self._broken_on_purpose |= {victim.role for victim in victims}
                self._cluster_broken_on_purpose |= any(victim.kind in ("Node", "APIServer") for victim in victims)
            case PodSeen() | SystemPodSeen():
                self._see_pod(event)
            case KubernetesEventSeen(object=note):
                self._see_note(note)
            case Completed(error=error) | SdkCall(error=error) if error:
                self._note(*throttling_in(error))
            case Gap(reason=reason) if not self._cluster_broken_on_purpose:
                self._note(environment("equipment", f"a watch missed changes: {reason}"))

    def _see_pod(self, event: PodSeen | SystemPodSeen) -> None:
        pod, uid = event.object, event.object.metadata.uid
        going = event.gone or pod.terminating
        self.standing.pop(uid, None)
        if not going and (trouble := self._trouble_of(pod)):
            self.standing[uid] = trouble
        if not isinstance(event, SystemPodSeen) or not pod.role:
            return
        if not going:
            self._working.add(uid)
        elif uid in self._working and not (pod.role in self._broken_on_purpose or self._cluster_broken_on_purpose):
            self._note(environment("restarted", f"Pod {pod.ref} was removed, and not by the test"))

    def _trouble_of(self, pod: Pod) -> Cause | None:
        for status in pod.container_statuses:
            if (waiting := status.state.waiting) and waiting.reason in CANNOT_PULL:
                return environment("image-pull", f"Pod {pod.metadata.name}: {waiting.reason}: {waiting.message}")
        for condition in pod.status.conditions:
            unplaced = condition.type == "PodScheduled" and condition.status == "False"
            if unplaced and FULL.search(condition.message) and not self._cluster_broken_on_purpose:
                return environment("no-room", f"Pod {pod.metadata.name}: {condition.message}")
        return None

    def _see_note(self, note: KubernetesEvent) -> None:
        words = f"{note.involved_object.kind} {note.involved_object.name}: {note.reason}: {note.message}"
        self._note(*throttling_in(words))
        if note.reason in _NODE_TROUBLE and not self._cluster_broken_on_purpose:
            self._note(environment("restarted", words))
        elif _NODE_PRESSURE in note.message:
            self._note(environment("starved", words))

    def _note(self, *causes: Cause) -> None:
        for cause in causes:
            self.happened.setdefault(cause.name, cause)
