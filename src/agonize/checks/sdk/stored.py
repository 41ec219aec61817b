"""The labels, annotations and states that the sidecar acknowledges are written, and written once."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from agonize.checks.eventual import Standing
from agonize.checks.sdk.modelled import ModelledCheck, sidecars_own
from agonize.history.events import Event, SdkCall
from agonize.model.sidecar.calls import METADATA_PREFIX, Call
from agonize.model.sidecar.game_logs import GameLog, GameLogs
from agonize.model.sidecar.mismatch import Mismatch
from agonize.model.sidecar.search import calls_behind
from agonize.model.sidecar.sidecars import Sidecars
from agonize.model.states import STATE_ROUTES


class Jam(NamedTuple):
    call: Call


class SdkWritesStored(ModelledCheck):
    name = "sdk-writes-stored"
    promise = (
        "A state, label or annotation that the SDK acknowledges reaches the GameServer, and does not return once it "
        "is replaced."
    )
    consults = (*ModelledCheck.consults, GameLogs)
    kinds = ("stored state", "stored label", "stored annotation")

    def __init__(self) -> None:
        super().__init__()
        self.view[GameLogs].when_complete.append(self._count)

    def standings(self) -> Iterator[Standing]:
        sidecars, logs = self.view[Sidecars], self.view[GameLogs]
        for debt in sidecars.debts():
            kind = debt.register.spec.kind
            if not debt.batch or kind in ("counter", "list"):
                continue
            standing = self.owing(debt)
            if kind in debt.sidecar.jammed:
                standing.skip = "an earlier key cannot be stored"
            elif kind == "state" and _displaced(debt.batch[-1].change.argument, logs.get(standing.key[0])):
                standing.skip = "the game made a later state call by itself"
            yield standing
        for log in logs:
            if (call := self._unwritten_own_call(log)) and not log.server.gone:
                yield self._owing_own_call(log, call)

    def explain(self, mismatch: Mismatch[Any]) -> tuple[str, Iterable[Event]]:
        spec, (*_, before, after) = mismatch.spec, mismatch.versions
        move = f"went from {spec.words(before.value)} to {spec.words(after.value)}"
        calls = [call.invoked for call in calls_behind(mismatch.beliefs[0].batch)]
        finding = f"The {spec} of GameServer {after.seen.object.ref} {move}, which no pending call asked for"
        return finding, (*calls, *(each.seen for each in mismatch.versions))

    def take_stock(self, now: Event) -> None:
        self._report_jams()
        super().take_stock(now)

    def finish(self) -> None:
        self._report_jams()
        for log in self.view[GameLogs]:
            self._count(log)
        for (ref, kill), count in self.view[Sidecars].lost.items():
            writes = "1 acknowledged write was" if count == 1 else f"{count} acknowledged writes were"
            self.noticed(f"{writes} lost when {kill} killed the sidecar of GameServer {ref}")

    def _count(self, log: GameLog) -> None:
        if log.state_calls and not self._is_commanded(log):
            self.judged()

    def _report_jams(self) -> None:
        """No wait is needed to see that a key will never be stored."""
        while jams := self.view[Sidecars].jams:
            call = jams.pop(0)
            message = (
                f"The SDK of GameServer {call.ref} acknowledged the {call.kind} {METADATA_PREFIX}{call.name}, "
                f"whose key Kubernetes does not allow. The sidecar sends it with every later {call.kind}, so those "
                "are lost too."
            )
            self.violated(call.ref, message, *call.events, facts=Jam(call))

    def _is_commanded(self, log: GameLog) -> bool:
        sidecar = self.view[Sidecars].get(log.server.object.metadata.uid)
        return sidecar is not None and ("state", "") in sidecar.registers

    def _unwritten_own_call(self, log: GameLog) -> SdkCall | None:
        """A game's own calls are logged late, so all that can be asked is that the last one's state was ever shown."""
        if not log.state_calls or (call := log.state_calls[-1]).status != 200:
            return None
        wanted = STATE_ROUTES[call.path]
        shown = wanted in log.states or (wanted == "RequestReady" and "Ready" in log.states)
        return None if shown or self._is_commanded(log) else call

    def _owing_own_call(self, log: GameLog, call: SdkCall) -> Standing:
        server = log.server.object
        lapse = f"GameServer {server.ref} is {server.status.state} although its SDK acknowledged POST {call.path}"
        standing = sidecars_own(self.view, log.server, lapse, (call, log.server), "own call")
        if log.sidecar_restarted or any(fault.kills_sidecar(server) for fault in self.faults):
            standing.skip = "the sidecar restarted"
        elif log.after_gap:
            standing.excuse, standing.excuse_is_gap, standing.awaited = "a gap hides what was stored", True, False
        return standing


def _displaced(state: str, log: GameLog | None) -> bool:
    return bool(log and log.state_calls and STATE_ROUTES[log.state_calls[-1].path] != state)
