"""Follows the sidecar of every server whose game is told to call the SDK, and collects what does not fit."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from agonize.history.events import Completed, Event, FaultBegun, FaultLanded, GameServerSeen, Invoked, PodSeen
from agonize.history.objects import SIDECAR_CONTAINER
from agonize.model.coverage import repeats
from agonize.model.disruptions import Disruption
from agonize.model.pods import server_uid, status_of
from agonize.model.quiet import PATIENCE, RECONNECTION, sidecar_free_since
from agonize.model.sidecar.calls import Call, calls_in, number
from agonize.model.sidecar.mismatch import Mismatch
from agonize.model.sidecar.register import Register
from agonize.model.sidecar.search import STATE_LIMIT, Batch, TooManyStates
from agonize.model.sidecar.sidecar import Key, Sidecar
from agonize.model.versions import RecentVersions
from agonize.model.view import Model, View


class Debt(NamedTuple):
    """What a sidecar has acknowledged and has not been seen to write. The batch is empty if it owes nothing."""

    sidecar: Sidecar
    register: Register[Any]
    batch: Batch


class Sidecars(Model):
    """Each check takes its own kinds from `mismatches` and `judged`."""

    observes = (GameServerSeen, PodSeen, Invoked, Completed, FaultBegun, FaultLanded)
    consults = (RecentVersions,)

    def __init__(self, view: View) -> None:
        super().__init__(view)
        self.mismatches: defaultdict[str, list[Mismatch[Any]]] = defaultdict(list)
        # Calls that have been judged, by the kind of mismatch that they could have shown.
        self.judged: Counter[str] = Counter()
        self.unanswered = 0
        self.overgrown: list[str] = []  # why a register was given up
        self.jams: list[Call] = []
        self.lost: Counter[tuple[str, Disruption]] = Counter()  # writes, by the server's name and the kill
        self._sidecars: dict[str, Sidecar] = {}
        self._waiting: dict[str, Sidecar] = {}  # by operation
        self._unreported_kills: set[str] = set()  # servers whose Pods have yet to show a kill that landed
        self._caught_up_to = -math.inf

    def get(self, uid: str) -> Sidecar | None:
        return self._sidecars.get(uid)

    def observe(self, event: Event) -> None:
        if isinstance(event, GameServerSeen):
            if sidecar := self._sidecars.get(event.object.metadata.uid):
                self._see_server(sidecar, event)
        elif isinstance(event, Completed):
            if sidecar := self._waiting.pop(event.operation, None):
                self._answer(sidecar, event)
        elif isinstance(event, Invoked):
            if event.action in ("game", "patch") and (server := self.view.servers.get(event.target.uid)):
                self._ask(server, event)
        elif isinstance(event, PodSeen):
            if self._sidecars and (sidecar := self._sidecars.get(server_uid(event.object) or "")):
                self._see_pod(sidecar, event)
        elif isinstance(event, (FaultBegun, FaultLanded)):
            self._see_fault(event)

    def catch_up(self, now: float) -> None:
        """Judge all that is old enough. At the end, `now` is infinite."""
        if now <= self._caught_up_to or not (now == math.inf or self._watching()):
            return
        self._caught_up_to = now
        until = now if now == math.inf else now - PATIENCE
        if now == math.inf or self.view.quiet.less_busy_time(2 * PATIENCE, now) > PATIENCE:
            for sidecar in self._sidecars.values():
                freed = sidecar_free_since(sidecar.server.object, self.view.faults)
                if now == math.inf or not freed or until > freed + RECONNECTION:
                    self._retire(sidecar, until)

    def debts(self) -> Iterator[Debt]:
        for sidecar in self._sidecars.values():
            for key, register in list(sidecar.registers.items()):
                try:
                    batch = register.unwritten()
                except TooManyStates:
                    self._give_up(sidecar, key)
                else:
                    if batch is not None:
                        yield Debt(sidecar, register, batch)

    def _watching(self) -> bool:
        return self.view.coverage.current(GameServerSeen.watch) and self.view.coverage.current(PodSeen.watch)

    def _ask(self, server: GameServerSeen, event: Invoked) -> None:
        uid, sidecar = event.target.uid, self._sidecars.get(event.target.uid)
        if event.action == "patch":
            if sidecar:
                sidecar.edit(event)
                self._waiting[event.operation] = sidecar
            return
        calls = calls_in(event)
        if not self.view.coverage.gate_may_be_on("CountsAndLists"):
            calls = [call for call in calls if call.kind not in ("counter", "list")]
        if calls or event.request.get("path") == "/gameserver":
            if sidecar is None:
                sidecar = self._sidecars[uid] = Sidecar(self.view, server)
            sidecar.ask(event, calls)
            self._waiting[event.operation] = sidecar

    def _answer(self, sidecar: Sidecar, event: Completed) -> None:
        self.jams += filter(sidecar.jams, sidecar.answer(event))
        match event.result:
            case {"status": 200, "reply": {"object_meta": {"resource_version": version}}}:
                sidecar.seen_version = max(sidecar.seen_version, number(version) or 0)

    def _see_server(self, sidecar: Sidecar, event: GameServerSeen) -> None:
        if repeats(event, sidecar.server):
            return
        sidecar.see(event)
        if event.gone:
            self._retire(self._sidecars.pop(event.object.metadata.uid), math.inf)
            self._unreported_kills.discard(event.object.metadata.uid)

    def _see_pod(self, sidecar: Sidecar, event: PodSeen) -> None:
        pod = event.object
        # A sidecar that ends with its Pod or its game answers no later call, so that explains nothing.
        games = pod.status.container_statuses
        is_over = pod.terminating or pod.finished or (games and all(each.state.terminated for each in games))
        if not is_over and _stops(event) > _stops(self.view.before(event)):
            sidecar.seen_version, uid = 0, sidecar.server.object.metadata.uid
            if uid in self._unreported_kills:
                self._unreported_kills.remove(uid)
            else:
                sidecar.restarted(event.time)

    def _see_fault(self, event: FaultBegun | FaultLanded) -> None:
        fault = self.view.faults.get(event.fault)
        for uid, sidecar in self._sidecars.items():
            if fault is None or not fault.kills_sidecar(sidecar.server.object):
                continue
            if isinstance(event, FaultBegun):
                sidecar.begin_kill(fault)
                self._unreported_kills.add(uid)
            else:
                sidecar.end_kill(event.fault, event.time)
                if not event.landed:  # it may yet, and then the Pod will say so
                    self._unreported_kills.discard(uid)

    def _retire(self, sidecar: Sidecar, until: float) -> None:
        for key, register in list(sidecar.registers.items()):
            try:
                steps, mismatches = register.retire(until)
            except TooManyStates:
                self._give_up(sidecar, key)
                continue
            for mismatch in mismatches:
                kind = f"stored {key[0]}" if mismatch.kind == "stored" else mismatch.kind
                self.mismatches[kind].append(mismatch)
            for call in filter(None, (step.call for step in steps)):
                self._count(call)
            if until == math.inf and sidecar.kill and register.lost and not register.after_gap:
                self.lost[sidecar.server.object.ref, sidecar.kill] += register.lost

    def _count(self, call: Call) -> None:
        if not (call.acknowledged or (call.refused and call.status)):
            self.unanswered += 1
        elif call.verb == "get":
            self.judged.update(("read", "refusal"))
        else:
            self.judged.update(("reply", "refusal", f"stored {call.kind}") if call.acknowledged else ("reply",))

    def _give_up(self, sidecar: Sidecar, key: Key) -> None:
        spec, ref = sidecar.registers[key].spec, sidecar.server.object.ref
        self.overgrown.append(f"the {spec} of GameServer {ref} could be in more than {STATE_LIMIT:,} states")
        sidecar.start_afresh(key)


def _stops(event: PodSeen | None) -> int:
    """A container that has stopped shows it some time before its count of restarts rises."""
    status = status_of(event.object, SIDECAR_CONTAINER) if event else None
    if status is None:
        return 0
    return status.restart_count + bool(
        status.state.terminated or (status.state.waiting and status.last_state.terminated)
    )
