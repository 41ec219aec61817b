"""The SDK's gRPC methods as their REST routes. Names and numbers are those of Agones's proto/sdk/."""

from typing import Any, NamedTuple

from google.protobuf import json_format

from agonize.protos import message_classes

_class_of = message_classes(
    {
        "Empty": {},
        "KeyValue": {"key": (1, "string"), "value": (2, "string")},
        "Duration": {"seconds": (1, "int64")},
        "Named": {"name": (1, "string"), "value": (2, "string")},
        "Counter": {"name": (1, "string"), "count": (2, "int64"), "capacity": (3, "int64")},
        "CounterUpdate": {"update": (1, "CounterChange")},
        "CounterChange": {
            "name": (1, "string"),
            "count": (2, "Int64Value"),
            "capacity": (3, "Int64Value"),
            "countDiff": (4, "int64"),
        },
        "List": {"name": (1, "string"), "capacity": (2, "int64"), "values": (3, "[]string")},
        "ListUpdate": {"update": (1, "List"), "mask": (2, "Mask")},
        "Mask": {"paths": (1, "[]string")},
        "GameServer": {"object_meta": (1, "Metadata"), "spec": (2, "Spec"), "status": (3, "Status")},
        "Metadata": {
            "name": (1, "string"),
            "namespace": (2, "string"),
            "uid": (3, "string"),
            "resource_version": (4, "string"),
            "generation": (5, "int64"),
            "creation_timestamp": (6, "int64"),
            "deletion_timestamp": (7, "int64"),
            "annotations": (8, "{}string"),
            "labels": (9, "{}string"),
        },
        "Spec": {"health": (1, "Health")},
        "Health": {
            "disabled": (1, "bool"),
            "period_seconds": (2, "int32"),
            "failure_threshold": (3, "int32"),
            "initial_delay_seconds": (4, "int32"),
        },
        "Status": {
            "state": (1, "string"),
            "address": (2, "string"),
            "ports": (3, "[]Port"),
            "players": (4, "Players"),
            "counters": (5, "{}CounterStatus"),
            "lists": (6, "{}ListStatus"),
            "addresses": (7, "[]Address"),
        },
        "Port": {"name": (1, "string"), "port": (2, "int32")},
        "Address": {"type": (1, "string"), "address": (2, "string")},
        "Players": {"count": (1, "int64"), "capacity": (2, "int64"), "ids": (3, "[]string")},
        "CounterStatus": {"count": (1, "int64"), "capacity": (2, "int64")},
        "ListStatus": {"capacity": (1, "int64"), "values": (2, "[]string")},
    },
    enums={},
)


class Route(NamedTuple):
    method: str
    path: str
    request: str = "Empty"
    reply: str = "Empty"

    def call_in(self, message: bytes) -> tuple[str, Any]:
        """The path and the body that the same call has over REST."""
        fields = _decoded(self.request, message)
        body = fields.get("update", fields)
        path = self.path.replace("{name}", body.pop("name", ""))
        if mask := fields.get("mask", {}).get("paths"):
            path += f"?updateMask={','.join(mask)}"
        return path, None if self.method == "GET" else body

    def reply_in(self, message: bytes) -> dict[str, Any]:
        return _decoded(self.reply, message, with_zeros=True)


_ROUTES = {
    "Ready": Route("POST", "/ready"),
    "Allocate": Route("POST", "/allocate"),
    "Shutdown": Route("POST", "/shutdown"),
    "Reserve": Route("POST", "/reserve", "Duration"),
    "Health": Route("POST", "/health"),
    "GetGameServer": Route("GET", "/gameserver", reply="GameServer"),
    "WatchGameServer": Route("GET", "/watch/gameserver", reply="GameServer"),
    "SetLabel": Route("PUT", "/metadata/label", "KeyValue"),
    "SetAnnotation": Route("PUT", "/metadata/annotation", "KeyValue"),
    "GetCounter": Route("GET", "/v1beta1/counters/{name}", "Named", "Counter"),
    "UpdateCounter": Route("PATCH", "/v1beta1/counters/{name}", "CounterUpdate", "Counter"),
    "GetList": Route("GET", "/v1beta1/lists/{name}", "Named", "List"),
    "UpdateList": Route("PATCH", "/v1beta1/lists/{name}", "ListUpdate", "List"),
    "AddListValue": Route("POST", "/v1beta1/lists/{name}:addValue", "Named", "List"),
    "RemoveListValue": Route("POST", "/v1beta1/lists/{name}:removeValue", "Named", "List"),
}


def route_of(rpc: str) -> Route:
    """A method of the alpha SDK, or of none, keeps its own name, and what it carries is not read."""
    service, _, name = rpc.lstrip("/").partition("/")
    known = _ROUTES.get(name) if service in ("agones.dev.sdk.SDK", "agones.dev.sdk.beta.SDK") else None
    return known or Route("POST", rpc)


def _decoded(kind: str, message: bytes, with_zeros: bool = False) -> dict[str, Any]:
    decoded = _class_of(kind).FromString(message)
    return json_format.MessageToDict(decoded, with_zeros, preserving_proto_field_name=True)
