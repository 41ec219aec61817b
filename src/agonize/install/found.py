"""The Agones that an existing cluster has already, learnt without changing it."""

from agonize.cluster.kube import (
    DEPLOYMENTS,
    DISRUPTION_BUDGETS,
    GAME_SERVERS,
    PODS,
    ROLE_BINDINGS,
    SERVICE_ACCOUNTS,
    Json,
    Kube,
)
from agonize.cluster.progress import wait_out
from agonize.errors import Unavailable
from agonize.install.deployed import DeployedController, environment_of, is_replicated, port_ranges, tag_of
from agonize.install.features import parse_gates
from agonize.install.rendering import Rendering

_TIMEOUT = 120


def running_images(kube: Kube, rendering: Rendering) -> dict[str, str]:
    """The digests that the nodes pulled for Agones's own Pods."""
    pods = kube.items(PODS.path(rendering.home.namespace), labelSelector=rendering.home.selector)
    statuses = (status for pod in pods for status in pod["status"].get("containerStatuses", ()))
    return {status["image"]: status["imageID"].rpartition("@")[2] for status in statuses if status["imageID"]}


def as_rendered(kube: Kube, controller: DeployedController) -> Rendering:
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


def version_and_gates(kube: Kube, namespace: str) -> tuple[str | None, dict[str, bool]]:
    """Only on a server's Pod does Agones write its version and all its gates. This one is never scheduled."""
    pod = {"schedulingGates": [{"name": "agonize.dev/never"}], "containers": [{"name": "game", "image": "unused"}]}
    server = GAME_SERVERS.manifest(metadata={"name": "probe"}, spec={"ports": [], "template": {"spec": pod}})
    kube.create(GAME_SERVERS.path(namespace), server)
    wait_out(lambda: None if kube.items(PODS.path(namespace)) else "no Pod", "Agones to make a Pod", _TIMEOUT)
    made = kube.get(PODS.path(namespace, "probe"))
    containers = [*made["spec"].get("initContainers", ()), *made["spec"]["containers"]]
    gates = "&".join(environment_of(each).get("FEATURE_GATES", "") for each in containers)
    return made["metadata"].get("annotations", {}).get("agones.dev/sdk-version"), parse_gates(gates, known={})
