"""Agones is ready when it works, which is later than when Helm returns."""

import secrets
import time
from collections.abc import Callable
from contextlib import suppress

import msgspec

from agonize.cluster.commands import last_lines
from agonize.cluster.kube import ALLOCATIONS, DEPLOYMENTS, GAME_SERVERS, PODS, ApiError, Home, Json, Kube
from agonize.cluster.progress import wait_out
from agonize.cluster.provider import Cluster
from agonize.errors import BadInput, Unavailable
from agonize.history.describe import hopeless, pod_trouble
from agonize.history.objects import DEVELOPMENT_ANNOTATION, Pod, state_writer
from agonize.install.namespaces import probe_namespace
from agonize.install.rendering import Rendering
from agonize.model import states
from agonize.model.quiet import PATIENCE

_TIMEOUT = 180
_AT_ONCE = 3.0
_ALLOCATION = "Agones to answer an allocation"
PROBE_LABEL = "agonize.dev/probe"


def wait_until_ready(kube: Kube, cluster: Cluster, rendering: Rendering, report: Callable[[str], None]) -> None:
    report("its Pods")
    wait_out(lambda: unready_component(kube, rendering.home), "Agones's Pods", _TIMEOUT, interval=0.2)

    report("a first allocation")
    with probe_namespace(kube, cluster, rendering) as namespace:
        try:
            allocate_a_server(kube, namespace)
        except Unavailable:
            unready_component(kube, rendering.home)  # one that keeps crashing may have looked ready for a moment
            raise


def allocate_a_server(kube: Kube, game_namespace: str) -> bool:
    """Returns whether the allocator, which was answering, took no notice of the server until that was edited."""
    name = f"agonize-probe-{secrets.token_hex(3)}"
    path = GAME_SERVERS.path(game_namespace)

    def uncreated() -> None:
        if not kube.items(path, labelSelector=f"{PROBE_LABEL}={name}"):
            kube.create(path, probe_server(name))

    def unready() -> str | None:
        state = kube.get(f"{path}/{name}")["status"]["state"]
        return None if state == "Ready" else f"it is {state}"

    def unallocated() -> str | None:
        # In either state, since a request that got no reply may have worked.
        selectors = [{"matchLabels": {PROBE_LABEL: name}, "gameServerState": s} for s in ("Ready", "Allocated")]
        reply = kube.create(ALLOCATIONS.path(game_namespace), ALLOCATIONS.manifest(spec={"selectors": selectors}))
        return None if reply["status"]["state"] == "Allocated" else f"the answer {reply['status']['state']}"

    wait_out(uncreated, "Agones to accept a GameServer", _TIMEOUT)
    wait_out(unready, "a GameServer to become Ready", _TIMEOUT, interval=0.05)
    _require_known_writer(kube.get(f"{path}/{name}"), states.CONTROLLER)
    try:
        wait_out(unallocated, _ALLOCATION, PATIENCE)
        was_hidden = False
    except Unavailable as refusal:
        with suppress(ApiError):
            kube.patch(f"{path}/{name}", {"metadata": {"annotations": {PROBE_LABEL: "edited"}}})
        edited = time.monotonic()
        wait_out(unallocated, _ALLOCATION, _TIMEOUT)
        was_hidden = str(refusal).endswith("UnAllocated") and time.monotonic() - edited < _AT_ONCE
    _require_known_writer(kube.get(f"{path}/{name}"), states.ALLOCATORS)
    kube.delete(path, labelSelector=PROBE_LABEL)
    return was_hidden


def _require_known_writer(server: Json, names: frozenset[str]) -> None:
    """The checks would take any other writer for a user, and excuse whatever it does."""
    if (writer := state_writer(server)) not in names:
        raise BadInput(
            f"This Agones writes to the API as {writer!r}, but the checks expect {' or '.join(sorted(names))}. "
            "Kubernetes takes that name from the program's file, so keep the names of Agones's own images."
        )


def probe_server(name: str) -> Json:
    """A development server: it passes through the webhooks and the controller, but needs no Pod."""
    return GAME_SERVERS.manifest(
        metadata={
            "name": name,
            "labels": {PROBE_LABEL: name},
            "annotations": {DEVELOPMENT_ANNOTATION: "127.0.0.1"},
        },
        spec={
            "ports": [{"name": "game", "portPolicy": "Static", "hostPort": 6999, "containerPort": 6999}],
            "template": {"spec": {"containers": [{"name": "game", "image": "unused"}]}},
        },
    )


def unready_component(kube: Kube, home: Home) -> str | None:
    pods = msgspec.convert(kube.items(PODS.path(home.namespace), labelSelector=home.selector), list[Pod])
    for pod in pods:
        if not pod.terminating:
            _raise_if_broken(kube, pod)
    for pod in pods:
        if pod.terminating:
            return f"{pod.metadata.name} is still terminating"
        if not pod.finished and not all(status.ready for status in pod.status.container_statuses):
            return f"{pod.metadata.name}: {pod_trouble(pod)}"
    for deployment in kube.items(DEPLOYMENTS.path(home.namespace), labelSelector=home.selector):
        status, wanted = deployment["status"], deployment["spec"]["replicas"]
        counts = {status.get(field, 0) for field in ("replicas", "updatedReplicas", "availableReplicas")}
        if status.get("observedGeneration") != deployment["metadata"]["generation"] or counts != {wanted}:
            troubles = "".join(f"; {pod.metadata.name}: {pod_trouble(pod)}" for pod in pods if not pod.spec.node_name)
            return f"{deployment['metadata']['name']} has {status.get('readyReplicas', 0)} of {wanted} ready{troubles}"
    return None


def _raise_if_broken(kube: Kube, pod: Pod) -> None:
    name = pod.metadata.name
    if cause := hopeless(pod):
        raise Unavailable(f"Agones cannot start: {name}: {cause}\nCheck --images and the chart's image values.")
    for status in pod.status.container_statuses:
        if status.restart_count >= 2 and not status.state.running:
            log = kube.read("GET", PODS.path(pod.metadata.namespace, name, "log"), container=status.name, tailLines=4)
            raise Unavailable(
                f"Agones cannot start: {name} keeps crashing ({pod_trouble(pod)}). Its log ends:\n"
                f"  {last_lines(log.decode(errors='replace'))}\nCheck that the images match the chart and its values."
            )
