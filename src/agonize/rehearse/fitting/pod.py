"""Taking out of a Pod whatever only the studio's own namespace or cluster has."""

from collections.abc import Collection, Iterator

from agonize.cluster.kube import Json

_OF_THEIR_NODES = (
    "nodeSelector", "nodeName", "topologySpreadConstraints", "priorityClassName", "priority", "preemptionPolicy",
    "runtimeClassName", "overhead", "schedulerName", "schedulingGates", "readinessGates", "resourceClaims",
)  # fmt: skip
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_VOLUMES_OF_ANY_CLUSTER = {"name", "emptyDir", "configMap", "secret", "projected", "downwardAPI"}
_KINDS = {"configMap": "ConfigMap", "secret": "Secret"}


def pod_in(server: Json) -> Json:
    pod: Json = server.setdefault("template", {}).setdefault("spec", {})
    return pod


def containers_in(server: Json) -> list[Json]:
    pod = server.get("template", {}).get("spec", {})
    return [*pod.get("initContainers", ()), *pod.get("containers", ())]


def game_in(server: Json) -> Json | None:
    """None if Agones will refuse the spec."""
    containers = server.get("template", {}).get("spec", {}).get("containers", ())
    name = server.get("container") if len(containers) > 1 else None  # Agones overrules it for a lone container
    return next((each for each in containers if name in (None, "", each.get("name"))), None)


def leave_their_namespace(server: Json) -> Iterator[str]:
    pod = pod_in(server)
    accounts = {pod.pop(name, "") for name in ("serviceAccountName", "serviceAccount")} - {""}
    yield from (f"its Pods use the SDK's service account, not {account}" for account in accounts)
    yield from _empty_volumes(server, ["persistentVolumeClaim"])
    for container in containers_in(server):
        if container.pop("terminationMessagePolicy", "File") != "File":
            yield f"the terminationMessagePolicy of {container.get('name')} removed, since logs may hold Secrets"


def leave_their_nodes(server: Json) -> Iterator[str]:
    pod = pod_in(server)
    dropped = [name for name in _OF_THEIR_NODES if pod.pop(name, None)]
    dropped += ["nodeAffinity"] if pod.get("affinity", {}).pop("nodeAffinity", None) else []
    for kind in ("podAffinity", "podAntiAffinity"):
        dropped += [f"required {kind}"] if (pod.get("affinity", {}).get(kind) or {}).pop(_REQUIRED, None) else []
    if dropped:
        yield f"{', '.join(dropped)} removed, since this cluster has other nodes"
    yield from _empty_volumes(server, None)
    yield from _leave_their_hardware(server)
    for container in containers_in(server):
        if container.get("imagePullPolicy") == "Always":
            yield f"the imagePullPolicy of {container.get('name')} is IfNotPresent, since images are loaded beforehand"
        container["imagePullPolicy"] = "IfNotPresent"  # `latest` also means Always


def place(server: Json, placement: Json) -> Iterator[str]:
    pod = pod_in(server)
    pod |= placement | {"tolerations": [*pod.get("tolerations", ()), *placement["tolerations"]]}
    yield "its Pods go to simulated nodes, where no container runs and each server is Ready at once"


def do_without(server: Json, given: Collection[tuple[str, str]]) -> Iterator[str]:
    """Make optional each ConfigMap and Secret whose kind and name are not among those `given`."""
    missing = []
    for kind, reference in _references(server):
        name = reference.get("name") or reference.get("secretName")
        if (kind, name) not in given and not reference.get("optional"):
            reference["optional"] = True
            missing.append(f"{kind} {name}")
    yield from (f"it does without the {each}, which is not in the files" for each in dict.fromkeys(missing))


def _references(server: Json) -> Iterator[tuple[str, Json]]:
    holders = list(volumes := pod_in(server).get("volumes", ()))
    holders += [each for volume in volumes for each in volume.get("projected", {}).get("sources", ())]
    for container in containers_in(server):
        holders += [*container.get("envFrom", ()), *(each.get("valueFrom", {}) for each in container.get("env", ()))]
    for holder in holders:
        for field, kind in _KINDS.items():
            found = (holder.get(field + ending) for ending in ("", "Ref", "KeyRef"))
            yield from ((kind, each) for each in found if isinstance(each, dict))


def _empty_volumes(server: Json, kinds: Collection[str] | None) -> Iterator[str]:
    """Those of these kinds, or else all that need more than Kubernetes itself."""
    volumes = pod_in(server).get("volumes", [])
    for place, volume in enumerate(volumes):
        for kind in volume.keys() - _VOLUMES_OF_ANY_CLUSTER if kinds is None else volume.keys() & set(kinds):
            name = volume.get("name")
            volumes[place] = {"name": name, "emptyDir": {}}
            for container in containers_in(server):
                if devices := container.pop("volumeDevices", None):
                    container["volumeDevices"] = [each for each in devices if each.get("name") != name]
            yield f"the volume {name} is an emptyDir in place of its {kind}"


def _leave_their_hardware(server: Json) -> Iterator[str]:
    pod = pod_in(server)
    for owner in (pod, *containers_in(server)):
        resources = owner.get("resources", {})
        resources.pop("claims", None)
        amounts = [resources.get(part, {}) for part in ("requests", "limits")]
        for name in dict.fromkeys(
            name for each in amounts for name in each if "/" in name or name.startswith("hugepages")
        ):
            for each in amounts:
                each.pop(name, None)
            yield f"{owner.get('name', 'the Pod')} asks for no {name}, since these nodes have none"
        for profile in ("seccompProfile", "appArmorProfile"):
            if (owner.get("securityContext", {}).get(profile) or {}).get("type") == "Localhost":
                del owner["securityContext"][profile]
                yield f"the {profile} of {owner.get('name', 'the Pod')} removed, since it is a file on your nodes"


def use_known_ranges(server: Json, ranges: Collection[str]) -> Iterator[str]:
    for port in server.get("ports", ()):
        if port.get("range") and port["range"] not in ranges:
            unknown = port.pop("range")
            yield f"the port {port.get('name')} is from the default range, since no Helm value names {unknown}"
