"""The controller gives up on a GameServer only when something is wrong with it."""

from collections import Counter, deque
from typing import NamedTuple

from agonize.checks.base import Check
from agonize.history.events import Ended, Event, GameServerSeen, KubernetesEventSeen, PodSeen
from agonize.history.objects import GameServer, Pod
from agonize.model.coverage import follows_directly
from agonize.model.nodes import Nodes
from agonize.model.pairs import Pair, Pairs
from agonize.model.pods import (
    NOT_FROM_AGONES,
    READY_CONTAINER_ANNOTATION,
    ROLE_LABEL,
    chosen_by_agones,
    has_native_sidecar,
    lacks_ports,
    release_of,
    status_of,
)
from agonize.model.quiet import PATIENCE
from agonize.model.stamps import seconds
from agonize.model.states import BEFORE_READY, CONTROLLER, IN_SERVICE

_ENDS = ("Unhealthy", "Error", "Shutdown")
_ERRORED_AT = "agones.dev/errored-at"
_REFUSALS = ("is invalid", "forbidden", "denied")
_NAMES_KEPT = 100
_NO_POD = "the history shows neither a Pod nor its refusal"


class _Move(NamedTuple):
    before: GameServerSeen
    after: GameServerSeen
    uncertainty: str = ""  # why it would prove nothing if no cause were shown

    @property
    def state(self) -> str:
        return self.after.object.status.state

    @property
    def origin(self) -> str:
        return self.before.object.status.state

    def __str__(self) -> str:
        return f"The controller moved GameServer {self.after.object.ref} from {self.origin} to {self.state}"


