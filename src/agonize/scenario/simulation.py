"""What stands in for kubelets, games and sidecars in a test on simulated nodes."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from agonize.cluster.kube import Json
from agonize.cluster.progress import Progress
from agonize.cluster.simulated.nodes import simulated_nodes
from agonize.history.events import Event, GameServerSeen
from agonize.history.objects import GameServer
from agonize.scenario.background import TaskQueue
from agonize.scenario.played import write_status
from agonize.scenario.workspace import Workspace


@contextmanager
def simulation(workspace: Workspace, log: Path, progress: Progress) -> Iterator[None]:
    recorder, called = workspace.recorder, set[str]()

    def call_ready_once(event: Event) -> None:
        if isinstance(event, GameServerSeen):
            uid = event.object.metadata.uid
            if event.gone:
                called.discard(uid)
            elif event.object.status.state == "Scheduled" and uid not in called:
                called.add(uid)
                games.add(partial(write_status, workspace, workspace.world.server(uid), _ready))

    with (
        simulated_nodes(
            workspace.cluster, workspace.kube, workspace.namespace, workspace.simulated, log, progress
        ) as kwok,
        closing(TaskQueue(recorder, "Playing the games")) as games,
    ):
        recorder.in_background("KWOK", kwok.raise_if_it_dies)
        recorder.listeners.append(call_ready_once)
        yield


def _ready(server: GameServer) -> Json:
    return {"state": "RequestReady"} if server.status.state == "Scheduled" else {}
