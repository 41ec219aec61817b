"""Asking Agones for a server, by any route, in the terms of a GameServerAllocation."""

import threading
import time
from contextlib import closing
from typing import cast

import msgspec
from google.protobuf import json_format
from google.protobuf.message import Message

from agonize.cluster.endpoint import Endpoint, Route
from agonize.cluster.kube import ALLOCATIONS, ApiError, Json, Kube
from agonize.cluster.provider import Cluster
from agonize.history import objects
from agonize.history.events import GameServerSeen, Target
from agonize.install.allocator_route import NoRoute, find_allocator
from agonize.install.rendering import Rendering
from agonize.record.world import Tracked
from agonize.scenario.allocator.certificates import Certificate, presenting
from agonize.scenario.allocator.connection import NO_REPLY, connect, time_left
from agonize.scenario.allocator.messages import Request
from agonize.scenario.allocator.replies import AllocationReply, from_api_error, no_server
from agonize.scenario.fleet import Fleet
from agonize.scenario.server import GameServer
from agonize.scenario.template import merged
from agonize.scenario.workspace import Goal, Refused, Workspace

__tracebackhide__ = True

_NAMED_ALIKE = {"multiClusterSetting", "scheduling", "priorities", "metadata", "metaPatch", "counters", "lists"}
_SELECTOR_LISTS = {"selectors": "gameServerSelectors", "preferred": "preferredGameServerSelectors"}
_STATES = {"Ready": "READY", "Allocated": "ALLOCATED"}
# Longer than the 30 s that the service gives its processor, so that its own verdict arrives.
DEADLINE = 40.0
# Lets an allocation select one server that is in no Fleet.
SERVER_LABEL = "agonize.dev/server"


def body_for(route: Route, namespace: str, spec: Json) -> bytes:
    if route == "kubernetes":
        return msgspec.json.encode(ALLOCATIONS.manifest(spec=spec))
    request = request_for(namespace, spec)
    return request.SerializeToString() if route == "grpc" else json_format.MessageToJson(request, indent=None).encode()


def request_for(namespace: str, spec: Json) -> Message:
    """Raises ValueError rather than ask the service for anything other than what `spec` says."""
    try:
        return json_format.ParseDict({"namespace": namespace, **_request_fields(spec)}, Request())
    except (json_format.ParseError, ValueError) as error:
        raise ValueError(f"The allocator service cannot express this allocation: {error}") from None


def _request_fields(spec: Json) -> Json:
    fields: Json = {}
    for name, value in _without_blanks(spec).items():
        if name in _SELECTOR_LISTS:
            fields[_SELECTOR_LISTS[name]] = [_selector(each) for each in value]
        elif name == "required":
            fields["requiredGameServerSelector"] = _selector(value)
        elif name == "priorities":
            fields[name] = [_without_blanks(_stating("type", each)) for each in value]
        elif name in _NAMED_ALIKE:
            fields[name] = value
        else:
            raise ValueError(f"it has no field {name!r}")
    return fields


def _selector(selector: Json) -> Json:
    for expression in selector.get("matchExpressions") or ():
        _stating("operator", expression)
    state = selector.get("gameServerState")
    if state is None:
        return selector
    if state not in _STATES:
        raise ValueError(f"it has no gameServerState {state!r}")
    return {**selector, "gameServerState": _STATES[state]}


def _stating(enum: str, fields: Json) -> Json:
    """The service would take a missing enum for its first value, where Kubernetes has no default."""
    if not fields.get(enum):
        raise ValueError(f"{fields} has no {enum}")
    return fields


def _without_blanks(fields: Json) -> Json:
    """Kubernetes gives these their defaults."""
    return {name: value for name, value in fields.items() if value not in (None, "")}


