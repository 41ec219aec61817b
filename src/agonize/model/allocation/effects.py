"""How the write and the reply of an allocation differ from what was asked for."""

from collections.abc import Iterator, Mapping

import msgspec

from agonize.history.objects import LAST_ALLOCATED_ANNOTATION, GameServer, ValueList
from agonize.model.allocation.ledger import Grant, Write, stamp_of
from agonize.model.allocation.messages import Marks, Request
from agonize.model.stamps import seconds

# Between the clocks of an allocator's node and of the API server.
_CLOCK_ERROR = 60
_NOTHING: dict[str, str] = {}


def write_flaws(grant: Grant, write: Write) -> Iterator[str]:
    request, server = grant.request, write.after.object
    if server.status.state != "Allocated":
        yield f"the server is {server.status.state}"
    yield from _stamp_flaws(grant, write)
    # Across a gap, only what was asked for can be told from what others changed.
    before = write.before.object if write.before and write.exact else server
    marks, old, new = request.marks, before.metadata, server.metadata
    stamp = {LAST_ALLOCATED_ANNOTATION: stamp_of(write.after)}
    yield from _wrong("label ", new.labels, old.labels | (marks.labels or _NOTHING))
    yield from _wrong("annotation ", new.annotations | stamp, old.annotations | (marks.annotations or _NOTHING) | stamp)
    yield from _wrong("", _untouched(server), _untouched(before))
    if write.before is not None and (write.exact or request.counters or request.lists):
        yield from _action_flaws(request, write.before.object, server)
    elif request.counters or request.lists:
        yield "its actions have no earlier version to be compared with"


def reply_flaws(grant: Grant, server: GameServer, *, counts_and_lists: bool) -> Iterator[str]:
    """With CountsAndLists off, a reply has neither."""
    reply, status = grant.reply, server.status
    if reply.source != "local" and _went_to_agones(grant):
        yield f'the source is {_show(reply.source or None)} in the reply and should be "local"'
    replied, stored = (
        {"address": each.address, "addresses": each.addresses or [], "node": each.node_name, "ports": each.ports or []}
        for each in (reply, status)
    )
    yield from _misreported("", replied, stored)
    marks = reply.metadata or Marks()
    yield from _misreported("label ", marks.labels or {}, server.metadata.labels)
    yield from _misreported("annotation ", marks.annotations or {}, server.metadata.annotations)
    if counts_and_lists:
        yield from _misreported("counter ", reply.counters or {}, status.counters or {})
        yield from _misreported("list ", _lists(reply.lists), _lists(status.lists))


def _went_to_agones(grant: Grant) -> bool:
    """A history that names no route was not recorded from a client, and need not spell out a source or a time."""
    return grant.attempt.invoked.route != ""


def _stamp_flaws(grant: Grant, write: Write) -> Iterator[str]:
    stamp = stamp_of(write.after)
    if stamp is None:
        yield f"annotation {LAST_ALLOCATED_ANNOTATION} is missing"
    elif write.only_marks:
        yield f"{LAST_ALLOCATED_ANNOTATION} was not renewed, or its annotations came in a later write than its state"
    elif write.before and write.exact and stamp == stamp_of(write.before):
        yield f"{LAST_ALLOCATED_ANNOTATION} was not renewed"
    elif _went_to_agones(grant):
        moment, created = seconds(stamp), seconds(write.after.object.metadata.creation_timestamp)
        if moment is None or "T" not in stamp or moment < (created or moment) - _CLOCK_ERROR:
            yield f"{LAST_ALLOCATED_ANNOTATION} is {_show(stamp)}, which is not the time of the allocation"


def _untouched(server: GameServer) -> dict[str, object]:
    metadata, status = server.metadata, server.status
    return {
        "spec": server.spec,
        "ownerReferences": metadata.owner_references,
        "finalizers": metadata.finalizers,
        "address": status.address,
        "addresses": status.addresses or [],
        "node": status.node_name,
        "ports": status.ports or [],
    }


def _action_flaws(request: Request, before: GameServer, after: GameServer) -> Iterator[str]:
    """An action on a counter or list that the server lacks does nothing. What has no action stays as it is."""
    counters, lists = dict(before.status.counters or {}), _lists(before.status.lists)
    for name, counting in (request.counters or {}).items():
        if name in counters:
            counters[name] = counting.applied_to(counters[name])
    for name, listing in (request.lists or {}).items():
        if name in lists:
            lists[name] = listing.applied_to(lists[name])
    yield from _wrong("counter ", after.status.counters or {}, counters)
    yield from _wrong("list ", _lists(after.status.lists), lists)


def _wrong(noun: str, stored: Mapping[str, object], wanted: Mapping[str, object]) -> list[str]:
    return [f"{noun}{key} is {one} and should be {other}" for key, one, other in _differences(stored, wanted)]


def _misreported(noun: str, replied: Mapping[str, object], stored: Mapping[str, object]) -> list[str]:
    differences = _differences(replied, stored)
    return [f"{noun}{key} is {one} in the reply and {other} on the server" for key, one, other in differences]


def _differences(one: Mapping[str, object], other: Mapping[str, object]) -> list[tuple[str, str, str]]:
    if one == other:
        return []
    keys = sorted(key for key in one.keys() | other.keys() if one.get(key) != other.get(key))
    return [(key, _show(one.get(key)), _show(other.get(key))) for key in keys]


def _lists(lists: dict[str, ValueList] | None) -> dict[str, ValueList]:
    """Go writes an empty list as [] or as null."""
    return {name: ValueList(each.capacity, each.values or []) for name, each in (lists or {}).items()}


def _show(value: object) -> str:
    if value is None:
        return "missing"
    if isinstance(value, msgspec.Struct):
        value = msgspec.structs.asdict(value)  # with its zeros, which encoding would leave out
    return msgspec.json.encode(value).decode()
