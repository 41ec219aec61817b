"""A client of the Kubernetes API, for a program in a Pod."""

import json
import os
import ssl
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from http.client import HTTPException, HTTPResponse, HTTPSConnection

from agonize.standin.objects import Json, name

_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"
_GROUPS = {"Pod": "api", "Node": "api", "FleetAutoscaler": "apis/autoscaling.agones.dev"}
THROTTLED = 429  # its reply is plain text
_IDLE_LIMIT = 30  # well before the API server hangs up


class ApiError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status  # 0 if no reply came


def path(kind: str, namespace: str = "", *rest: str) -> str:
    scope = ["namespaces", namespace] if namespace else []
    return "/".join(["", _GROUPS.get(kind, "apis/agones.dev"), "v1", *scope, f"{kind.lower()}s", *rest])


def path_of(item: Json, *subresource: str) -> str:
    return path(item["kind"], item["metadata"]["namespace"], name(item), *subresource)


class Api:
    def __init__(self, program: str) -> None:
        self._program = program  # Kubernetes records it as the writer
        self._tls = ssl.create_default_context(cafile=f"{_ACCOUNT}/ca.crt")
        self._idle: list[tuple[float, HTTPSConnection]] = []

    def request(self, method: str, target: str, body: object = None) -> Json:
        connection = self._reused() or self._connect(timeout=20)
        try:
            response = self._send(connection, method, target, body)
            content = response.read()
            reply: Json = {"message": content.decode()} if response.status == THROTTLED else json.loads(content)
        except (OSError, HTTPException, ValueError) as error:
            connection.close()
            raise ApiError(0, repr(error)) from None
        self._idle.append((time.monotonic(), connection))
        if response.status >= 400:
            raise ApiError(response.status, reply["message"])
        return reply

    def swap(self, item: Json, changes: Json) -> Json:
        """A merge patch that fails with 409 unless the object is still at this version."""
        version = {"resourceVersion": item["metadata"]["resourceVersion"]}
        return self.request("PATCH", path_of(item), changes | {"metadata": changes.get("metadata", {}) | version})

    def watch(self, target: str, query: str) -> Iterator[Json]:
        """Events, until the connection ends for any reason."""
        with closing(self._connect(timeout=None)) as connection, suppress(OSError, HTTPException, ValueError):
            response = self._send(connection, "GET", f"{target}?watch=true&{query}", None)
            yield from map(json.loads, response) if response.status == 200 else ()

    def _reused(self) -> HTTPSConnection | None:
        with suppress(IndexError):
            while True:
                since, connection = self._idle.pop()
                if time.monotonic() - since < _IDLE_LIMIT:
                    return connection
                connection.close()
        return None

    def _connect(self, timeout: float | None) -> HTTPSConnection:
        host, port = os.environ["KUBERNETES_SERVICE_HOST"], int(os.environ["KUBERNETES_SERVICE_PORT"])
        return HTTPSConnection(host, port, timeout=timeout, context=self._tls)

    def _send(self, connection: HTTPSConnection, method: str, target: str, body: object) -> HTTPResponse:
        with open(f"{_ACCOUNT}/token") as token:  # noqa: PTH123 (every sidecar would pay for importing pathlib)
            headers = {"Authorization": f"Bearer {token.read()}", "User-Agent": self._program}
        headers["Content-Type"] = "application/merge-patch+json" if method == "PATCH" else "application/json"
        connection.request(method, target, None if body is None else json.dumps(body), headers)
        return connection.getresponse()
