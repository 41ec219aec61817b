"""What stands in for agonize's game and stub in a recipe: a few lines of shell, and of Python."""

import json
import shlex
from collections.abc import Sequence
from typing import Any

from agonize.cluster.kube import Json
from agonize.history.events import WebhookAnswered

GAME_IMAGE, STUB_IMAGE = "curlimages/curl:8.11.1", "python:3.12-slim"
SDK_PORT = 9358

_SDK = "curl -so /dev/null -d {} localhost:$AGONES_SDK_HTTP_PORT"
_GAME_CODE = "/game/game.py"
_SIGNALS = {"health": "touch /tmp/silent", "hang": "touch /tmp/silent"}


def with_shell_game(value: Any) -> Any:
    """A manifest or a patch, without all that is there only for agonize."""
    if isinstance(value, list):
        return [with_shell_game(each) for each in value]
    if not isinstance(value, dict):
        return value
    if _GAME_CODE in (value.get("command") or ()):
        return {"name": value["name"], "image": GAME_IMAGE, "command": ["sh", "-c", _script(value.get("args") or ())]}
    kept = {
        key: with_shell_game(each)
        for key, each in value.items()
        if key not in ("volumes", "agonize.dev/game-container")
    }
    return {key: each for key, each in kept.items() if each != {} or key not in ("metadata", "labels", "annotations")}


def _script(arguments: Sequence[str]) -> str:
    options = {name: value for name, _, value in (each.removeprefix("--").partition("=") for each in arguments)}
    start = [
        f"until {_SDK}/health; do sleep 0.2; done",
        *([f"sleep {options['ready-after']}"] if "ready-after" in options else ()),
    ]
    if "crash-before-ready" in options:
        return "; ".join([*start, f"exit {options['crash-before-ready']}"])
    life = f"until [ -s /tmp/exit ]; do [ -e /tmp/silent ] || {_SDK}/health; sleep 1; done; exit $(cat /tmp/exit)"
    return "; ".join([*start, *[f"{_SDK}/ready"] * ("never-ready" not in options), life])


def curl_for(command: Json, pod: str, port: int) -> str:
    """What the game was told to do. The calls of one command share one curl, so that they meet in one batch."""
    inside = f"kubectl exec {pod} -c game --"
    match command:
        case {"do": "sdk"}:
            return f"{inside} curl {_request(command, port)}"
        case {"do": "calls", "calls": [first, *rest]} if rest and all(each == first for each in rest):
            return f"{inside} curl {_request(first, port, times=len(rest) + 1)}"
        case {"do": "calls", "calls": calls}:
            requests = " \\\n  --next ".join(_request(each, port) for each in calls)
            return f"{inside} curl {'--parallel ' * bool(command.get('at_once'))}{requests}"
        case {"do": "watch"}:
            return f"({inside} curl -sN localhost:{port}/watch/gameserver &)"  # it never ends, so no `wait` must see it
        case {"do": "exit", "code": code}:
            return f"{inside} sh -c 'echo {int(code)} > /tmp/exit'"
        case {"do": "skip", "seconds": seconds}:
            return f"{inside} sh -c 'touch /tmp/silent; sleep {float(seconds):g}; rm /tmp/silent'"
    return f"{inside} {_SIGNALS[command['do']]}" if command["do"] in _SIGNALS else ""


def _request(call: Json, port: int, times: int = 1) -> str:
    # curl counts through a range even in the part of an address that it does not send.
    address = f"localhost:{port}{call['path']}" + f"#[1-{times}]" * (times > 1)
    body = [] if call.get("body") is None else ["-d", json.dumps(call["body"], separators=(",", ":"))]
    return shlex.join(["-sw", r"\n", *["-X", call["method"]] * (call["method"] != "GET"), address, *body])


def stub_program(answers: Sequence[WebhookAnswered]) -> str:
    """It gives each path the last answer that the stub gave it."""
    table = {each.path: [each.status, json.dumps(each.reply)] for each in answers}
    return (
        "from http.server import *\n"
        "class Webhook(BaseHTTPRequestHandler):\n"
        "    def do_POST(self):\n"
        "        self.rfile.read(int(self.headers['Content-Length']))\n"
        f"        status, body = {table!r}[self.path]\n"
        "        self.send_response(status); self.end_headers(); self.wfile.write(body.encode())\n"
        "HTTPServer(('', 8000), Webhook).serve_forever()"
    )
