"""A copy of a studio's manifests that fits the test cluster, and a list of what that took."""

import copy
import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import msgspec

from agonize.cluster.kube import RESOURCE_QUOTAS, Json
from agonize.errors import BadInput
from agonize.history.redact import LAST_APPLIED
from agonize.record.watch import GAME_CONTAINER_LABEL
from agonize.rehearse.documents import Document
from agonize.rehearse.manifests import Manifests, census, is_elsewhere
from agonize.scenario.template import REVISION

SERVER_COUNT = "count/gameservers.agones.dev"
_SIZED = ("buffer", "counter", "list")
_POLICY_SIZES = ("bufferSize", "minReplicas", "maxReplicas", "minCapacity", "maxCapacity")
_PER_SERVER = (SERVER_COUNT, "pods", "count/pods", "cpu", "memory", "ephemeral-storage")
_OF_THEIR_NODES = (
    "nodeSelector",
    "nodeName",
    "topologySpreadConstraints",
    "priorityClassName",
    "runtimeClassName",
    "schedulerName",
)
_OF_THEIR_PROGRAM = ("livenessProbe", "readinessProbe", "startupProbe", "lifecycle", "workingDir")
_GAME_CODE = "agonize-game"
_USUAL_PORT = 7654
_NOBODY = 65534


@dataclass(frozen=True)
class Fit:
    replicas: int | None = None
    builtin_image: str | None = None  # of the built-in game, if that is to run
    own_cluster: bool = True  # agonize made it, so it has nothing of the studio's
    placement: Json | None = None  # on simulated nodes


class Fitted(NamedTuple):
    manifests: Manifests
    changes: list[str]


def fitted(given: Manifests, fit: Fit, earlier: Manifests | None = None) -> Fitted:
    """`earlier` is what these are rolled out over, as it was given."""
    if fit.own_cluster:
        for autoscaler in given.autoscalers:
            _require_self_contained(autoscaler)
    manifests = copy.deepcopy(given)
    for document in (manifests.fleet, *manifests.autoscalers, *manifests.supporting):
        _strip(document)
    changes = [f"{manifests.fleet}: {each}" for each in _fit_template(manifests.template, fit)]
    changes += _fit_size(manifests, fit.replicas, earlier)
    if manifests.allocation and manifests.allocation.body.get("spec", {}).pop("multiClusterSetting", {}).get("enabled"):
        changes.append(f"{manifests.allocation}: multiClusterSetting removed, so that it stays in this cluster")
    for why, elsewhere in (("", False), (", as not in the Fleet's namespace", True)):
        if left_out := [each for each in given.left_out if is_elsewhere(each, given.fleet) == elsewhere]:
            changes.append(f"Left out{why}: {census(left_out)}")
    return Fitted(manifests, changes)


def images_of(manifests: Manifests, builtin: bool) -> list[str]:
    server = manifests.template.get("spec", {})
    swapped = _game_in(server) if builtin else None
    return [each["image"] for each in _containers_in(server) if each is not swapped and each.get("image")]


def _strip(document: Document) -> None:
    """Of its namespace, and of all that an API server added."""
    old = document.body.get("metadata", {})
    annotations = {key: value for key, value in old.get("annotations", {}).items() if key != LAST_APPLIED}
    document.body["metadata"] = {"name": document.name, "labels": old.get("labels", {}), "annotations": annotations}
    document.body.pop("status", None)


def _fit_template(template: Json, fit: Fit) -> Iterator[str]:
    """In place, so that its Pods can run in the test cluster. Each step says what it did."""
    # First, so that two templates still differ when the built-in game has replaced the image of each.
    revision = hashlib.sha256(msgspec.json.encode(template, order="sorted")).hexdigest()[:8]
    metadata, server = template.setdefault("metadata", {}), template.setdefault("spec", {})
    metadata.setdefault("annotations", {})[REVISION] = revision
    metadata.pop("namespace", None)
    yield from _leave_their_namespace(server)
    if fit.own_cluster:
        yield from _leave_their_nodes(server)
    if fit.placement:
        yield from _place(server, fit.placement)
    elif fit.builtin_image:
        yield from _swap_game(server, fit.builtin_image)


