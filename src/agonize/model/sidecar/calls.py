"""The SDK calls that the harness has a game make.

They are in the recorder's order, unlike the game's own log.
"""

import json
import re
from dataclasses import dataclass
from typing import Any

from agonize.history.events import Completed, Invoked
from agonize.history.objects import GameServer
from agonize.model.states import STATE_ROUTES

METADATA_PREFIX = "agones.dev/sdk-"
# The operations that stand for calls which a tap overheard. They are put this much earlier than they can have been,
# which to the model is only a watch that lags.
OVERHEARD, CLOCK_ERROR = "overheard-", 0.3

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
    place: int | None = None  # among the calls of one command, if that has several

    def __str__(self) -> str:
        return f"{self.route} {json.dumps(self.body)}" if self.body else self.route

    @property
    def uid(self) -> str:
        return self.invoked.target.uid

    @property
    def ref(self) -> str:
        return f"{self.invoked.target.namespace}/{self.invoked.target.name}"

    @property
    def clock_error(self) -> float:
        return CLOCK_ERROR * self.invoked.operation.startswith(OVERHEARD)

    @property
    def request(self) -> dict[str, Any]:
        return self.invoked.request if self.place is None else dict(self.invoked.request["calls"][self.place])

    @property
    def route(self) -> str:
        return f"{self.request['method']} {self.request['path']}"

    @property
    def result(self) -> dict[str, Any]:
        if self.answer is None or self.place is None:
            return self.answer.result if self.answer else {}
        results: list[dict[str, Any]] = self.answer.result.get("results") or []
        return results[self.place] if self.place < len(results) else {}

    @property
    def events(self) -> tuple[Invoked | Completed, ...]:
        return (self.invoked, self.answer) if self.answer else (self.invoked,)

    @property
    def status(self) -> int:
        return int(self.result.get("status", 0))

    @property
    def reply(self) -> Any:
        return self.result.get("reply")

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
    def complaint(self) -> str:
        return str(self.reply.get("message", "") if isinstance(self.reply, dict) else self.reply)

    @property
    def value(self) -> str:
        return str(self.body.get("value") or "")

    @property
    def has_body(self) -> bool:
        return isinstance(self.request.get("body"), dict)

    @property
    def delta(self) -> int:
        return number(self.body.get("countDiff", self.body.get("count_diff"))) or 0

    def is_shown_by(self, server: GameServer) -> bool:
        """For a label or an annotation."""
        metadata = server.metadata.labels if self.kind == "label" else server.metadata.annotations
        return metadata.get(METADATA_PREFIX + self.name) == self.value


def _single_call(event: Invoked) -> Call | None:
    """None for any other operation, and for a route that concerns no check."""
    return _parsed(event, event.request) if event.action == "game" and event.request.get("do") == "sdk" else None


def calls_in(event: Invoked) -> list[Call]:
    """Those of a command to a game, which may hold one or several."""
    if event.request.get("do") != "calls":
        return [call] if (call := _single_call(event)) else []
    calls = []
    for place, request in enumerate(event.request.get("calls") or ()):
        if call := _parsed(event, request):
            call.place = place
            calls.append(call)
    return calls


def _parsed(event: Invoked, request: dict[str, Any]) -> Call | None:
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
    if value is None:
        return None
    try:
        return int(str(value))
    except ValueError:
        return None
