"""What Agones answered to an allocation, in the same terms for every route."""

from typing import NamedTuple

from agonize.cluster.kube import ApiError, Json
from agonize.history.events import Outcome
from agonize.scenario.allocator import wire
from agonize.scenario.allocator.convert import empty_status, status_of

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

    @property
    def outcome(self) -> Outcome:
        state = self.status["state"]
        return "ok" if state == "Allocated" else "unknown" if state == "Unknown" else "failed"


def answer_of_error(error: ApiError) -> Answer:
    # Agones answers 500 when its last try loses a race. A server may have been allocated all the same.
    return Answer(str(error.status or ""), {"state": "Invalid" if error.refused else "Unknown"}, error.message)


def answer_of_service(reply: wire.Reply) -> Answer:
    if reply.response is None:
        state = "UnAllocated" if reply.message == _NO_MATCH else _REFUSALS.get(reply.reason, "Unknown")
        return Answer(reply.code, empty_status(state), reply.message)
    status = status_of(reply.response)
    if not status["gameServerName"]:
        return Answer(reply.code, empty_status("Unknown"), "a success that names no server")
    return Answer(reply.code, status, "")
