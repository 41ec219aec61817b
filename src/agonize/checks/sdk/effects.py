"""What an SDK call should leave on its GameServer."""

from collections.abc import Iterator
from typing import NamedTuple

from agonize.checks.sdk.calls import METADATA_PREFIX, Call, number
from agonize.history.objects import GameServer


class Place(NamedTuple):
    """Where the sidecar holds a pending write. A later call for the same place takes it over."""

    kind: str
    name: str = ""
    part: str = ""  # "count", "capacity", "values" or "value"
    item: str = ""  # the one value of a list that is added or removed


STATE = Place("state")


class Effect(NamedTuple):
    place: Place
    wanted: str | int | bool | frozenset[str]

    def __str__(self) -> str:
        kind, name, part, item = self.place
        if kind == "state":
            return f"the state {self.wanted}"
        if part == "value":
            return f"the {'addition' if self.wanted else 'removal'} of {item} in list {name}"
        wanted = sorted(self.wanted) if isinstance(self.wanted, frozenset) else self.wanted
        return f"the {part} {wanted} of {kind} {name}" if part else f"the {kind} {METADATA_PREFIX}{name}={wanted}"

    def shown_by(self, server: GameServer) -> bool:
        """Also true where Agones may cut the write short, at a capacity, or has nowhere to put it."""
        kind, name, part, item = self.place
        status = server.status
        if kind == "state":
            return status.state == self.wanted or (status.state, self.wanted) == ("Ready", "RequestReady")
        if kind == "counter":
            if (counter := (status.counters or {}).get(name)) is None:
                return True
            if part == "capacity":
                return counter.capacity == self.wanted
            return isinstance(self.wanted, int) and counter.count == min(self.wanted, counter.capacity)
        if kind == "list":
            if (stored := (status.lists or {}).get(name)) is None:
                return True
            values = stored.values or []
            full = len(values) >= stored.capacity
            if part == "capacity":
                return stored.capacity == self.wanted
            if isinstance(self.wanted, frozenset):
                return self.wanted == set(values) or (full and self.wanted > set(values))
            return (item in values or full) if self.wanted else item not in values
        return metadata_value(server, self.place) == self.wanted


def metadata_value(server: GameServer, place: Place) -> str | None:
    marks = server.metadata.labels if place.kind == "label" else server.metadata.annotations
    return marks.get(METADATA_PREFIX + place.name)


def effects(call: Call) -> Iterator[Effect]:
    """A counter's increments have none: they show only in a sum, which counters-conserved judges."""
    if call.kind == "state":
        yield Effect(STATE, call.name)
    elif call.kind in ("label", "annotation"):
        yield Effect(Place(call.kind, call.name), call.value)
    elif call.verb in ("add", "remove"):
        yield Effect(Place(call.kind, call.name, "value", call.value), call.verb == "add")
    elif call.verb == "set":
        if (capacity := number(call.body.get("capacity"))) is not None:
            yield Effect(Place(call.kind, call.name, "capacity"), capacity)
        if (count := number(call.body.get("count"))) is not None and not call.delta:
            yield Effect(Place(call.kind, call.name, "count"), count)
        if isinstance(values := call.body.get("values"), list):
            yield Effect(Place(call.kind, call.name, "values"), frozenset(map(str, values)))


def displaces(call: Call, place: Place) -> bool:
    """Whether the call, sharing a batch with an earlier write to this place, may keep that from ever showing."""
    if call.kind != place.kind or call.verb == "get":
        return False
    if call.kind == "state":
        return True
    if call.name != place.name:
        return False
    if place.part == "capacity":
        return "capacity" in call.body
    if place.part == "value":
        return call.value == place.item if call.verb != "set" else "values" in call.body
    return True
