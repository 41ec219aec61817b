"""The Pod of a GameServer."""

import os

from agonize.standin.objects import Json, name, owned_by
from agonize.standin.planted import PLANTED_BUG, planted

SDK_PORT = 9358
PROBE_PORT = 8080


def pod_for(server: Json) -> Json:
    template = server["spec"]["template"]
    spec = {
        "restartPolicy": "Never",
        "hostname": name(server).replace(".", "-"),
        "serviceAccountName": os.environ["SDK_SERVICE_ACCOUNT"],
        **template["spec"],
        "containers": [_container(server, each) for each in template["spec"]["containers"]],
    }
    if planted("dead-game-unnoticed"):
        spec["containers"].append(_sidecar(server))
    else:
        spec["initContainers"] = [_sidecar(server) | {"restartPolicy": "Always"}, *spec.get("initContainers", ())]

    metadata = template.get("metadata", {}) | owned_by(server) | {"name": name(server)}
    metadata["labels"] = metadata.get("labels", {}) | {
        "agones.dev/gameserver": name(server),
        "agones.dev/role": "gameserver",
        "agones.dev/safe-to-evict": str(server["spec"]["eviction"]["safe"] != "Never").lower(),
    }
    if planted("abandons-pod"):
        metadata["ownerReferences"][0]["apiVersion"] = "agones.dev/v0"  # which the garbage collector cannot follow
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def _container(server: Json, container: Json) -> Json:
    spec = server["spec"]
    ports = [
        {key: port[key] for key in ("containerPort", "hostPort", "protocol") if key in port}
        for port in spec["ports"]
        if port["container"] == container["name"]
    ]
    result = container | {
        "ports": [*container.get("ports", ()), *ports],
        "env": [*container.get("env", ()), {"name": "AGONES_SDK_HTTP_PORT", "value": str(SDK_PORT)}],
    }
    if container["name"] == spec["container"] and not (spec["health"]["disabled"] or planted("dead-game-unnoticed")):
        # The first probe tells the sidecar that the game has had its initial delay.
        probe = {"httpGet": {"path": "/gshealthz", "port": PROBE_PORT}, "timeoutSeconds": 10, "failureThreshold": 10}
        timing = {key: spec["health"][key] for key in ("initialDelaySeconds", "periodSeconds")}
        result.setdefault("livenessProbe", probe | timing)
    return result


def _sidecar(server: Json) -> Json:
    env = {"GAMESERVER_NAME": name(server), "POD_NAMESPACE": server["metadata"]["namespace"]}
    env |= {"PLANTED_BUG": PLANTED_BUG, "FEATURE_GATES": os.environ["ALL_GATES"]}
    return {
        "name": "agones-gameserver-sidecar",
        "image": os.environ["SIDECAR_IMAGE"],
        "args": ["sidecar"],
        "env": [{"name": key, "value": value} for key, value in env.items()],
    }
