"""What the API server calls: the admission webhook, and allocation as an API of Kubernetes."""

import base64
import ipaddress
import json
import os
from collections.abc import Iterator
from functools import partial

from agonize.standin import ports
from agonize.standin.allocator import allocate
from agonize.standin.api import Api, ApiError, path
from agonize.standin.holdings import LARGEST_LIST, count, fitted_list
from agonize.standin.objects import FINALIZER, FLEET_LABEL, Json, development_address, labels, percentage
from agonize.standin.web import Reply, serve, server_tls

_ALLOCATIONS = {"name": "gameserverallocations", "kind": "GameServerAllocation", "namespaced": True}
_DISCOVERY = {
    "apiVersion": "v1",
    "kind": "APIResourceList",
    "groupVersion": "allocation.agones.dev/v1",
    "resources": [_ALLOCATIONS | {"singularName": "gameserverallocation", "verbs": ["create"]}],
}


def answer(api: Api, method: str, steps: list[str], body: Json) -> Reply:
    match method, *steps:
        case "POST", "admit":
            return 200, {key: body[key] for key in ("apiVersion", "kind")} | {"response": _review(api, body["request"])}
        case "GET", "apis", "allocation.agones.dev", "v1":
            return 200, _DISCOVERY
        case "POST", "apis", "allocation.agones.dev", "v1", "namespaces", namespace, "gameserverallocations":
            try:
                return 201, body | {"status": allocate(api, namespace, body.get("spec", {}))}
            except ApiError as error:
                return _failure(422 if error.status == 422 else 500, str(error))
    return _failure(404, "the stand-in has no such route")


def _failure(code: int, message: str) -> Reply:
    return code, {"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "message": message}


def start() -> None:
    serve(partial(answer, Api("extensions")), 8443, tls=server_tls(verify_clients=False))


def _review(api: Api, request: Json) -> Json:
    """Complete a manifest, or refuse it. The schemas in the chart supply the plain defaults."""
    item, response = request["object"], {"uid": request["uid"], "allowed": True}
    if complaints := list(_complaints(api, item, request["namespace"])):
        return response | {"allowed": False, "status": {"code": 422, "message": "; ".join(complaints)}}
    if item["kind"] != "GameServer":
        return response
    patch = [{"op": "add", "path": f"/{key}", "value": value} for key, value in _completion(item).items()]
    return response | {"patchType": "JSONPatch", "patch": base64.b64encode(json.dumps(patch).encode()).decode()}


def _completion(server: Json) -> Json:
    spec = server["spec"]
    game = spec.get("container") or spec["template"]["spec"]["containers"][0]["name"]
    own_ports = [{"container": game} | port for port in spec["ports"]]
    needs_numbers = any(port["portPolicy"] in ports.DRAWN for port in own_ports)
    status = {
        "state": "PortAllocation" if needs_numbers else "Creating",
        "counters": {
            key: {"count": count(each), "capacity": each.get("capacity", LARGEST_LIST)}
            for key, each in spec.get("counters", {}).items()
        },
        "lists": {
            key: fitted_list(each.get("values", ()), each.get("capacity", LARGEST_LIST))
            for key, each in spec.get("lists", {}).items()
        },
    }
    return {
        "metadata/finalizers": list({FINALIZER, *server["metadata"].get("finalizers", ())}),
        "spec/container": game,
        "spec/ports": own_ports if needs_numbers else ports.one_protocol_each(own_ports),
        "status": status | server.get("status", {}),
    }


def _complaints(api: Api, item: Json, namespace: str) -> Iterator[str]:
    spec = item["spec"]
    if item["kind"] == "FleetAutoscaler":
        yield from _of_policy(spec["policy"])
    elif item["kind"] == "Fleet":
        for key, limit in spec["strategy"]["rollingUpdate"].items():
            if limit in (0, "0%"):
                yield f"{key} must be more than zero"
        server = {"metadata": {}} | spec["template"]
        marks = {"labels": labels(server) | {FLEET_LABEL: item["metadata"].get("name", "")}}
        yield from _of_server(api, server | {"metadata": server["metadata"] | marks}, namespace)
    elif "ownerReferences" not in item["metadata"]:  # or else its Fleet has been looked at
        yield from _of_server(api, item, namespace)


def _of_server(api: Api, server: Json, namespace: str) -> Iterator[str]:
    spec = server["spec"]
    if complaint := _objection_to_pod(api, server, namespace):
        yield complaint
        return
    containers = [each["name"] for each in spec["template"]["spec"]["containers"]]
    if spec.get("container", containers[0]) not in containers:
        yield f"Could not find a container by the name {spec['container']}"
    for port in spec.get("ports", ()):
        yield from _of_port(port, containers)
    if address := development_address(server):
        try:
            ipaddress.ip_address(address)
        except ValueError:
            yield f"a development server needs a valid IP address, not {address!r}"


def _of_port(port: Json, containers: list[str]) -> Iterator[str]:
    policy = port.get("portPolicy", "Dynamic")
    if policy != "Static" and port.get("hostPort"):
        yield f"HostPort cannot be given with the policy {policy}"
    if policy == "Passthrough" and port.get("containerPort"):
        yield "ContainerPort cannot be given with the policy Passthrough"
    if policy != "Passthrough" and not port.get("containerPort"):
        yield f"the policy {policy} needs a containerPort"
    if port.get("container", containers[0]) not in containers:
        yield "Container must be empty or the name of one in the Pod"
    if port.get("range", "default") not in ports.ranges():
        yield f"there is no port range {port['range']}"


def _objection_to_pod(api: Api, server: Json, namespace: str) -> str | None:
    """A dry run of a Pod judges the template, and the labels and annotations with it."""
    marks = {key: server["metadata"].get(key) for key in ("labels", "annotations")}
    spec = server["spec"]["template"]["spec"] | {"serviceAccountName": os.environ["SDK_SERVICE_ACCOUNT"]}
    pod = {"metadata": marks | {"generateName": "trial-"}, "spec": spec}
    try:
        api.request("POST", f"{path('Pod', namespace)}?dryRun=All", pod)
    except ApiError as error:
        return str(error) if error.status in (400, 422) else None
    return None


def _of_policy(policy: Json) -> Iterator[str]:
    kind = policy["type"]
    settings = policy.get(kind.lower(), {})
    if kind == "Webhook":
        if not settings.keys() & {"url", "service"}:
            yield "a webhook needs a url or a service"
        return
    limit, size = "maxReplicas" if kind == "Buffer" else "maxCapacity", settings.get("bufferSize", 0)
    share = percentage(size)
    if not (int(size) > 0 if share is None else 0 < share < 100):
        yield "bufferSize must be more than 0, and less than 100%"
    elif settings.get(limit, 0) < (1 if share else int(size)):
        yield f"{limit} leaves no room for the buffer"
    if kind != "Buffer" and "key" not in settings:
        yield f"a {kind} policy needs a key"
