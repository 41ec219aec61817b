"""What a fault is aimed at: containers, moments in what the watches show, and what a program picks among."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from agonize.cluster.kube import DEPLOYMENTS, PODS, Json
from agonize.errors import Unsupported
from agonize.faults.base import Aim, NotYet, Site
from agonize.faults.health import lease_of
from agonize.history.describe import pod_trouble
from agonize.history.events import Event, GameServerSeen, GameServerSetSeen, Victim
from agonize.history.objects import ROLES, SIDECAR_CONTAINER, ContainerStatus, Pod
from agonize.install.deployed import by_role
from agonize.model.pods import status_of
from agonize.record.world import Tracked
from agonize.scenario.server import GameServer, require_state

Moment = Callable[[Event], object]

__all__ = ["Component", "GameOf", "Leader", "Replica", "SidecarOf", "enters", "new_set"]

LED = ("controller", "processor")
# A program names its identity among its first lines.
_LOG_START = 1 << 18


@dataclass(frozen=True)
class TrackedContainer:
    """It follows the watch, and so shows the latest version of its Pod."""

    role: str
    name: str
    tracked: Tracked[Pod]

    @property
    def pod(self) -> Pod:
        return self.tracked.view

    @property
    def node(self) -> str:
        return self.pod.spec.node_name

    @property
    def path(self) -> str:
        return PODS.path(self.pod.metadata.namespace, self.pod.metadata.name)

    @property
    def status(self) -> ContainerStatus:
        return status_of(self.pod, self.name) or ContainerStatus(self.name)

    @property
    def leaving(self) -> bool:
        return self.tracked.gone or self.pod.terminating or self.pod.finished

    @property
    def running(self) -> bool:
        return self.status.state.running is not None and not self.leaving

    @property
    def victim(self) -> Victim:
        metadata, server = self.pod.metadata, self.pod.owner("GameServer")
        uid = server.uid if server else ""
        return Victim("Pod", metadata.namespace, metadata.name, metadata.uid, self.role, self.name, uid)

    def __str__(self) -> str:
        return f"the {self.role} in {self.pod.metadata.name}"


class ContainerTarget(Protocol):
    @property
    def name(self) -> str:
        """As it stands in the name of a fault."""

    def find(self, site: Site) -> list[TrackedContainer]:
        """Containers that run. Raises `NotYet` while there are none."""


@dataclass(frozen=True)
class SidecarOf:
    server: GameServer
    name = "sidecar"

    def find(self, site: Site) -> list[TrackedContainer]:
        return _running([TrackedContainer(self.name, SIDECAR_CONTAINER, _pod_of(self.server, site))])


@dataclass(frozen=True)
class GameOf:
    server: GameServer
    name = "game"

    def find(self, site: Site) -> list[TrackedContainer]:
        return _running(
            [TrackedContainer(self.name, self.server.manifest["spec"]["container"], _pod_of(self.server, site))]
        )


@dataclass(frozen=True)
class Component:
    """Every replica of one of Agones's programs."""

    role: str

    def __post_init__(self) -> None:
        if self.role not in ROLES:
            raise ValueError(f"Agones has no component {self.role!r}; there are {', '.join(ROLES)}")

    @property
    def name(self) -> str:
        return self.role

    def find(self, site: Site) -> list[TrackedContainer]:
        return _running(self._replicas(site))

    def deployment(self, site: Site) -> Json:
        found = by_role(site.kube.items(DEPLOYMENTS.path(site.home.namespace))).get(self.role)
        if found is None:
            raise Unsupported(f"this Agones has no {self.role}")
        return found

    def _replicas(self, site: Site) -> list[TrackedContainer]:
        pods = [each for each in site.pods_of(self.role) if not each.view.terminating]
        if not pods:
            self.deployment(site)
            raise NotYet(f"the {self.role} has no Pod")
        return [component_in(each, self.role) for each in pods]


@dataclass(frozen=True)
class Replica(Component):
    """One replica, counted in the order of their names and round again."""

    number: int = 0

    def find(self, site: Site) -> list[TrackedContainer]:
        replicas = self._replicas(site)
        return _running([replicas[self.number % len(replicas)]])


