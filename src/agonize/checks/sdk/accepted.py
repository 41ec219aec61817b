"""The sidecar takes the calls that the SDK documents."""

import re

from agonize.checks.base import Check
from agonize.history.events import Completed, Event, GameServerSeen, Invoked
from agonize.history.objects import LARGEST_LIST, GameServer
from agonize.model.sidecar.calls import Call, number, parse_call

# Valid as a key, even behind the sidecar's prefix, and as a label's value.
_PLAIN_WORD = re.compile(r"[A-Za-z0-9]([-\w.]{0,57}[A-Za-z0-9])?", re.ASCII)
# How the sidecar's search for the largest capacity fails: in the namespace "default", and in any other.
_CAPACITY_SEARCH_FAILED = re.compile(r"no gameservers for fleet|failed to get GameServer .* is forbidden")


class SdkCallsAccepted(Check):
    name = "sdk-calls-accepted"
    promise = "The SDK does not refuse a valid call."
    observes = (GameServerSeen, Invoked, Completed)

    def __init__(self) -> None:
        self._servers: dict[str, GameServer] = {}
        self._calls: dict[str, Call] = {}
        self._reported: set[tuple[str, str, str]] = set()

    def observe(self, event: Event) -> None:
        if isinstance(event, GameServerSeen):
            if event.gone:
                self._servers.pop(event.object.metadata.uid, None)
            else:
                self._servers[event.object.metadata.uid] = event.object
        elif isinstance(event, Invoked):
            if (call := parse_call(event)) and self._valid(call):
                self._calls[event.operation] = call
        elif isinstance(event, Completed) and (call := self._calls.pop(event.operation, None)):
            call.answer = event
            self._judge(call)

    def _valid(self, call: Call) -> bool:
        """True only where no pending write, and no write by another client, could be a reason to refuse."""
        server = self._servers.get(call.uid)
        if server is None or not server.live:
            return False
        if call.kind == "state":
            seconds = number(call.body.get("seconds", 0))
            well_formed = isinstance(call.invoked.request.get("body"), dict) and call.body.keys() <= {"seconds"}
            return well_formed and seconds is not None and 0 <= seconds < 2**31
        if call.kind in ("label", "annotation"):
            words = (call.body.get("key"), call.body.get("value"))
            return all(isinstance(word, str) and _PLAIN_WORD.fullmatch(word) for word in words)
        holdings = server.status.counters if call.kind == "counter" else server.status.lists
        if not self.coverage.gate_may_be_on("CountsAndLists") or call.name not in (holdings or {}):
            return False
        if call.verb != "set":
            return call.verb == "get"
        if call.kind == "counter":
            capacity = number(call.body.get("capacity"))
            return call.body.keys() == {"capacity"} and capacity is not None and 0 <= capacity < 2**63
        stored, limit = (server.status.lists or {})[call.name], self.coverage.header.list_limit
        return _valid_list_update(call, stored.capacity, LARGEST_LIST if limit is None else limit)

    def _judge(self, call: Call) -> None:
        if call.acknowledged:
            self.judged()
        if not call.refused or not call.status or not self._valid(call):
            return
        if (key := (call.uid, call.kind, call.verb)) in self._reported:
            return
        self._reported.add(key)
        reason = str(call.reply.get("message", "") if isinstance(call.reply, dict) else call.reply)
        known = call.kind == "list" and call.verb == "set" and _lacks_the_limit(call, reason)
        message = f"The SDK of GameServer {call.ref} refused a valid {call.route} with {call.status}: {reason}"
        self.violated(call.ref, message, *call.events, known_fault="list-capacity-refused" if known else None)


def _lacks_the_limit(call: Call, reason: str) -> bool:
    """A sidecar that is not told the chart's limit fails to find it, or goes by the default."""
    above_default = (number(call.body.get("capacity")) or 0) > LARGEST_LIST
    return bool(_CAPACITY_SEARCH_FAILED.search(reason)) or (above_default and "out of range" in reason)


def _valid_list_update(call: Call, stored_capacity: int, limit: int) -> bool:
    fields = call.body.keys() - {"name"}
    capacity, values = number(call.body.get("capacity", stored_capacity)), call.body.get("values", [])
    if not fields or not fields <= {"capacity", "values"} or capacity is None or not isinstance(values, list):
        return False
    distinct_words = {value for value in values if isinstance(value, str)}
    return len(distinct_words) == len(values) <= capacity <= limit
