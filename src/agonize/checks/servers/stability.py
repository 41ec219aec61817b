"""Agones's own programs keep running."""

from agonize.checks.autoscalers.scalers import policy
from agonize.checks.base import Check
from agonize.checks.known_faults import KNOWN_FAULTS
from agonize.history.events import Effect, Event, FleetAutoscalerSeen, GameServerSeen, Panicked, PodSeen, SystemPodSeen
from agonize.history.objects import SIDECAR_CONTAINER, ContainerStatus, Pod, Termination
from agonize.model.disruptions import AFTERMATH, GRACE, Disruption, Disruptions
from agonize.model.pods import has_native_sidecar, seconds_lived, server_uid, status_of
from agonize.model.stamps import ServerTimes

_WEBHOOK_CRASH = "webhook-crashes-controller"
_PANIC_CODE = 2
_KILLED = 137
# The ways in which a program ends when the kubelet stops it for a failed probe. A Go panic exits with 2.
_STOPPED = frozenset({0, _KILLED, 143})
_FATAL = 1
_NODE_LOST = 255
_LEASE_HOLDERS = ("controller", "processor")


class ComponentsStable(Check):
    name = "components-stable"
    promise = "Agones's own Pods, and the sidecars of live GameServers, do not crash, restart or panic."
    observes = (SystemPodSeen, PodSeen, GameServerSeen, Panicked, FleetAutoscalerSeen, *ServerTimes.EVENTS)

    def __init__(self) -> None:
        self._pods: dict[str, PodSeen | SystemPodSeen] = {}
        self._live_servers: set[str] = set()
        self._sees_servers = False
        self._saved_servers = ServerTimes()
        # Agones's Pods that were told to stop, as by an upgrade. Their logs may be read after they have gone.
        self._retired: set[str] = set()
        # A panic, the crash that follows and a loop of further crashes are one fault.
        self._reported: set[str] = set()
        self._spent_kills: set[tuple[Disruption, str, str]] = set()  # each accounts for one end of its container
        self._calls_a_webhook = False

    def observe(self, event: Event) -> None:
        self._saved_servers.observe(event)
        if isinstance(event, GameServerSeen):
            self._sees_servers = True
            if event.object.live and not event.gone:
                self._live_servers.add(event.object.metadata.uid)
            else:
                self._live_servers.discard(event.object.metadata.uid)
        elif isinstance(event, PodSeen | SystemPodSeen):
            self._see_pod(event)
        elif isinstance(event, Panicked):
            self._see_panic(event)
        elif isinstance(event, FleetAutoscalerSeen):
            self._calls_a_webhook |= bool(policy(event.object, "Webhook"))

    def _see_panic(self, panic: Panicked) -> None:
        ref, uid = f"{panic.pod.namespace}/{panic.pod.name}", panic.pod.uid
        if uid in self._retired:
            self.noticed(f"Pod {ref} panicked while it was being stopped: {panic.line}")
        else:
            self._report(uid, ref, f"Pod {ref} panicked: {panic.line}", self._pods.get(uid), panic)

    def _see_pod(self, after: PodSeen | SystemPodSeen) -> None:
        pod = after.object
        if isinstance(after, PodSeen) and pod.owner("GameServer"):
            statuses = [sidecar] if (sidecar := status_of(pod, SIDECAR_CONTAINER)) else []
        # Helm's hooks share Agones's namespace, but belong to Jobs and are meant to end.
        elif isinstance(after, SystemPodSeen) and pod.owner("ReplicaSet"):
            statuses = pod.status.container_statuses
            if after.gone or pod.terminating:
                self._retired.add(pod.metadata.uid)
        else:
            return
        if after.gone or pod.terminating or pod.finished:
            self._pods.pop(pod.metadata.uid, None)
            return
        before = self._pods.get(pod.metadata.uid)
        self._pods[pod.metadata.uid] = after
        for status in statuses:
            self.judged()
            # What befell a Pod before it was first seen is not part of this history.
            if before and (ends := _ends(status)) and (new := ends - _ends(status_of(before.object, status.name))) > 0:
                self._judge_ends(status, new, before, after)

    def _judge_ends(self, status: ContainerStatus, count: int, before: Event, after: PodSeen | SystemPodSeen) -> None:
        pod = after.object
        last = status.state.terminated or status.last_state.terminated or Termination()
        if _being_evicted(pod) or (isinstance(after, PodSeen) and self._sidecar_may_end(pod, last)):
            return
        if isinstance(after, PodSeen) and not self._server_was_live(pod, last, count):
            return
        # A status tells only how the last life ended.
        for end in (last, *[Termination()] * (count - 1)):
            if self._take_kill(pod, status.name, end, after.time):
                continue
            how = "restarted" if end.exit_code is None else f"exited with code {end.exit_code}"
            finding = f"Container {status.name} of Pod {pod.ref} {how}{f' ({end.reason})' if end.reason else ''}"
            if fault := _side_effect_of(self.faults, pod, status.name, end, after.time):
                self.noticed(f"{finding} under {fault}")
            else:
                self._report(
                    pod.metadata.uid, pod.ref, f"{finding}.", before, after, fault=self._fault_behind(pod, end)
                )
                return

    def _take_kill(self, pod: Pod, container: str, end: Termination, now: float) -> bool:
        """Whether this end was a kill that no earlier end has been put down to."""
        if end.exit_code not in (None, _KILLED) or end.reason == "OOMKilled":
            return False
        for fault in self.faults.during(now, now):
            key = fault, pod.metadata.uid, container
            if fault.hits_container(pod, container, Effect.KILL) and key not in self._spent_kills:
                self._spent_kills.add(key)
                return True
        return False

    def _fault_behind(self, pod: Pod, end: Termination) -> str | None:
        panicked = pod.role == "controller" and end.exit_code == _PANIC_CODE
        expected = KNOWN_FAULTS[_WEBHOOK_CRASH].expected_in(self.coverage.header.system.get("version", ""))
        return _WEBHOOK_CRASH if panicked and expected and self._calls_a_webhook else None

    def _server_was_live(self, pod: Pod, last: Termination, count: int) -> bool:
        """When the sidecar ended, which it did `count` times. Where the history cannot tell, that is a doubt."""
        uid = server_uid(pod)
        if not self._saved_servers:
            return not self._sees_servers or uid in self._live_servers
        if uid is None:
            return False
        # Of several ends, the first came before the last life began.
        shutdown = self._saved_servers.ended(uid)
        if shutdown.is_after(last.finished_at) or (count > 1 and shutdown.is_after(last.started_at)):
            return True
        if not shutdown.is_before(last.finished_at if count == 1 else None):
            self.cannot_tell(
                f"the sidecar of Pod {pod.ref} ended, and the files do not show whether its server was live"
            )
        return False

    def _sidecar_may_end(self, pod: Pod, end: Termination) -> bool:
        if not has_native_sidecar(pod):
            return end.exit_code == 0
        # The kubelet stops it when the game is over, and one that is still starting then exits with an error.
        games = pod.status.container_statuses
        return bool(games) and all(status.state.terminated for status in games)

    def _report(self, uid: str, ref: str, message: str, *events: Event | None, fault: str | None = None) -> None:
        if (uid or ref) not in self._reported:
            self._reported.add(uid or ref)
            self.violated(ref, message, *filter(None, events), known_fault=fault)


