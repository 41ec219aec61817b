"""What a declared fault can take from a sidecar: its queue, or the reply to a write."""

from agonize.checks.disruptions import Disruptions, Fault
from agonize.history.objects import GameServer

# The sidecar keeps a write whose reply it lost, and sends it again.
REPEATS_COUNT = "lost-reply-repeats-count"
REPEATS_READY = "lost-reply-repeats-ready"


def kills_sidecar(fault: Fault, server: GameServer) -> bool:
    return fault.action == "kill" and fault.hits_server(server, "sidecar")


def reply_lost(faults: Disruptions, server: GameServer, start: float, end: float) -> bool:
    """The server's sidecar may have lost a reply at some moment in between."""
    return any(fault.loses_replies_to(server) for fault in faults.during(start, end))
