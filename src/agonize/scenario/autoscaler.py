"""A FleetAutoscaler, and the stub that its Webhook and Wasm policies call."""

import base64
import hashlib
import json
import time
from contextlib import closing
from functools import partial
from typing import Any, Self

from agonize.cluster.endpoint import Endpoint
from agonize.cluster.kube import CONFIG_MAPS, FLEET_AUTOSCALERS, PODS, SECRETS, SERVICES, Json
from agonize.history import objects
from agonize.history.describe import hopeless, pod_trouble
from agonize.history.events import Event, WebhookAnswered
from agonize.model.autoscaling.stub import STUB_LABEL
from agonize.record.used_secrets import THROWAWAY
from agonize.scenario.allocator.connection import HttpConnection
from agonize.scenario.handle import Handle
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
        self._authority = self._create_files()
        self._pod = workspace.create(PODS, self._pod_manifest(account))
        ports = [{"name": scheme, "port": port} for scheme, port in _PORTS.items()]
        service = SERVICES.manifest(metadata={"name": name}, spec={"selector": {"app": name}, "ports": ports})
        workspace.create_unwatched(SERVICES, service)
        workspace.wait(
            Goal(
                f"{name} to serve",
                reached=lambda: any(each.ready for each in self._pod.view.container_statuses),
                seen=lambda: pod_trouble(self._pod.view),
                impossible=lambda: hopeless(self._pod.view),
            )
        )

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
        address, port = self._pod.manifest["status"]["podIP"], _PORTS["http"]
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
            address = {"url": f"{scheme}://{self._name}.{namespace}.svc:{_PORTS[scheme]}{path}"}
        else:  # the plain port is Agones's default
            port = {"port": _PORTS[scheme]} if tls else {}
            address = {"service": {"name": self._name, "namespace": namespace, "path": path, **port}}
        if tls:
            address["caBundle"] = _base64(self._authority if trusted else trustme.CA().cert_pem.bytes())
        return address

    def _create_files(self) -> bytes:
        """Past the history, since one of them is a key. Returns the certificate that vouches for it."""
        import trustme

        kube, namespace, metadata = self._workspace.kube, self._workspace.namespace, {"name": self._name}
        code = {"stub.py": (FIXTURES / "autoscaler/stub.py").read_bytes(), "module.wasm": self._module}
        files = {name: _base64(content) for name, content in code.items()}
        kube.create(CONFIG_MAPS.path(namespace), CONFIG_MAPS.manifest(metadata=metadata, binaryData=files))
        authority = trustme.CA()
        leaf = authority.issue_cert(f"{self._name}.{namespace}.svc")
        keys = {"tls.crt": _base64(leaf.cert_chain_pems[0].bytes()), "tls.key": _base64(leaf.private_key_pem.bytes())}
        kube.create(SECRETS.path(namespace), SECRETS.manifest(metadata=metadata, type=THROWAWAY, data=keys))
        return authority.cert_pem.bytes()

    def _pod_manifest(self, account: str) -> Json:
        container = {
            "name": "stub",
            "image": self._workspace.cluster.python_image,
            "command": ["python", "-I", "-S", "/stub/stub.py", "--tls", "/tls"],
            "readinessProbe": {"tcpSocket": {"port": _PORTS["http"]}, "periodSeconds": 1, "failureThreshold": 30},
            "volumeMounts": [{"name": "stub", "mountPath": "/stub"}, {"name": "tls", "mountPath": "/tls"}],
        }
        spec = {
            "containers": [container],
            # It needs no account, but must name one that exists, and the default one is made only later.
            "serviceAccountName": account,
            "automountServiceAccountToken": False,
            "volumes": [
                {"name": "stub", "configMap": {"name": self._name}},
                {"name": "tls", "secret": {"secretName": self._name}},
            ],
        }
        labels = {"app": self._name, STUB_LABEL: "true"}
        return PODS.manifest(metadata={"name": self._name, "labels": labels}, spec=spec)


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def stub_module() -> bytes:
    from wasmtime import wat2wasm  # loads a large native library, which few tests need

    return bytes(wat2wasm((FIXTURES / "autoscaler" / "module.wat").read_text()))
