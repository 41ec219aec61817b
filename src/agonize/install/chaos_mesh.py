"""Installing Chaos Mesh beside Agones, and finding it in a cluster."""

from contextlib import closing
from dataclasses import dataclass

import msgspec
import yaml

from agonize.cluster.commands import failing_as
from agonize.cluster.images.archive import full_name
from agonize.cluster.kube import PODS, Kube, Resource
from agonize.cluster.programs import KUBERNETES_VERSION
from agonize.cluster.progress import Progress, wait_out
from agonize.cluster.provider import Cluster
from agonize.errors import BadInput, Unavailable
from agonize.history.describe import hopeless, pod_trouble
from agonize.history.objects import Pod
from agonize.install.chart import Chart, Product, find_product
from agonize.install.helm import helm, values_option
from agonize.install.namespaces import ensure_namespaces
from agonize.shipped import FIXTURES

REPOSITORY = "https://charts.chaos-mesh.org"
_NAME = "chaos-mesh"
_PRODUCT = Product(
    _NAME,
    "Chaos Mesh",
    what_to_give="Give --chaos-mesh a release, such as 2.8.3, or a chart's folder or .tgz archive.",
    when_offline="Check the network, give a local build with --chaos-mesh CHART --images ARCHIVES, or leave it out.",
    in_source_tree="--chaos-mesh helm/chaos-mesh",
)
POD_CHAOS, NETWORK_CHAOS, STRESS_CHAOS = (
    Resource("chaos-mesh.org/v1alpha1", kind, kind.lower()) for kind in ("PodChaos", "NetworkChaos", "StressChaos")
)
_DAEMON_SETS = Resource("apps/v1", "DaemonSet", "daemonsets")
_PARTS = {"controller-manager", "chaos-daemon"}
_SELECTOR = f"app.kubernetes.io/part-of={_NAME},app.kubernetes.io/component in ({','.join(sorted(_PARTS))})"
_OPTIONS = (f"--namespace={_NAME}", values_option(FIXTURES / "values/chaos-mesh.yaml"))
_TIMEOUT = 180


@dataclass(frozen=True)
class ChaosMeshBuild:
    chart: Chart
    images: list[str]


def resolve_chaos_mesh(source: str, progress: Progress) -> ChaosMeshBuild:
    chart = find_product(_PRODUCT, source, REPOSITORY, progress)
    if chart.name != _NAME:
        raise BadInput(f"{chart.path} is the chart of {chart.name}. {_PRODUCT.what_to_give}")
    with failing_as(BadInput, f"Helm refuses the chart {chart.path}", _PRODUCT.what_to_give):
        version = f"--kube-version={KUBERNETES_VERSION}"
        text = helm("template", _NAME, chart.path, version, *_OPTIONS, progress=progress, timeout=120)
    objects = filter(None, yaml.load_all(text, yaml.CSafeLoader))
    pods = [each["spec"]["template"]["spec"] for each in objects if each["kind"] in ("Deployment", "DaemonSet")]
    return ChaosMeshBuild(chart, sorted({full_name(each["image"]) for pod in pods for each in pod["containers"]}))


def install_chaos_mesh(mesh: ChaosMeshBuild, cluster: Cluster, progress: Progress) -> None:
    with closing(Kube(cluster.kubeconfig)) as kube, progress.step("Installing Chaos Mesh"):
        ensure_namespaces(kube, {_NAME})
        with failing_as(Unavailable, "Helm could not install Chaos Mesh"):
            options = ("--install", "--server-side=false", *_OPTIONS)
            kubeconfig = cluster.kubeconfig
            helm("upgrade", _NAME, mesh.chart.path, *options, progress=progress, timeout=300, kubeconfig=kubeconfig)
        if cluster.provider == "embedded":
            _do_without_modules(kube)
        # A rebuilt image that kept its tag changes no Pod.
        kube.delete(PODS.path(_NAME), gracePeriodSeconds=1)
        wait_until_usable(kube, _NAME, is_new=True)


def has_chaos_mesh(kube: Kube) -> bool:
    return _missing_parts(_pods(kube)) == set()


def wait_until_usable(kube: Kube, namespace: str, is_new: bool = False) -> None:
    """Its Pods have no probes, so only its webhook's answer to a dry run shows that it works."""
    spec = {"action": "pod-kill", "mode": "all", "selector": {"pods": {namespace: ["agonize-nobody"]}}}

    def obstacle() -> str | None:
        pods = _pods(kube)
        for pod in pods:
            crashing = is_new and any(status.restart_count >= 2 for status in pod.container_statuses)
            if cause := hopeless(pod) or (crashing and pod_trouble(pod)):
                raise Unavailable(f"Chaos Mesh cannot start: {pod.metadata.name}: {cause}\nCheck --images.")
            if pod.terminating or not pod.ready:
                return f"{pod.metadata.name}: {pod_trouble(pod)}"
        if missing := _missing_parts(pods):
            return f"no Pod of {min(missing)}"
        trial = POD_CHAOS.manifest(metadata={"name": "agonize-probe"}, spec=spec)
        kube.create(POD_CHAOS.path(namespace), trial, dryRun="All")
        return None

    wait_out(obstacle, "Chaos Mesh", _TIMEOUT, interval=0.3)


def _pods(kube: Kube) -> list[Pod]:
    pods = msgspec.convert(kube.items(PODS.path(), labelSelector=_SELECTOR), list[Pod])
    return [pod for pod in pods if not pod.finished]


def _missing_parts(pods: list[Pod]) -> set[str]:
    return _PARTS - {pod.metadata.labels["app.kubernetes.io/component"] for pod in pods}


def _do_without_modules(kube: Kube) -> None:
    """The daemon mounts /lib/modules, which the host may lack and an embedded node may not make."""
    path = _DAEMON_SETS.path(_NAME, "chaos-daemon")
    volumes = [
        {"name": each["name"], "emptyDir": {}} if each.get("hostPath", {}).get("path") == "/lib/modules" else each
        for each in kube.get(path)["spec"]["template"]["spec"]["volumes"]
    ]
    kube.patch(path, {"spec": {"template": {"spec": {"volumes": volumes}}}})
