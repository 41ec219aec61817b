"""A FleetAutoscaler, and the stub that its Webhook and Wasm policies call."""

import hashlib
import json
import time
from contextlib import closing
from functools import partial
from typing import Any, Self

from agonize.cluster.endpoint import Endpoint
from agonize.cluster.kube import FLEET_AUTOSCALERS, Json
from agonize.history import objects
from agonize.history.events import Event, WebhookAnswered
from agonize.model.autoscaling.stub import STUB_LABEL
from agonize.scenario.allocator.connection import HttpConnection
from agonize.scenario.handle import Handle
from agonize.scenario.script_pod import Script, ScriptPod, in_base64
from agonize.scenario.workspace import Goal, Workspace
from agonize.shipped import FIXTURES

__tracebackhide__ = True

_PORTS = {"http": 8000, "https": 8443}
_REPLY_LIMIT = 20.0


class Autoscaler(Handle[objects.FleetAutoscaler]):
    _resource = FLEET_AUTOSCALERS

    def reports(self, words: str, timeout: float | None = None) -> Self:
        """Wait for an Event about it whose message has these words."""
        world = self._workspace.world
        return self._await(
            f"to report {words!r}",
            lambda: any(words in each.message for each in world.events_about(self.name)),
            timeout,
        )


class Stub:
    """`fixtures/autoscaler/stub.py` in a Pod. The path of a request chooses the answer."""

    def __init__(self, workspace: Workspace, name: str, account: str) -> None:
        self._workspace = workspace
        self._name = name
        self._module = stub_module()
        self._calls: dict[str, list[float]] = {}  # when each answer was recorded, by its path
        workspace.activities.enter_context(workspace.recorder.listening(self._hear))
        files = {"stub.py": (FIXTURES / "autoscaler/stub.py").read_bytes(), "module.wasm": self._module}
        self._served = ScriptPod(workspace, name, account, Script("stub", files, _PORTS, labels={STUB_LABEL: "true"}))

    def webhook(self, path: str, *, tls: bool = False, trusted: bool = True, by_url: bool = False) -> dict[str, Any]:
        """A Webhook policy that asks the stub. Unless `trusted`, its caBundle is that of another authority."""
        return {"type": "Webhook", "webhook": self._address(path, tls, trusted, by_url)}

    def wasm(self, function: str | None = None, *, tls: bool = False, **config: str) -> dict[str, Any]:
        """A Wasm policy with the module of `fixtures/autoscaler/module.wat`, which describes its functions."""
        settings = {
            "from": {"url": self._address("/module.wasm", tls, trusted=True, by_url=False)},
            "hash": hashlib.sha256(self._module).hexdigest(),
            "function": function,
            "config": config,
        }
        return {"type": "Wasm", "wasm": {name: value for name, value in settings.items() if value}}

    def called(self, path: str, *, seconds: float = 0, timeout: float | None = None) -> int:
        """Wait for a call to this path that is answered at least so many seconds from now. Returns how many came."""
        recorder = self._workspace.recorder
        with recorder.changed:
            calls = self._calls.setdefault(path, [])
            earlier, due = len(calls), recorder.now() + seconds
            goal = Goal(
                f"{self._name} to be called at {path}",
                reached=lambda: len(calls) > earlier and calls[-1] >= due,
                seen=lambda: f"{len(calls) - earlier} calls",
                impossible=lambda: "no log is read beside simulated nodes" if self._workspace.simulated else None,
            )
            self._workspace.wait(goal, seconds + self._workspace.wait_limit if timeout is None else timeout)
            return len(calls) - earlier

    def requests(self) -> list[dict[str, Any]]:
        """What it has been asked so far: each request's `path`, `body` and `tls`."""
        address, port = self._served.pod.manifest["status"]["podIP"], _PORTS["http"]
        dial = partial(self._workspace.cluster.connect, address, port, "TCP", _REPLY_LIMIT)
        endpoint = Endpoint("rest", address, port, None, "/requests")
        with closing(HttpConnection(endpoint, dial, time.monotonic() + _REPLY_LIMIT)) as connection:
            return list(json.loads(connection.request("GET")[1]))

    def _hear(self, event: Event) -> None:
        if isinstance(event, WebhookAnswered) and event.stub.name == self._name and event.path in self._calls:
            self._calls[event.path].append(event.time)

    def _address(self, path: str, tls: bool, trusted: bool, by_url: bool) -> Json:
        import trustme

        scheme, namespace = "https" if tls else "http", self._workspace.namespace
        address: Json
        if by_url:
            address = {"url": f"{scheme}://{self._served.host}:{_PORTS[scheme]}{path}"}
        else:  # the plain port is Agones's default
            port = {"port": _PORTS[scheme]} if tls else {}
            address = {"service": {"name": self._name, "namespace": namespace, "path": path, **port}}
        if tls:
            address["caBundle"] = in_base64(self._served.authority if trusted else trustme.CA().cert_pem.bytes())
        return address


def stub_module() -> bytes:
    from wasmtime import wat2wasm  # loads a large native library, which few tests need

    return bytes(wat2wasm((FIXTURES / "autoscaler" / "module.wat").read_text()))
