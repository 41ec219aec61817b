"""An allocation takes a server that it asked for, and Kubernetes holds what it acknowledges."""

from collections.abc import Iterator, Mapping

import msgspec

from agonize.checks.allocation.ledger import Grant, Ledger, Write
from agonize.checks.base import Check
from agonize.history.events import Event
from agonize.history.objects import LAST_ALLOCATED_ANNOTATION, GameServer, GameServerStatus, ValueList
from agonize.model.allocation.messages import AllocationStatus, CounterAction, ListAction, Marks, Request


class _WriteCheck(Check):
    """Judges the write behind each acknowledged allocation."""

    observes = Ledger.EVENTS

    def __init__(self) -> None:
        self._ledger = Ledger()

    def observe(self, event: Event) -> None:
        grant = self._ledger.observe(event)
        if grant is not None and grant.write is not None:
            self._judge(grant, grant.write)

    def _judge(self, grant: Grant, write: Write) -> None:
        raise NotImplementedError


class SelectorMatched(_WriteCheck):
    """The write is a compare-and-swap, so the allocator chose by exactly the version before it."""

    name = "selector-matched"
    promise = "An allocation takes a live GameServer that matches one of its selectors, and never a Reserved one."

    def finish(self) -> None:
        for grant in self._ledger.unseen.values():
            if reason := self._ledger.blind_spot(grant):
                self.hidden_by_gap(f"Allocation {grant.operation} was not seen on GameServer {grant.ref}, and {reason}")

    def _judge(self, grant: Grant, write: Write) -> None:
        subject = f"Allocation {grant.operation} took GameServer {grant.ref}"
        if write.before is None or not write.exact:
            self.hidden_by_gap(f"{subject} during a gap, which hides what it was chosen by")
            return
        if write.only_marks:
            return  # an earlier write chose the server, which allocation-stored reports
        self.judged()
        objections, counts_and_lists = [], self.coverage.gate_may_be_on("CountsAndLists")
        for selector in grant.request.choices:
            objection = selector.objection(write.before.object, counts_and_lists=counts_and_lists)
            if objection is None:
                return
            objections.append(objection)
        message = f"{subject}, which matched no selector: {'; '.join(dict.fromkeys(objections))}."
        # On their way from the Kubernetes API to the processor, the older fields are dropped.
        dropped = write.after.writer == "processor" and not grant.request.selectors
        fault = "processor-ignores-required" if dropped and write.before.object.status.state == "Ready" else None
        self.violated(grant.ref, message, grant.attempt.invoked, write.before, write.after, known_fault=fault)


class AllocationStored(_WriteCheck):
    name = "allocation-stored"
    promise = (
        "An acknowledged allocation is stored in one write, with its metadata and its counter and list "
        "actions, and the reply repeats what was stored."
    )

    def awaited(self) -> list[str]:
        return [
            f"GameServer {grant.ref} to show allocation {grant.operation}"
            for grant in self._ledger.unseen.values()
            if not grant.hidden
        ]

    def finish(self) -> None:
        for grant in self._ledger.unseen.values():
            finding = f"Allocation {grant.operation} was answered with GameServer {grant.ref}"
            writes = grant.attempt.writes
            if reason := self._ledger.blind_spot(grant):
                self.hidden_by_gap(f"{finding}; its write was not seen, but {reason}")
            elif near := [write for write in writes if write.after.object.ref == grant.ref]:
                self._judge(grant, near[-1])
            else:
                others = ", ".join(sorted({write.after.object.ref for write in writes}))
                flaw = f"but it is stored only on {others}" if others else "but it was never stored"
                proof = (grant.attempt.invoked, grant.completed, *(write.after for write in writes))
                self.violated(grant.ref, f"{finding}, {flaw}.", *proof)

    def _judge(self, grant: Grant, write: Write) -> None:
        self.judged()
        flaws = list(_write_flaws(grant.request, write)) or list(_reply_flaws(grant.reply, write.after.object))
        if not flaws:
            return
        subject = f"Allocation {grant.operation} of GameServer {grant.ref}"
        if write.before is not None and write.exact:
            proof = (grant.attempt.invoked, write.before, write.after, grant.completed)
            self.violated(grant.ref, f"{subject} was acknowledged, but {'; '.join(flaws)}.", *proof)
        else:
            self.hidden_by_gap(f"{subject} was written during a gap, and in the next version seen {flaws[0]}")


def _write_flaws(request: Request, write: Write) -> Iterator[str]:
    server = write.after.object
    if server.status.state != "Allocated":
        yield f"the server is {server.status.state}"
    if write.only_marks:
        yield "its annotations came in a later write than its state"
    marks = request.metadata or Marks()
    for noun, wanted, stored in (
        ("label", marks.labels, server.metadata.labels),
        ("annotation", marks.annotations, server.metadata.annotations),
    ):
        for key, value in (wanted or {}).items():
            if stored.get(key) != value and key != LAST_ALLOCATED_ANNOTATION:
                yield f"{noun} {key} is {_show(stored.get(key))} and should be {_show(value)}"
    if write.before is not None and (write.exact or request.counters or request.lists):
        yield from _action_flaws(request, write.before.object.status, server.status)
    elif request.counters or request.lists:
        yield "its actions have no earlier version to be compared with"


def _action_flaws(request: Request, before: GameServerStatus, after: GameServerStatus) -> Iterator[str]:
    """An action on a counter or list that the server lacks does nothing. What has no action stays as it is."""
    for name, counter in (before.counters or {}).items():
        wanted = (request.counters or {}).get(name, CounterAction()).applied_to(counter)
        if (stored := (after.counters or {}).get(name)) != wanted:
            yield f"counter {name} is {_show(stored)} and should be {_show(wanted)}"
    stored_lists = _lists(after.lists)
    for name, values in (before.lists or {}).items():
        wanted_list = (request.lists or {}).get(name, ListAction()).applied_to(values)
        if (stored_list := stored_lists.get(name)) != wanted_list:
            yield f"list {name} is {_show(stored_list)} and should be {_show(wanted_list)}"


def _reply_flaws(reply: AllocationStatus, server: GameServer) -> Iterator[str]:
    status, marks = server.status, reply.metadata or Marks()
    yield from _differences(
        "",
        {"address": reply.address, "node": reply.node_name, "ports": reply.ports or []},
        {"address": status.address, "node": status.node_name, "ports": status.ports or []},
    )
    yield from _differences("label ", marks.labels or {}, server.metadata.labels)
    yield from _differences("annotation ", marks.annotations or {}, server.metadata.annotations)
    # With CountsAndLists off, a reply has neither.
    if reply.counters is not None:
        yield from _differences("counter ", reply.counters, status.counters or {})
    if reply.lists is not None:
        yield from _differences("list ", _lists(reply.lists), _lists(status.lists))


def _differences(noun: str, replied: Mapping[str, object], stored: Mapping[str, object]) -> Iterator[str]:
    if replied == stored:
        return
    for key in sorted(replied.keys() | stored.keys()):
        if replied.get(key) != stored.get(key):
            said, held = _show(replied.get(key)), _show(stored.get(key))
            yield f"{noun}{key} is {said} in the reply and {held} on the server"


def _lists(lists: dict[str, ValueList] | None) -> dict[str, ValueList]:
    """Go writes an empty list as [] or as null."""
    return {name: ValueList(each.capacity, each.values or []) for name, each in (lists or {}).items()}


def _show(value: object) -> str:
    if value is None:
        return "missing"
    if isinstance(value, msgspec.Struct):
        value = msgspec.structs.asdict(value)  # with its zeros, which encoding would leave out
    return msgspec.json.encode(value).decode()
