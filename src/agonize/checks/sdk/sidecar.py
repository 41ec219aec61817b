"""What the checks of the SDK share: each server's calls and versions, and whether its sidecar lives."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar, NamedTuple

from agonize.checks.base import Check
from agonize.history.events import Completed, Event, FaultLanded, GameServerSeen, Invoked, PodSeen, Settled
from agonize.history.objects import LAST_ALLOCATED_ANNOTATION, OPERATION_ANNOTATION, SIDECAR_CONTAINER, GameServer
from agonize.model.coverage import CUT_SHORT, repeats
from agonize.model.disruptions import Disruption
from agonize.model.intents import may_edit
from agonize.model.quiet import PATIENCE, sidecar_free_since
from agonize.model.sidecar.calls import Call, parse_call


class Debt(NamedTuple):
    """Something that a sidecar acknowledged and has not been seen to write."""

    server: GameServerSeen
    what: str
    proof: tuple[Event, ...]
    hidden: bool = False  # it may have been written during a gap


class SidecarCheck(Check):
    """Follows the servers whose games are told to call the SDK. A subclass overrides the hooks that it needs."""

    observes: ClassVar[tuple[type[Event], ...]] = (GameServerSeen, PodSeen, Invoked, Completed, Settled, FaultLanded)

    def __init__(self) -> None:
        self.servers: dict[str, GameServerSeen] = {}
        self._calls: dict[str, Call] = {}
        self._restarts: dict[str, int] = {}  # by the server's UID, where there were any
        self._lost_writes: Counter[tuple[str, Disruption]] = Counter()  # by the server's name
        self._podless: set[str] = set()
        self._settled = False

    def asked(self, call: Call, server: GameServerSeen) -> None:
        """The game is about to make a call."""

    def answered(self, call: Call) -> None:
        """The call has its answer, or will never get one."""

    def changed(self, before: GameServerSeen, after: GameServerSeen) -> None:
        """A server has a new version."""

    def edited(self, uid: str, patch: Any) -> None:
        """The harness is about to patch a server."""

    def restarted(self, uid: str, kill: Disruption | None) -> None:
        """A sidecar lost what it held in memory, some time before now. A kill is told again by the Pod's status."""

    def forget(self, uid: str) -> None:
        """A server is gone, or the history is over."""

    def debts(self) -> Iterable[Debt]:
        return ()

    def observe(self, event: Event) -> None:
        if isinstance(event, GameServerSeen):
            self._see_server(event)
        elif isinstance(event, PodSeen):
            self._see_pod(event)
        elif isinstance(event, Invoked):
            self._ask(event)
        elif isinstance(event, Completed):
            if call := self._calls.pop(event.operation, None):
                call.answer = event
                self.answered(call)
        elif isinstance(event, Settled):
            self._settled = True
            self._collect(event)
        elif isinstance(event, FaultLanded):
            self._see_fault(event)

    def awaited(self) -> list[str]:
        return [f"GameServer {debt.server.object.ref} to show {debt.what}" for debt in self._due() if not debt.hidden]

    def finish(self) -> None:
        if not self._settled and not self.coverage.ended:
            for debt in self._due():
                self.cannot_tell(f"GameServer {debt.server.object.ref} does not show {debt.what}, but {CUT_SHORT}")
        for uid in self.servers:
            self.forget(uid)
        for (ref, kill), count in self._lost_writes.items():
            writes = "1 acknowledged write was" if count == 1 else f"{count} acknowledged writes were"
            self.noticed(f"{writes} lost when {kill} killed the sidecar of GameServer {ref}")

    def lost(self, ref: str, kill: Disruption, writes: int = 1) -> None:
        if writes:
            self._lost_writes[ref, kill] += writes

    def holdings_reached_by(self, uid: str, patch: Any) -> Iterator[tuple[str, str]]:
        """The kind and name of each counter and list of the server that this patch may edit."""
        status = self.servers[uid].object.status
        for kind, holdings in (("counter", status.counters), ("list", status.lists)):
            yield from ((kind, name) for name in holdings or () if may_edit(patch, "status", f"{kind}s", name))

    def ever_restarted(self, uid: str) -> bool:
        return uid in self._restarts

    def serving(self, uid: str) -> bool:
        """Nothing shows that the server or its Pod is on its way out."""
        seen = self.servers.get(uid)
        if seen is None or uid in self._podless:
            return False
        return seen.object.live and seen.object.status.state not in ("Unhealthy", "Error")

    def _due(self) -> list[Debt]:
        return [debt for debt in self.debts() if self.serving(debt.server.object.metadata.uid)]

    def _collect(self, settled: Settled) -> None:
        watching = self.coverage.current(GameServerSeen.watch) and self.coverage.current(PodSeen.watch)
        for debt in self._due():
            ref = debt.server.object.ref
            finding = f"GameServer {ref} does not show {debt.what}"
            # A sidecar writes straight to the API server, so its time runs on while Agones's own Pods are down.
            start = max(event.time for event in (debt.server, *debt.proof))
            quiet = max(0.0, settled.time - max(start, sidecar_free_since(debt.server.object, self.faults)))
            if debt.hidden or not watching:
                (self.hidden_by_gap if watching else self.cannot_tell)(f"{finding}, but a watch has a gap")
            elif quiet <= PATIENCE:
                self.cannot_tell(f"{finding}, but has been quiet for only {quiet:.0f} s")
            else:
                self.violated(ref, f"{finding}, after {quiet:.0f} s of quiet.", *debt.proof, debt.server, settled)

    def _ask(self, event: Invoked) -> None:
        target = event.target
        if target.kind != "GameServer" or (server := self.servers.get(target.uid)) is None:
            return
        if event.action == "patch":
            self.edited(target.uid, event.request.get("patch"))
        elif call := parse_call(event):
            self._calls[event.operation] = call
            self.asked(call, server)

    def _see_server(self, event: GameServerSeen) -> None:
        uid = event.object.metadata.uid
        before = self.servers.get(uid)
        if event.gone:
            self.forget(uid)
            self.servers.pop(uid, None)
            self._restarts.pop(uid, None)
            self._podless.discard(uid)
        elif not repeats(event, before):
            self.servers[uid] = event
            if before is not None:
                self.changed(before, event)

    def _see_pod(self, event: PodSeen) -> None:
        pod = event.object
        owner = pod.owner("GameServer")
        if owner is None or owner.uid not in self.servers:
            return
        if event.gone or pod.terminating or pod.finished:
            self._podless.add(owner.uid)
            return
        for container in pod.container_statuses:
            if container.name == SIDECAR_CONTAINER:
                # A container that has stopped shows it some time before its count rises.
                stops = container.restart_count + (container.state.terminated is not None)
                if stops > self._restarts.get(owner.uid, 0):
                    self._restarts[owner.uid] = stops
                    server, faults = self.servers[owner.uid].object, self.faults.during(event.time, event.time)
                    self.restarted(owner.uid, next((each for each in faults[::-1] if each.kills_sidecar(server)), None))

    def _see_fault(self, event: FaultLanded) -> None:
        """Even a kill with no proof may have happened."""
        if fault := self.faults.get(event.fault):
            for uid, server in self.servers.items():
                if fault.kills_sidecar(server.object):
                    self._restarts.setdefault(uid, 0)
                    self.restarted(uid, fault)


def allocates(before: GameServer, after: GameServer) -> bool:
    """An allocation lies between the two versions."""
    old, new = before.metadata.annotations, after.metadata.annotations
    return any(old.get(key) != new.get(key) for key in (LAST_ALLOCATED_ANNOTATION, OPERATION_ANNOTATION))
