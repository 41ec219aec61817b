"""A GameServer moves only between legal states, and stays where players were told to find it."""

from agonize.checks.base import Check
from agonize.history.events import Completed, Event, GameServerSeen, Invoked
from agonize.history.objects import GameServerStatus
from agonize.model import states
from agonize.model.coverage import follows_directly
from agonize.model.intents import Intents, patched_state


class LegalTransitions(Check):
    name = "legal-transitions"
    promise = "A GameServer changes state only as its state machine allows, and not once it is being deleted."
    observes = (GameServerSeen, Invoked, Completed)

    def __init__(self) -> None:
        self._servers: dict[str, GameServerSeen] = {}
        self._patches = Intents(lambda request: patched_state(request) is not None)

    def observe(self, event: Event) -> None:
        if isinstance(event, GameServerSeen):
            self._see(event)
        else:
            self._patches.observe(event)

    def _see(self, after: GameServerSeen) -> None:
        metadata = after.object.metadata
        before = self._servers.get(metadata.uid)
        self._servers[metadata.uid] = after
        changed = before is not None and before.object.status.state != after.object.status.state
        if before is not None and changed and not self._by_hand(after):
            self.judged()
            if flaw := _flaw(before, after):
                self._report(flaw, before, after)
        if after.gone:
            del self._servers[metadata.uid]
            self._patches.forget(metadata)

    def _report(self, flaw: str, before: GameServerSeen, after: GameServerSeen) -> None:
        ref = after.object.ref
        # Only the last writer is recorded, so across a gap another client may have written before it.
        if self.coverage.observed and not (after.writer and follows_directly(after)):
            self.cannot_tell(f"GameServer {ref} {flaw}, but the history does not say who wrote that")
        else:
            self.violated(ref, f"GameServer {ref} {flaw}.", before, after)

    def _by_hand(self, event: GameServerSeen) -> bool:
        """Any client may write any state, and Agones answers only for its own writes."""
        if event.writer and event.writer not in states.AGONES:
            return True
        direct = follows_directly(event)
        if event.writer and direct:
            return False
        server, metadata = event.object, event.object.metadata
        if states.is_development(server):
            return True
        patches = self._patches.aimed_at_server(metadata)
        return any(not direct or patched_state(patch) == server.status.state for patch in patches)


def _flaw(before: GameServerSeen, after: GameServerSeen) -> str | None:
    old, new = before.object.status.state, after.object.status.state
    if before.object.terminating:
        return f"went from {old} to {new} while it was being deleted"
    if not follows_directly(after):
        if states.reachable(before.object, new):
            return None
        return f"was {old} before a gap in the watch and {new} after it, and no legal moves lead there"
    allowed = states.writers(before.object, new)
    if not allowed:
        return f"went from {old} to {new}, which is not a legal move"
    if after.writer and after.writer not in allowed:
        names = " or ".join(sorted(allowed))
        return f"was moved from {old} to {new} by {after.writer}, but only {names} may do that"
    return None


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
            self.hidden_by_gap(f"{move} during a gap, perhaps while it was RequestReady")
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
