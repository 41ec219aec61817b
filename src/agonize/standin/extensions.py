"""What the API server calls: the admission webhook, and allocation as an API of Kubernetes."""

from functools import partial

from agonize.standin.admission import review
from agonize.standin.allocation import allocate
from agonize.standin.api import Api, ApiError
from agonize.standin.objects import Json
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
            return 200, {key: body[key] for key in ("apiVersion", "kind")} | {"response": review(api, body["request"])}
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
