"""The Agones that an existing cluster has already, learnt without changing it."""

from typing import NamedTuple

from agonize.cluster.kube import (
    DEPLOYMENTS,
    DISRUPTION_BUDGETS,
    PODS,
    ROLE_BINDINGS,
    SERVICE_ACCOUNTS,
    ApiError,
    Json,
    Kube,
)
from agonize.cluster.polling import wait_out
from agonize.cluster.provider import Cluster
from agonize.cluster.resources import GAME_SERVERS
from agonize.errors import Unavailable
from agonize.install import readiness
from agonize.install.allocator_route import NoRoute, find_allocator
from agonize.install.capabilities import declared_capabilities
from agonize.install.deployed import (
    DeployedController,
    environment_of,
    find_controller,
    is_replicated,
    port_ranges,
    tag_of,
)
from agonize.install.gates import gates_in_effect, parse_gates
from agonize.install.namespaces import probe_namespace
from agonize.install.rendering import Rendering

_TIMEOUT = 120


class Found(NamedTuple):
    system: dict[str, str]
    gates: dict[str, bool]
    rendering: Rendering
    capabilities: list[str]
    lacking: dict[str, str]  # why each capability is not to be had


def find_agones(kube: Kube, cluster: Cluster) -> Found:
    controller = find_controller(kube)
    if controller is None:
        raise Unavailable(
            f"The cluster of the context {cluster.settings.context} has no Agones. "
            "Install it, or give --agones to have that done."
        )
    rendering = _as_rendered(kube, controller)
    with probe_namespace(kube, cluster, rendering) as namespace:
        readiness.allocate_a_server(kube, namespace)
        version, gates = _ask_for_a_pod(kube, namespace)
    lacking = {"gate-switching": "and the cluster's Agones is changed only if --agones is given"}
    try:
        find_allocator(kube, "rest", rendering)
    except (NoRoute, ApiError) as error:
        lacking["allocator"] = f"which cannot be reached: {error}"
    system = controller.system | ({"version": version} if version else {})
    return Found(
        system,
        gates_in_effect(gates, system["version"]),
        rendering,
        declared_capabilities(controller.metadata.get("annotations", {})),
        lacking,
    )


def running_images(kube: Kube, rendering: Rendering) -> dict[str, str]:
    """The digests that the nodes pulled for Agones's own Pods."""
    pods = kube.items(PODS.path(rendering.home.namespace), labelSelector=rendering.home.selector)
    statuses = (status for pod in pods for status in pod["status"].get("containerStatuses", ()))
    return {status["image"]: status["imageID"].rpartition("@")[2] for status in statuses if status["imageID"]}


def _as_rendered(kube: Kube, controller: DeployedController) -> Rendering:
    account = controller.environment["SDK_SERVICE_ACCOUNT"]
    accounts = kube.items(SERVICE_ACCOUNTS.path(), fieldSelector=f"metadata.name={account}")
    # The copies in the namespaces of other runs have no labels, and will soon be gone.
    accounts.sort(key=lambda each: (not each["metadata"].get("labels"), each["metadata"]["creationTimestamp"]))
    if not accounts:
        raise Unavailable(
            f"No namespace has the SDK's service account {account}, and tests run with a copy of it. "
            "List a namespace under gameservers.namespaces in Agones's Helm values."
        )
    namespace = accounts[0]["metadata"]["namespace"]
    bindings = [
        each
        for each in kube.items(ROLE_BINDINGS.path(namespace))
        # Only what the chart gives: another binding may name more people, or a Role that stays behind.
        if each["roleRef"]["name"] == account and each["roleRef"]["kind"] == "ClusterRole"
    ]
    budgets = [
        each
        for each in kube.items(DISRUPTION_BUDGETS.path(namespace))
        if "agones.dev/safe-to-evict" in each["spec"].get("selector", {}).get("matchLabels", {})
    ]
    kinds = ((SERVICE_ACCOUNTS, accounts[:1]), (ROLE_BINDINGS, bindings), (DISRUPTION_BUDGETS, budgets))
    return Rendering(
        gates="",
        images=[controller.image, controller.environment["SIDECAR_IMAGE"]],
        tag=tag_of(controller.image),
        home=controller.home,
        namespaces=[],
        port_ranges=port_ranges(controller.environment),
        sdk_account=account,
        game_namespace=namespace,
        game_objects=[kind.manifest(**_as_written(each)) for kind, found in kinds for each in found],
        replicated=is_replicated(kube.items(DEPLOYMENTS.path(controller.namespace))),
        list_limit=controller.list_limit,
    )


def _as_written(found: Json) -> Json:
    """Without its annotations too, which may tie the account to a cloud's."""
    body = {key: value for key, value in found.items() if key not in ("status", "secrets")}
    return body | {"metadata": {"name": found["metadata"]["name"]}}


def _ask_for_a_pod(kube: Kube, namespace: str) -> tuple[str | None, dict[str, bool]]:
    """Only on a server's Pod does Agones write its version and all its gates. This one is never scheduled."""
    pod = {"schedulingGates": [{"name": "agonize.dev/never"}], "containers": [{"name": "game", "image": "unused"}]}
    server = GAME_SERVERS.manifest(metadata={"name": "probe"}, spec={"ports": [], "template": {"spec": pod}})
    kube.create(GAME_SERVERS.path(namespace), server)
    wait_out(lambda: None if kube.items(PODS.path(namespace)) else "no Pod", "Agones to make a Pod", _TIMEOUT)
    made = kube.get(PODS.path(namespace, "probe"))
    containers = [*made["spec"].get("initContainers", ()), *made["spec"]["containers"]]
    gates = "&".join(environment_of(each).get("FEATURE_GATES", "") for each in containers)
    return made["metadata"].get("annotations", {}).get("agones.dev/sdk-version"), parse_gates(gates, known={})
