"""The exact marks of the known faults that these checks can find."""

from typing import NamedTuple

from agonize.checks.base import Finding, Marks
from agonize.history.events import Effect, Event, GameServerSeen, Invoked
from agonize.model.allocation.ledger import Attempt
from agonize.model.allocation.messages import Request
from agonize.model.quiet import RECONNECTION
from agonize.model.view import View

# The sidecar writes 500 ms after a call, and a starved machine can add 10 s to that and to the watch.
_WRITE_DELAY = 20.0
# How far from a fault the watch may show a write that the fault hit.
_WATCH_LAG = 10.0
# A sidecar repeats a write once its request has timed out and it can reach the API server again.
_LONGEST_RETRY = 60.0


class Missed(NamedTuple):
    """A server that matched a request which was answered UnAllocated."""

    attempt: Attempt
    server: GameServerSeen


class Hidden(NamedTuple):
    """A Ready server that stayed as it was while requests for it were refused."""

    last_asked: Invoked
    server: GameServerSeen


class Choice(NamedTuple):
    """The version of a server that a request took, and what it wrote over that."""

    attempt: Attempt
    request: Request
    taken: GameServerSeen
    written: GameServerSeen


class LateWrite(NamedTuple):
    """The sidecar wrote a call for the first time, over an allocation that came after the call."""

    returned: Event
    overwrite: GameServerSeen


class RepeatedWrite(NamedTuple):
    """The sidecar wrote RequestReady over an allocation, with no call left to answer for that."""

    written_before: float
    overwrite: GameServerSeen


def _processor_ignores_required(finding: Finding, view: View) -> bool:
    """On their way from the Kubernetes API the older fields are dropped, which leaves any Ready server."""
    if isinstance(missed := finding.facts, Missed):
        is_on = view.coverage.header.gates.get("ProcessorAllocator", False)
        return is_on and _has_only_older_fields(missed.attempt) and missed.server.object.status.state == "Allocated"
    if not isinstance(choice := finding.facts, Choice):
        return False
    taken = choice.taken.object
    is_any = taken.status.state == "Ready" and not taken.terminating
    return choice.written.writer == "processor" and _has_only_older_fields(choice.attempt) and is_any


def _has_only_older_fields(attempt: Attempt) -> bool:
    request = attempt.request
    is_old = request is not None and not request.selectors and bool(request.required or request.preferred)
    return is_old and attempt.invoked.route not in ("grpc", "rest")


def _ready_overwrites_allocation(finding: Finding, view: View) -> bool:
    """Reserve and Shutdown overwrite it in the same way as Ready: the sidecar writes without looking."""
    if not isinstance(late := finding.facts, LateWrite):
        return False
    server, start, end = late.overwrite.object, late.returned.time, late.overwrite.time
    held_up = (
        each for each in view.faults.during(start, end) if each.api_server or each.hits_server(server, "sidecar")
    )
    return end <= max([start + _WRITE_DELAY, *(each.healed + _LONGEST_RETRY for each in held_up)])


def _lost_reply_repeats_ready(finding: Finding, view: View) -> bool:
    if not isinstance(repeat := finding.facts, RepeatedWrite):
        return False
    server, first, second = repeat.overwrite.object, repeat.written_before, repeat.overwrite.time
    hit_the_first = view.faults.reply_lost(server, first, min(first + _WATCH_LAG, second))
    return hit_the_first and view.faults.reply_lost(server, second - _LONGEST_RETRY, second)


def _relisted_server_never_allocated(finding: Finding, view: View) -> bool:
    """It got Ready while the allocator was cut off, or had yet to watch again."""
    if not isinstance(hidden := finding.facts, Hidden):
        return False
    ready = hidden.server.time
    cut_off = Effect.DISCONNECT, Effect.FREEZE
    return bool(view.faults.between_allocator_and_api(hidden.last_asked, ready - RECONNECTION, ready, *cut_off))


MARKS: dict[str, Marks] = {
    "processor-ignores-required": _processor_ignores_required,
    "ready-overwrites-allocation": _ready_overwrites_allocation,
    "lost-reply-repeats-ready": _lost_reply_repeats_ready,
    "relisted-server-never-allocated": _relisted_server_never_allocated,
}
