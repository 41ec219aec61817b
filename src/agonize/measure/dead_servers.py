"""The servers whose node has been killed. Agones goes on handing them out until their Pods are gone."""

from agonize.history.events import Effect, Event, FaultBegun, FaultHealed, FaultLanded, GameServerSeen
from agonize.model.states import IN_SERVICE

_ON_OFFER = IN_SERVICE | {"RequestReady"}


def killed_nodes(fault: FaultBegun) -> set[str]:
    return {each.name for each in fault.victims if each.kind == "Node" and Effect.KILL in (fault.effects or ())}


class DeadServers:
    """It knows them by name, since that is all that the answer to an allocation gives."""

    def __init__(self) -> None:
        self._nodes: dict[str, str] = {}
        self._by_fault: dict[str, set[str]] = {}

    def __contains__(self, server: object) -> bool:
        return any(server in names for names in self._by_fault.values())

    def killed_by(self, fault: str, server: object) -> bool:
        return server in self._by_fault.get(fault, ())

    def observe(self, event: Event) -> None:
        if isinstance(event, GameServerSeen):
            server = event.object
            if event.gone or server.status.state not in _ON_OFFER:
                self._nodes.pop(server.metadata.name, None)
            else:
                self._nodes[server.metadata.name] = server.status.node_name
        elif isinstance(event, FaultBegun) and (nodes := killed_nodes(event)):
            self._by_fault[event.fault] = {name for name, node in self._nodes.items() if node in nodes}
        elif isinstance(event, FaultHealed) or (isinstance(event, FaultLanded) and not event.landed):
            self._by_fault.pop(event.fault, None)
