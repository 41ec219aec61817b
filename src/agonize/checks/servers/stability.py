"""Agones's own programs keep running."""

import math
from typing import Any, NamedTuple

from agonize.checks.base import Check
from agonize.history.events import (
    Effect,
    Event,
    GameServerSeen,
    GameServerSetSeen,
    Invoked,
    Panicked,
    PodSeen,
    SystemPodSeen,
    WebhookAnswered,
)
from agonize.history.objects import SIDECAR_CONTAINER, ContainerStatus, Pod, Termination
from agonize.model.disruptions import AFTERMATH, GRACE, Disruption, Disruptions
from agonize.model.fleets.lag import WORST_SKEW
from agonize.model.pods import has_native_sidecar, is_disrupted, seconds_lived, server_uid, status_of
from agonize.model.stamps import ServerTimes

_KILLED = 137
# The ways in which a program ends when the kubelet stops it for a failed probe. A Go panic exits with 2.
_STOPPED = frozenset({0, _KILLED, 143})
_FATAL = 1
_NODE_LOST = 255
_LEASE_HOLDERS = ("controller", "processor")
# The kubelet, too, takes a container to have left its loop of crashes after this long.
_RECOVERED_AFTER = 600.0
_PANICS_KEPT = 20
_BEHIND_A_PANIC = 2.0  # how much later the watches may show its cause
PANICKED = "panicked:"  # in the message of a violation that began with a panic
SURVIVED_PANIC = "panic serving"  # as Go's HTTP server logs one, and goes on


class Crash(NamedTuple):
    role: str
    exit_code: int | None  # None too if a panic came first
    calls_a_webhook: bool  # an autoscaler had a Webhook policy at the time
    has_an_empty_chain: bool
    # Whether each of the stub's answers had a `response`. It grows after the crash, since the stub's log is read late.
    responses: set[bool]
    time: float
    # When a set had matches to mark, and may have counted one that had ended. It grows after the crash too.
    overcounts: list[float]
    since_bare_strategy: float  # seconds since an edit asked for a RollingUpdate that lacks one of its limits
    panics: list[str]  # the Pod's lines, which grow until it has recovered


