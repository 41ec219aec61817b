"""What a chart will put into a cluster, learnt before there is one."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import msgspec
import yaml
from msgspec import Struct

from agonize.cluster.cache import cached
from agonize.cluster.commands import CommandFailed
from agonize.cluster.images.archive import full_name
from agonize.cluster.kube import Home, Json
from agonize.cluster.programs import HELM, KUBERNETES_VERSION
from agonize.cluster.progress import Progress
from agonize.errors import BadInput
from agonize.install.chart import Chart
from agonize.install.deployed import GAME_SERVER_CRD, environment_of, is_replicated, list_limit, port_ranges, tag_of
from agonize.install.helm import HelmRelease, helm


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
