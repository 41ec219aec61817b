"""An SDK call and its reply in a few words. A game logs whatever it sent and got, so any shape may come."""

import json
from typing import Any

_WIDTH = 160
_BODY_WIDTH = 120
_MOST_LISTED = 3


def quoted(value: Any, width: int = _WIDTH) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= width else text[: width - 3] + "..."


def call_in_words(method: object, path: object, body: Any) -> str:
    return f"{method} {quoted(path)}" + ("" if body in (None, {}) else f" {quoted(body, _BODY_WIDTH)}")


def reply_in_words(status: object, reply: Any, error: object = "") -> str:
    if not status:
        return quoted(error or "no reply")
    content = reply.get("result", reply) if isinstance(reply, dict) else reply
    match content:
        case {"status": dict()} | {"object_meta": dict()}:
            content = _server_in_words(content)
        case {"code": _, "message": str(message)}:
            content = message
    return f"status {status}" + ("" if content in (None, {}, "") else f", {quoted(content)}")


def command_in_words(command: dict[str, Any]) -> str:
    """What the harness tells a game to do."""
    match command:
        case {"do": "sdk"}:
            return f"call {_call_of(command)}"
        case {"do": "calls", "calls": list(calls)}:
            manner = "at once" if command.get("at_once") else "in turn"
            return f"make {len(calls)} calls {manner}: {_first_few([_call_of(each) for each in calls])}"
    return f"do {quoted(command)}"


def answer_in_words(answer: Any) -> str:
    """What a game answers to a command. Empty unless that made SDK calls."""
    match answer:
        case {"results": list(results)}:
            return _first_few([answer_in_words(each) or quoted(each) for each in results])
        case {"status": int(status)}:
            return reply_in_words(status, answer.get("reply"), answer.get("error"))
    return ""


def _call_of(call: Any) -> str:
    if not isinstance(call, dict):
        return quoted(call)
    return call_in_words(call.get("method"), call.get("path"), call.get("body"))


def _first_few(parts: list[str]) -> str:
    more = [f"and {len(parts) - _MOST_LISTED} more"] * (len(parts) > _MOST_LISTED)
    return "; ".join([quoted(each, 90) for each in parts[:_MOST_LISTED]] + more)


def _server_in_words(server: dict[str, Any]) -> str:
    """Of a whole GameServer as the SDK gives it, only what a game can change."""
    status, metadata = _table(server, "status"), _table(server, "object_meta")
    version = metadata.get("resource_version")
    parts = [f"{status.get('state') or 'no state'}{f' at version {version}' * bool(version)}"]
    for name in (counters := _table(status, "counters")):
        counter = _table(counters, name)
        parts.append(f"counter {name} {counter.get('count', 0)} of {counter.get('capacity', 0)}")
    for name in (lists := _table(status, "lists")):
        parts.append(f"list {name} {quoted(_table(lists, name).get('values') or [], 40)}")
    labels = _table(metadata, "labels").items()
    parts += [f"label {key}={value}" for key, value in labels if "/" not in key or key.startswith("agones.dev/sdk-")]
    return "; ".join(parts)


def _table(parent: dict[str, Any], key: str) -> dict[str, Any]:
    found = parent.get(key)
    return found if isinstance(found, dict) else {}
