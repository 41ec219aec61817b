"""A GameServer stays where players were told to find it."""

from agonize.checks import states
from agonize.checks.base import Check
from agonize.checks.coverage import follows_directly
from agonize.checks.intents import Intents
from agonize.history.events import Completed, Event, GameServerSeen, Invoked
from agonize.history.objects import GameServerStatus


class AddressFixed(Check):
    name = "address-fixed"
    promise = "The address, node and ports of a Ready, Reserved or Allocated GameServer do not change."
    observes = (GameServerSeen, Invoked, Completed)

    def __init__(self) -> None:
        self._in_service: dict[str, GameServerSeen] = {}
        self._patches = Intents(_moves_a_server)

    def observe(self, event: Event) -> None:
        if isinstance(event, GameServerSeen):
            self._see(event)
        else:
            self._patches.observe(event)

    def _see(self, after: GameServerSeen) -> None:
        metadata, new = after.object.metadata, after.object.status
        if before := self._in_service.pop(metadata.uid, None):
            self.judged()
            old = before.object.status
            if old.address != new.address or old.node_name != new.node_name or old.ports != new.ports:
                self._judge_move(before, after)
        if after.gone:
            self._patches.forget(metadata)
        # A game that is quicker than the controller can be Allocated before it has an address.
        elif new.state in states.IN_SERVICE and new.address:
            self._in_service[metadata.uid] = after

    def _judge_move(self, before: GameServerSeen, after: GameServerSeen) -> None:
        server, metadata = after.object, after.object.metadata
        # The writer is that of the state, so it speaks for this write only if the state changed too.
        writer = after.writer if before.object.status.state != server.status.state else ""
        patched = self._patches.aimed_at_server(metadata)
        if patched or states.is_development(server) or (writer and writer not in states.AGONES):
            return
        move = f"GameServer {server.ref} moved from {_place(before.object.status)} to {_place(server.status)}"
        if not follows_directly(after):
            self.cannot_see(f"{move} during a gap, perhaps while it was RequestReady")
        elif self.coverage.observed and not writer:
            self.cannot_tell(f"{move}, but the history does not say who wrote that")
        else:
            self.violated(server.ref, f"{move} while it was {before.object.status.state}.", before, after)


def _moves_a_server(request: Invoked) -> bool:
    match request.action, request.target.kind, request.request:
        case "patch", "GameServer", {"patch": {"status": dict(status)}}:
            return not status.keys().isdisjoint(("address", "nodeName", "ports"))
    return False


def _place(status: GameServerStatus) -> str:
    ports = ", ".join(f"{port.name}={port.port}" for port in status.ports or ()) or "no ports"
    return f"{status.address or 'no address'} on {status.node_name or 'no node'} ({ports})"
