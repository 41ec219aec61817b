"""The fields of an object that are worth telling of, and what changed from one version to the next."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from agonize.history import objects
from agonize.history.calls import quoted

_MOST_TOLD = 6
_VALUE_WIDTH = 48
_NAME_WIDTH = 64
# Agones and the harness write these for themselves. A game's own labels and annotations begin with `sdk-`.
_BOOKKEEPING = ("agones.dev/", "agonize.dev/", "kubectl.kubernetes.io/", "cluster-autoscaler.kubernetes.io/")
_OF_THE_GAME = "agones.dev/sdk-"
_SDK_VERSION = "agones.dev/sdk-version"
_AUTOSCALERS_ANSWER = ("desiredReplicas", "currentReplicas", "ableToScale", "scalingLimited", "lastAppliedPolicy")


class Field(NamedTuple):
    kind: str  # such as "counter", "label" or "status.replicas"
    key: str = ""  # which counter or label
    part: str = ""  # such as "capacity"

    def __str__(self) -> str:
        return " ".join(filter(None, (self.kind, quoted(self.key, _NAME_WIDTH), self.part)))


Fields = dict[Field, Any]
_Found = Iterator[tuple[Field, Any]]


def telling_fields(found: objects.Object) -> Fields:
    """The most telling first. One that is not set is left out."""
    return {field: value for field, value in _telling(found) if value is not None}


def changes_in_words(before: objects.Object, after: objects.Object) -> str:
    old, new = telling_fields(before), telling_fields(after)
    rest = dict(_the_rest(before)), dict(_the_rest(after))
    return _listed([*_changes(old, new), *_changes(*rest)])


def contents_in_words(found: objects.Object) -> str:
    """For a version with no known one before it. The line that this ends has said the state and the replicas."""
    said = ("state", "phase", "node", "spec.replicas", "status.desiredReplicas")
    return _listed(
        [
            f"{field} {value_in_words(value)}"
            for field, value in telling_fields(found).items()
            if field.kind not in said and not (field.kind.startswith("status.") and type(value) is int)
        ]
    )


def value_in_words(value: object) -> str:
    if value is None:
        return "unset"
    if isinstance(value, tuple):
        return f"[{quoted(', '.join(value), _VALUE_WIDTH)}]"
    return quoted(value, _VALUE_WIDTH) or '""'


def _changes(old: Fields, new: Fields) -> Iterator[str]:
    for field in new | old:
        if (was := old.get(field)) == (now := new.get(field)):
            continue
        if isinstance(was, tuple) and isinstance(now, tuple) and (moved := _moved(was, now)):
            yield f"{field} {moved}"
        elif was is None and field.kind == "allocation":  # the line has said so
            continue
        elif was is None:
            yield f"{field} set to {value_in_words(now)}"
        else:
            yield f"{field} {value_in_words(was)} -> {value_in_words(now)}"


def _moved(was: tuple[str, ...], now: tuple[str, ...]) -> str:
    """Two long lists that were cut short could look alike."""
    if len(", ".join(was + now)) <= _VALUE_WIDTH:
        return ""
    moves = {"gained": sorted(set(now) - set(was)), "lost": sorted(set(was) - set(now))}
    words = " and ".join(f"{verb} {value_in_words(tuple(values))}" for verb, values in moves.items() if values)
    return f"{words or 'was rearranged'} ({len(was)} -> {len(now)} values)"


def _listed(parts: list[str]) -> str:
    more = [f"and {len(parts) - _MOST_TOLD} more"] * (len(parts) > _MOST_TOLD)
    return "; ".join(parts[:_MOST_TOLD] + more)


def _telling(found: objects.Object) -> _Found:
    match found:
        case objects.GameServer(status=status):
            yield Field("state"), status.state or None
            yield from _holdings(status)
            yield from _marks(found, own=True)
            yield Field("reservedUntil"), status.reserved_until
            yield Field("address"), status.address or None
            yield Field("ports"), tuple(f"{each.name}:{each.port}" for each in status.ports or ()) or None
            yield Field("node"), status.node_name or None
        case objects.Fleet() | objects.GameServerSet():
            yield Field("spec.replicas"), found.spec.replicas
            figures = _as_dict(found.status).items()
            yield from ((Field(f"status.{name}"), value) for name, value in figures if type(value) is int)
            yield from _aggregates(found.status)
        case objects.FleetAutoscaler():
            yield from ((Field(f"status.{name}"), found.status.get(name)) for name in _AUTOSCALERS_ANSWER)
        case objects.Pod():
            yield Field("phase"), found.status.phase or "Pending"
            for each in found.container_statuses:
                yield Field("container", each.name), _container_state(each)
                yield Field("container", each.name, "restarts"), each.restart_count or None
            yield Field("node"), found.spec.node_name or None
            containers = (*found.spec.init_containers, *found.spec.containers)
            held = (f"{port.host_port}/{port.protocol}" for each in containers for port in each.ports if port.host_port)
            yield Field("host ports"), tuple(held) or None


def _holdings(status: objects.GameServerStatus) -> _Found:
    for name, counter in (status.counters or {}).items():
        yield Field("counter", name), counter.count
        yield Field("counter", name, "capacity"), counter.capacity
    for name, held in (status.lists or {}).items():
        yield Field("list", name), tuple(held.values or ())
        yield Field("list", name, "capacity"), held.capacity
    if players := status.players:
        yield Field("players"), tuple(players.ids or ())
        yield Field("players", part="count"), players.count
        yield Field("players", part="capacity"), players.capacity


def _aggregates(status: objects.ReplicaStatus) -> _Found:
    for kind, sums in (("counter", status.counters), ("list", status.lists)):
        for name, total in (sums or {}).items():
            yield Field(kind, name), total.count
            yield Field(kind, name, "capacity"), total.capacity
            yield Field(kind, name, "allocated"), total.allocated_count
            yield Field(kind, name, "allocated capacity"), total.allocated_capacity
    if players := status.players:
        yield Field("players"), players.count
        yield Field("players", part="capacity"), players.capacity


def _marks(found: objects.Object, own: bool) -> _Found:
    """A user's or game's own labels and annotations, or else the bookkeeping."""
    for kind, marks in (("label", found.metadata.labels), ("annotation", found.metadata.annotations)):
        for key, value in marks.items():
            of_the_game = key.startswith(_OF_THE_GAME) and key != _SDK_VERSION
            if own == (of_the_game or not key.startswith(_BOOKKEEPING)):
                yield Field(kind, key), value


def _container_state(status: objects.ContainerStatus) -> str:
    if ended := status.state.terminated:
        return f"exited with {ended.exit_code}"
    return "running" if status.state.running else (status.state.waiting and status.state.waiting.reason) or "waiting"


def _the_rest(found: objects.Object) -> _Found:
    match found:
        case objects.GameServer():
            yield Field("allocation"), found.metadata.annotations.get(objects.OPERATION_ANNOTATION)
            ports = (f"{each.name}:{each.host_port}" for each in found.spec.ports or () if each.host_port)
            yield Field("host ports"), tuple(ports) or None
            yield from _flat("spec", found.spec, without=("ports",))
            yield Field("addresses"), tuple(each.address for each in found.status.addresses or ()) or None
            told = ("state", "counters", "lists", "players", "reservedUntil", "address", "ports", "nodeName")
            yield from _flat("status", found.status, without=(*told, "addresses"))
        case objects.Fleet() | objects.GameServerSet():
            yield from _flat("spec", found.spec, without=("replicas",))
        case objects.FleetAutoscaler():
            yield from _flat("spec", found.spec)
            yield from _flat("status", found.status, without=_AUTOSCALERS_ANSWER)
        case objects.Pod():
            yield Field("ready"), found.ready
    if not isinstance(found, objects.GameServer):
        yield from _marks(found, own=True)
    yield Field("finalizers"), tuple(found.metadata.finalizers)
    # An allocation's two stamps are told as `allocation`, where the harness made it.
    stamped = objects.OPERATION_ANNOTATION in found.metadata.annotations
    stamps = (objects.OPERATION_ANNOTATION, objects.LAST_ALLOCATED_ANNOTATION) * stamped
    yield from ((field, value) for field, value in _marks(found, own=False) if field.key not in stamps)


def _flat(path: str, value: Any, without: tuple[str, ...] = ()) -> _Found:
    if isinstance(value, msgspec.Struct):
        value = _as_dict(value)
    if isinstance(value, dict):
        for key, item in value.items():
            if key not in without:
                yield from _flat(f"{path}.{key}", item)
    elif isinstance(value, list):
        for place, item in enumerate(value):
            yield from _flat(f"{path}[{place}]", item)
    else:
        yield Field(path), value


def _as_dict(record: Any) -> dict[str, Any]:
    """By the names that Kubernetes uses, and with the defaults that encoding would leave out."""
    return dict(zip(record.__struct_encode_fields__, msgspec.structs.astuple(record), strict=True))