class ComponentsStable(Check):
    name = "components-stable"
    promise = "Agones's own Pods, and the sidecars of live GameServers, do not crash, restart or panic."
    observes = (SystemPodSeen, PodSeen, Panicked, WebhookAnswered, GameServerSeen, GameServerSetSeen, Invoked)
    consults = (ServerTimes,)

    def __init__(self) -> None:
        # Agones's Pods that were told to stop, as by an upgrade. Their logs may be read after they have gone.
        self._retired: set[str] = set()
        # A panic, the crash that follows and a loop of further crashes are one fault. This is each Pod's last.
        self._troubled: dict[str, tuple[float, Crash]] = {}
        self._spent_kills: set[tuple[Disruption, str, str]] = set()  # each accounts for one end of its container
        self._responses: set[bool] = set()
        self._match_ended: dict[str, float] = {}  # the last of each set that marks its overflow
        self._overcounted = self._bare_strategy = -math.inf
        # A crash can be heard of before the watch shows its cause, or after another edit has replaced that.
        self._policies_asked: list[tuple[float, dict[str, Any]]] = []

    def observe(self, event: Event) -> None:
        if isinstance(event, GameServerSeen):
            self._see_server(event)
        elif isinstance(event, GameServerSetSeen):
            self._see_set(event)
        elif isinstance(event, (PodSeen, SystemPodSeen)):
            self._see_pod(event)
        elif isinstance(event, Invoked):
            if event.action == "patch" and event.target.kind == "Fleet":
                self._see_fleet_edit(event)
            elif event.target.kind == "FleetAutoscaler":
                self._see_autoscaler_request(event)
        elif isinstance(event, Panicked):
            self._see_panic(event)
        elif isinstance(event, WebhookAnswered):
            self._responses.add(isinstance(event.reply, dict) and event.reply.get("response") is not None)

    def _see_server(self, after: GameServerSeen) -> None:
        before, server = self.view.before(after), after.object
        if not (before and before.object.status.state == "Allocated"):
            return
        if (after.gone or server.status.state != "Allocated") and (owner := server.owner("GameServerSet")):
            seen = self.view.sets.get(owner.uid)
            if seen and seen.object.spec.allocation_overflow:
                lately = {uid: time for uid, time in self._match_ended.items() if after.time - time <= WORST_SKEW}
                self._match_ended = lately | {owner.uid: after.time}
                if _overflows(seen):
                    self._note_overcount(after.time)

    def _see_set(self, seen: GameServerSetSeen) -> None:
        """It may shrink just after a match has ended. If it is deleted, its matches go with it."""
        uid = seen.object.metadata.uid
        if _overflows(seen) and (seen.gone or seen.time - self._match_ended.get(uid, -math.inf) <= WORST_SKEW):
            self._note_overcount(seen.time)

    def _note_overcount(self, now: float) -> None:
        self._overcounted = now
        for _, crash in self._troubled.values():
            if now - crash.time <= _BEHIND_A_PANIC:
                crash.overcounts.append(now)

    def _see_fleet_edit(self, edit: Invoked) -> None:
        fleet = self.view.fleets.get(edit.target.uid)
        match edit.request.get("patch"):
            case {"spec": {"strategy": {"type": "RollingUpdate"} as strategy}} if fleet:
                kept, asked = fleet.object.spec.strategy.get("rollingUpdate") or {}, strategy.get("rollingUpdate", {})
                limits = kept | asked if isinstance(asked, dict) else {}
                if None in (limits.get("maxSurge"), limits.get("maxUnavailable")):
                    self._bare_strategy = edit.time

    def _see_autoscaler_request(self, asked: Invoked) -> None:
        match asked.request.get("patch", asked.request):
            case {"spec": {"policy": dict() as policy}}:
                self._policies_asked = [*self._asked_lately(asked.time), (asked.time, policy)]

    def _asked_lately(self, now: float) -> list[tuple[float, dict[str, Any]]]:
        return [each for each in self._policies_asked if now - each[0] <= WORST_SKEW]

    def _see_panic(self, panic: Panicked) -> None:
        ref, uid = f"{panic.pod.namespace}/{panic.pod.name}", panic.pod.uid
        if uid in self._retired:
            self.noticed(f"Pod {ref} panicked while it was being stopped: {panic.line}")
        else:
            pod = self.view.system_pods.get(uid)
            crash = self._crash(pod.object.role if pod else "", None, panic.time)
            self._report(uid, ref, f"Pod {ref} {PANICKED} {panic.line}", panic, pod, crash)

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
            return
        before = self.view.before(after)
        for status in statuses:
            earlier = status_of(before.object, status.name) if before else None
            if earlier is None:
                self.judged()
            # What befell a Pod before it was first seen is not part of this history.
            if before and (ends := _ends(status)) and (new := ends - _ends(earlier)) > 0:
                self._judge_ends(status, new, before, after)

    def _judge_ends(self, status: ContainerStatus, count: int, before: Event, after: PodSeen | SystemPodSeen) -> None:
        pod = after.object
        last = status.state.terminated or status.last_state.terminated or Termination()
        if is_disrupted(pod) or (isinstance(after, PodSeen) and self._sidecar_may_end(pod, last)):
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
                crash = self._crash(pod.role, end.exit_code, after.time)
                self._report(pod.metadata.uid, pod.ref, f"{finding}.", after, before, crash)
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

    def _crash(self, role: str, exit_code: int | None, now: float) -> Crash:
        policies = [each.object.spec.get("policy", {}) for each in self.view.autoscalers.values()]
        policies += [policy for _, policy in self._asked_lately(now)]
        calls_a_webhook = any(each.get("type") == "Webhook" for each in policies)
        is_empty = any(each.get("type") == "Chain" and not each.get("chain") for each in policies)
        overcounts, since_bare = [self._overcounted], now - self._bare_strategy
        return Crash(role, exit_code, calls_a_webhook, is_empty, self._responses, now, overcounts, since_bare, [])

    def _server_was_live(self, pod: Pod, last: Termination, count: int) -> bool:
        """When the sidecar ended, which it did `count` times. Where the history cannot tell, that is a doubt."""
        uid = server_uid(pod)
        if not self.view.server_versions:
            return True
        if not self.coverage.untimed:
            server = self.view.servers.get(uid or "")
            return server is not None and server.object.live
        if uid is None:
            return False
        # Of several ends, the first came before the last life began.
        shutdown = self.view[ServerTimes].ended(uid)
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

    def _report(self, uid: str, ref: str, message: str, now: Event, before: Event | None, crash: Crash) -> None:
        last, first = self._troubled.get(uid or ref, (-math.inf, crash))
        if now.time - last > _RECOVERED_AFTER:
            first = crash
            self.violated(ref, message, *filter(None, (before, now)), facts=crash)
        self._troubled[uid or ref] = now.time, first
        if isinstance(now, Panicked) and len(first.panics) < _PANICS_KEPT:
            first.panics.append(now.line)


def _ends(status: ContainerStatus | None) -> int:
    """How often the container has ended. The kubelet counts a restart only when the next life begins."""
    if status is None:
        return 0
    down = status.state.terminated or (status.state.waiting and status.last_state.terminated)
    return status.restart_count + bool(down)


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


def _overflows(seen: GameServerSetSeen) -> bool:
    spec = seen.object.spec
    return bool(spec.allocation_overflow) and seen.object.status.allocated_replicas > spec.replicas