def _fit_size(manifests: Manifests, replicas: int | None, earlier: Manifests | None) -> Iterator[str]:
    spec, full = manifests.fleet.body["spec"], _size_of(earlier or manifests)
    size, written = starting_size(earlier or manifests, replicas), spec.get("replicas")
    factor = Fraction(size, full or size)
    if earlier is None:
        spec["replicas"] = size
    elif manifests.autoscalers or earlier.autoscalers:
        if spec.pop("replicas", None) is not None:
            yield f"{manifests.fleet}: the new replicas are not applied, since its autoscaler sets them"
    else:
        spec["replicas"] = math.ceil(written * factor) if written and full else size
    if spec.get("replicas", written) != written:
        yield f"{manifests.fleet}: replicas {written or 0} to {spec['replicas']}"
    yield from _resize(manifests, factor)


def _require_self_contained(autoscaler: Document) -> None:
    for policy in _policies_in(autoscaler.body["spec"]["policy"]):
        for kind, need in (("webhook", "calls a webhook"), ("wasm", "downloads a Wasm module")):
            if _uses(policy, kind):
                raise BadInput(
                    f"{autoscaler.place}: {autoscaler} {need}, and the test cluster has nothing to serve that. "
                    "Leave the autoscaler out, or rehearse with --cluster existing where it is served."
                )


def _size_of(manifests: Manifests) -> int:
    """Its replicas, or the least that its autoscaler allows whatever the time."""
    least = [0]
    for autoscaler in manifests.autoscalers:
        for policy in _policies_in(autoscaler.body["spec"]["policy"], scheduled=False):
            least += [_least(policy[kind], kind, manifests) for kind in _SIZED if _uses(policy, kind)]
    replicas: int = manifests.fleet.body["spec"].get("replicas", 0)
    return max(replicas, *least)


def starting_size(manifests: Manifests, replicas: int | None) -> int:
    if size := replicas or _size_of(manifests):
        return size
    fleet = manifests.fleet
    raise BadInput(
        f"{fleet.place}: {fleet} has no replicas, and no autoscaler gives it a fixed minimum. Give --replicas."
    )


def _uses(policy: Json, kind: str) -> bool:
    """Agones ignores the settings of other types, which a chart may render all the same."""
    return kind in policy and str(policy.get("type", kind)).lower() == kind


def _policies_in(policy: Json, scheduled: bool = True) -> Iterator[Json]:
    yield policy
    within = [policy["schedule"].get("policy", {})] if scheduled and _uses(policy, "schedule") else []
    for each in [*(policy["chain"] if _uses(policy, "chain") else ()), *within]:
        yield from _policies_in(each, scheduled)


def _resize(manifests: Manifests, factor: Fraction) -> Iterator[str]:
    """Scale all that depends on the Fleet's size, in place. Yields what was changed."""
    limits = manifests.fleet.body["spec"].get("strategy", {}).get("rollingUpdate", {})
    yield from _told(manifests.fleet, _scale(limits, ("maxSurge", "maxUnavailable"), factor))
    for autoscaler in manifests.autoscalers:
        policies = _policies_in(autoscaler.body["spec"]["policy"])
        sizes = [policy[kind] for policy in policies for kind in _SIZED if _uses(policy, kind)]
        yield from _told(autoscaler, [change for each in sizes for change in _scale(each, _POLICY_SIZES, factor)])
    for quota in manifests.of_kind(RESOURCE_QUOTAS):
        yield from _told(quota, _scale_quota(quota, factor))


def _least(sizes: Json, kind: str, manifests: Manifests) -> int:
    buffer = sizes.get("bufferSize", 0)
    least = max(sizes.get("minReplicas", 0), sizes.get("minCapacity", 0), buffer if isinstance(buffer, int) else 0)
    if kind == "buffer":
        return int(least)
    # Where it is not given, Agones gives a counter or a list room for 1,000.
    capacity = manifests.template.get("spec", {}).get(f"{kind}s", {}).get(sizes.get("key"), {}).get("capacity")
    return math.ceil(Fraction(least, capacity or 1000))


def _scale(fields: Json, names: tuple[str, ...], factor: Fraction) -> list[str]:
    """Percentages need no scaling."""
    old = {name: fields[name] for name in names if isinstance(fields.get(name), int)}
    fields |= {name: math.ceil(value * factor) for name, value in old.items()}
    return [f"{name} {value} to {fields[name]}" for name, value in old.items() if value != fields[name]]


def _scale_quota(quota: Document, factor: Fraction) -> list[str]:
    from kubernetes.utils import parse_quantity

    hard, changes = quota.body["spec"].get("hard", {}), []
    for name, value in hard.items():
        if factor != 1 and (name in _PER_SERVER or name.startswith(("requests.", "limits."))):
            try:
                amount = Fraction(parse_quantity(value)) * factor
            except (ValueError, ArithmeticError):
                raise BadInput(f"{quota.place}: {name} of {quota} is no quantity: {value!r}.") from None
            hard[name] = f"{math.ceil(amount * 1000)}m" if name.endswith("cpu") else str(math.ceil(amount))
            changes.append(f"{name} {value} to {hard[name]}")
    return changes


