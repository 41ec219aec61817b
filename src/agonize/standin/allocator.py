"""The allocator service's REST route. The `code` of a refusal is gRPC's."""

from functools import partial

from agonize.standin.allocation import allocate
from agonize.standin.api import Api, ApiError
from agonize.standin.objects import Json
from agonize.standin.web import Reply, serve, server_tls

_REFUSALS: dict[str, Reply] = {
    "UnAllocated": (429, {"code": 8, "message": "no GameServer matches"}),
    "Contention": (409, {"code": 10, "message": "other requests kept taking the GameServers"}),
}


def answer(api: Api, method: str, steps: list[str], body: Json) -> Reply:
    if (method, *steps) != ("POST", "gameserverallocation"):
        return 404, {"code": 5, "message": "the stand-in has no such route"}
    spec = body | {
        "selectors": list(map(_selector, body.get("gameServerSelectors", ()))),
        "preferred": list(map(_selector, body.get("preferredGameServerSelectors", ()))),
        "required": _selector(body.get("requiredGameServerSelector", {})),
    }
    try:
        status = allocate(api, body["namespace"], spec)
    except ApiError as error:
        return 500, {"code": 422 if error.status == 422 else 2, "message": str(error)}
    return _REFUSALS.get(status.pop("state"), (200, status))


def _selector(selector: Json) -> Json:
    return selector | {"gameServerState": selector.get("gameServerState", "READY").capitalize()}


def start() -> None:
    serve(partial(answer, Api("allocator")), 8443, tls=server_tls(verify_clients=True))
