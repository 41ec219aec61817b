"""Allocating through the agones-allocator service, in the terms of a GameServerAllocation."""

import threading
import time

from google.protobuf.message import Message

from agonize.cluster.kube import ApiError, Json, Kube
from agonize.cluster.provider import Cluster
from agonize.install.allocator_route import NoRoute, Protocol, Route, find_route
from agonize.install.rendering import Rendering
from agonize.scenario.allocator import wire
from agonize.scenario.allocator.answers import Answer, answer_of_service
from agonize.scenario.allocator.convert import empty_status, request_for

# Longer than the 30 s that the service gives its processor, so that its own verdict arrives.
DEADLINE = 40.0

_CALLS = {"grpc": wire.call_grpc, "rest": wire.call_rest}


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
            return answer_of_service(self._call(protocol, request))
        except (*wire.NO_REPLY, ApiError, NoRoute) as error:
            # The node may be gone, or Agones installed anew with other certificates.
            self._routes.pop(protocol, None)
            return Answer("", empty_status("Unknown"), f"{type(error).__name__}: {error}")

    def _call(self, protocol: Protocol, request: Message) -> wire.Reply:
        deadline = time.monotonic() + DEADLINE
        route = self._route(protocol, deadline)
        tls = route.tls and route.tls.context(http2=protocol == "grpc")
        connection = self._cluster.connect(route.address, route.port, "TCP", wire.time_left(deadline))
        with wire.Line(connection, deadline) as line:
            if tls:
                line.secure(tls)
            return _CALLS[protocol](line, request)

    def _route(self, protocol: Protocol, deadline: float) -> Route:
        with self._finding:
            wire.time_left(deadline)  # so that callers queued behind a silent API server do not each ask it again
            route = self._routes.get(protocol) or find_route(self._kube, protocol, self._rendering)
            self._routes[protocol] = route
            return route
