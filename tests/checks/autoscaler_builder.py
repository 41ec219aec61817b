"""Autoscalers, their Fleets and the stub's answers, for histories written with `history_builder`."""

import itertools
from datetime import UTC, datetime

import msgspec
from history_builder import CUT, NAMESPACE, SETTLED, case, complete, history, invoke, server, wait

from agonize.checks.judge import Judge, judge
from agonize.history.events import WebhookAnswered
from agonize.history.kubectl import PrintedHeader
from agonize.model.autoscaling.stub import STUB_LABEL

STARTED = datetime(2026, 3, 4, 12, tzinfo=UTC).timestamp()  # a Wednesday
AT_REST = (wait(40), SETTLED)
LATER = (wait(20), SETTLED)  # too late for any watch, and too soon for rest
OBSERVED = {"type": "observed"}  # `agonize watch` made the history
SAVED = {"type": "saved"}  # it is saved kubectl output
STUB = invoke("stub", "create", "Pod", "stub", request={"metadata": {"labels": {STUB_LABEL: "true"}}})
HASH = "ab" * 32

_STATES = {"R": "Ready", "A": "Allocated", "V": "Reserved", "S": "Starting", "X": "Shutdown"}
_uids = itertools.count()


def release(version):
    return {"type": "release", "version": version}


def row(name, *steps, verdict, says="", fault=None, notice=None):
    """Like `case`. `fault` is the known fault that the violation names, and `notice` part of the one notice."""
    return case(name, *steps, verdict=verdict, says={"text": says, "fault": fault, "notice": notice})


def events(*steps):
    plain = [step for step in steps if step["type"] not in ("observed", "saved", "release")]
    listed = [{"type": "synced", "watch": watch} for watch in ("fleetautoscaler", "system-pod")]
    header, *rest = history(*listed, *plain, *([CUT] if SAVED in steps else []))
    if SAVED in steps:
        return [PrintedHeader(1, "saved", 0, observed=True), *(msgspec.structs.replace(each, time=0) for each in rest)]
    header.started, header.observed = STARTED, OBSERVED in steps
    header.system = next((step for step in steps if step["type"] == "release"), {})
    for answer in (each for each in rest if isinstance(each, WebhookAnswered)):
        answer.start, answer.end = STARTED + answer.time + answer.start, STARTED + answer.time + answer.end
    return [header, *rest]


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


def running(check, *steps):
    """A judge that has seen these steps, and no end."""
    judging = Judge([check])
    for event in events(*steps, CUT):
        judging.observe(event)
    return judging


def moment(seconds):
    """So long after the history's start."""
    return datetime.fromtimestamp(STARTED + seconds, UTC).isoformat()


def _seen(watch, name, spec, status, **metadata):
    metadata = {"name": name, "namespace": NAMESPACE, "uid": f"uid-{name}"} | metadata
    return {"type": watch, "object": {"metadata": metadata, "spec": spec, "status": status}}


def status_of(states):
    """A letter for each server: Ready, Allocated, reserVed or Starting."""
    counts = {"readyReplicas": "R", "allocatedReplicas": "A", "reservedReplicas": "V"}
    return {"replicas": len(states)} | {name: states.count(letter) for name, letter in counts.items()}


def fleet(replicas, states="", *, name="fleet", spec=None, metadata=None, **status):
    return _seen("fleet", name, {"replicas": replicas} | (spec or {}), status_of(states) | status, **metadata or {})


def holder(name, state, count=0, capacity=10, *, group="counters", **more):
    held = {"count": count} if group == "counters" else {"values": [str(each) for each in range(count)]}
    return server(_STATES[state], name, **{group: {"rooms": {"capacity": capacity, **held}}}, **more)


def policy(kind, settings):
    return {"type": kind, kind.lower(): settings}


def buffer(size=2, least=2, most=5):
    return policy("Buffer", {"bufferSize": size, "minReplicas": least, "maxReplicas": most})


def webhook(path):
    return policy("Webhook", {"service": {"name": "stub", "namespace": NAMESPACE, "path": path}})


def autoscaler(policy, desired=None, current=0, *, name="scaler", period=1, of="fleet", created=0, **status):
    """With no `desired` and no other status, it has none yet."""
    spec = {"fleetName": of, "policy": policy, "sync": {"fixedInterval": {"seconds": period}}}
    working = {} if desired is None else {"ableToScale": True, "desiredReplicas": desired, "currentReplicas": current}
    return _seen("fleetautoscaler", name, spec, working | status, creationTimestamp=moment(created))


def unable(policy, **more):
    return autoscaler(policy, 0, ableToScale=False, **more)


def answer(path, replicas=None, *, states="", code=200, late=0.0, **request):
    """With no `replicas` it declines to scale. It was given `late` seconds before it is recorded."""
    request = {"uid": str(next(_uids)), "name": "fleet", "namespace": NAMESPACE, "status": status_of(states)} | request
    reply = {"response": {"scale": replicas is not None, "replicas": 7 if replicas is None else replicas}}
    return _from_the_stub(path, code, late) | {"request": {"request": request}, "reply": reply}


def download(code=200):
    return _from_the_stub("/module.wasm", code, 0) | {"reply": {"sha256": HASH} if code == 200 else {}}


def _from_the_stub(path, code, late):
    stub = {"kind": "Pod", "namespace": NAMESPACE, "name": "stub"}
    return {"type": "webhook", "stub": stub, "path": path, "start": -late, "end": -late, "status": code}


def repeated(make, times, apart=1.0):
    return [step for _ in range(times) for step in (wait(apart - 0.1), make())]


def scale(replicas, *, answered=False):
    request = invoke("scale", "patch", "Fleet", "fleet", "uid-fleet", {"patch": {"spec": {"replicas": replicas}}})
    return [request, complete("scale")] if answered else request


def edit(name="scaler"):
    return invoke("edit", "patch", "FleetAutoscaler", name, f"uid-{name}", {"patch": {"spec": {}}})


def controller(restarts=0):
    status = {"containerStatuses": [{"name": "main", "restartCount": restarts, "state": {"running": {}}}]}
    return _seen("system-pod", "controller", {}, status, labels={"agones.dev/role": "controller"}) | {
        "change": "modified"
    }
