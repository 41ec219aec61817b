"""Changing a GameServer's spec, in place, so that its Pod can run in the test cluster. Each step says what it did."""

from collections.abc import Iterator

from agonize.cluster.kube import Json
from agonize.record.pod_logs import GAME_CONTAINER_LABEL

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
    for container in containers_in(server):
        if container.pop("terminationMessagePolicy", "File") != "File":
            yield f"the terminationMessagePolicy of {container.get('name')} removed, since logs may hold Secrets"


def leave_their_nodes(server: Json) -> Iterator[str]:
    pod = pod_in(server)
    dropped = [name for name in _OF_THEIR_NODES if pod.pop(name, None)]
    dropped += ["nodeAffinity"] if pod.get("affinity", {}).pop("nodeAffinity", None) else []
    if dropped:
        yield f"{', '.join(dropped)} removed, since this cluster has other nodes"
    for container in containers_in(server):
        if container.get("imagePullPolicy") == "Always":
            yield f"the imagePullPolicy of {container.get('name')} is IfNotPresent, since images are loaded beforehand"
        container["imagePullPolicy"] = "IfNotPresent"  # `latest` also means Always


def place(server: Json, placement: Json) -> Iterator[str]:
    pod = pod_in(server)
    pod |= placement | {"tolerations": [*pod.get("tolerations", ()), *placement["tolerations"]]}
    yield "its Pods go to simulated nodes, where no container runs and each server is Ready at once"


def swap_game(server: Json, image: str) -> Iterator[str]:
    if (game := game_in(server)) is None:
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
    pod_in(server).setdefault("volumes", []).append({"name": _GAME_CODE, "configMap": {"name": _GAME_CODE}})
    yield f"the built-in game runs in place of {theirs}" + f", without its {', '.join(dropped)}" * bool(dropped)
    security = pod_in(server).get("securityContext", {}) | game.get("securityContext", {})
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
