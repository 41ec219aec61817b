"""Typed views of the Kubernetes objects in a history.

A history stores each object whole. These views name only the fields that somebody reads,
so decoding skips the rest.
"""

from typing import Any

from msgspec import Struct, field

from agonize.history.pod_spec import SIDECAR_CONTAINER as SIDECAR_CONTAINER
from agonize.history.pod_spec import PodSpec, PodTemplate

FLEET_LABEL = "agones.dev/fleet"
GAME_SERVER_LABEL = "agones.dev/gameserver"
DEVELOPMENT_ANNOTATION = "agones.dev/dev-address"
LAST_ALLOCATED_ANNOTATION = "agones.dev/last-allocated"
# Every allocation request stamps its operation id here, which joins a reply to the write behind it.
OPERATION_ANNOTATION = "agonize.dev/operation"
# On each template that the harness gives a Fleet, since Agones rewrites one as it copies it.
REVISION = "agonize.dev/template"
ROLES = ("controller", "extensions", "allocator", "processor")
# The largest capacity of a list. An allocation that asks for more is granted, and the capacity stays as it was.
LARGEST_LIST = 1000


def role_in(labels: dict[str, str]) -> str:
    """Which of Agones's own programs a Pod with these labels runs, if any."""
    role = labels.get("agones.dev/role") or labels.get("multicluster.agones.dev/role", "")
    return role if role in ROLES else ""


class View(Struct, rename="camel", frozen=True, omit_defaults=True, gc=False):
    pass


class Owner(View, frozen=True):
    kind: str
    name: str
    uid: str


class Metadata(View, frozen=True):
    name: str
    uid: str
    resource_version: str
    namespace: str = ""
    generation: int = 0
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: list[Owner] = []
    finalizers: list[str] = []
    creation_timestamp: str | None = None
    deletion_timestamp: str | None = None


class Object(View, frozen=True):
    metadata: Metadata

    @property
    def ref(self) -> str:
        return f"{self.metadata.namespace}/{self.metadata.name}"

    @property
    def version(self) -> int:
        """Orders versions of one kind. It means nothing across kinds."""
        return int(self.metadata.resource_version)

    @property
    def terminating(self) -> bool:
        return self.metadata.deletion_timestamp is not None

    def owner(self, kind: str) -> Owner | None:
        for owner in self.metadata.owner_references:
            if owner.kind == kind:
                return owner
        return None


class Counter(View, frozen=True):
    count: int = 0
    capacity: int = 0


class ValueList(View, frozen=True):
    capacity: int = 0
    values: list[str] | None = None


class Players(View, frozen=True):
    count: int = 0
    capacity: int = 0
    ids: list[str] | None = None


class StatusPort(View, frozen=True):
    name: str = ""
    port: int = 0


class Address(View, frozen=True):
    type: str = ""
    address: str = ""


class Eviction(View, frozen=True):
    safe: str = ""


class GameServerStatus(View, frozen=True):
    state: str = ""
    address: str = ""
    addresses: list[Address] | None = None
    node_name: str = ""
    ports: list[StatusPort] | None = None
    reserved_until: str | None = None
    counters: dict[str, Counter] | None = None
    lists: dict[str, ValueList] | None = None
    players: Players | None = None
    eviction: Eviction | None = None


class SpecPort(View, frozen=True):
    name: str = ""
    port_policy: str = "Dynamic"
    range: str = "default"
    protocol: str = "UDP"
    container_port: int = 0
    host_port: int = 0
    container: str = ""


class Health(View, frozen=True):
    disabled: bool = False
    initial_delay_seconds: int = 5
    period_seconds: int = 5
    failure_threshold: int = 3


class SdkServer(View, frozen=True):
    log_level: str = ""
    grpc_port: int = 0
    http_port: int = 0


class PlayersSpec(View, frozen=True):
    initial_capacity: int = 0


class GameServerSpec(View, frozen=True):
    container: str = ""
    scheduling: str = "Packed"
    health: Health = Health()
    ports: list[SpecPort] | None = None
    sdk_server: SdkServer = SdkServer()
    eviction: Eviction | None = None
    counters: dict[str, Counter] | None = None
    lists: dict[str, ValueList] | None = None
    players: PlayersSpec | None = None
    template: PodTemplate = PodTemplate()


