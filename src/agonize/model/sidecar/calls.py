"""The SDK calls that the harness has a game make, and what each should leave on its GameServer.

They are in the recorder's order, unlike the game's own log.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from agonize.history.events import Completed, Invoked
from agonize.history.objects import GameServer

# The state that the sidecar writes for each route.
STATE_ROUTES = {"/ready": "RequestReady", "/allocate": "Allocated", "/reserve": "Reserved", "/shutdown": "Shutdown"}
METADATA_PREFIX = "agones.dev/sdk-"

_METADATA_ROUTES = {"/metadata/label": "label", "/metadata/annotation": "annotation"}
_HOLDING_ROUTE = re.compile(r"/v1beta1/(counter|list)s/([^/:?]+)(?::(addValue|removeValue))?(?:\?(.*))?")
_HOLDING_VERBS: dict[tuple[str, str | None], str] = {
    ("GET", None): "get",
    ("PATCH", None): "set",
    ("POST", "addValue"): "add",
    ("POST", "removeValue"): "remove",
}
# No answer, or one from a gateway that lost its sidecar.
_NO_VERDICT = (0, 499, 503, 504)


@dataclass(slots=True, eq=False)
class Call:
    invoked: Invoked
    kind: str  # "state", "label", "annotation", "counter" or "list"
    name: str  # the state to write, the key without its prefix, or the name of the counter or list
    verb: str  # "set", "get", "add" or "remove"
    body: dict[str, Any]
    answer: Completed | None = None

    @property
    def uid(self) -> str:
        return self.invoked.target.uid

    @property
    def ref(self) -> str:
        return f"{self.invoked.target.namespace}/{self.invoked.target.name}"

    @property
    def route(self) -> str:
        return f"{self.invoked.request['method']} {self.invoked.request['path']}"

    @property
    def events(self) -> tuple[Invoked | Completed, ...]:
        return (self.invoked, self.answer) if self.answer else (self.invoked,)

    @property
    def status(self) -> int:
        return int(self.answer.result.get("status", 0)) if self.answer else 0

    @property
    def reply(self) -> Any:
        return self.answer.result.get("reply") if self.answer else None

    @property
    def acknowledged(self) -> bool:
        return self.status == 200

    @property
    def refused(self) -> bool:
        """It certainly did nothing. A call that is neither this nor acknowledged may yet take effect."""
        if self.answer is None or self.acknowledged:
            return False
        return self.answer.outcome == "failed" or self.status not in _NO_VERDICT

    @property
    def value(self) -> str:
        return str(self.body.get("value") or "")

    @property
    def delta(self) -> int:
        return number(self.body.get("countDiff", self.body.get("count_diff"))) or 0


def parse_call(event: Invoked) -> Call | None:
    """None for any other operation, and for a route that concerns no check."""
    request = event.request
    if event.action != "game" or request.get("do") != "sdk":
        return None
    method, path, body = request.get("method", ""), str(request.get("path")), request.get("body")
    body = body if isinstance(body, dict) else {}
    if method == "POST" and path in STATE_ROUTES:
        return Call(event, "state", STATE_ROUTES[path], "set", body)
    if method == "PUT" and path in _METADATA_ROUTES:
        return Call(event, _METADATA_ROUTES[path], str(body.get("key") or ""), "set", body)
    if (route := _HOLDING_ROUTE.fullmatch(path)) and (verb := _HOLDING_VERBS.get((method, route[3]))):
        if route[1] == "list" and verb == "set" and (mask := route[4]):
            body = {key: body.get(key, zero) for key, zero in (("capacity", 0), ("values", [])) if key in mask}
        return Call(event, route[1], route[2], verb, body)
    return None


def number(value: object) -> int | None:
    """The SDK's JSON has 64-bit integers as numbers or as strings."""
    try:
        return int(str(value))
    except ValueError:
        return None


class Slot(NamedTuple):
    """Where the sidecar holds a pending write. A later call for the same slot takes it over."""

    kind: str
    name: str = ""
    part: str = ""  # "count", "capacity", "values" or "value"
    item: str = ""  # the one value of a list that is added or removed


STATE = Slot("state")


class Expectation(NamedTuple):
    slot: Slot
    wanted: str | int | bool | frozenset[str]

    def __str__(self) -> str:
        kind, name, part, item = self.slot
        if kind == "state":
            return f"the state {self.wanted}"
        if part == "value":
            return f"the {'addition' if self.wanted else 'removal'} of {item} in list {name}"
        wanted = sorted(self.wanted) if isinstance(self.wanted, frozenset) else self.wanted
        return f"the {part} {wanted} of {kind} {name}" if part else f"the {kind} {METADATA_PREFIX}{name}={wanted}"

    def shown_by(self, server: GameServer) -> bool:
        """Also true where Agones may cut the write short, at a capacity, or has nowhere to put it."""
        kind, name, part, item = self.slot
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
        return metadata_value(server, self.slot) == self.wanted


def metadata_value(server: GameServer, slot: Slot) -> str | None:
    marks = server.metadata.labels if slot.kind == "label" else server.metadata.annotations
    return marks.get(METADATA_PREFIX + slot.name)


def expectations(call: Call) -> Iterator[Expectation]:
    """A counter's increments have none: they show only in a sum, which counters-conserved judges."""
    if call.kind == "state":
        yield Expectation(STATE, call.name)
    elif call.kind in ("label", "annotation"):
        yield Expectation(Slot(call.kind, call.name), call.value)
    elif call.verb in ("add", "remove"):
        yield Expectation(Slot(call.kind, call.name, "value", call.value), call.verb == "add")
    elif call.verb == "set":
        if (capacity := number(call.body.get("capacity"))) is not None:
            yield Expectation(Slot(call.kind, call.name, "capacity"), capacity)
        if (count := number(call.body.get("count"))) is not None and not call.delta:
            yield Expectation(Slot(call.kind, call.name, "count"), count)
        if isinstance(values := call.body.get("values"), list):
            yield Expectation(Slot(call.kind, call.name, "values"), frozenset(map(str, values)))


def displaces(call: Call, slot: Slot) -> bool:
    """Whether the call, sharing a batch with an earlier write to this slot, may keep that from ever showing."""
    if call.kind != slot.kind or call.verb == "get":
        return False
    if call.kind == "state":
        return True
    if call.name != slot.name:
        return False
    if slot.part == "capacity":
        return "capacity" in call.body
    if slot.part == "value":
        return call.value == slot.item if call.verb != "set" else "values" in call.body
    return True
