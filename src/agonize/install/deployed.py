"""What the Deployment of its controller, and its CRD, tell of an Agones that is in a cluster."""

import time
from collections.abc import Iterable
from dataclasses import dataclass

import msgspec

from agonize.cluster.kube import DEPLOYMENTS, SYSTEM_NAMESPACE, ApiError, Home, Json, Kube
from agonize.history import events
from agonize.history.objects import role_in
from agonize.history.standin import STANDIN
from agonize.install.features import gates_in_effect, parse_gates

_ALLOCATION_API = "/apis/apiregistration.k8s.io/v1/apiservices/v1.allocation.agones.dev"
GAME_SERVER_CRD = "gameservers.agones.dev"


@dataclass(frozen=True)
class DeployedController:
    namespace: str
    metadata: Json
    image: str
    environment: dict[str, str]
    list_limit: int | None = None

    @property
    def home(self) -> Home:
        app = self.metadata.get("labels", {}).get("app")
        return Home(self.namespace, f"app={app}" if app else "")

    @property
    def system(self) -> dict[str, str]:
        tag = tag_of(self.image)
        chart: str = self.metadata.get("labels", {}).get("chart", "")
        if chart.startswith(f"{STANDIN}-"):
            return {"name": STANDIN, "version": chart.partition("-")[2]}
        return {"name": "agones", "version": tag if tag[:1].isdigit() else chart.removeprefix("agones-") or tag}


def find_controller(kube: Kube) -> DeployedController | None:
    try:
        namespace = kube.get(_ALLOCATION_API)["spec"]["service"]["namespace"]
    except (ApiError, KeyError):
        namespace = SYSTEM_NAMESPACE
    for deployment in kube.items(DEPLOYMENTS.path(namespace)):
        for container in deployment["spec"]["template"]["spec"]["containers"]:
            if "SIDECAR_IMAGE" in (environment := environment_of(container)):
                return DeployedController(
                    namespace, deployment["metadata"], container["image"], environment, _limit_in(kube)
                )
    return None


def _limit_in(kube: Kube) -> int | None:
    try:
        return list_limit(kube.get(f"/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{GAME_SERVER_CRD}"))
    except ApiError:  # a login may be allowed to read Agones's objects, and not their definitions
        return None


def list_limit(game_server_crd: Json) -> int | None:
    """The chart's `gameservers.lists.maxItems`, from the one place where every release has it."""
    try:
        status = game_server_crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"]
        capacity = status["properties"]["lists"]["additionalProperties"]["properties"]["capacity"]
        return int(float(capacity["maximum"]))  # Helm writes a million as 1e+06
    except (LookupError, ValueError):
        return None


def by_role(deployments: Iterable[Json]) -> dict[str, Json]:
    roles = {role_in(each["spec"]["template"].get("metadata", {}).get("labels") or {}): each for each in deployments}
    return {role: each for role, each in roles.items() if role}


def is_replicated(deployments: Iterable[Json]) -> bool:
    return all(each["spec"].get("replicas", 1) > 1 for each in by_role(deployments).values())


def environment_of(container: Json) -> dict[str, str]:
    return {each["name"]: each.get("value") or "" for each in container.get("env") or ()}


def tag_of(image: str) -> str:
    return image.partition("@")[0].rpartition("/")[2].partition(":")[2]


def port_ranges(controller_environment: dict[str, str]) -> dict[str, tuple[int, int]]:
    env = controller_environment
    try:
        named = msgspec.json.decode(env.get("ADDITIONAL_PORT_RANGES") or "{}", type=dict[str, tuple[int, int]])
        return named | {"default": (int(env["MIN_PORT"]), int(env["MAX_PORT"]))}
    except (KeyError, ValueError, msgspec.DecodeError):
        return {}


def observed_header(controller: DeployedController | None) -> events.Header:
    """With what the controller's Deployment tells of this Agones. The defaults of other gates are not there."""
    header = events.Header(events.FORMAT, "a watched cluster", time.time(), observed=True)
    if controller:
        header.system = controller.system
        gates = parse_gates(controller.environment.get("FEATURE_GATES", ""), known={})
        header.gates = gates_in_effect(gates, header.system["version"])
        header.list_limit = controller.list_limit
        header.port_ranges = port_ranges(controller.environment)
    return header
