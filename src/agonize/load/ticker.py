"""A line every few seconds on how a stress test is getting on."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from agonize.cluster.progress import Progress
from agonize.history.events import FleetSeen
from agonize.history.objects import Fleet
from agonize.report.progress import every
from agonize.scenario.workspace import Workspace

_EVERY = 10.0
_AT_REST = ("Ready", "Allocated", "Reserved")


@contextmanager
def ticking(workspace: Workspace, progress: Progress, test: str, doing: Callable[[], list[str]]) -> Iterator[None]:
    began = time.monotonic()

    def tick() -> None:
        parts = workspace.read(lambda: [_servers(workspace), *doing()])
        progress.note(f"  {time.monotonic() - began:4.0f} s  {'; '.join(parts)}")

    progress.note(f"\n{test}, on {'simulated' if workspace.simulated else 'real'} nodes")
    with every(_EVERY, tick):
        yield


def _servers(workspace: Workspace) -> str:
    world = workspace.world
    wanted = sum(each.view.spec.replicas for each in world.present(FleetSeen.watch, Fleet))
    states = Counter(
        "going" if not server.live else server.status.state if server.status.state in _AT_REST else "starting"
        for server in (each.view for each in world.servers())
    )
    return ", ".join([f"{wanted} servers wanted", *(f"{count} {state}" for state, count in sorted(states.items()))])
