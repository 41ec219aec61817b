"""Choosing a server and handing it out, for both routes, and the allocator service's REST route."""

import random
import threading
import time
from collections import Counter
from contextlib import nullcontext
from functools import partial

from agonize.standin import objects
from agonize.standin.api import Api, ApiError, path, path_of
from agonize.standin.holdings import GROUPS, count, fitted_counter, fitted_list, number, room
from agonize.standin.objects import Json, annotations, labels, live, name, planted, state
from agonize.standin.web import Reply, serve, server_tls

_TRIES = 20
_SIGNS = {"Increment": 1, "Decrement": -1}
_REFUSALS: dict[str, Reply] = {
    "UnAllocated": (429, {"code": 8, "message": "no GameServer matches"}),
    "Contention": (409, {"code": 10, "message": "other requests kept taking the GameServers"}),
}
_one_at_a_time = threading.Lock()  # spares the API server conflicts; the compare-and-swap is what keeps it safe


def allocate(api: Api, namespace: str, spec: Json) -> Json:
    """The status of a GameServerAllocation. Raises `ApiError`, with 422 for a request that is wrong."""
    if complaints := objects.metadata_complaints(spec.get("metadata", {})):
        raise ApiError(422, "; ".join(complaints))
    if planted("refuses-labels") and spec.get("metadata", {}).get("labels"):
        raise ApiError(422, "the labels are invalid")
    with nullcontext() if planted("no-compare-and-swap") else _one_at_a_time:
        if planted("allocates-two"):
            _allocate(api, namespace, spec)
        return _allocate(api, namespace, spec)


def _allocate(api: Api, namespace: str, spec: Json) -> Json:
    for _ in range(_TRIES):
        server = _choose(spec, api.request("GET", path("GameServer", namespace))["items"])
        if server and planted("hides-ready-servers") and not objects.development_address(server):
            time.sleep(13)  # so that a client's five tries outlast a resync
            server = None
        if server is None:
            return {"state": "UnAllocated"}
        changes = _changes(spec, server["status"])
        try:
            if planted("no-compare-and-swap"):
                return _receipt(api.request("PATCH", path_of(server), changes))
            return _receipt(api.swap(server, changes))
        except ApiError as error:
            if error.status not in (404, 409):
                raise
    return {"state": "Contention"}


def _changes(spec: Json, status: Json) -> Json:
    marks = {"metadata": spec.get("metadata", {})}
    metadata = {
        "labels": {} if planted("allocation-drops-labels") else labels(marks),
        "annotations": annotations(marks) | {objects.LAST_ALLOCATED: objects.timestamp()},
    }
    changes: Json = {"state": "Allocated"} | ({"nodeName": "elsewhere"} if planted("moves-on-allocation") else {})
    for group, act in (("counters", _act_on_counter), ("lists", _act_on_list)):
        held = status.get(group, {})
        changes[group] = {key: act(action, held[key]) for key, action in spec.get(group, {}).items() if key in held}
    return {"metadata": metadata, "status": changes}


def _act_on_counter(action: Json, counter: Json) -> Json:
    resized = fitted_counter(counter["count"], number(action, "capacity", counter["capacity"]))
    step = _SIGNS.get(action.get("action", ""), 0) * number(action, "amount")
    return fitted_counter(resized["count"] + step, resized["capacity"])


def _act_on_list(action: Json, held: Json) -> Json:
    grown = fitted_list([*held["values"], *action.get("addValues", ())], number(action, "capacity", held["capacity"]))
    return grown | {"values": [value for value in grown["values"] if value not in action.get("deleteValues", ())]}


def _receipt(server: Json) -> Json:
    metadata = {"labels": labels(server), "annotations": annotations(server)}
    return {**server["status"], "gameServerName": name(server), "metadata": metadata, "source": "local"}


def _choose(spec: Json, servers: list[Json]) -> Json | None:
    ranked = _best_first(spec, list(filter(live, servers)))
    selectors = spec.get("selectors") or [*spec.get("preferred", ()), spec.get("required", {})]
    selectors = selectors[::-1] if planted("tries-selectors-backwards") else selectors
    return next((server for selector in selectors for server in ranked if _matches(selector, server)), None)


def _best_first(spec: Json, servers: list[Json]) -> list[Json]:
    nodes = Counter(server["status"].get("nodeName") for server in servers if state(server) in ("Ready", "Allocated"))

    def priorities(server: Json) -> list[float]:
        return [_rank(each, server) for each in spec.get("priorities", ())]

    if spec.get("scheduling") == "Distributed":
        return sorted(random.sample(servers, len(servers)), key=priorities)
    return sorted(servers, key=lambda each: (-nodes[each["status"].get("nodeName")], priorities(each), name(each)))


def _rank(priority: Json, server: Json) -> float:
    holding = server["status"].get(GROUPS[priority.get("type", "Counter")], {}).get(priority["key"])
    if holding is None:
        return float("inf")
    return -room(holding) if priority.get("order") == "Descending" else room(holding)


def _matches(selector: Json, server: Json) -> bool:
    return (
        state(server) == selector.get("gameServerState", "Ready")
        and (selector.get("matchLabels", {}).items() <= labels(server).items() or planted("ignores-match-labels"))
        and all(_holds(each, labels(server)) for each in selector.get("matchExpressions", ()))
        and all(
            _within(bounds, server["status"].get(group, {}).get(key))
            for group in GROUPS.values()
            for key, bounds in selector.get(group, {}).items()
        )
    )


def _holds(expression: Json, given: dict[str, str]) -> bool:
    operator, value = expression.get("operator", "In"), given.get(expression["key"])
    found = value in expression.get("values", ()) if operator in ("In", "NotIn") else value is not None
    return found == (operator in ("In", "Exists"))


def _within(bounds: Json, holding: Json | None) -> bool:
    """A maximum of 0 is none."""
    if holding is None or ("containsValue" in bounds and bounds["containsValue"] not in holding["values"]):
        return False
    return all(
        number(bounds, f"min{what}") <= figure <= (number(bounds, f"max{what}") or figure)
        for what, figure in (("Count", count(holding)), ("Available", room(holding)))
    )


def answer(api: Api, method: str, steps: list[str], body: Json) -> Reply:
    """The `code` of a refusal is gRPC's."""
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
