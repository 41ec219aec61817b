"""The controller of GameServers, and the scheduler and kubelet that run their Pods."""

import itertools

from agones_model import shapes
from agones_model.game import Game
from agones_model.shapes import Json
from agones_model.sidecar import Sidecar
from agones_model.store import Cache, Store, Stored, Version


class ServerController:
    def __init__(self, store: Store) -> None:
        self._store = store
        store.watchers["GameServer"].append(lambda server: store.clock.enqueue(self.sync, server))
        store.watchers["Pod"].append(lambda pod: store.clock.enqueue(self.sync, pod.owner))

    def sync(self, stored: Stored) -> None:
        server, pod = stored.now, stored.members[0].now if stored.members else None
        if server.gone:
            return
        if server.terminating:
            self._dismantle(stored)
        elif server.state == "Shutdown":
            self._store.terminate(stored)
        elif server.state == "PortAllocation":
            self._give_port(server)
        elif pod is None:
            self._store.create(shapes.pod(server.body), stored)
            self._store.update(server, status={"state": "Starting"})
        elif server.state != "Unhealthy":
            self._store.update(server, status=_following(server, pod))

    def _give_port(self, server: Version) -> None:
        taken = {other["spec.ports"][0].get("hostPort") for other in self._store.objects["GameServer"]}
        number = next(each for each in itertools.count(7000) if each not in taken)
        ports = [server["spec.ports"][0] | {"hostPort": number}]
        self._store.update(server, spec={"ports": ports}, status={"state": "Creating"})

    def _dismantle(self, server: Stored) -> None:
        if not server.present:
            self._store.remove(server)
        elif not server.members[0].now.terminating:
            self._store.terminate(server.members[0])


def _following(server: Version, pod: Version) -> Json:
    """What a server's status takes from its Pod."""
    if pod.gone or pod["status.phase"] == "Failed":
        return {"state": "Unhealthy"}
    if pod["status.phase"] == "Succeeded" and not pod.terminating:
        return {"state": "Shutdown"}
    if pod.terminating or not pod["spec.nodeName"]:
        return {}
    place = shapes.placement(pod["spec.nodeName"], server["spec.ports"][0]["hostPort"], pod["status.podIP"])
    return place | {"state": {"Starting": "Scheduled", "RequestReady": "Ready"}.get(server.state, server.state)}


class Kubelet:
    def __init__(self, store: Store, nodes: list[str], lag: float) -> None:
        self.games: dict[Stored, Game] = {}  # that are running, by their servers
        self.pulling = False  # new Pods wait for an image that never comes
        self.ping_every = 4.0  # the real game's 1 s would make long waits slow to simulate
        self._store, self._nodes, self._lag = store, nodes, lag
        store.watchers["Pod"].append(lambda pod: store.clock.enqueue(self.sync, pod))

    def sync(self, pod: Stored) -> None:
        store, phase = self._store, pod["status.phase"]
        if pod.gone:
            return
        if pod.now.terminating and phase == "Running":
            store.announce(pod, "Killing")
            self._stop(pod, 0)
        elif pod.now.terminating:
            store.remove(pod)
        elif not pod["spec.nodeName"]:
            store.update(pod.now, spec={"nodeName": store.random.choice(self._nodes)})
            store.announce(pod, "Scheduled")
        elif not pod["status.podIP"]:
            store.update(pod.now, status=shapes.pod_status("Pending"))
            store.announce(pod, "Pulled", "Created", "Started")
        elif phase == "Pending" and not self.pulling:
            self._start(pod)
        elif end := pod["status.containerStatuses"][0]["state"].get("terminated"):
            self._stop(pod, end["exitCode"])

    def exit(self, server: Stored, code: int) -> None:
        """The Pod runs on until the sidecar has been stopped too."""
        self.games.pop(server).end()
        ended = shapes.pod_status("Failed" if code else "Succeeded")["containerStatuses"]
        self._store.update(server.members[0].now, status={"containerStatuses": ended})

    def _start(self, pod: Stored) -> None:
        assert pod.owner
        self._store.update(pod.now, status=shapes.pod_status("Running"))
        self._store.announce(pod, "Pulled", "Created", "Started")
        sidecar = Sidecar(self._store, Cache(self._store, self._lag), pod.owner)
        self.games[pod.owner] = Game(self._store, sidecar, self.ping_every)

    def _stop(self, pod: Stored, code: int) -> None:
        if pod.owner in self.games:
            self.games.pop(pod.owner).end()
        self._store.update(pod.now, status=shapes.pod_status("Failed" if code else "Succeeded"))
