"""Allocating through the agones-allocator service, in the terms of a GameServerAllocation."""

import threading
import time
from typing import NamedTuple

from google.protobuf.message import Message

from agonize.agones.allocator import wire
from agonize.agones.allocator.convert import empty_status, request_for, status_of
from agonize.agones.allocator.route import NoRoute, Protocol, Route, find_route
from agonize.agones.install.rendering import Rendering
from agonize.cluster.kube import ApiError, Json, Kube
from agonize.cluster.provider import Cluster

# Longer than the 30 s that the service gives its processor, so that its own verdict arrives.
DEADLINE = 40.0

_CALLS = {"grpc": wire.call_grpc, "rest": wire.call_rest}
# The service passes on Kubernetes's 422 as if it were a gRPC code.
_REFUSALS = {
    "RESOURCE_EXHAUSTED": "UnAllocated",
    "ABORTED": "Contention",
    "422": "Invalid",
    "INVALID_ARGUMENT": "Invalid",
}
# The chart can give this refusal any code, so its words count too.
_NO_MATCH = "there is no available GameServer to allocate"


class Answer(NamedTuple):
    # As the wire said it: a gRPC code's name, or its number if it has none; an HTTP status; "" for no reply.
    code: str
    # A GameServerAllocation's status, whose state may also be "Invalid" (surely refused) or "Unknown".
    status: Json
    message: str


class Allocator:
    """Thread-safe. Each call has a connection of its own, and nothing is ever sent twice."""

    def __init__(self, cluster: Cluster, kube: Kube, rendering: Rendering) -> None:
        self._cluster = cluster
        self._kube = kube
        self._rendering = rendering
        self._routes: dict[Protocol, Route] = {}
        self._finding = threading.Lock()

    def allocate(self, protocol: Protocol, namespace: str, spec: Json) -> Answer:
        """Raises ValueError, having sent nothing, if the service cannot express `spec`."""
        request = request_for(namespace, spec)
        try:
            return _answer(self._call(protocol, request))
        except (*wire.NO_REPLY, ApiError, NoRoute) as error:
            # The node may be gone, or Agones installed anew with other certificates.
            self._routes.pop(protocol, None)
            return Answer("", empty_status("Unknown"), f"{type(error).__name__}: {error}")

    def _call(self, protocol: Protocol, request: Message) -> wire.Reply:
        deadline = time.monotonic() + DEADLINE
        route = self._route(protocol, deadline)
        connection = self._cluster.connect(route.address, route.port, "TCP", wire.time_left(deadline))
        with wire.Line(connection, deadline) as line:
            if route.tls:
                line.secure(route.tls)
            return _CALLS[protocol](line, request)

    def _route(self, protocol: Protocol, deadline: float) -> Route:
        with self._finding:
            wire.time_left(deadline)  # so that callers queued behind a silent API server do not each ask it again
            route = self._routes.get(protocol) or find_route(self._kube, protocol, self._rendering)
            self._routes[protocol] = route
            return route


def _answer(reply: wire.Reply) -> Answer:
    if reply.response is None:
        state = "UnAllocated" if reply.message == _NO_MATCH else _REFUSALS.get(reply.reason, "Unknown")
        return Answer(reply.code, empty_status(state), reply.message)
    status = status_of(reply.response)
    if not status["gameServerName"]:
        return Answer(reply.code, empty_status("Unknown"), "a success that names no server")
    return Answer(reply.code, status, "")
