"""The declared faults that come between an allocator and the API server."""

from agonize.checks.disruptions import CUTS, HALTS, Disruptions, Fault
from agonize.checks.states import ALLOCATORS
from agonize.history.events import Completed, Invoked

_OFF_THE_ROUTE = {"kubernetes": "allocator", "grpc": "extensions", "rest": "extensions"}


def reply_lost_to(faults: Disruptions, request: Invoked, answer: Completed) -> Fault | None:
    """A fault under which a write for this request may have been stored without its allocator hearing so."""
    for fault in faults.during(answer.sent or request.time, answer.answered or answer.time):
        if fault.api_server or (fault.roles & _serving(request) and fault.action in CUTS | HALTS):
            return fault
    return None


def cache_held_back(faults: Disruptions, request: Invoked, start: float, end: float) -> bool:
    """An allocator may have been unable to learn of new servers at some moment in between."""
    return any(
        fault.api_server or (fault.roles & _serving(request) and (fault.action in CUTS or fault.action == "pause"))
        for fault in faults.during(start, end)
    )


def _serving(request: Invoked) -> frozenset[str]:
    return ALLOCATORS - {_OFF_THE_ROUTE.get(request.route)}
