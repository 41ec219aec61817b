"""A game reads back what it has just written, and in time what others have."""

import math
from dataclasses import dataclass, field
from typing import Any

from agonize.checks.sdk.sidecar import SidecarCheck
from agonize.history.events import Event, GameServerSeen, Invoked, PodSeen
from agonize.history.objects import GameServerStatus
from agonize.model.coverage import CUT_SHORT
from agonize.model.disruptions import Disruption
from agonize.model.quiet import PATIENCE, RECONNECTION, sidecar_free_since
from agonize.model.sidecar.calls import Call, number


@dataclass(slots=True)
class _Model:
    """A counter or list as its game should see it, for as long as nobody else writes to it."""

    capacity: int = 0
    count: int = 0
    values: set[str] = field(default_factory=set)
    known: bool = True
    last_write: Call | None = None
    agreed_at: float = math.inf  # the first write, or the last read that was right
    written_at: float = -math.inf  # the last answer to a write; infinite if one may yet take effect
    open_writes: set[Call] = field(default_factory=set)
    clean_reads: set[Call] = field(default_factory=set)  # open, and so far overlapping no write

    def apply(self, call: Call) -> None:
        self.last_write = call
        self.agreed_at = min(self.agreed_at, call.invoked.time)
        if call.verb == "add":
            self.values.add(call.value)
        elif call.verb == "remove":
            self.values.discard(call.value)
        else:
            capacity, count = number(call.body.get("capacity")), number(call.body.get("count"))
            self.capacity = self.capacity if capacity is None else capacity
            self.count = (self.count if count is None else count) + call.delta
            if "values" in call.body:
                self.values = set(map(str, call.body["values"] or ()))
        # What a smaller capacity cuts off depends on where the batch ends.
        self.known &= 0 <= self.count <= self.capacity and len(self.values) <= self.capacity

    def shown(self, kind: str) -> str:
        return f"{self.count if kind == 'counter' else sorted(self.values)} with a capacity of {self.capacity}"


