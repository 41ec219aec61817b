from typing import get_args

import msgspec
import pytest

from agonize.history.describe import describe
from agonize.history.events import AnyEvent, Broken, Panicked, Target

METADATA = {"name": "abc", "namespace": "demo", "uid": "u", "resourceVersion": "812"}
SERVER = {"kind": "GameServer", "namespace": "demo", "name": "abc"}


def event(tag, **fields):
    return msgspec.convert({"type": tag, **fields}, AnyEvent)


def seen(tag, change="modified", metadata=None, writer="", **fields):
    return event(tag, change=change, writer=writer, object={"metadata": METADATA | (metadata or {}), **fields})


def invoked(action, target, **request):
    return event("invoke", operation="7", action=action, target=target, request=request)


LINES = {
    "Pod ns/a logged: panic: nil map": Panicked(Target("Pod", "ns", "a"), "panic: nil map"),
    "The watch on /pods died": Broken("The watch on /pods died"),
    "GameServer demo/abc is Allocated (version 812, written by extensions)": seen(
        "gameserver", writer="extensions", status={"state": "Allocated"}
    ),
    "GameServer demo/abc is Ready and being deleted (version 812, found by listing)": seen(
        "gameserver", "listed", {"deletionTimestamp": "now"}, status={"state": "Ready"}
    ),
    "GameServer demo/abc is deleted (version 812, last allocated by 7)": seen(
        "gameserver", "deleted", {"annotations": {"agonize.dev/operation": "7"}}
    ),
    "Fleet demo/abc disappeared during a gap in the watch": seen("fleet", "vanished"),
    "GameServerSet demo/abc reports 2 of 3 replicas: 1 Ready, 0 Reserved, 0 Allocated (version 812)": seen(
        "gameserverset", spec={"replicas": 3}, status={"replicas": 2, "readyReplicas": 1}
    ),
    "FleetAutoscaler demo/abc wants 4 replicas (version 812)": seen("fleetautoscaler", status={"desiredReplicas": 4}),
    "Pod demo/abc is Running on n1 (version 812)": seen("pod", spec={"nodeName": "n1"}, status={"phase": "Running"}),
    "Pod demo/abc is Pending (version 812)": seen("system-pod"),
    "Warning event Failed on Pod demo/p: no image": seen(
        "event",
        type="Warning",
        reason="Failed",
        message="no\nimage",
        involvedObject={"kind": "Pod", "name": "p"},
    ),
    "The history of test_x begins": event("history", format=1, name="test_x", started=0),
    "The pod watch lost versions: 410 Gone": event("gap", watch="pod", reason="410 Gone"),
    "The pod watch has listed everything": event("synced", watch="pod"),
    "Operation 7 asks to allocate a server in demo": invoked("allocate", SERVER),
    "Operation 7 asks to create a Fleet in demo": invoked("create", {"kind": "Fleet", "namespace": "demo"}),
    "Operation 7 asks to delete Namespace demo": invoked(
        "delete", {"kind": "Namespace", "namespace": "demo", "name": "demo"}
    ),
    'Operation 7 asks to patch GameServer demo/abc with {"a": 1}': invoked("patch", SERVER, patch={"a": 1}),
    'Operation 7 asks to have the game of GameServer demo/abc do {"do": "exit"}': invoked("game", SERVER, do="exit"),
    "Operation 7 succeeded: allocated abc": event(
        "complete", operation="7", outcome="ok", result={"gameServerName": "abc"}
    ),
    "Operation 7 failed: UnAllocated": event(
        "complete", operation="7", outcome="failed", result={"state": "UnAllocated"}
    ),
    "Operation 7 may or may not have happened: timed out": event(
        "complete", operation="7", outcome="unknown", error="timed out"
    ),
    "The game of GameServer demo/abc called POST /ready: no reply": event(
        "sdk", server=SERVER, method="POST", path="/ready", start=0, end=1
    ),
    "The SDK log of GameServer demo/abc breaks off": event("sdk-log-end", server=SERVER, whole=False),
    "The test stopped acting and waited 1.5 s for things to settle": event("settled", waited=1.5),
    "Fault f1 begins: drain (native), aimed at Node n1, the game in Pod demo/abc": event(
        "fault",
        fault="f1",
        name="drain",
        action="drain",
        via="native",
        victims=[{"kind": "Node", "name": "n1"}, {"kind": "Pod", "namespace": "demo", "name": "abc", "role": "game"}],
    ),
    "Fault f1 landed: it exited": event("fault-landed", fault="f1", landed=True, proof="it exited"),
    "Fault f1 did not land: it runs on": event("fault-landed", fault="f1", landed=False, proof="it runs on"),
    "Fault f1 is healed": event("fault-healed", fault="f1", healed=True, undone=1),
    "Fault f1 was not healed: no node": event("fault-healed", fault="f1", healed=False, undone=1, error="no node"),
    "The game of GameServer demo/abc has stopped answering": event("match", server=SERVER, answers=False),
    "The fleet watch is connected again": event("reconnected", watch="fleet"),
    "The controller reported 0 metrics": event("metrics", role="controller", asked=0, samples=[]),
    'The webhook at /hold answered 200: {"scale": false}': event(
        "webhook", stub=SERVER, path="/hold", start=0, end=0, status=200, reply={"response": {"scale": False}}
    ),
    "The history ends": event("end"),
}


@pytest.mark.parametrize("line", LINES)
def test_an_event_reads_as_one_line(line):
    assert describe(LINES[line]) == line


def test_every_type_of_event_has_an_example():
    assert {type(example) for example in LINES.values()} == set(get_args(AnyEvent))


def test_a_long_error_is_shortened():
    line = describe(event("complete", operation="7", outcome="failed", error="x" * 5000))

    assert len(line) < 200
    assert line.endswith("...")
