"""Typed views of what a Pod asks for, in a Pod and in a GameServer's template.

Every version of both is decoded into these, so they hold only what Agones adds to or could overwrite.
They keep none of a user's free text, because the run's own history saves them without knowing the tests' Secrets.
"""

from msgspec import Struct, field
from msgspec.structs import force_setattr

SIDECAR_CONTAINER = "agones-gameserver-sidecar"
TAP_CONTAINER = "agonize-sdk-tap"  # overhears the SDK calls of somebody else's game
# Where the sidecar answers for itself, and for the game.
SIDECAR_HEALTH, GAME_HEALTH = "/healthz", "/gshealthz"


class Part(Struct, rename="camel", frozen=True, omit_defaults=True, gc=False):
    pass


class ContainerPort(Part, frozen=True):
    container_port: int = 0
    host_port: int = 0
    host_ip: str = field(default="", name="hostIP")
    protocol: str = "TCP"


class Variable(Part, frozen=True):
    name: str = ""
    value: str = ""


class Mount(Part, frozen=True):
    name: str = ""
    mount_path: str = ""


class HttpGet(Part, frozen=True):
    path: str = ""  # empty for any but the sidecar's two
    port: int | str = 0

    def __post_init__(self) -> None:
        if self.path != GAME_HEALTH and self.path != SIDECAR_HEALTH:
            force_setattr(self, "path", "")


class Probe(Part, frozen=True):
    """The defaults are those that Kubernetes gives a Pod."""

    http_get: HttpGet | None = None
    initial_delay_seconds: int = 0
    period_seconds: int = 10
    failure_threshold: int = 3


class Container(Part, frozen=True):
    name: str
    image: str = ""
    ports: list[ContainerPort] = []
    restart_policy: str | None = None
    args: tuple[str, ...] = ()  # only the sidecar's
    env: tuple[Variable, ...] = ()
    volume_mounts: tuple[Mount, ...] = ()
    liveness_probe: Probe | None = None

    def __post_init__(self) -> None:
        if self.args and self.name != SIDECAR_CONTAINER:
            force_setattr(self, "args", ())


class Volume(Part, frozen=True):
    name: str = ""
    empty_dir: Part | None = None


class RoleLabel(Part, frozen=True):
    role: str = field(default="", name="agones.dev/role")


class LabelSelector(Part, frozen=True):
    match_labels: RoleLabel = RoleLabel()


class AffinityTerm(Part, frozen=True):
    topology_key: str = ""
    label_selector: LabelSelector = LabelSelector()


class Preference(Part, frozen=True):
    weight: int = 0
    pod_affinity_term: AffinityTerm = AffinityTerm()


class PodAffinity(Part, frozen=True):
    preferred: tuple[Preference, ...] = field(default=(), name="preferredDuringSchedulingIgnoredDuringExecution")
    required: tuple[AffinityTerm, ...] = field(default=(), name="requiredDuringSchedulingIgnoredDuringExecution")


class Affinity(Part, frozen=True):
    pod_affinity: PodAffinity = PodAffinity()
    pod_anti_affinity: PodAffinity | None = None
    node_affinity: Part | None = None


class PodSpec(Part, frozen=True):
    node_name: str = ""
    restart_policy: str = "Always"
    containers: list[Container] = []
    init_containers: list[Container] = []
    host_network: bool = False
    hostname: str = ""
    service_account_name: str = ""
    volumes: tuple[Volume, ...] = ()
    affinity: Affinity = Affinity()


class TemplateSpec(PodSpec, frozen=True):
    restart_policy: str = ""  # Kubernetes fills this in only in a Pod


class TemplateMetadata(Part, frozen=True):
    labels: dict[str, str] | None = None
    annotations: dict[str, str] | None = None


class PodTemplate(Part, frozen=True):
    metadata: TemplateMetadata = TemplateMetadata()
    spec: TemplateSpec = TemplateSpec()