class Allocator:
    """Thread-safe. Each call to the service has a connection of its own, and nothing is ever sent twice."""

    def __init__(self, cluster: Cluster, kube: Kube, rendering: Rendering) -> None:
        self._cluster = cluster
        self._kube = kube
        self._rendering = rendering
        self._endpoints: dict[Route, Endpoint] = {}
        self._finding = threading.Lock()

    def allocate(
        self, route: Route, namespace: str, spec: Json, certificate: Certificate = "trusted"
    ) -> AllocationReply:
        """Raises ValueError, having sent nothing, if the route cannot express the request."""
        if route == "kubernetes":
            if "metaPatch" in spec or certificate != "trusted":
                raise ValueError("Only the allocator service takes a metaPatch or a choice of certificate.")
            try:
                stored = self._kube.create(ALLOCATIONS.path(namespace), ALLOCATIONS.manifest(spec=spec))
            except ApiError as error:
                return from_api_error(error)
            return AllocationReply("201", stored["status"], "")
        body = body_for(route, namespace, spec)
        try:
            return self._call_service(route, body, certificate)
        except (*NO_REPLY, ApiError, NoRoute) as error:
            # The node may be gone, or Agones installed anew with other certificates.
            self._endpoints.pop(route, None)
            return no_server("", f"{type(error).__name__}: {error}")

    def _call_service(self, route: Route, body: bytes, certificate: Certificate) -> AllocationReply:
        deadline = time.monotonic() + DEADLINE
        with self._finding:
            time_left(deadline)  # so that callers queued behind a silent API server do not each ask it again
            endpoint = self._endpoints.get(route) or find_allocator(self._kube, route, self._rendering)
            self._endpoints[route] = endpoint
        connection = connect(
            presenting(endpoint, certificate),
            lambda: self._cluster.connect(endpoint.host, endpoint.port, "TCP", time_left(deadline)),
            deadline,
        )
        with closing(connection):
            return connection.allocate(body)


class Allocation:
    """Agones's answer to one request."""

    def __init__(self, reply: AllocationReply, server: GameServer | None) -> None:
        status = reply.status
        self.state: str = status["state"]  # Allocated, UnAllocated, Contention, Invalid or Unknown
        self.code = reply.code  # the HTTP status, or the name of the gRPC code
        self.message = reply.message
        self.address: str = status.get("address", "")
        self.source: str = status.get("source", "")  # "local", or the endpoint that it was forwarded to
        self.ports: dict[str, int] = {port["name"]: port["port"] for port in status.get("ports") or ()}
        self._server = server

    @property
    def allocated(self) -> bool:
        return self._server is not None

    @property
    def server(self) -> GameServer:
        if self._server is None:
            raise Refused(f"No server was allocated: Agones answered {self.state} {self.message}".strip())
        return self._server

    def __repr__(self) -> str:
        return f"<Allocation: {self._server.name if self._server else self.state}>"


def narrowed(spec: Json, source: Fleet | GameServer | None) -> Json:
    """The same request, with each selector held to this source."""
    if source is None:
        return spec
    if isinstance(source, GameServer) and SERVER_LABEL not in source.labels:
        raise ValueError(f"No label tells {source.name} from the rest of its Fleet. Allocate from the Fleet.")
    only = {"matchLabels": {objects.FLEET_LABEL if isinstance(source, Fleet) else SERVER_LABEL: source.name}}
    return spec | {"selectors": [merged(selector, only) for selector in spec.get("selectors", [{}])]}


def stamped(spec: Json, operation: str) -> Json:
    marks = "metaPatch" if "metaPatch" in spec and "metadata" not in spec else "metadata"
    return merged(spec, {marks: {"annotations": {objects.OPERATION_ANNOTATION: operation}}})


def request_allocation(
    workspace: Workspace, allocator: Allocator, route: Route, spec: Json, certificate: Certificate = "trusted"
) -> Allocation:
    operation, target = workspace.operations.new_id(), Target(ALLOCATIONS.kind, workspace.namespace)
    spec = stamped(spec, operation)
    with workspace.operations.perform("allocate", target, spec, operation, route) as ending:
        reply = allocator.allocate(route, workspace.namespace, spec, certificate)
        ending.outcome, ending.result, ending.error = reply.outcome, reply.status, reply.message
    server = _stored_on(workspace, reply.status["gameServerName"], operation) if reply.outcome == "ok" else None
    return Allocation(reply, server)


def _stored_on(workspace: Workspace, name: str, operation: str) -> GameServer:
    """The server, once the watch has shown this allocation on it."""

    def namesakes() -> list[Tracked[objects.GameServer]]:
        known = workspace.world.of_watch(GameServerSeen.watch).values()
        return [cast(Tracked[objects.GameServer], each) for each in known if each.view.metadata.name == name]

    def holder() -> Tracked[objects.GameServer] | None:
        return next((each for each in namesakes() if operation in each.allocations), None)

    workspace.wait(
        Goal(
            f"{name} to show the allocation that Agones acknowledged",
            reached=holder,
            seen=lambda: "; ".join(" > ".join(each.states) for each in namesakes()) or "no such server",
        ),
        timeout=40,
    )
    server = workspace.read(holder)
    assert server
    return GameServer(workspace, server, since=server.allocations[operation])