def _told(document: Document, changes: list[str]) -> list[str]:
    return [f"{document}: {', '.join(dict.fromkeys(changes))}"] if changes else []


def _pod_in(server: Json) -> Json:
    pod: Json = server.setdefault("template", {}).setdefault("spec", {})
    return pod


def _containers_in(server: Json) -> list[Json]:
    pod = server.get("template", {}).get("spec", {})
    return [*pod.get("initContainers", ()), *pod.get("containers", ())]


def _game_in(server: Json) -> Json | None:
    """None if Agones will refuse the spec."""
    containers = server.get("template", {}).get("spec", {}).get("containers", ())
    name = server.get("container") if len(containers) > 1 else None  # Agones overrules it for a lone container
    return next((each for each in containers if name in (None, "", each.get("name"))), None)


def _leave_their_namespace(server: Json) -> Iterator[str]:
    pod = _pod_in(server)
    accounts = {pod.pop(name, "") for name in ("serviceAccountName", "serviceAccount")} - {""}
    yield from (f"its Pods use the SDK's service account, not {account}" for account in accounts)
    for container in _containers_in(server):
        if container.pop("terminationMessagePolicy", "File") != "File":
            yield f"the terminationMessagePolicy of {container.get('name')} removed, since logs may hold Secrets"


def _leave_their_nodes(server: Json) -> Iterator[str]:
    pod = _pod_in(server)
    dropped = [name for name in _OF_THEIR_NODES if pod.pop(name, None)]
    dropped += ["nodeAffinity"] if pod.get("affinity", {}).pop("nodeAffinity", None) else []
    if dropped:
        yield f"{', '.join(dropped)} removed, since this cluster has other nodes"
    for container in _containers_in(server):
        if container.get("imagePullPolicy") == "Always":
            yield f"the imagePullPolicy of {container.get('name')} is IfNotPresent, since images are loaded beforehand"
        container["imagePullPolicy"] = "IfNotPresent"  # `latest` also means Always


def _place(server: Json, placement: Json) -> Iterator[str]:
    pod = _pod_in(server)
    pod |= placement | {"tolerations": [*pod.get("tolerations", ()), *placement["tolerations"]]}
    yield "its Pods go to simulated nodes, where no container runs and each server is Ready at once"


def _swap_game(server: Json, image: str) -> Iterator[str]:
    if (game := _game_in(server)) is None:
        return
    theirs, name = game.get("image"), game.get("name", "")
    dropped = [field for field in _OF_THEIR_PROGRAM if game.pop(field, None)]
    ports = server.get("ports", [])
    own = [each for each in ports if each.get("container") in (None, "", name)]
    first = own[0] if own else {}
    port = 0 if first.get("portPolicy") == "Passthrough" else first.get("containerPort", _USUAL_PORT)
    command = ["python", "-I", "-S", f"/{_GAME_CODE}/game.py"]
    # Another container may have that TCP port, as the sidecar has 8080.
    arguments = [f"--port={port}", *["--udp-only"] * (first.get("protocol", "UDP") == "UDP")]
    game |= {"image": image, "imagePullPolicy": "IfNotPresent", "command": command, "args": arguments}
    game.setdefault("volumeMounts", []).append({"name": _GAME_CODE, "mountPath": f"/{_GAME_CODE}"})
    _pod_in(server).setdefault("volumes", []).append({"name": _GAME_CODE, "configMap": {"name": _GAME_CODE}})
    yield f"the built-in game runs in place of {theirs}" + f", without its {', '.join(dropped)}" * bool(dropped)
    security = _pod_in(server).get("securityContext", {}) | game.get("securityContext", {})
    if security.get("runAsNonRoot") and "runAsUser" not in security:
        game.setdefault("securityContext", {})["runAsUser"] = _NOBODY
        yield f"the built-in game runs as user {_NOBODY}, since runAsNonRoot is set and its image names no user"
    if ports and not own:  # the label would have commands sent to another container
        yield "the game takes no commands, since no port is its own"
        return
    server["template"].setdefault("metadata", {}).setdefault("labels", {})[GAME_CONTAINER_LABEL] = name
    if own and first is not ports[0]:
        ports.sort(key=lambda each: each is not first)
        yield "the game's own port comes first, since commands go to that"
