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
    MatchHeard,
    PodSeen,
    SystemPodSeen,
)
from agonize.history.objects import FLEET_LABEL, OPERATION_ANNOTATION, GameServer, Pod
from agonize.measure.figures import Figures
from agonize.model.intents import patched_state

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
        return figures | {name: counts[name] for name in _COUNTS} | {"silence": 0.0}


@dataclass(eq=False)
class _Match:
    """One stay of a server in Allocated."""

    uid: str
    name: str
    node: str
    since: float
    endings: set[str] = field(default_factory=set)  # the operations that end it on purpose
    broke: float | None = None
    silent_since: float | None = None
    silences: list[tuple[float, float]] = field(default_factory=list)

    @property
    def lost(self) -> float | None:
        """When, if it was. It is final only at the end, when a silence has become one for good."""
        if self.endings:
            return None
        return self.silent_since if self.broke is None else self.broke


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
        self._servers: dict[str, GameServer] = {}
        self._matches: dict[str, _Match] = {}
        self._troubled: set[_Match] = set()  # blamed at the end, when it is known which faults landed
        self._endings: dict[str, tuple[str, list[_Match]]] = {}  # action and matches, until the answer
        self._unanswered: dict[str, _MeteredRequest] = {}
        self._answered: OrderedDict[str, _MeteredRequest] = OrderedDict()

    def observe(self, event: Event) -> None:
        match event:
            case GameServerSeen():
                self._see_server(event)
            case PodSeen() | SystemPodSeen():
                self._see_pod(event)
            case Invoked():
                self._invoke(event)
            case Completed():
                self._complete_request(event)
                self._complete_ending(event)
            case MatchHeard():
                self._hear(event)
            case FaultBegun() | FaultLanded() | FaultHealed():
                self._follow_fault(event)

    def figures(self) -> list[tuple[FaultBegun, Figures]]:
        """Call it once every fault is healed and the watches have caught up, before clean-up."""
        found = {fault: fault.figures() for fault in self._faults.values() if fault.landed}
        for match in self._troubled:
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

    def lost_since(self, start: float) -> list[str]:
        """The servers whose matches were lost from then on, under a fault or not."""
        return sorted(each.name for each in self._troubled if each.lost is not None and each.lost >= start)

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
        server, uid, state = event.object, event.object.metadata.uid, event.object.status.state
        before = self._servers.pop(uid, None)
        if not event.gone:
            self._servers[uid] = server
        operation = _operation_on(server)
        allocated_anew = operation != (_operation_on(before) if before else "")
        if allocated_anew:
            self._see_write(operation, server)
        if state == "Unhealthy" and not (before and before.status.state == state):
            self._notice(event.time, self._hitting(uid, server.status.node_name))
            self._break(uid, event.time)
        if state == "Allocated":
            # Another session joins the match that is on, unless a gap hid the end of that.
            if uid not in self._matches or (allocated_anew and self._matches[uid].endings):
                self._matches[uid] = _Match(uid, server.metadata.name, server.status.node_name, event.time)
            if event.gone:  # and so is its Pod, which the other watch may show too late
                self._break(uid, event.time)
        if (event.gone or state != "Allocated") and (match := self._matches.pop(uid, None)):
            match.silent_since = None
            if match.broke is None and not match.silences:
                self._troubled.discard(match)

    def _see_pod(self, event: PodSeen | SystemPodSeen) -> None:
        pod, uid = event.object, event.object.metadata.uid
        before = self._pods.pop(uid, None)
        if not event.gone:
            self._pods[uid] = pod
        if before is None or before.terminating:
            return
        deleted, stopped = event.gone or pod.terminating, _stopped_containers(before, pod)
        owner = pod.owner("GameServer")
        server = self._servers.get(owner.uid) if owner else None
        if server and (deleted or server.spec.container in stopped):
            self._break(server.metadata.uid, event.time)
        # Under load, Pods go all the time with no fault to cause it.
        if (deleted or stopped or _ready_parts(before) - _ready_parts(pod)) and not (owner and self._leaving(server)):
            self._notice(event.time, self._hitting(uid, pod.spec.node_name))

    def _leaving(self, server: GameServer | None) -> bool:
        if server is None or not server.live:
            return True
        match = self._matches.get(server.metadata.uid)
        return bool(match and match.endings)

    def _break(self, uid: str, time: float) -> None:
        if (match := self._matches.get(uid)) and match.broke is None:
            match.broke = time
            self._troubled.add(match)

    def _hear(self, event: MatchHeard) -> None:
        if not (match := self._matches.get(event.server.uid)):
            return
        if event.answers and match.silent_since is not None:
            match.silences.append((match.silent_since, event.time))
            match.silent_since = None
        elif not event.answers and match.silent_since is None:
            match.silent_since = event.time
            self._troubled.add(match)

    def _invoke(self, event: Invoked) -> None:
        if event.action == "allocate":
            self._unanswered[event.operation] = _MeteredRequest(event.time if event.due is None else event.due)
        elif _ends_matches(event):
            matches = [each for each in self._matches.values() if each.broke is None and self._aims_at(event, each)]
            self._endings[event.operation] = event.action, matches
            for match in matches:
                match.endings.add(event.operation)

    def _aims_at(self, event: Invoked, match: _Match) -> bool:
        server, target = self._servers[match.uid], event.target
        if target.namespace != server.metadata.namespace:
            return False
        if target.kind == "GameServer":
            return target.uid == match.uid if target.uid else target.name == server.metadata.name
        if target.kind == "Pod":  # unless that is how a fault is done
            return target.name == server.metadata.name and not self._hitting(match.uid, match.node)
        if target.kind == "Fleet":
            return target.name == server.metadata.labels.get(FLEET_LABEL)
        owner = server.owner(target.kind)
        return owner is not None and owner.name == target.name

    def _complete_ending(self, event: Completed) -> None:
        action, matches = self._endings.pop(event.operation, ("", []))
        for match in matches:
            # A load tells a game to end when its time is up, whether or not a fault has killed it.
            dead = match.silent_since is not None or match.broke is not None
            unheard = action == "game" and event.outcome == "unknown" and dead
            if event.outcome == "failed" or unheard or event.result.get("error"):  # of the game's SDK call
                match.endings.discard(event.operation)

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


def _culprit(match: _Match, faults: list[_FaultCost]) -> _FaultCost | None:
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


def _ends_matches(event: Invoked) -> bool:
    match event.action, event.request:
        case ("delete", _) | ("game", {"do": "exit"} | {"do": "sdk", "path": "/shutdown" | "/ready"}):
            return True
    return patched_state(event) in ("Shutdown", "RequestReady", "Ready")  # how a played game ends


def _operation_on(server: GameServer) -> str:
    return server.metadata.annotations.get(OPERATION_ANNOTATION, "")


def _stopped_containers(before: Pod, pod: Pod) -> set[str]:
    """Those whose run has ended since: old restarts say nothing, nor does the restart of one that had ended."""
    one_off = {each.name for each in pod.spec.init_containers if each.restart_policy != "Always"}
    running = {
        each.name: each.restart_count
        for each in before.container_statuses
        if each.state.running is not None and each.name not in one_off
    }
    return {
        each.name
        for each in pod.container_statuses
        if each.name in running and (each.state.running is None or each.restart_count > running[each.name])
    }


def _ready_parts(pod: Pod) -> set[str]:
    """The names of its ready containers, and "" for the Pod itself."""
    whole = {"" for each in pod.status.conditions if (each.type, each.status) == ("Ready", "True")}
    return whole | {each.name for each in pod.container_statuses if each.ready}
