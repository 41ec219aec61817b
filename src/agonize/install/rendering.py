"""What a chart will put into a cluster, learnt before there is one, or what an existing cluster has already."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import msgspec
import yaml
from msgspec import Struct

from agonize.cluster.cache import cached
from agonize.cluster.commands import CommandFailed
from agonize.cluster.images.archive import full_name
from agonize.cluster.kube import (
    DEPLOYMENTS,
    DISRUPTION_BUDGETS,
    GAME_SERVERS,
    PODS,
    ROLE_BINDINGS,
    SERVICE_ACCOUNTS,
    Home,
    Json,
    Kube,
)
from agonize.cluster.programs import HELM, KUBERNETES_VERSION
from agonize.cluster.progress import Progress, wait_out
from agonize.errors import BadInput, Unavailable
from agonize.install.chart import Chart
from agonize.install.deployed import (
    GAME_SERVER_CRD,
    DeployedController,
    environment_of,
    is_replicated,
    list_limit,
    port_ranges,
    tag_of,
)
from agonize.install.features import parse_gates
from agonize.install.helm import HelmRelease, helm

_TIMEOUT = 120


class Rendering(Struct, frozen=True):
    gates: str  # as the controller is given them
    images: list[str]
    tag: str  # of the controller's image
    home: Home
    namespaces: list[str]
    port_ranges: dict[str, tuple[int, int]]
    sdk_account: str
    game_namespace: str
    # What the chart gives that namespace: the SDK's account, its binding and the disruption budget.
    game_objects: list[Json]
    replicated: bool = False  # each of Agones's programs runs more than once
    list_limit: int | None = None  # the largest capacity that a list may have, if the chart says


def render(
    chart: Chart, arguments: Sequence[str], values_digest: str, release: HelmRelease, progress: Progress
) -> Rendering:
    """Cached, because a run on a kept cluster cannot spare the time."""

    def fill(folder: Path) -> None:
        options = [f"--namespace={release.home.namespace}", f"--kube-version={KUBERNETES_VERSION}", "--no-hooks"]
        try:
            text = helm("template", release.name, chart.path, *options, *arguments, progress=progress, timeout=120)
        except CommandFailed as error:
            complaint = error.complaint.partition("Use --debug")[0].removeprefix("Error: ").strip()
            raise BadInput(
                f"Helm refuses the chart or its values: {complaint}\nMend --values, --set or the chart."
            ) from None
        try:
            rendering = _summarise(
                [found for found in yaml.load_all(text, yaml.CSafeLoader) if found], chart, release.home
            )
        except (yaml.YAMLError, KeyError, TypeError, AttributeError) as error:
            # Helm checks only that its output is YAML, not that the objects are whole.
            cause = f"the field {error} is missing" if isinstance(error, KeyError) else error
            raise BadInput(
                f"The chart {chart.path} renders an object that cannot be read: {cause}\n"
                "Find it with `helm template`, and mend --values, --set or the chart."
            ) from None
        (folder / "rendering.json").write_bytes(msgspec.json.encode(rendering))

    inputs = f"{Rendering.__struct_fields__} {HELM.key} {KUBERNETES_VERSION} {chart.digest} {values_digest}"
    inputs += f" {release.name} {release.home}"
    folder = cached(f"rendered/{hashlib.sha256(inputs.encode()).hexdigest()[:24]}", fill)
    return msgspec.json.decode((folder / "rendering.json").read_bytes(), type=Rendering)


def _summarise(objects: list[Json], chart: Chart, home: Home) -> Rendering:
    pods = [found["spec"]["template"]["spec"] for found in objects if found["kind"] == "Deployment"]
    containers = [container for pod in pods for container in pod["containers"] + (pod.get("initContainers") or [])]
    found = next((each for each in containers if "SIDECAR_IMAGE" in environment_of(each)), None)
    if found is None:
        raise BadInput(f"The chart {chart.path} installs no Agones controller. Give --agones Agones's own chart.")
    controller, tag = environment_of(found), tag_of(found["image"])
    accounts = [
        found
        for found in objects
        if found["kind"] == "ServiceAccount" and found["metadata"]["name"] == controller["SDK_SERVICE_ACCOUNT"]
    ]
    if not accounts:
        raise BadInput(
            "With these values the chart makes no account for the SDK, and tests run with a copy of it. "
            "Leave agones.registerServiceAccounts on, and gameservers.namespaces not empty."
        )
    game_namespace = accounts[0]["metadata"]["namespace"]
    images = {container["image"] for container in containers} | {controller["SIDECAR_IMAGE"]}
    crds = {found["metadata"]["name"]: found for found in objects if found["kind"] == "CustomResourceDefinition"}
    return Rendering(
        gates=controller["FEATURE_GATES"],
        images=sorted(map(full_name, images)),
        tag=tag,
        home=home,
        namespaces=sorted({found["metadata"].get("namespace") or home.namespace for found in objects}),
        port_ranges=port_ranges(controller),
        sdk_account=controller["SDK_SERVICE_ACCOUNT"],
        game_namespace=game_namespace,
        game_objects=[
            found
            for found in objects
            if found["kind"] in ("ServiceAccount", "RoleBinding", "PodDisruptionBudget")
            and found["metadata"].get("namespace") == game_namespace
        ],
        replicated=is_replicated(found for found in objects if found["kind"] == "Deployment"),
        list_limit=list_limit(crds.get(GAME_SERVER_CRD, {})),
    )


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
