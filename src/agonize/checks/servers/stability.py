"""Agones's own programs keep running."""

from agonize.checks.autoscalers.scalers import policy
from agonize.checks.base import Check
from agonize.checks.known_faults import KNOWN_FAULTS
from agonize.checks.servers.causes import Causes, side_effect_of
from agonize.checks.servers.pods import has_native_sidecar, server_uid, status_of
from agonize.checks.stamps import ServerTimes
from agonize.history.events import Event, FleetAutoscalerSeen, GameServerSeen, Header, Panicked, PodSeen, SystemPodSeen
from agonize.history.objects import SIDECAR_CONTAINER, ContainerStatus, Pod, Termination

_WEBHOOK_CRASH = "webhook-crashes-controller"
_PANIC_CODE = 2


class ComponentsStable(Check):
    name = "components-stable"
    promise = "Agones's own Pods, and the sidecars of live GameServers, do not crash, restart or panic."
    observes = (SystemPodSeen, PodSeen, GameServerSeen, Panicked, Header, FleetAutoscalerSeen, *ServerTimes.EVENTS)

    def __init__(self) -> None:
        super().__init__()
        self._pods: dict[str, PodSeen | SystemPodSeen] = {}
        self._live_servers: set[str] = set()
        self._sees_servers = False
        self._saved_servers = ServerTimes()
        # Agones's Pods that were told to stop, as by an upgrade. Their logs may be read after they have gone.
        self._retired: set[str] = set()
        # A panic, the crash that follows and a loop of further crashes are one fault.
        self._reported: set[str] = set()
        self._causes = Causes()
        self._crashes_on_webhooks = self._calls_a_webhook = False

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
        elif isinstance(event, Header):
            self._crashes_on_webhooks = KNOWN_FAULTS[_WEBHOOK_CRASH].expected_in(event.system.get("version", ""))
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
            if self._causes.take_kill(self.faults, pod, status.name, end, after.time):
                continue
            how = "restarted" if end.exit_code is None else f"exited with code {end.exit_code}"
            finding = f"Container {status.name} of Pod {pod.ref} {how}{f' ({end.reason})' if end.reason else ''}"
            if fault := side_effect_of(self.faults, pod, status.name, end, after.time):
                self.noticed(f"{finding} under {fault}")
            else:
                self._report(
                    pod.metadata.uid, pod.ref, f"{finding}.", before, after, fault=self._fault_behind(pod, end)
                )
                return

    def _fault_behind(self, pod: Pod, end: Termination) -> str | None:
        panicked = pod.role == "controller" and end.exit_code == _PANIC_CODE
        return _WEBHOOK_CRASH if panicked and self._crashes_on_webhooks and self._calls_a_webhook else None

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
