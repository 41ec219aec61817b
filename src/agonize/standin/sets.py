"""Keeping a GameServerSet at its size."""

from agonize.standin.holdings import GROUPS, added_up, count
from agonize.standin.objects import (
    FLEET_LABEL,
    IN_USE,
    Json,
    annotations,
    labels,
    live,
    name,
    owned_by,
    state,
    terminating,
)  # fmt: skip
from agonize.standin.planted import planted
from agonize.standin.store import Store

EMPTY_STATUS = dict.fromkeys(("replicas", "readyReplicas", "reservedReplicas", "allocatedReplicas"), 0)

_SHUTDOWN = {"status": {"state": "Shutdown"}}


def reconcile(store: Store, server_set: Json) -> None:
    if terminating(server_set):
        return
    servers = store.children(server_set, "GameServer")
    store.report(server_set, added_up([EMPTY_STATUS, *map(_share_of_status, servers)]))

    members = list(filter(live, servers))
    if (unhealthy := [each for each in members if state(each) == "Unhealthy"]) and not planted("keeps-unhealthy"):
        store.swap(unhealthy[0], _SHUTDOWN)  # which brings another pass
        return
    surplus = len(members) - server_set["spec"]["replicas"]
    for _ in range(-surplus):
        store.create(_new_server(server_set))
    spare = [each for each in members if state(each) not in IN_USE or planted("scales-down-allocated")]
    for server in sorted(spare, key=lambda each: state(each) == "Ready")[: max(0, surplus)]:
        store.swap(server, _SHUTDOWN)
    _mark_overflow(store, server_set, [each for each in members if state(each) == "Allocated"])


def _share_of_status(server: Json) -> Json:
    if not live(server):
        return {"shutdownReplicas": 1}
    share: Json = {"replicas": 1}
    if state(server) in ("Ready", *IN_USE):
        share[f"{state(server).lower()}Replicas"] = 1
    allocated = state(server) == "Allocated"
    for group in GROUPS.values():
        for key, holding in server["status"].get(group, {}).items():
            share.setdefault(group, {})[key] = {
                "count": count(holding),
                "capacity": holding["capacity"],
                "allocatedCount": count(holding) * allocated,
                "allocatedCapacity": holding["capacity"] * allocated,
            }
    return share


def _new_server(server_set: Json) -> Json:
    template = {"metadata": {}} | server_set["spec"]["template"]
    ours = {"agones.dev/gameserverset": name(server_set), FLEET_LABEL: labels(server_set).get(FLEET_LABEL, "")}
    metadata = {
        "generateName": f"{name(server_set)}-",
        "labels": labels(template) | ours,
        "annotations": annotations(template),
    }
    return {
        "apiVersion": "agones.dev/v1",
        "kind": "GameServer",
        "metadata": metadata | owned_by(server_set),
        "spec": template["spec"] | {"scheduling": server_set["spec"]["scheduling"]},
    }


def _mark_overflow(store: Store, server_set: Json, allocated: list[Json]) -> None:
    marks = server_set["spec"].get("allocationOverflow")
    if not marks or planted("no-overflow-marks"):
        return
    unmarked = [
        server
        for server in allocated
        if not all(wanted.items() <= server["metadata"].get(part, {}).items() for part, wanted in marks.items())
    ]
    for server in unmarked[server_set["spec"]["replicas"] :]:
        store.swap(server, {"metadata": marks})
