"""A GameServer moves only between legal states, and stays where players were told to find it."""

from agonize.checks.base import Check
from agonize.history.events import Event, GameServerSeen
from agonize.history.objects import GameServer, GameServerStatus
from agonize.model import states
from agonize.model.coverage import follows_directly
from agonize.model.intents import patched_state


class LegalTransitions(Check):
    name = "legal-transitions"
    promise = "A GameServer changes state only as its state machine allows, and not once it is being deleted."
    observes = (GameServerSeen,)

    def observe(self, event: Event) -> None:
        if not (isinstance(event, GameServerSeen) and (before := self.view.before(event))):
            return
        if before.object.status.state == event.object.status.state:
            return
        if self._by_hand(event):
            self.not_judged("another client wrote the state")
            return
        self.judged()
        if flaw := _flaw(before, event):
            self._report(flaw, before, event)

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
        patched = filter(None, map(patched_state, self.view.intents.aimed_at_server(metadata)))
        return any(not direct or state == server.status.state for state in patched)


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
    observes = (GameServerSeen,)

    def observe(self, event: Event) -> None:
        if not (isinstance(event, GameServerSeen) and (before := self.view.before(event))):
            return
        old, new = before.object.status, event.object.status
        # A game that is quicker than the controller can be Allocated before it has an address.
        if old.state in states.IN_SERVICE and old.address:
            if old.address == new.address and old.node_name == new.node_name and old.ports == new.ports:
                self.judged()
            else:
                self._judge_move(before, event)

    def _judge_move(self, before: GameServerSeen, after: GameServerSeen) -> None:
        server = after.object
        # The writer is that of the state, so it speaks for this write only if the state changed too.
        writer = after.writer if before.object.status.state != server.status.state else ""
        by_another = writer and writer not in states.AGONES
        if by_another or states.is_development(server) or self._was_patched(before.object.status, server):
            self.not_judged("another client may have moved the server")
            return
        self.judged()
        move = f"GameServer {server.ref} moved from {_place(before.object.status)} to {_place(server.status)}"
        if not follows_directly(after):
            self.cannot_see(f"{move} during a gap, perhaps while it was RequestReady")
        elif self.coverage.observed and not writer:
            self.cannot_tell(f"{move}, but the history does not say who wrote that")
        else:
            self.violated(server.ref, f"{move} while it was {before.object.status.state}.", before, after)

    def _was_patched(self, old: GameServerStatus, server: GameServer) -> bool:
        """The test wrote every field that differs, with the value that it now has."""
        new = server.status
        ports = [{"name": port.name, "port": port.port} for port in new.ports or ()]
        fields = (
            ("address", new.address, old.address != new.address),
            ("nodeName", new.node_name, old.node_name != new.node_name),
            ("ports", ports, old.ports != new.ports),
        )
        patches = [each.request.get("patch") for each in self.view.intents.aimed_at_server(server.metadata)]
        return all(any(_sets(patch, name, value) for patch in patches) for name, value, differs in fields if differs)


def _sets(patch: object, field: str, value: object) -> bool:
    match patch:
        case {"status": dict(status)} if field in status:
            return (status[field] or None) == (value or None)
    return False


def _place(status: GameServerStatus) -> str:
    ports = ", ".join(f"{port.name}={port.port}" for port in status.ports or ()) or "no ports"
    return f"{status.address or 'no address'} on {status.node_name or 'no node'} ({ports})"
