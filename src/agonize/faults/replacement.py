"""When the Fleets of a test have made good the servers that were on a node."""

from collections import Counter

from agonize.history.events import FleetSeen
from agonize.history.objects import FLEET_LABEL, Fleet, GameServer
from agonize.model.states import GIVEN_UP, IN_SERVICE
from agonize.record.world import Tracked, World


class Replacement:
    """Make it before the node is hit. Hold the recorder's lock for everything."""

    def __init__(self, world: World, node: str) -> None:
        self._world, self._node = world, node
        self._before = _by_fleet(self._servers())  # a quota may keep a Fleet under its replicas
        self._awaited: list[Tracked[GameServer]] | None = None

    def are_given_up(self) -> bool:
        stranded = {each.view.metadata.name for each in self._world.pods() if each.view.spec.node_name == self._node}
        servers = (each.view for each in self._servers())
        return not any(each.status.node_name == self._node or each.metadata.name in stranded for each in servers)

    def is_over(self) -> bool:
        """Under load some server is always starting, so only those count that first bring each Fleet to its size."""
        if self._awaited is None:
            sizes = _by_fleet(servers := self._servers())
            fleets = (each.view for each in self._world.present(FleetSeen.watch, Fleet))
            wanted = {each.metadata.name: each.spec.replicas for each in fleets}
            if not self.are_given_up() or any(sizes[name] < min(wanted[name], self._before[name]) for name in wanted):
                return False
            self._awaited = [each for each in servers if FLEET_LABEL in each.view.metadata.labels]
        unstarted = [each for each in self._awaited if IN_SERVICE.isdisjoint(each.states)]
        if any(each.gone or not each.view.live for each in unstarted):
            self._awaited = None
        return not unstarted

    def _servers(self) -> list[Tracked[GameServer]]:
        return [each for each in self._world.servers() if each.view.live and each.view.status.state not in GIVEN_UP]


def _by_fleet(servers: list[Tracked[GameServer]]) -> Counter[str]:
    return Counter(each.view.metadata.labels.get(FLEET_LABEL, "") for each in servers)
