"""Handing out a server, for both routes."""

import threading
import time
from contextlib import nullcontext

from agonize.standin.api import Api, ApiError, path, path_of
from agonize.standin.choosing import choose
from agonize.standin.holdings import fitted_counter, fitted_list, number
from agonize.standin.objects import (
    LAST_ALLOCATED,
    Json,
    annotations,
    development_address,
    labels,
    metadata_complaints,
    name,
    timestamp,
)  # fmt: skip
from agonize.standin.planted import planted

_TRIES = 20
_SIGNS = {"Increment": 1, "Decrement": -1}
_one_at_a_time = threading.Lock()  # spares the API server conflicts; the compare-and-swap is what keeps it safe


def allocate(api: Api, namespace: str, spec: Json) -> Json:
    """The status of a GameServerAllocation. Raises `ApiError`, with 422 for a request that is wrong."""
    if complaints := metadata_complaints(spec.get("metadata", {})):
        raise ApiError(422, "; ".join(complaints))
    with nullcontext() if planted("no-compare-and-swap") else _one_at_a_time:
        if planted("allocates-two"):
            _allocate(api, namespace, spec)
        return _allocate(api, namespace, spec)


def _allocate(api: Api, namespace: str, spec: Json) -> Json:
    for _ in range(_TRIES):
        server = choose(spec, api.request("GET", path("GameServer", namespace))["items"])
        if server and planted("hides-ready-servers") and not development_address(server):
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
        "annotations": annotations(marks) | {LAST_ALLOCATED: timestamp()},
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
