"""The Pod that a GameServer asks for, field by field, beside the Pod that it got."""

from collections.abc import Iterator

from agonize.checks.servers.differences import Comparison
from agonize.history.objects import GameServer, Pod
from agonize.history.pod_spec import (
    GAME_HEALTH,
    SIDECAR_CONTAINER,
    SIDECAR_HEALTH,
    AffinityTerm,
    Container,
    HttpGet,
    LabelSelector,
    Preference,
    Probe,
    RoleLabel,
)
from agonize.model.pods import ROLE_LABEL, SAFE_TO_EVICT_ANNOTATION, has_native_sidecar, protocols_of

GRPC_VARIABLE, HTTP_VARIABLE = "AGONES_SDK_GRPC_PORT", "AGONES_SDK_HTTP_PORT"
_SAFE_TO_EVICT_LABEL = "agones.dev/safe-to-evict"
_TOKEN_PATH = "/var/run/secrets/kubernetes.io/serviceaccount"
_PROBE_PORT = 8080
_NEAR_OTHER_GAMES = Preference(100, AffinityTerm("kubernetes.io/hostname", LabelSelector(RoleLabel("gameserver"))))
_SIDECAR_STARTS_FIRST = (1, 53)
INIT_CONTAINERS_GET_VARIABLES = (1, 54)


def comparisons(server: GameServer, pod: Pod, release: tuple[int, int]) -> Iterator[Comparison]:
    yield from _metadata(server, pod)
    yield from _whole_pod(server, pod)
    asked = server.spec.template.spec
    native = has_native_sidecar(pod)
    main, init = [each.name for each in asked.containers], [each.name for each in asked.init_containers]
    (init if native else main).insert(len(init) if native and release < _SIDECAR_STARTS_FIRST else 0, SIDECAR_CONTAINER)
    yield "containers", [each.name for each in pod.spec.containers], main
    yield "initContainers", [each.name for each in pod.spec.init_containers], init
    made = {each.name: each for each in pod.spec.init_containers + pod.spec.containers}
    if sidecar := made.get(SIDECAR_CONTAINER):
        yield from _sidecar(server, sidecar, native)
    for wish in asked.init_containers + asked.containers:
        if container := made.get(wish.name):
            yield from _container(server, pod, wish, container)


def _metadata(server: GameServer, pod: Pod) -> Iterator[Comparison]:
    asked = server.spec.template.metadata
    safe = server.status.eviction.safe if server.status.eviction else "Never"
    labels = {_SAFE_TO_EVICT_LABEL: str(safe != "Never").lower()} | (asked.labels or {}) | {ROLE_LABEL: "gameserver"}
    annotations = {SAFE_TO_EVICT_ANNOTATION: str(safe == "Always").lower()} | (asked.annotations or {})
    annotations["agones.dev/container"] = server.spec.container
    # Agones writes these over the template's, and they are judged elsewhere.
    labels.pop("agones.dev/gameserver", None)
    annotations.pop("agones.dev/sdk-version", None)
    for key, value in labels.items():
        yield f"the label {key}", pod.metadata.labels.get(key), value
    for key, value in annotations.items():
        yield f"the annotation {key}", pod.metadata.annotations.get(key), value


