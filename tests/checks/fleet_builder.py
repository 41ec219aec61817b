"""Fleets, sets and autoscalers with their specs, for histories written with `history_builder`."""

from collections import Counter

import msgspec
from history_builder import CUT, NAMESPACE, SETTLED, case, gates, history, invoke, server, wait

from agonize.checks.judge import Judge, judge

AT_REST = (wait(40), SETTLED)
OBSERVED = {"type": "observed"}  # `agonize watch` made the history
SAVED = {"type": "saved"}  # it is saved kubectl output
KEEPS_SURGE = gates(RollingUpdateSurge=True)
SIMULATED = {"type": "simulated"}
SERVERS = "count/gameservers.agones.dev"
RECREATE = {"type": "Recreate"}
_FURTHER_WATCHES = ("fleetautoscaler", "system-pod")


def quota(hard, **options):
    return invoke("quota", "create", "ResourceQuota", "few", request={"spec": {"hard": hard}}, **options)


QUOTA = quota({SERVERS: 2})


def change_quota(hard):
    return invoke("change", "patch", "ResourceQuota", "few", request={"patch": {"spec": {"hard": hard}}})


def release(version):
    return {"type": "release", "version": version}


def row(name, *steps, verdict, says="", fault=None, notice=None):
    """Like `case`. `fault` is the known fault that the violation names, and `notice` part of the one notice."""
    return case(name, *steps, verdict=verdict, says={"text": says, "fault": fault, "notice": notice})


def events(*steps):
    plain = [step for step in steps if step["type"] not in ("observed", "saved", "simulated", "release")]
    listed = [{"type": "synced", "watch": watch} for watch in _FURTHER_WATCHES]
    header, *rest = history(*listed, *plain, *([CUT] if SAVED in steps else []))
    header.observed = OBSERVED in steps or SAVED in steps
    header.simulated = SIMULATED in steps
    header.system = next((step for step in steps if step["type"] == "release"), {})
    return [header, *(msgspec.structs.replace(event, time=0.0) if SAVED in steps else event for event in rest)]


def assert_judged(check, steps, verdict, says):
    judgement = judge(events(*steps), [check])
    assert judgement.verdict == verdict, judgement
    assert not any("crashed" in doubt for doubt in judgement.doubts), judgement
    assert [says["notice"] in notice for notice in judgement.notices] == ([True] if says["notice"] else [])
    if verdict == "invalid":
        [violation] = judgement.violations
        assert says["text"] in violation.message
        assert violation.object in violation.message
        assert violation.known_fault == says["fault"]
        assert 2 <= len(violation.evidence) <= 4
    elif verdict == "unknown":
        [doubt] = judgement.doubts
        assert says["text"] in doubt


def awaited(check, *steps):
    running = Judge([check])
    for event in events(*steps, CUT):
        running.observe(event)
    return running.awaited()


def _seen(watch, name, spec, status, **metadata):
    metadata = {"name": name, "namespace": NAMESPACE, "uid": f"uid-{name}"} | metadata
    return {"type": watch, "object": {"metadata": metadata, "spec": spec, "status": status}}


def _status(states):
    """A letter for each server: Ready, Allocated, reserVed or Starting."""
    counts = Counter(states)
    return {
        "replicas": len(states),
        "readyReplicas": counts["R"],
        "allocatedReplicas": counts["A"],
        "reservedReplicas": counts["V"],
    }


def _template(image, container, **spec):
    return {"spec": {"template": {"spec": {"containers": [{"image": image} | container]}}} | spec}


def rolling(surge, unavailable):
    return {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}


def fleet(replicas, states="", *, image="old", generation=1, strategy=None, holds=None, spec=None, **status):
    container = {"args": [], "resources": {"limits": {"cpu": 0.5}}}
    template = _template(image, container, **(holds or {}))
    spec = {"replicas": replicas, "strategy": strategy or rolling("25%", "25%"), "template": template} | (spec or {})
    return _seen("fleet", "fleet", spec, _status(states) | status, generation=generation)


def server_set(name, replicas, states="", *, overflow=None, in_fleet=True, image=None, spec=None, **status):
    """Its name is the default image in its template, which is spelled as Agones copies it."""
    template = _template(image or name, {"resources": {"limits": {"cpu": "500m"}}}, health={})
    spec = {"replicas": replicas, "template": template, "allocationOverflow": overflow} | (spec or {})
    owners = [{"kind": "Fleet", "name": "fleet", "uid": "uid-fleet"}] if in_fleet else []
    return _seen("gameserverset", name, spec, _status(states) | status, ownerReferences=owners)


def servers(owner, states):
    names = {"R": "Ready", "A": "Allocated", "V": "Reserved", "S": "Starting", "U": "Unhealthy", "E": "Error"}
    return [server(names[state], f"{owner}-{index}", owner=owner) for index, state in enumerate(states)]


def family(name, replicas, states=""):
    """A set whose status is right, and its servers."""
    return [*servers(name, states), server_set(name, replicas, states)]


def autoscaler(kind, settings, desired=None, *, name="scaler", period=1, **status):
    """With no `desired` and no other status, it has none yet."""
    policy = {"type": kind, kind.lower(): settings}
    spec = {"fleetName": "fleet", "policy": policy, "sync": {"fixedInterval": {"seconds": period}}}
    working = {} if desired is None else {"ableToScale": True, "desiredReplicas": desired}
    return _seen("fleetautoscaler", name, spec, working | status)


def scale(replicas):
    return invoke("scale", "patch", "Fleet", "fleet", "uid-fleet", {"patch": {"spec": {"replicas": replicas}}})


def tallied(check, *steps):
    return judge(events(*steps), [check]).tallies[check.name]


def controller(restarts=0, *, name="controller", change="modified", state="running"):
    status = {"containerStatuses": [{"name": "main", "restartCount": restarts, "state": {state: {}}}]}
    return _seen("system-pod", name, {}, status, labels={"agones.dev/role": "controller"}) | {"change": change}


def fleet_deletes(name):
    step = _seen("event", "note", {}, {})
    subject = {"kind": "Fleet", "name": "fleet", "uid": "uid-fleet"}
    step["object"] |= {"involvedObject": subject, "reason": "DeletingGameServerSet", "message": f"Deleting {name}"}
    return step