@dataclass(frozen=True)
class Leader(Component):
    """The replica that holds the lease, or the only one."""

    def __post_init__(self) -> None:
        if self.role not in LED:
            raise ValueError(f"Only the controller and the processor have a leader, not {self.role!r}")

    @property
    def name(self) -> str:
        return "leader" if self.role == "controller" else "processor-leader"

    def find(self, site: Site) -> list[TrackedContainer]:
        replicas = self._replicas(site)
        lease = lease_of(site.kube, self.deployment(site))
        if lease is None:
            return _running(replicas[:1])
        # A holder is a random id, which only its log ties to a Pod. The standby logs it too, as `identity`.
        mark = f'"id":"{lease.holder}"'.encode()
        for each in replicas:
            if each.running and mark in site.kube.read("GET", f"{each.path}/log", limitBytes=_LOG_START):
                return [each]
        raise NotYet(f"no log of the {self.role} shows that it holds the lease")


def component_in(pod: Tracked[Pod], role: str) -> TrackedContainer:
    return TrackedContainer(role, pod.view.spec.containers[0].name, pod)


def _pod_of(server: GameServer, site: Site) -> Tracked[Pod]:
    if site.workspace.simulated:
        raise Unsupported("on simulated nodes no container runs")
    if server.manifest["metadata"]["namespace"] != site.namespace:
        raise ValueError(f"{server.name} belongs to another test")
    return site.pod(server.pod.manifest["metadata"]["uid"])


def _running(containers: list[TrackedContainer]) -> list[TrackedContainer]:
    for each in containers:
        if not each.running:
            raise NotYet(f"{each} is not running: {pod_trouble(each.pod)}")
    return containers


def require_leaving(containers: list[TrackedContainer]) -> str:
    for each in containers:
        if not (each.tracked.gone or each.pod.terminating):
            raise NotYet(f"{each.pod.metadata.name} is not being deleted")
    return f"the watch shows the deletion of {', '.join(each.pod.metadata.name for each in containers)}"


def require_gone(containers: list[TrackedContainer]) -> None:
    for each in containers:
        if not each.tracked.gone:
            raise NotYet(f"{each.pod.metadata.name} is still there")


class LeaderTerms:
    """Those of some containers that lead now.

    A leader that was silenced goes on for up to ten seconds after it is back, and only then exits. That exit belongs
    to the fault, and not to the next test.
    """

    def __init__(self, site: Site, containers: list[TrackedContainer]) -> None:
        self._site = site
        lives = {each.status.container_id for each in containers}
        self._terms = [
            (leader, leader.status.container_id, holder)
            for role in {each.role for each in containers} & set(LED)
            if (holder := self._holder(role))
            for leader in Leader(role).find(site)
            if leader.status.container_id in lives
        ]

    def require_kept_or_ended(self) -> None:
        for leader, life, holder in self._terms:
            if leader.running and leader.status.container_id == life and self._holder(leader.role) != holder:
                raise NotYet(f"{leader} has lost its lease, and has yet to notice")

    def _holder(self, role: str) -> str | None:
        lease = lease_of(self._site.kube, Leader(role).deployment(self._site))
        return lease.holder if lease else None


def new_set(event: Event) -> bool:
    """A GameServerSet appears, as when a rollout begins."""
    return isinstance(event, GameServerSetSeen) and event.change == "added"


def enters(state: str, *, servers: int = 1) -> Moment:
    """So many different servers have changed and are in this state."""
    require_state(state)
    entered: set[str] = set()

    def has_come(event: Event) -> bool:
        if isinstance(event, GameServerSeen) and event.object.status.state == state:
            entered.add(event.object.metadata.uid)
        return len(entered) >= servers

    return has_come


EVERYTHING = "everything"

A_SIDECAR = Aim("servers", SidecarOf, among="servers", disruptive=False)
A_GAME = Aim("servers", GameOf, among="servers", disruptive=False)
A_NODE = Aim(EVERYTHING, among="nodes", heavy=True)


def the_leader_of(role: str) -> Aim:
    return Aim(role, Leader, (role,))


def a_replica_of(role: str) -> Aim:
    return Aim(role, Replica, (role,), among="replicas")


THE_LEADER = the_leader_of("controller")
THE_PROCESSOR = the_leader_of("processor")
