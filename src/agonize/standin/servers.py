"""Taking a GameServer one step along its life, and making its Pod."""

import os

from agonize.standin import ports
from agonize.standin.api import ApiError
from agonize.standin.objects import (
    FINALIZER,
    PLANTED_BUG,
    Json,
    development_address,
    name,
    owned_by,
    planted,
    state,
    terminating,
)
from agonize.standin.store import Store
from agonize.standin.web import PROBE_PORT, SDK_PORT


def reconcile(store: Store, server: Json) -> None:
    pod = next(iter(store.children(server, "Pod")), None)
    if terminating(server):
        _let_go(store, server, pod)
    elif state(server) == "Shutdown":
        store.delete(server)
    elif state(server) == "PortAllocation":
        numbered = ports.with_numbers(server["spec"]["ports"], store.all("GameServer"))
        store.swap(server, {"spec": {"ports": numbered}, "status": {"state": "Creating"}})
    elif state(server) not in ("Unhealthy", "Error") and (status := _next_status(store, server, pod)):
        store.swap(server, {"status": status})


def _let_go(store: Store, server: Json, pod: Json | None) -> None:
    finalizers = server["metadata"].get("finalizers", [])
    if pod and not planted("abandons-pod"):
        if not terminating(pod):
            store.delete(pod)
    elif FINALIZER in finalizers and not planted("keeps-finalizer"):
        store.swap(server, {"metadata": {"finalizers": [each for each in finalizers if each != FINALIZER]}})


def _next_status(store: Store, server: Json, pod: Json | None) -> Json | None:
    if address := development_address(server):
        place = {"address": address, "nodeName": address, "ports": ports.published(server)}
        return place | {"state": "Ready"} if state(server) in ("Creating", "RequestReady") else None
    if state(server) == "Creating":
        return {"state": "Starting" if pod or _create_pod(store, server) else "Error"}
    if pod is None and planted("replaces-lost-pod"):
        _create_pod(store, server)
    if pod is None or pod["status"]["phase"] == "Failed":
        return None if planted("ignores-dead-pod") else {"state": "Unhealthy"}
    if pod["status"]["phase"] == "Succeeded":
        return None if terminating(pod) else {"state": "Shutdown"}
    if state(server) == "Starting" and (found := _place(store, server, pod)):
        return found | {"state": "Scheduled"}
    if state(server) == "RequestReady" and "podIP" in pod["status"] and (found := _place(store, server, pod)):
        return found | {"state": "Ready"}
    return None


def _create_pod(store: Store, server: Json) -> bool:
    """False if Kubernetes will not have it."""
    try:
        store.create(_pod_for(server))
    except ApiError as error:
        if error.status not in (400, 403, 422):
            raise
        print(f"No Pod for {name(server)}: {error}", flush=True)
        return False
    return True


def _place(store: Store, server: Json, pod: Json) -> Json | None:
    node = next((each for each in store.all("Node") if name(each) == pod["spec"].get("nodeName")), None)
    if node is None:
        return None
    addresses = node["status"]["addresses"]
    by_type = {each["type"]: each["address"] for each in addresses}
    return {
        "nodeName": name(node),
        "address": by_type.get("ExternalIP") or by_type["InternalIP"],
        "addresses": addresses + [{"type": "PodIP", "address": each["ip"]} for each in pod["status"].get("podIPs", ())],
        "ports": ports.published(server),
    }


def _pod_for(server: Json) -> Json:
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
    own_ports = [
        {key: port[key] for key in ("containerPort", "hostPort", "protocol") if key in port}
        for port in spec["ports"]
        if port["container"] == container["name"]
    ]
    result = container | {
        "ports": [*container.get("ports", ()), *own_ports],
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