class SdkReadsOwnWrites(SidecarCheck):
    name = "sdk-reads-own-writes"
    promise = (
        "A counter or list read through the SDK includes the writes that the SDK has acknowledged, "
        "and in time those of other clients."
    )

    def __init__(self) -> None:
        super().__init__()
        self._models: dict[str, dict[tuple[str, str], _Model]] = {}
        # An allocation may land on any server, and the sidecar learns of it at a time of its own.
        self._shared: set[tuple[str, str]] = set()
        # Held to the end, because the restart that explains one may be seen later.
        self._misreads: dict[str, tuple[Call, Call, str, str | None]] = {}
        # Held too, because the sidecar's watch may be ahead of the recorder's.
        self._stale_reads: dict[str, tuple[GameServerSeen, Call, str]] = {}

    def observe(self, event: Event) -> None:
        if isinstance(event, Invoked) and event.action == "allocate":
            for kind in ("counter", "list"):
                self._shared.update((kind, name) for name in event.request.get(f"{kind}s") or ())
        else:
            super().observe(event)

    def asked(self, call: Call, server: GameServerSeen) -> None:
        if call.kind not in ("counter", "list"):
            return
        model = self._model(call.uid, call.kind, call.name)
        if call.verb == "get":
            if not model.open_writes:
                model.clean_reads.add(call)
            return
        model.known &= all(_commute(call, other) for other in model.open_writes)
        model.open_writes.add(call)
        model.clean_reads.clear()

    def answered(self, call: Call) -> None:
        if (model := self._models.get(call.uid, {}).get((call.kind, call.name))) is None:
            return
        if call in model.clean_reads:
            model.clean_reads.remove(call)
            if not call.acknowledged or not isinstance(call.reply, dict):
                return
            if model.last_write and model.known and (call.kind, call.name) not in self._shared:
                self._judge(call, model.last_write, model)
            elif call.invoked.time - max(self._current_since(call.uid), model.written_at) > PATIENCE:
                self._judge_at_rest(call, self.servers[call.uid])
        elif call in model.open_writes:
            model.open_writes.remove(call)
            if call.acknowledged:
                model.apply(call)
            elif not call.refused:
                model.known, model.written_at = False, math.inf
            if call.answer and not call.refused:
                model.written_at = max(model.written_at, call.answer.time)

    def changed(self, before: GameServerSeen, after: GameServerSeen) -> None:
        if stale := self._stale_reads.get(after.object.metadata.uid):
            _, read, _ = stale
            stored = _stored(after.object.status, read.kind, read.name)
            if after.time - read.invoked.time < PATIENCE and stored.shown(read.kind) == _got(read):
                del self._stale_reads[read.uid]

    def edited(self, uid: str, patch: Any) -> None:
        for kind, name in self.holdings_reached_by(uid, patch):
            self._model(uid, kind, name).known = False

    def restarted(self, uid: str, kill: Disruption | None) -> None:
        if uid in self._misreads:
            _, read, _, _ = self._misreads[uid]
            if kill is None or read.events[-1].time >= kill.begun.time:
                del self._misreads[uid]
        for model in self._models.get(uid, {}).values():
            model.known = False

    def forget(self, uid: str) -> None:
        self._models.pop(uid, None)

    def finish(self) -> None:
        for write, read, finding, known_fault in self._misreads.values():
            if not self.coverage.ended:
                self.cannot_tell(f"{finding}, but {CUT_SHORT}, so its sidecar may have restarted")
            elif not self.coverage.current(PodSeen.watch):
                self.cannot_tell(f"{finding}, but a gap hides whether its sidecar restarted")
            else:
                self.violated(read.ref, f"{finding}.", *write.events, *read.events, known_fault=known_fault)
        for server, read, finding in self._stale_reads.values():
            if not self.coverage.ended:
                self.cannot_tell(f"{finding}, but {CUT_SHORT}, so that may have changed")
            elif not self.coverage.unbroken(GameServerSeen.watch):
                self.hidden_by_gap(f"{finding}, but a gap may hide a change")
            else:
                self.violated(read.ref, f"{finding}.", server, *read.events)

    def _current_since(self, uid: str) -> float:
        """Since when the sidecar has been able to learn of the server's present version."""
        server = self.servers[uid]
        freed = sidecar_free_since(server.object, self.faults)
        return max(server.time, freed and freed + RECONNECTION)

    def _model(self, uid: str, kind: str, name: str) -> _Model:
        models = self._models.setdefault(uid, {})
        if (kind, name) not in models:
            models[kind, name] = _stored(self.servers[uid].object.status, kind, name)
        return models[kind, name]

    def _judge(self, read: Call, write: Call, model: _Model) -> None:
        self.judged()
        if finding := _misread(read, model):
            # A read adds the pending batch to what is stored, so it too shows a batch that was kept after its write.
            server, now = self.servers[read.uid].object, read.events[-1].time
            lost = read.kind == "counter" and self.faults.reply_lost(server, model.agreed_at, now)
            self._misreads.setdefault(read.uid, (write, read, finding, "lost-reply-repeats-count" if lost else None))
        else:
            model.agreed_at = read.invoked.time

    def _judge_at_rest(self, read: Call, server: GameServerSeen) -> None:
        """Nothing should be pending or on its way to the sidecar, so it must read what is stored."""
        if not self.serving(read.uid):
            return
        self.judged()
        if finding := _misread(read, _stored(server.object.status, read.kind, read.name)):
            finding += f", which had been stored for {read.invoked.time - server.time:.0f} s"
            self._stale_reads.setdefault(read.uid, (server, read, finding))


def _got(read: Call) -> str:
    capacity, count = (number(read.reply.get(key)) or 0 for key in ("capacity", "count"))
    return _Model(capacity, count, set(read.reply.get("values") or ())).shown(read.kind)


def _misread(read: Call, model: _Model) -> str | None:
    got, wanted = _got(read), model.shown(read.kind)
    if got == wanted:
        return None
    return f"The SDK of GameServer {read.ref} read {read.kind} {read.name} as {got}, not {wanted}"


def _stored(status: GameServerStatus, kind: str, name: str) -> _Model:
    if kind == "counter" and (counter := (status.counters or {}).get(name)):
        return _Model(counter.capacity, counter.count, known=0 <= counter.count <= counter.capacity)
    if kind == "list" and (stored := (status.lists or {}).get(name)):
        return _Model(stored.capacity, values=set(stored.values or ()))
    return _Model(known=False)


def _commute(one: Call, other: Call) -> bool:
    if one.kind == "counter":
        return not (one.body.keys() | other.body.keys()) & {"count", "capacity"}
    return "set" not in (one.verb, other.verb) and one.value != other.value
