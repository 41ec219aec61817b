"""A scenario's allocations, by any route, in the terms of a GameServerAllocation."""

import threading
import time
from contextlib import closing

from agonize.cluster.endpoint import Endpoint, Route
from agonize.cluster.kube import ALLOCATIONS, ApiError, Json, Kube
from agonize.cluster.provider import Cluster
from agonize.install.allocator_route import NoRoute, find_allocator
from agonize.install.rendering import Rendering
from agonize.scenario.allocator.connection import NO_REPLY, connect, time_left
from agonize.scenario.allocator.replies import AllocationReply, from_api_error, no_server
from agonize.scenario.allocator.requests import body_for

# Longer than the 30 s that the service gives its processor, so that its own verdict arrives.
DEADLINE = 40.0


class Allocator:
    """Thread-safe. Each call to the service has a connection of its own, and nothing is ever sent twice."""

    def __init__(self, cluster: Cluster, kube: Kube, rendering: Rendering) -> None:
        self._cluster = cluster
        self._kube = kube
        self._rendering = rendering
        self._endpoints: dict[Route, Endpoint] = {}
        self._finding = threading.Lock()

    def allocate(self, route: Route, namespace: str, spec: Json) -> AllocationReply:
        """Raises ValueError, having sent nothing, if the service cannot express `spec`."""
        if route == "kubernetes":
            try:
                stored = self._kube.create(ALLOCATIONS.path(namespace), ALLOCATIONS.manifest(spec=spec))
            except ApiError as error:
                return from_api_error(error)
            return AllocationReply("201", stored["status"], "")
        body = body_for(route, namespace, spec)
        try:
            return self._call_service(route, body)
        except (*NO_REPLY, ApiError, NoRoute) as error:
            # The node may be gone, or Agones installed anew with other certificates.
            self._endpoints.pop(route, None)
            return no_server("", f"{type(error).__name__}: {error}")

    def _call_service(self, route: Route, body: bytes) -> AllocationReply:
        deadline = time.monotonic() + DEADLINE
        with self._finding:
            time_left(deadline)  # so that callers queued behind a silent API server do not each ask it again
            endpoint = self._endpoints.get(route) or find_allocator(self._kube, route, self._rendering)
            self._endpoints[route] = endpoint
        connection = connect(
            endpoint, lambda: self._cluster.connect(endpoint.host, endpoint.port, "TCP", time_left(deadline)), deadline
        )
        with closing(connection):
            return connection.allocate(body)
