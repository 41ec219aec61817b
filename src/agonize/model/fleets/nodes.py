"""How many Ready and Allocated servers each node has. Only simulated nodes have none that the history does not show."""

from dataclasses import dataclass

from agonize.history.events import Event, GameServerSeen
from agonize.model.view import Model, View


@dataclass(slots=True)
class Load:
    servers: int = 0
    rose_at: float = 0.0
    changed_at: float = 0.0


class SimulatedNodeLoads(Model):
    observes = (GameServerSeen,)

    def __init__(self, view: View) -> None:
        super().__init__(view)
        self._loads: dict[str, Load] = {}

    def of(self, node: str) -> Load | None:
        return self._loads.get(node, Load()) if self.view.coverage.header.simulated else None

    def observe(self, event: Event) -> None:
        if self.view.coverage.header.simulated and isinstance(event, GameServerSeen):
            left, joined = _counted_on(self.view.before(event)), _counted_on(event)
            if left and left != joined:
                self._loads[left].servers -= 1
                self._loads[left].changed_at = event.time
            if joined and left != joined:
                load = self._loads.setdefault(joined, Load())
                load.servers += 1
                load.rose_at = load.changed_at = event.time


def _counted_on(seen: GameServerSeen | None) -> str:
    if seen is None or seen.gone or seen.object.status.state not in ("Ready", "Allocated"):
        return ""
    return seen.object.status.node_name
