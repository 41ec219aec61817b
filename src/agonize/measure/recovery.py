"""What each fault cost, and how long it took to be noticed and to be got over. The manual defines the figures."""

import math
from collections import Counter, OrderedDict
from dataclasses import dataclass, field

from agonize.history.events import (
    Completed,
    Event,
    FaultBegun,
    FaultHealed,
    FaultLanded,
    GameServerSeen,
    Invoked,
    PodSeen,
    SystemPodSeen,
)
from agonize.history.objects import GameServer, Pod
from agonize.measure.dead_servers import killed_nodes
from agonize.measure.figures import Figures
from agonize.measure.matches import Match, Matches
from agonize.model.pods import stopped_containers

# Seconds after which no answer or write is still to come for a request, even across a gap in the watch.
_MEMORY = 300.0
_COUNTS = ("failed_requests", "unknown_requests", "refused_requests", "matches_lost", "orphaned")


@dataclass(eq=False)
class _FaultCost:
    begun: FaultBegun
    landed: bool = False
    healed: FaultHealed | None = None
    noticed: float | None = None
    counts: Counter[str] = field(default_factory=Counter)
    last_failure: float = 0.0
    # The failures sent after it, as (sent, answered, figure). Answers come in any order, so one may yet cut the run.
    run: list[tuple[float, float, str]] = field(default_factory=list)
    run_ends: float = math.inf

    @property
    def ended(self) -> float:
        return self.healed.time if self.healed else math.inf

    def overlaps(self, start: float, end: float) -> bool:
        return start <= self.ended and end >= self.begun.time

    def hits(self, uid: str, node: str) -> bool:
        """`uid` is a Pod's or a GameServer's."""
        return any(
            each.name == node if each.kind == "Node" else uid in (each.uid, each.server) for each in self.begun.victims
        )

    def count(self, sent: float, answered: float, figure: str | None) -> None:
        failure = figure if figure != "refused_requests" else None
        if self.overlaps(sent, answered):
            if figure:
                self.counts[figure] += 1
            if failure:
                self.last_failure = max(self.last_failure, answered)
        elif self.ended < sent < self.run_ends:
            if failure:
                self.run.append((sent, answered, failure))
            else:
                self.run_ends = sent

    def figures(self) -> Figures:
        run = [(answered, figure) for sent, answered, figure in self.run if sent < self.run_ends]
        counts = self.counts + Counter(figure for _, figure in run)
        figures: Figures = {}
        if self.noticed is not None:
            figures["detect"] = self.noticed - self.begun.time
        if self.healed and self.healed.healed:
            over = max(self.ended, self.last_failure, *(answered for answered, _ in run))
            figures["recover"] = max(0.0, over - self.healed.undone)
        if killed_nodes(self.begun):
            figures["sent_to_dead"] = counts["sent_to_dead"]
        return figures | {name: counts[name] for name in _COUNTS} | {"silence": 0.0}


@dataclass
class _MeteredRequest:
    start: float
    servers: dict[str, str] = field(default_factory=dict)  # the names of those written for it, by UID
    told: str | None = None
    answered: float = math.inf
    faults: list[_FaultCost] = field(default_factory=list)  # those that it overlapped, once it is answered

    def count_orphan(self, name: str) -> None:
        if name != self.told:
            for fault in self.faults:
                fault.counts["orphaned"] += 1