def _whole_pod(server: GameServer, pod: Pod) -> Iterator[Comparison]:
    asked, spec = server.spec.template.spec, pod.spec
    yield "hostname", spec.hostname, asked.hostname or server.metadata.name.replace(".", "-")
    usual_policy = "Never" if has_native_sidecar(pod) else "Always"
    yield "restartPolicy", spec.restart_policy, asked.restart_policy or usual_policy
    if asked.service_account_name:
        yield "serviceAccountName", spec.service_account_name, asked.service_account_name
    elif spec.service_account_name in ("", "default"):  # the SDK's has whatever name the chart gave it
        yield "serviceAccountName", spec.service_account_name, "the SDK's"
    wanted = [each.name for each in asked.volumes]
    yield "the list of the template's volumes", [each.name for each in spec.volumes if each.name in wanted], wanted
    near, asked_near = spec.affinity.pod_affinity, asked.affinity.pod_affinity
    packing = (_NEAR_OTHER_GAMES,) if server.spec.scheduling == "Packed" else ()
    yield "the preferred podAffinity", near.preferred, asked_near.preferred + packing
    yield "the required podAffinity", near.required, asked_near.required
    if asked.affinity.pod_anti_affinity:
        yield "podAntiAffinity", spec.affinity.pod_anti_affinity, asked.affinity.pod_anti_affinity
    if asked.affinity.node_affinity:
        yield "the presence of nodeAffinity", spec.affinity.node_affinity is not None, True


def _sidecar(server: GameServer, sidecar: Container, native: bool) -> Iterator[Comparison]:
    ports = server.spec.sdk_server
    for flag, number in (("--grpc-port=", ports.grpc_port), ("--http-port=", ports.http_port)):
        found = next((each.removeprefix(flag) for each in sidecar.args if each.startswith(flag)), "")
        yield f"the sidecar's {flag[:-1]}", found, str(number or "")
    yield "the sidecar's restartPolicy", sidecar.restart_policy, "Always" if native else None
    probed = sidecar.liveness_probe and sidecar.liveness_probe.http_get
    yield "the sidecar's livenessProbe", probed, HttpGet(SIDECAR_HEALTH, _PROBE_PORT)


def _container(server: GameServer, pod: Pod, wish: Container, made: Container) -> Iterator[Comparison]:
    name, spec = wish.name, server.spec
    ports = [(each.container_port, each.host_port, each.protocol) for each in wish.ports]
    for port in spec.ports or ():
        if port.container == name:
            host_port = 0 if port.port_policy == "None" else port.host_port
            ports += [(port.container_port, host_port, protocol) for protocol in protocols_of(port)]
    found = [(each.container_port, each.host_port, each.protocol) for each in made.ports]
    if pod.spec.host_network:  # where Kubernetes fills in the host ports
        ports = [(inner, outer or inner, protocol) for inner, outer, protocol in ports]
    yield f"the list of {name}'s ports (container, host, protocol)", sorted(found), sorted(ports)
    yield f"{name}'s restartPolicy", made.restart_policy, wish.restart_policy

    probe, is_game = wish.liveness_probe, name == spec.container
    if probe is None and is_game and not (health := spec.health).disabled:
        timing = health.initial_delay_seconds, health.period_seconds, health.failure_threshold
        probe = Probe(HttpGet(GAME_HEALTH, _PROBE_PORT), *timing)
    elif probe:  # zero stands for Kubernetes's default
        probe = Probe(
            probe.http_get, probe.initial_delay_seconds, probe.period_seconds or 10, probe.failure_threshold or 3
        )
    yield f"{name}'s livenessProbe", made.liveness_probe, probe

    if own := [each for each in wish.env if each.name not in (GRPC_VARIABLE, HTTP_VARIABLE)]:
        yield f"the list of {name}'s lost variables", [each.name for each in own if each not in made.env], []
    if lost := [each.name for each in wish.volume_mounts if each not in made.volume_mounts]:
        yield f"the list of {name}'s lost mounts", lost, []
    if not any(each.mount_path == _TOKEN_PATH for each in wish.volume_mounts):
        hidden = is_game and not spec.template.spec.service_account_name
        words = {True: "hidden", False: "visible"}
        yield f"{name}'s service account token", words[_hides_token(pod, made)], words[hidden]


def _hides_token(pod: Pod, container: Container) -> bool:
    for mount in container.volume_mounts:
        if mount.mount_path == _TOKEN_PATH:
            return any(each.name == mount.name and each.empty_dir is not None for each in pod.spec.volumes)
    return False