def _ends(status: ContainerStatus | None) -> int:
    """How often the container has ended. The kubelet counts a restart only when the next life begins."""
    if status is None:
        return 0
    down = status.state.terminated or (status.state.waiting and status.last_state.terminated)
    return status.restart_count + bool(down)


def _being_evicted(pod: Pod) -> bool:
    return any(each.type == "DisruptionTarget" and each.status == "True" for each in pod.status.conditions)


def _side_effect_of(faults: Disruptions, pod: Pod, container: str, end: Termination, now: float) -> Disruption | None:
    """The fault that can have led to this end, other than by killing the container itself."""
    if end.reason == "OOMKilled":
        return None
    for fault in faults:
        codes = _exit_codes(fault, pod, container, end, now)
        if codes and (end.exit_code is None or end.exit_code in codes):
            return fault
    return None


def _exit_codes(fault: Disruption, pod: Pod, container: str, end: Termination, now: float) -> set[int]:
    on_node = pod.spec.node_name in fault.nodes
    current = fault.overlaps(now, now)
    if on_node and Effect.KILL in fault.effects:
        return {*_STOPPED, _FATAL, _NODE_LOST} if current else set()
    stalled = on_node or fault.hits_container(pod, container, Effect.FREEZE, Effect.SLOW)
    # A container that failed its probe looks well for as long as it takes to stop.
    codes = set(_STOPPED) if stalled and (current or now <= fault.undone + GRACE + AFTERMATH) else set()
    if current and (stalled or fault.api_server or fault.hits_container(pod, container, Effect.DISCONNECT)):
        # It exits with 0 when it loses its lease, and with 1 if it has just won that and cannot start its work.
        if pod.role in _LEASE_HOLDERS:
            codes |= {0, _FATAL}
        # One that is starting gives up, or waits until it fails its probe. Lengths of time need no common clock.
        if seconds_lived(end) <= now - fault.begun.time + AFTERMATH:
            codes |= {*_STOPPED, _FATAL}
    return codes
