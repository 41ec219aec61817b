"""A GameServerAllocation's spec, as each route wants it."""

import msgspec
from google.protobuf import json_format
from google.protobuf.message import Message

from agonize.cluster.endpoint import Route
from agonize.cluster.kube import ALLOCATIONS, Json
from agonize.scenario.allocator.messages import Request

_NAMED_ALIKE = {"multiClusterSetting", "scheduling", "priorities", "metadata", "counters", "lists"}
_SELECTOR_LISTS = {"selectors": "gameServerSelectors", "preferred": "preferredGameServerSelectors"}
_STATES = {"Ready": "READY", "Allocated": "ALLOCATED"}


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
