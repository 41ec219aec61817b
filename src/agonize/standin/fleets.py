"""Keeping each GameServerSet at its size, and sizing a Fleet's sets: one of its template, and old ones that drain."""

import math
from datetime import UTC, datetime, timedelta

from agonize.standin import objects
from agonize.standin.holdings import GROUPS, added_up, count
from agonize.standin.objects import FLEET_LABEL, Json, annotations, labels, live, name, owned_by, planted, state
from agonize.standin.store import Store

EMPTY_STATUS = dict.fromkeys(("replicas", "readyReplicas", "reservedReplicas", "allocatedReplicas"), 0)

_INHERITED = ("template", "scheduling", "priorities", "allocationOverflow")
_IN_USE = ("Allocated", "Reserved")
_SHUTDOWN = {"status": {"state": "Shutdown"}}


def reconcile_set(store: Store, server_set: Json) -> None:
    if objects.terminating(server_set):
        return
    servers = store.children(server_set, "GameServer")
    store.report(server_set, added_up([EMPTY_STATUS, *map(_share_of_status, servers)]))

    members = list(filter(live, servers))
    if (unhealthy := [each for each in members if state(each) == "Unhealthy"]) and not planted("keeps-unhealthy"):
        store.swap(unhealthy[0], _SHUTDOWN)  # which brings another pass
        return
    surplus = len(members) - server_set["spec"]["replicas"]
    for _ in range(-surplus + (surplus < -1 and planted("creates-one-extra"))):
        store.create(_new_server(server_set))
    spare = [each for each in members if state(each) not in _IN_USE or planted("scales-down-allocated")]
    for server in sorted(spare, key=lambda each: (state(each) == "Ready") != planted("removes-ready-first"))[
        : max(0, surplus)
    ]:
        store.swap(server, _SHUTDOWN)
    _mark_overflow(store, server_set, [each for each in members if state(each) == "Allocated"])


def _share_of_status(server: Json) -> Json:
    if not live(server):
        return {"shutdownReplicas": 1}
    share: Json = {"replicas": 1}
    if state(server) in ("Ready", *_IN_USE):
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
        "annotations": annotations(template) | ({"mode": "solo"} if planted("rewrites-annotation") else {}),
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


def reconcile_fleet(store: Store, fleet: Json) -> None:
    if objects.terminating(fleet):
        return
    sets = [{"status": EMPTY_STATUS} | each for each in store.children(fleet, "GameServerSet")]
    fleet = _report(store, fleet, sets)
    spec = fleet["spec"]
    current = next((each for each in sets if each["spec"]["template"] == spec["template"]), None)
    old = [each for each in sets if each is not current]
    size, old_sizes = sizes(spec, current or {"spec": {"replicas": 0}, "status": EMPTY_STATUS}, old)

    for each, old_size in zip(old, old_sizes, strict=True):
        if each["spec"]["replicas"] != old_size:
            store.swap(each, {"spec": {"replicas": old_size}})
        elif not old_size and not store.children(each, "GameServer") and not planted("keeps-old-sets"):
            store.delete(each)

    wanted = {key: spec[key] for key in _INHERITED if key in spec} | {"replicas": size}
    if current and planted("keeps-old-scheduling"):
        wanted["scheduling"] = current["spec"]["scheduling"]
    if planted("drops-overflow"):
        wanted.pop("allocationOverflow", None)
    if current is None:
        metadata = {"generateName": f"{name(fleet)}-", "labels": {FLEET_LABEL: name(fleet)}} | owned_by(fleet)
        store.create({"apiVersion": "agones.dev/v1", "kind": "GameServerSet", "metadata": metadata, "spec": wanted})
    elif current["spec"] != wanted:
        store.replace(current | {"spec": wanted})


def sizes(spec: Json, current: Json, old: list[Json]) -> tuple[int, list[int]]:
    """The next `replicas` of the current set, and of each old one."""
    goal = max(0, spec["replicas"] - sum(map(_in_use, old)))
    if spec["strategy"]["type"] == "Recreate" or not any(each["spec"]["replicas"] for each in old):
        return spec["replicas"] if planted("recreates-too-many") else goal, [0] * len(old)

    limits, size = spec["strategy"]["rollingUpdate"], current["spec"]["replicas"]
    surge = goal if planted("ignores-max-surge") else math.ceil(_amount(limits["maxSurge"], spec["replicas"]))
    headroom = spec["replicas"] + surge - size - sum(each["status"]["replicas"] for each in old)
    working = current["status"]["readyReplicas"] + _in_use(current)
    ready = min(goal, sum(each["status"]["readyReplicas"] for each in (current, *old)))
    unavailable = max(1, int(_amount(limits["maxUnavailable"], ready))) + planted("ignores-max-unavailable")
    keep = goal - working - unavailable
    if planted("rollout-never-pauses"):
        keep = 0
    elif goal and not working:
        keep = max(1, keep)  # the new template may never work

    old_sizes = []
    for each in old:
        kept = max(0, min(keep, each["status"]["readyReplicas"]))
        old_sizes.append(min(each["spec"]["replicas"], _in_use(each) + kept) if kept else 0)
        keep -= kept
    return min(goal, size + max(0, min(surge, headroom))), old_sizes


def _report(store: Store, fleet: Json, sets: list[Json]) -> Json:
    if planted("late-fleet-status") and _too_young(fleet):
        store.look_again(fleet)
        return fleet
    status = added_up([EMPTY_STATUS, *(each["status"] for each in sets)])
    status.pop("shutdownReplicas", None)
    key = (fleet["metadata"]["namespace"], name(fleet))
    new_allocations = store.allocations[key] * (2 if planted("counts-allocations-twice") else 1)
    status["allocations"] = fleet.get("status", {}).get("allocations", 0) + new_allocations
    if planted("stale-fleet-status"):
        status["allocatedReplicas"] = 0
    fleet = store.report(fleet, status)
    del store.allocations[key]
    return fleet


def _too_young(fleet: Json) -> bool:
    return datetime.now(UTC) - datetime.fromisoformat(fleet["metadata"]["creationTimestamp"]) < timedelta(minutes=2)


def _in_use(server_set: Json) -> int:
    return int(server_set["status"]["allocatedReplicas"] + server_set["status"]["reservedReplicas"])


def _amount(limit: int | str, replicas: int) -> float:
    share = objects.percentage(limit)
    return int(limit) if share is None else replicas * share / 100
