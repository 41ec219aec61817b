"""One server's sidecar: a register for each thing that its game has been told to touch."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

from agonize.history.events import Completed, GameServerSeen, Invoked
from agonize.history.objects import LARGEST_LIST, LAST_ALLOCATED_ANNOTATION, OPERATION_ANNOTATION, GameServer
from agonize.model.coverage import follows_directly
from agonize.model.disruptions import Disruption
from agonize.model.intents import may_edit, patches_a_server
from agonize.model.quiet import PATIENCE, RECONNECTION, sidecar_free_since
from agonize.model.sidecar.calls import Call, number
from agonize.model.sidecar.holdings import CounterSpec, ListSpec
from agonize.model.sidecar.metadata import AnnotationSpec, LabelSpec, StateSpec, is_storable
from agonize.model.sidecar.register import Register
from agonize.model.sidecar.search import Step
from agonize.model.sidecar.spec import Spec
from agonize.model.versions import RecentVersions
from agonize.model.view import View

Key = tuple[str, str]  # a register's kind and name


class _Edit(NamedTuple):
    patch: Invoked
    answered: float = math.inf
    # Only this tells its own version from an earlier one in which the sidecar wrote the same.
    version: float = math.inf

    def can_leave(self, spec: Spec[Any], value: object) -> bool:
        part = self.patch.request.get("patch")
        if not may_edit(part, *spec.path):
            return False
        for key in spec.path:
            part = part[key] if isinstance(part, dict) else part
        return isinstance(part, list) or spec.patched_to(part, value)


class Sidecar:
    def __init__(self, view: View, server: GameServerSeen) -> None:
        self.server = server
        self.registers: dict[Key, Register[Any]] = {}
        # For labels and for annotations, the call whose key can never be stored. It is sent with every later one.
        self.jammed: dict[str, Call] = {}
        self.key_calls: dict[str, dict[str, Call]] = {"label": {}, "annotation": {}}  # the last for each key
        self.seen_version = 0  # the newest that it has shown its game
        self.kill: Disruption | None = None  # the last
        self._view = view
        self._open: dict[str, list[tuple[Register[Any], Step]]] = {}  # by the id of an operation or a fault
        # Patches whose versions may be still to come.
        patches = filter(patches_a_server, view.intents.aimed_at_server(server.object.metadata))
        self._edits = {each.operation: _Edit(each) for each in patches if view.intents.unanswered(each)}
        self._given_up: set[Key] = set()  # their batches may still hold calls that nothing remembers
        self._kills: set[str] = set()  # those under way

    def ask(self, command: Invoked, calls: list[Call]) -> None:
        steps = self._open[command.operation] = []
        floor, in_turn = self._floor(command.time), not command.request.get("at_once")
        for call in calls:
            register = self._register(call)
            earlier = {step for other, step in steps if other is register and in_turn}
            steps.append((register, register.begin(call, command.time, floor, earlier)))
            if call.kind in self.key_calls:
                self.key_calls[call.kind][call.name] = call

    def answer(self, reply: Completed) -> list[Call]:
        """Returns the calls that this ends."""
        if edit := self._edits.pop(reply.operation, None):
            if reply.outcome != "failed":
                version = number(reply.result.get("resourceVersion")) or math.inf
                self._edits[reply.operation] = _Edit(edit.patch, reply.time, version)
            return []
        calls = []
        for register, step in self._open.pop(reply.operation, ()):
            if call := step.call:
                call.answer, step.lenient = reply, not self.server.object.live
                register.end(step, reply.time, certain=call.acknowledged or call.refused)
                calls.append(call)
        return calls

    def jams(self, call: Call) -> bool:
        """Whether this is the call from which its kind of metadata can no longer be written."""
        if call.kind not in ("label", "annotation") or not call.acknowledged or is_storable(call.name):
            return False
        return self.jammed.setdefault(call.kind, call) is call

    def edit(self, patch: Invoked) -> None:
        self._edits[patch.operation] = _Edit(patch)

    def see(self, event: GameServerSeen) -> None:
        before, self.server = self.server, event
        if self._edits:
            self._edits = {
                operation: each
                for operation, each in self._edits.items()
                if each.version > before.object.version and event.time - each.answered < PATIENCE
            }
        by_others, direct = _allocates(before.object, event.object), follows_directly(event)
        for register in self.registers.values():
            spec = register.spec
            value = spec.stored(event.object)
            changed = value != register.versions[-1].value
            if changed or not direct:
                asked = [each.patch.time for each in self._edits.values() if each.can_leave(spec, value)]
                if by_others or not changed or spec.kind == "state" or self._overflowed(spec):
                    asked.append(-math.inf)
                calls = tuple(self.key_calls.get(spec.kind, {}).values())
                register.see(event, bool(asked), calls, min(asked, default=-math.inf) if direct else -math.inf)

    def begin_kill(self, fault: Disruption) -> None:
        self.kill = fault
        self._kills.add(fault.begun.fault)
        self._open[fault.begun.fault] = [(each, each.begin(None, fault.begun.time)) for each in self.registers.values()]

    def end_kill(self, fault: str, time: float) -> None:
        if fault in self._kills:
            self._kills.remove(fault)
            self.jammed.clear()
            for register, step in self._open.pop(fault):
                register.end(step, time, certain=True)

    def restarted(self, time: float) -> None:
        """At some time before this one."""
        self.jammed.clear()
        for register in self.registers.values():
            register.restarted_before(time)

    def start_afresh(self, key: Key) -> None:
        """Its next call makes a new register."""
        self._given_up.add(key)
        del self.registers[key]

    def _register(self, call: Call) -> Register[Any]:
        if call.kind in ("counter", "list"):  # all of them, since a call could change the wrong one
            status = self.server.object.status
            for kind, names in (("counter", status.counters), ("list", status.lists)):
                self._add(kind, names or ())
        name = "" if call.kind == "state" else call.name
        self._add(call.kind, [name])
        return self.registers[call.kind, name]

    def _add(self, kind: str, names: Iterable[str]) -> None:
        for name in names:
            if (kind, name) in self.registers:
                continue
            first, *later = self._view[RecentVersions].of(self.server.object.metadata.uid) or [self.server]
            register = self.registers[kind, name] = Register(self._spec(kind, name), first)
            for event in later:
                if register.spec.stored(event.object) != register.versions[-1].value:
                    register.see(event, is_foreign=True)
            register.after_gap = (kind, name) in self._given_up
            self._given_up.discard((kind, name))
            for fault in self._kills:
                self._open[fault].append((register, register.begin(None, self.server.time)))

    def _spec(self, kind: str, name: str) -> Spec[Any]:
        if kind == "list":
            limit = self._view.coverage.header.list_limit
            return ListSpec(name, LARGEST_LIST if limit is None else limit)
        specs: dict[str, type[Spec[Any]]] = {
            each.kind: each for each in (CounterSpec, LabelSpec, AnnotationSpec, StateSpec)
        }
        return specs[kind](name)

    def _floor(self, time: float) -> int:
        """The newest version that the sidecar must have seen by this time."""
        freed = sidecar_free_since(self.server.object, self._view.faults)
        if freed and time - freed < RECONNECTION + PATIENCE:
            return self.seen_version
        old = (
            each
            for each in self._view[RecentVersions].of(self.server.object.metadata.uid)
            if time - each.time > PATIENCE
        )
        return max([self.seen_version, *(each.object.version for each in old)])

    def _overflowed(self, spec: Spec[Any]) -> bool:
        """Its set may have marked it with this very key."""
        owner = self.server.object.owner("GameServerSet")
        seen = self._view.sets.get(owner.uid) if owner else None
        marks = seen.object.spec.allocation_overflow if seen else None
        return marks is not None and spec.path[-1] in (marks.labels or {}) | (marks.annotations or {})


def _allocates(before: GameServer, after: GameServer) -> bool:
    old, new = before.metadata.annotations, after.metadata.annotations
    return old != new and any(old.get(key) != new.get(key) for key in (LAST_ALLOCATED_ANNOTATION, OPERATION_ANNOTATION))