class GameServer(Object, frozen=True):
    spec: GameServerSpec = GameServerSpec()
    status: GameServerStatus = GameServerStatus()

    @property
    def operation(self) -> str:
        """The id of the harness's last allocation of it, if any."""
        return self.metadata.annotations.get(OPERATION_ANNOTATION, "")

    @property
    def live(self) -> bool:
        """Agones's own sense of the word: neither being deleted nor shut down."""
        return not self.terminating and self.status.state != "Shutdown"


class Aggregate(View, frozen=True):
    """One counter or list, summed over a set or a Fleet."""

    count: int = 0
    capacity: int = 0
    allocated_count: int = 0
    allocated_capacity: int = 0


class ReplicaStatus(View, frozen=True):
    replicas: int = 0
    ready_replicas: int = 0
    reserved_replicas: int = 0
    allocated_replicas: int = 0
    shutdown_replicas: int = 0
    allocations: int = 0
    counters: dict[str, Aggregate] | None = None
    lists: dict[str, Aggregate] | None = None
    players: Players | None = None


class AllocationOverflow(View, frozen=True):
    labels: dict[str, str] | None = None
    annotations: dict[str, str] | None = None


class Priority(View, frozen=True):
    type: str = ""  # "Counter" or "List"
    key: str = ""
    order: str = "Ascending"


class ReplicaSpec(View, frozen=True):
    replicas: int = 0
    scheduling: str = "Packed"
    priorities: list[Priority] | None = None
    strategy: dict[str, Any] = {}
    allocation_overflow: AllocationOverflow | None = None
    template: dict[str, Any] = {}


class GameServerSet(Object, frozen=True):
    spec: ReplicaSpec = ReplicaSpec()
    status: ReplicaStatus = ReplicaStatus()


class Fleet(Object, frozen=True):
    spec: ReplicaSpec = ReplicaSpec()
    status: ReplicaStatus = ReplicaStatus()


class FleetAutoscaler(Object, frozen=True):
    spec: dict[str, Any] = {}
    status: dict[str, Any] = {}


class ContainerPhase(View, frozen=True):
    reason: str = ""
    message: str = ""
    exit_code: int | None = None


class Termination(ContainerPhase, frozen=True):
    started_at: str | None = None
    finished_at: str | None = None


class ContainerState(View, frozen=True):
    waiting: ContainerPhase | None = None
    running: ContainerPhase | None = None
    terminated: Termination | None = None


class ContainerStatus(View, frozen=True):
    name: str
    ready: bool = False
    restart_count: int = 0
    container_id: str = field(default="", name="containerID")
    state: ContainerState = ContainerState()
    last_state: ContainerState = ContainerState()


class PodCondition(View, frozen=True):
    type: str
    status: str
    message: str = ""


class PodAddress(View, frozen=True):
    ip: str = ""


class PodStatus(View, frozen=True):
    phase: str = ""
    reason: str = ""
    host_ip: str = field(default="", name="hostIP")
    pod_ips: list[PodAddress] = field(default=[], name="podIPs")
    conditions: list[PodCondition] = []
    container_statuses: list[ContainerStatus] = []
    init_container_statuses: list[ContainerStatus] = []


class Pod(Object, frozen=True):
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()

    @property
    def finished(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")

    @property
    def role(self) -> str:
        return role_in(self.metadata.labels)

    @property
    def ready(self) -> bool:
        return any(each.type == "Ready" and each.status == "True" for each in self.status.conditions)

    @property
    def container_statuses(self) -> list[ContainerStatus]:
        return self.status.init_container_statuses + self.status.container_statuses


class InvolvedObject(View, frozen=True):
    kind: str = ""
    name: str = ""
    uid: str = ""


class KubernetesEvent(Object, frozen=True):
    involved_object: InvolvedObject = InvolvedObject()
    type: str = "Normal"
    reason: str = ""
    message: str = ""


def state_writer(server: dict[str, Any]) -> str:
    for entry in server["metadata"].get("managedFields") or ():
        if "f:state" in entry.get("fieldsV1", {}).get("f:status", ()):
            return str(entry.get("manager", ""))
    return ""
