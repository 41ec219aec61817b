"""What Agones answered to an allocation, in the same terms for every route."""

import struct
from typing import NamedTuple
from urllib.parse import unquote

import msgspec
from google.protobuf import json_format
from google.protobuf.message import DecodeError, Message

from agonize.cluster.kube import ApiError, Json, complaint_in
from agonize.history.events import Outcome
from agonize.scenario.allocator.messages import Response

GRPC_PREFIX = struct.Struct(">?I")  # whether the message is compressed, and its length
_GRPC_CODES = dict(
    enumerate(
        [
            *("OK", "CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND", "ALREADY_EXISTS"),
            *("PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION", "ABORTED", "OUT_OF_RANGE"),
            *("UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE", "DATA_LOSS", "UNAUTHENTICATED"),
        ]
    )
)
# The service passes on Kubernetes's 422 as if it were a gRPC code.
_REFUSALS = {
    "RESOURCE_EXHAUSTED": "UnAllocated",
    "ABORTED": "Contention",
    "422": "Invalid",
    "INVALID_ARGUMENT": "Invalid",
}
# The chart can give this refusal any code, so its words count too.
_NO_MATCH = "there is no available GameServer to allocate"


class AllocationReply(NamedTuple):
    # As the wire said it: a gRPC code's name, or its number if it has none; an HTTP status; "" for no reply.
    code: str
    # A GameServerAllocation's status, whose state may also be "Invalid" (surely refused) or "Unknown".
    status: Json
    message: str

    @property
    def outcome(self) -> Outcome:
        state = self.status["state"]
        return "ok" if state == "Allocated" else "unknown" if state == "Unknown" else "failed"


class _StoredAllocation(msgspec.Struct):
    status: Json


class _RestError(msgspec.Struct):
    code: int
    message: str = ""


def no_server(code: str, message: str, state: str = "Unknown") -> AllocationReply:
    return AllocationReply(code, {"state": state, "gameServerName": "", "source": ""}, message)


def from_api_error(error: ApiError) -> AllocationReply:
    # Agones answers 500 when its last try loses a race. A server may have been allocated all the same.
    return AllocationReply(str(error.status or ""), {"state": "Invalid" if error.refused else "Unknown"}, error.message)


def from_kubernetes(status: int, body: bytes) -> AllocationReply:
    if status >= 300:
        return from_api_error(ApiError(status, complaint_in(body)))
    try:
        stored = msgspec.json.decode(body, type=_StoredAllocation)
    except msgspec.DecodeError as error:
        return no_server(str(status), f"an unreadable reply: {error}")
    return AllocationReply(str(status), {"state": "Unknown"} | stored.status, "")


def from_rest(status: int, body: bytes) -> AllocationReply:
    code, text = str(status), body.decode(errors="replace")
    try:
        if status == 200:
            return _granted(code, json_format.Parse(text, Response(), ignore_unknown_fields=True))
        error = msgspec.json.decode(text, type=_RestError)
    except (json_format.ParseError, msgspec.DecodeError):
        return no_server(code, f"an unreadable reply: {text.strip()[:200]}")
    return _refused(code, _code_name(str(error.code)), error.message)


def from_grpc(headers: dict[str, str], body: bytes) -> AllocationReply:
    if "grpc-status" not in headers:
        return no_server("", f"HTTP status {headers.get(':status')} with no gRPC status")
    code = _code_name(headers["grpc-status"])
    if code != "OK":
        return _refused(code, code, unquote(headers.get("grpc-message", "")))
    prefix, payload = body[: GRPC_PREFIX.size], body[GRPC_PREFIX.size :]
    if prefix != GRPC_PREFIX.pack(False, len(payload)):
        return no_server(code, "an unreadable reply: not one plain message")
    try:
        return _granted(code, Response.FromString(payload))
    except DecodeError as error:
        return no_server(code, f"an unreadable reply: {error}")


def _granted(code: str, response: Message) -> AllocationReply:
    status: Json = {"state": "Allocated", "source": "", **json_format.MessageToDict(response)}
    if "gameServerName" not in status:
        return no_server(code, "a success that names no server")
    # Protobuf's JSON writes a 64-bit integer as a string, and leaves out an empty list.
    for counter in status.get("counters", {}).values():
        counter.update(count=int(counter.get("count", 0)), capacity=int(counter.get("capacity", 0)))
    for listed in status.get("lists", {}).values():
        listed.update(values=listed.get("values", []), capacity=int(listed.get("capacity", 0)))
    return AllocationReply(code, status, "")


def _refused(code: str, grpc_code: str, message: str) -> AllocationReply:
    return no_server(code, message, "UnAllocated" if message == _NO_MATCH else _REFUSALS.get(grpc_code, "Unknown"))


def _code_name(number: str) -> str:
    return _GRPC_CODES.get(int(number), number) if number.isdecimal() else number
