"""The addresses of nodes. No watch shows them, so only those of the nodes that a test made are known."""

from collections.abc import Iterable
from functools import lru_cache
from ipaddress import ip_address
from typing import NamedTuple

from agonize.history.events import Completed, Event, Invoked
from agonize.history.objects import Address
from agonize.model.view import Model, View

_PRECEDENCE = ("ExternalDNS", "ExternalIP", "InternalDNS", "InternalIP")


def primary_address(addresses: Iterable[Address]) -> str:
    """The one that players are given. Empty if none will do."""
    usable = [each for each in addresses if each.type in _PRECEDENCE and _is_well_formed(each)]
    return min(usable, key=lambda each: _PRECEDENCE.index(each.type)).address if usable else ""


class NodeVersion(NamedTuple):
    request: Invoked
    addresses: list[Address]  # none once it is deleted

    def has(self, address: str) -> bool:
        return any(each.address == address for each in self.addresses)


class Nodes(Model):
    observes = (Invoked, Completed)

    def __init__(self, view: View) -> None:
        super().__init__(view)
        self._versions: dict[str, list[NodeVersion]] = {}

    def versions(self, name: str) -> list[NodeVersion]:
        """All that Agones may have seen of the node, oldest first."""
        return self._versions.get(name, [])

    def latest(self, name: str) -> NodeVersion | None:
        return versions[-1] if (versions := self._versions.get(name)) else None

    def observe(self, event: Event) -> None:
        if isinstance(event, Invoked):
            if event.target.kind == "Node":
                given = event.request.get("patch", event.request).get("status", {}).get("addresses", ())
                addresses = [Address(each["type"], each["address"]) for each in given]
                self._versions.setdefault(event.target.name, []).append(NodeVersion(event, addresses))
        elif self._versions and isinstance(event, Completed) and event.outcome == "failed":
            for versions in self._versions.values():
                versions[:] = [each for each in versions if each.request.operation != event.operation]


@lru_cache(maxsize=256)
def _is_well_formed(address: Address) -> bool:
    if address.type.endswith("IP"):
        try:
            ip_address(address.address)
        except ValueError:
            return False
    return True
