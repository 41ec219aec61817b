"""What the sidecar acknowledges is written, and written once."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from agonize.checks.sdk.sidecar import Debt, SidecarCheck, allocates
from agonize.history.events import Event, GameServerSeen, SdkCall
from agonize.model.coverage import follows_directly
from agonize.model.disruptions import Disruption
from agonize.model.intents import may_edit
from agonize.model.sidecar.calls import (
    METADATA_PREFIX,
    STATE,
    STATE_ROUTES,
    Call,
    Expectation,
    Slot,
    displaces,
    expectations,
    metadata_value,
)

# Kubernetes allows 63 characters after the slash of a key, and the sidecar's prefix takes four of them.
_LONGEST_KEY = 59


@dataclass(slots=True, eq=False)
class _Write:
    """It lasts from its call until a version shows it, or another call displaces it."""

    call: Call
    expected: Expectation
    hidden: bool = False


@dataclass(slots=True)
class _Queue:
    """What one sidecar has been told."""

    writes: list[_Write] = field(default_factory=list)
    # Those that a killed sidecar held. It may have sent them, and the watch have yet to show that.
    orphans: dict[_Write, Disruption] = field(default_factory=dict)
    unsure: list[Call] = field(default_factory=list)  # open, or with an unknown outcome
    last_call: dict[str, Call] = field(default_factory=dict)  # by kind, refusals left out
    jammed: set[str] = field(default_factory=set)  # the kinds of metadata that hold an impossible key
    # The latest call for each label and annotation, and how many more times each value may be written.
    metadata: dict[Slot, Call] = field(default_factory=dict)
    credit: Counter[Expectation] = field(default_factory=Counter)


class SdkWritesStored(SidecarCheck):
    name = "sdk-writes-stored"
    promise = "A write that the SDK acknowledges reaches the GameServer, and does not return once it is replaced."
    observes = (*SidecarCheck.observes, SdkCall)

    def __init__(self) -> None:
        super().__init__()
        self._queues: dict[str, _Queue] = {}
        # A game's own state calls are logged late, so all that can be asked is that the state was ever shown.
        self._last_logged: dict[str, SdkCall] = {}
        self._shown: dict[str, set[str]] = {}  # earlier states; "" stands for any that a gap hid
        self._last_kill: dict[str, Disruption] = {}

    def observe(self, event: Event) -> None:
        if not isinstance(event, SdkCall):
            super().observe(event)
        elif event.path in STATE_ROUTES and event.status in (0, 200) and event.server.uid in self.servers:
            self._last_logged[event.server.uid] = event
            self.judged()

    def asked(self, call: Call, server: GameServerSeen) -> None:
        if call.verb == "get":
            return
        queue = self._queues.setdefault(call.uid, _Queue())
        self._write_off(queue, [write for write in queue.orphans if displaces(call, write.expected.slot)])
        for expected in expectations(call):
            rivalled = any(displaces(other, expected.slot) for other in queue.unsure)
            if not rivalled and not expected.shown_by(server.object):
                queue.writes.append(_Write(call, expected))
            if call.kind in ("label", "annotation"):
                queue.credit[expected] += 1
        queue.unsure.append(call)

    def answered(self, call: Call) -> None:
        queue = self._queues.get(call.uid)
        if queue is None or call.verb == "get":
            return
        if call.refused:
            queue.writes = [write for write in queue.writes if write.call is not call]
        else:
            queue.writes = [w for w in queue.writes if w.call is call or not displaces(call, w.expected.slot)]
            queue.last_call[call.kind] = call
        if call.refused or call.acknowledged:
            queue.unsure.remove(call)
        if call.acknowledged:
            self.judged()
            if call.kind in ("label", "annotation"):
                queue.metadata[Slot(call.kind, call.name)] = call
                self._judge_key(queue, call)

    def changed(self, before: GameServerSeen, after: GameServerSeen) -> None:
        old, new = before.object, after.object
        uid, direct = new.metadata.uid, follows_directly(after)
        if old.status.state != new.status.state or not direct:
            self._shown.setdefault(uid, set()).update((old.status.state,) if direct else (old.status.state, ""))
        if (queue := self._queues.get(uid)) is None:
            return
        allocation = allocates(old, new)
        # The sidecar turns a list's new values into additions and removals, which mix with an allocation's.
        queue.writes = [
            write
            for write in queue.writes
            if not write.expected.shown_by(new) and not (allocation and write.expected.slot.part == "values")
        ]
        if queue.orphans:
            queue.orphans = {write: kill for write, kill in queue.orphans.items() if not write.expected.shown_by(new)}
        for write in (*queue.writes, *queue.orphans):
            write.hidden |= not direct
        if not allocation and (old.metadata.labels, old.metadata.annotations) != (
            new.metadata.labels,
            new.metadata.annotations,
        ):
            self._judge_returns(queue, before, after)

    def edited(self, uid: str, patch: Any) -> None:
        if (queue := self._queues.get(uid)) is None:
            return
        for slot, call in queue.metadata.items():
            path = ("metadata", f"{slot.kind}s", METADATA_PREFIX + slot.name)
            if may_edit(patch, *path) and not _sets_otherwise(patch, path, call.value):
                queue.credit[Expectation(slot, call.value)] += 1

    def restarted(self, uid: str, kill: Disruption | None) -> None:
        if kill:
            self._last_kill[uid] = kill
        if queue := self._queues.get(uid):
            if kill:
                queue.orphans |= dict.fromkeys(queue.writes, kill)
            queue.writes.clear()
            queue.jammed.clear()

    def forget(self, uid: str) -> None:
        if (kill := self._last_kill.pop(uid, None)) and (debt := self._logged_debt(uid)) and not debt.hidden:
            self.lost(debt.server.object.ref, kill)
        if queue := self._queues.pop(uid, None):
            self._write_off(queue, list(queue.orphans))
        self._last_logged.pop(uid, None)
        self._shown.pop(uid, None)

    def debts(self) -> Iterator[Debt]:
        for uid, queue in self._queues.items():
            logged = self._last_logged.get(uid)
            owed = [
                write
                for write in queue.writes
                if write.call.acknowledged
                and write.call.kind not in queue.jammed
                and not any(displaces(other, write.expected.slot) for other in queue.unsure)
                and not (write.call.kind == "state" and logged and STATE_ROUTES[logged.path] != write.call.name)
            ]
            if owed:
                first = owed[0]
                more = f" (and {len(owed) - 1} more)" if len(owed) > 1 else ""
                what = f"{first.expected}{more}, which its SDK acknowledged"
                yield Debt(self.servers[uid], what, first.call.events, all(write.hidden for write in owed))
        for uid in self._last_logged:
            if not self.ever_restarted(uid) and (debt := self._logged_debt(uid)):
                yield debt

    def _logged_debt(self, uid: str) -> Debt | None:
        if (logged := self._last_logged.get(uid)) is None:
            return None
        expected, shown = Expectation(STATE, STATE_ROUTES[logged.path]), self._shown.get(uid, ())
        if logged.status != 200 or expected.wanted in shown or expected.shown_by(self.servers[uid].object):
            return None
        queue = self._queues.get(uid, _Queue())
        commanded = "state" in queue.last_call or any(call.kind == "state" for call in queue.unsure)
        if commanded or (logged.path == "/ready" and "Ready" in shown):
            return None
        hidden = "" in shown or self.servers[uid].change == "listed"
        return Debt(self.servers[uid], f"{expected}, which its SDK acknowledged", (logged,), hidden)

    def _write_off(self, queue: _Queue, orphans: list[_Write]) -> None:
        for write in orphans:
            kill = queue.orphans.pop(write)
            if write.call.acknowledged and not write.hidden:
                self.lost(write.call.ref, kill)

    def _judge_key(self, queue: _Queue, call: Call) -> None:
        """No wait is needed to see that a key will never be stored."""
        slash = "/" in call.name
        if call.kind in queue.jammed or not (slash or len(call.name) > _LONGEST_KEY):
            return
        queue.jammed.add(call.kind)
        message = (
            f"The SDK of GameServer {call.ref} acknowledged the {call.kind} {METADATA_PREFIX}{call.name}, whose key "
            f"Kubernetes does not allow. The sidecar sends it with every later {call.kind}, so those are lost too."
        )
        fault = "long-label-blocks-labels" if call.kind == "label" and not slash else None
        self.violated(call.ref, message, *call.events, known_fault=fault)

    def _judge_returns(self, queue: _Queue, before: GameServerSeen, after: GameServerSeen) -> None:
        # A write can be seen before its call's answer.
        open_calls = {Slot(c.kind, c.name): c for c in queue.unsure if c.kind in ("label", "annotation")}
        returned = []
        for slot, call in (queue.metadata | open_calls).items():
            expected = Expectation(slot, call.value)
            if metadata_value(after.object, slot) == call.value != metadata_value(before.object, slot):
                if queue.credit[expected] > 0:
                    queue.credit[expected] -= 1
                else:
                    returned.append((expected, call))
        if not returned:
            return
        expected, call = returned[0]
        finding = f"GameServer {call.ref} shows {expected} again after it was replaced, though nobody set it again"
        if not follows_directly(after):
            self.hidden_by_gap(f"{finding}, but a gap hides how")
            return
        calls = [*queue.unsure, *queue.last_call.values()]
        carrier = next((other for other in calls if other.kind == call.kind and other.name != call.name), None)
        fault = "label-lock-reopens" if carrier and call.kind == "label" else None
        proof = (call.invoked, before, after, *([carrier.invoked] if carrier else []))
        self.violated(call.ref, f"{finding}.", *proof, known_fault=fault)


def _sets_otherwise(patch: Any, path: tuple[str, ...], value: str) -> bool:
    for key in path:
        if not isinstance(patch, dict):
            return patch is None
        patch = patch[key]
    return bool(patch != value)