class EndsHaveCause(Check):
    """The Pod's watch may show the cause later, so a move stands until that has shown the Pod's deletion."""

    name = "ends-have-cause"
    promise = (
        "The controller makes a GameServer Unhealthy only if its Pod, game or address is lost, and Error only if "
        "it can have no Pod. It shuts down one that is in no set only if its game has finished."
    )
    observes = (GameServerSeen, PodSeen, KubernetesEventSeen, Ended)
    consults = (Pairs, Nodes)

    def __init__(self) -> None:
        self._unexplained: dict[Pair, _Move] = {}
        # The end of a server's Pod can be taken for that of its successor of the same name.
        self._used_names: deque[str] = deque(maxlen=_NAMES_KEPT)
        self._end = 0.0

    def observe(self, event: Event) -> None:
        if isinstance(event, Ended):
            self._end = event.time
        elif pair := self.view[Pairs].latest:
            if event is pair.entered and isinstance(event, GameServerSeen):
                self._see_move(pair, event)
            if self._unexplained and (move := self._unexplained.get(pair)) and self._is_settled(pair, move):
                del self._unexplained[pair]

    def finish(self) -> None:
        for pair, move in self._unexplained.items():
            if pair.intact is None:
                self.not_judged(_NO_POD)
            elif self.coverage.untimed or not self.coverage.ended or self._end - move.after.time < PATIENCE:
                self.not_judged("the history ends before the Pod's watch must have shown the cause")
            elif not self.coverage.current(PodSeen.watch):
                self._hidden(move)
            elif self.coverage.observed and _warned_of(pair, "migration"):
                self.not_judged("the history does not show the addresses of nodes")
            else:
                self._report(move, pair.intact)

    def _see_move(self, pair: Pair, after: GameServerSeen) -> None:
        server, before = after.object, self.view.before(after)
        state, in_set = server.status.state, server.owner("GameServerSet") is not None
        if after.gone and not in_set:
            self._used_names.append(server.ref)
        # A set shuts down its members as it sees fit.
        if state not in _ENDS or (state == "Shutdown" and in_set):
            return
        if before is None or before.object.status.state == state:
            return
        if release_of(server) is None:
            self.not_judged(NOT_FROM_AGONES)
        elif not (after.writer and follows_directly(after)):
            self.not_judged("the history does not say who ended the server")
        elif after.writer in CONTROLLER and before.object.status.state not in _ENDS:
            move = _Move(before, after)
            move = self._unexplained[pair] = move._replace(uncertainty=self._uncertainty(move))
            if move.origin == "Creating" and state == "Error" and not _has_stamp(server):
                self.violated(server.ref, f"{move} without the time in {_ERRORED_AT}.", before, after)

    def _is_settled(self, pair: Pair, move: _Move) -> bool:
        """Gives the verdict, once there is one."""
        if self._has_cause(pair, move):
            self.judged()
        elif pair.pod is None:
            if pair.has_server:
                return False
            self.not_judged(_NO_POD)
        elif pair.pod is pair.intact:
            return False
        elif self.coverage.observed:
            self.not_judged("another client may have deleted the Pod")
        elif pair.intact is None or not follows_directly(pair.pod):
            self._hidden(move)
        else:
            self._report(move, pair.intact)
        return True

    def _has_cause(self, pair: Pair, move: _Move) -> bool:
        server, pod = move.before.object, pair.intact.object if pair.intact else None
        if move.state == "Error":
            return self._asks_for_too_many_ports(server) or _warned_of(pair, *_REFUSALS)
        # The controller then looks for a Pod that it has yet to make, or to see.
        was_hurried = move.state == "Unhealthy" and move.after.time - pair.hurried_at <= PATIENCE
        if pair.pod_taken or was_hurried:
            return True
        if pod is None:
            return False
        if move.state == "Shutdown":
            return has_native_sidecar(pod) and (pod.status.phase == "Succeeded" or _final_code(server, pod) == 0)
        if pod.status.phase == "Failed" or pod.status.reason == "Evicted" or self._is_estranged(server, pod):
            return True
        if has_native_sidecar(pod):
            return bool(_final_code(server, pod))
        return pair.lacked_ports or _ended_since_ready(server, pod)

    def _is_estranged(self, server: GameServer, pod: Pod) -> bool:
        """Its node no longer has its address, or its Pod no longer bears the label of a game."""
        if pod.metadata.labels.get(ROLE_LABEL) != "gameserver":
            return True
        versions = self.view[Nodes].versions(pod.spec.node_name)
        moved = any(each.addresses and not each.has(server.status.address) for each in versions)
        return moved and server.status.state not in BEFORE_READY

    def _asks_for_too_many_ports(self, server: GameServer) -> bool:
        if server.status.state != "PortAllocation":
            return False
        asked = Counter(each.range for each in chosen_by_agones(server))
        ranges = self.coverage.header.port_ranges
        return any(name not in ranges or count > ranges[name][1] - ranges[name][0] + 1 for name, count in asked.items())

    def _uncertainty(self, move: _Move) -> str:
        if move.origin not in IN_SERVICE and move.before.object.ref in self._used_names:
            return "the server has the name of one that has just gone"
        for fault in self.faults.during(move.after.time - PATIENCE, move.after.time):
            if fault.api_server or "controller" in fault.roles:
                return "a fault may have kept the Pod from the controller's cache"
        return ""

    def _hidden(self, move: _Move) -> None:
        if self.coverage.observed or move.uncertainty:
            self.not_judged("a gap in a watch may hide the cause")
        else:
            self.cannot_see(f"{move}, and a gap in a watch may hide the cause")

    def _report(self, move: _Move, pod: PodSeen) -> None:
        if move.uncertainty:
            self.not_judged(move.uncertainty)
            return
        self.judged()
        if move.state == "Error":
            well = "it has a Pod"
        elif lacks_ports(pod.object):
            well = "its Pod only waits for a free port"
        else:
            well = f"its Pod was {pod.object.status.phase or 'Pending'}, and nothing had happened that calls for that"
        self.violated(move.after.object.ref, f"{move} although {well}.", move.before, move.after, pod)


def _has_stamp(server: GameServer) -> bool:
    return seconds(server.metadata.annotations.get(_ERRORED_AT)) is not None


def _warned_of(pair: Pair, *phrases: str) -> bool:
    return pair.warning is not None and any(each in pair.warning.object.message for each in phrases)


def _final_code(server: GameServer, pod: Pod) -> int | None:
    """The exit code of a game that the kubelet will not start again."""
    game = status_of(pod, server.spec.container)
    end = game.state.terminated if game and pod.spec.restart_policy == "Never" else None
    return end.exit_code if end else None


def _ended_since_ready(server: GameServer, pod: Pod) -> bool:
    """With SidecarContainers off, a game may crash before Ready as often as it likes."""
    game = status_of(pod, server.spec.container)
    if game is None or server.status.state in BEFORE_READY:
        return False
    still_runs = game.state.running and game.container_id == server.metadata.annotations.get(READY_CONTAINER_ANNOTATION)
    return bool(game.state.terminated or game.last_state.terminated) and not still_runs