class RecoveryMeter:
    """Is given every event of one test's history."""

    def __init__(self) -> None:
        self._faults: dict[str, _FaultCost] = {}
        self._recent: list[_FaultCost] = []
        self._pods: dict[str, Pod] = {}
        self._matches = Matches()
        self._matches.is_under_attack = lambda match: self._hitting(match.uid, match.node)
        self._unanswered: dict[str, _MeteredRequest] = {}
        self._answered: OrderedDict[str, _MeteredRequest] = OrderedDict()

    def observe(self, event: Event) -> None:
        match event:
            case GameServerSeen():
                self._see_server(event)
            case PodSeen() | SystemPodSeen():
                self._see_pod(event)
            case Invoked(action="allocate"):
                self._unanswered[event.operation] = _MeteredRequest(event.time if event.due is None else event.due)
            case Completed():
                self._complete_request(event)
            case FaultBegun() | FaultLanded() | FaultHealed():
                self._follow_fault(event)
        self._matches.observe(event)

    def figures(self) -> list[tuple[FaultBegun, Figures]]:
        """Call it once every fault is healed and the watches have caught up, before clean-up."""
        found = {fault: fault.figures() for fault in self._faults.values() if fault.landed}
        for match in self._matches.troubled:  # blamed only now, when it is known which faults landed
            culprit = _culprit(match, list(found))
            if culprit:
                found[culprit]["matches_lost"] += 1
            for start, end in match.silences:
                # A match that only a later fault ended had survived this silence.
                if match.lost is None or (culprit and culprit.begun.time > end):
                    for fault, figures in found.items():
                        if fault.overlaps(start, start):
                            figures["silence"] = max(figures["silence"], end - start)
        return [(fault.begun, figures) for fault, figures in found.items()]

    def _follow_fault(self, event: FaultBegun | FaultLanded | FaultHealed) -> None:
        if isinstance(event, FaultBegun):
            for earlier in self._recent:
                if earlier.healed:  # what fails from now on is the new fault's doing
                    earlier.run_ends = min(earlier.run_ends, event.time)
            self._faults[event.fault] = _FaultCost(event)
            self._recent = [each for each in self._recent if each.run_ends > event.time - _MEMORY]
            self._recent.append(self._faults[event.fault])
        elif fault := self._faults.get(event.fault):
            if isinstance(event, FaultLanded):
                fault.landed = event.landed
            else:
                fault.healed = event

    def _open(self) -> list[_FaultCost]:
        return [each for each in self._recent if not each.healed]

    def _hitting(self, uid: str, node: str) -> list[_FaultCost]:
        return [each for each in self._open() if each.hits(uid, node)]

    def _notice(self, time: float, faults: list[_FaultCost]) -> None:
        for fault in faults:
            if fault.noticed is None:
                fault.noticed = time

    def _see_server(self, event: GameServerSeen) -> None:
        server, uid = event.object, event.object.metadata.uid
        before = self._matches.server(uid)
        if (operation := server.operation) != (before.operation if before else ""):
            self._see_write(operation, server)
        if server.status.state == "Unhealthy" and not (before and before.status.state == "Unhealthy"):
            self._notice(event.time, self._hitting(uid, server.status.node_name))

    def _see_pod(self, event: PodSeen | SystemPodSeen) -> None:
        pod, uid = event.object, event.object.metadata.uid
        before = self._pods.pop(uid, None)
        if not event.gone:
            self._pods[uid] = pod
        if before is None or before.terminating:
            return
        deleted, stopped = event.gone or pod.terminating, stopped_containers(before, pod)
        owner = pod.owner("GameServer")
        server = self._matches.server(owner.uid) if owner else None
        # Under load, Pods go all the time with no fault to cause it.
        if (deleted or stopped or _ready_parts(before) - _ready_parts(pod)) and not (owner and self._leaving(server)):
            self._notice(event.time, self._hitting(uid, pod.spec.node_name))

    def _leaving(self, server: GameServer | None) -> bool:
        if server is None or not server.live:
            return True
        match = self._matches.on(server.metadata.uid)
        return bool(match and match.is_told_to_end)

    def _complete_request(self, event: Completed) -> None:
        if not (request := self._unanswered.pop(event.operation, None)):
            return
        sent = request.start if event.sent is None else event.sent
        request.answered = event.time if event.answered is None else event.answered
        request.told = event.result.get("gameServerName") if event.outcome == "ok" else None
        request.faults = [each for each in self._recent if each.overlaps(sent, request.answered)]
        figure = _figure_for(event)
        for fault in self._recent:
            fault.count(sent, request.answered, figure)
            fault.counts["sent_to_dead"] += self._matches.dead.killed_by(fault.begun.fault, request.told)
        for name in request.servers.values():
            request.count_orphan(name)
        if request.faults:
            self._answered[event.operation] = request
        while self._answered and next(iter(self._answered.values())).answered < event.time - _MEMORY:
            self._answered.popitem(last=False)

    def _see_write(self, operation: str, server: GameServer) -> None:
        request = self._unanswered.get(operation) or self._answered.get(operation)
        if request and server.metadata.uid not in request.servers:
            request.servers[server.metadata.uid] = server.metadata.name
            request.count_orphan(server.metadata.name)


def _culprit(match: Match, faults: list[_FaultCost]) -> _FaultCost | None:
    if (lost := match.lost) is None:
        return None
    during = [each for each in faults if each.overlaps(match.since, lost)]
    suspects = [each for each in during if each.hits(match.uid, match.node)] or during
    return suspects[-1] if suspects else None


def _figure_for(answer: Completed) -> str | None:
    state = answer.result.get("state")
    if answer.outcome == "unknown":
        return "unknown_requests"
    if answer.outcome == "ok" or state == "Contention":
        return None
    return "refused_requests" if state == "UnAllocated" else "failed_requests"


def _ready_parts(pod: Pod) -> set[str]:
    """The names of its ready containers, and "" for the Pod itself."""
    whole = {"" for each in pod.status.conditions if (each.type, each.status) == ("Ready", "True")}
    return whole | {each.name for each in pod.container_statuses if each.ready}
