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


def called(method, path, **fields):
    return event("sdk", server=SERVER, method=method, path=path, start=0, end=1, status=200, **fields)


WHOLE = {
    "object_meta": {"resource_version": "9", "labels": {"agones.dev/fleet": "f", "agones.dev/sdk-map": "dust"}},
    "spec": {"health": {"disabled": False}},
    "status": {
        "state": "Ready",
        "address": "10.0.0.1",
        "counters": {"rooms": {"count": "1", "capacity": "4"}},
        "lists": {"guests": {"capacity": "2", "values": ["ann"]}},
    },
}
SHORTLY = 'Ready at version 9; counter rooms 1 of 4; list guests ["ann"]; label agones.dev/sdk-map=dust'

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
    'Operation 7 asks to allocate a server in demo with {"scheduling": "Packed"}': invoked(
        "allocate", SERVER, scheduling="Packed", metadata={"annotations": {"agonize.dev/operation": "7"}}
    ),
    'Operation 7 asks to have the game of GameServer demo/abc call PATCH /c {"countDiff": 1}': invoked(
        "game", SERVER, do="sdk", method="PATCH", path="/c", body={"countDiff": 1}
    ),
    "Operation 7 asks to have the game of GameServer demo/abc make 5 calls at once: GET /c; GET /c; 1; and 2 more": (
        invoked("game", SERVER, do="calls", at_once=True, calls=[*[{"method": "GET", "path": "/c"}] * 2, 1, 2, 3])
    ),
    'Operation 7 succeeded: status 200, {"count": "1"}; status 500, out of range; refused': event(
        "complete",
        operation="7",
        outcome="ok",
        result={
            "results": [
                {"status": 200, "reply": {"count": "1"}},
                {"status": 500, "reply": {"code": 2, "message": "out of range", "details": []}},
                {"status": 0, "error": "refused"},
            ]
        },
    ),
    'The game of GameServer demo/abc called PATCH /c {"countDiff": 1}: status 200, {"count": "999"}': called(
        "PATCH", "/c", body={"countDiff": 1}, reply={"count": "999"}
    ),
    f"The game of GameServer demo/abc called GET /gameserver: status 200, {SHORTLY}": called(
        "GET", "/gameserver", reply=WHOLE
    ),
    f"The game of GameServer demo/abc called GET /watch/gameserver: status 200, {SHORTLY}": called(
        "GET", "/watch/gameserver", reply={"result": WHOLE}
    ),
    "The game of GameServer demo/abc called GET /odd: status 200, no state; counter a 0 of 0": called(
        "GET", "/odd", reply={"object_meta": [], "status": {"counters": {"a": 1}, "lists": "none"}}
    ),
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
    "The player of operation 7, on GameServer demo/abc, was not served: its server was full": event(
        "player", operation="7", server=SERVER, served=False, reason="its server was full"
    ),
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


def server(metadata=None, **status):
    return seen("gameserver", metadata=metadata, writer="controller", status={"state": "Ready"} | status)


def rooms(count, capacity=5):
    return {"rooms": {"count": count, "capacity": capacity}}


def guests(*values):
    return {"guests": {"capacity": 99, "values": values}}


def pod(phase, **game):
    return seen("pod", status={"phase": phase, "containerStatuses": [{"name": "game", **game}]})


CROWD = [f"guest-{number}" for number in range(30)]
CHANGES = {
    "": (server(), server()),
    "state Ready -> Allocated; counter rooms 0 -> 1; label map set to dust; annotation agones.dev/x set to 1": (
        server(counters=rooms(0)),
        server({"labels": {"map": "dust"}, "annotations": {"agones.dev/x": "1"}}, state="Allocated", counters=rooms(1)),
    ),
    "counter rooms 5 -> 3; counter rooms capacity 5 -> 3": (server(counters=rooms(5)), server(counters=rooms(3, 3))),
    "list guests [ann] -> []": (server(lists=guests("ann")), server(lists=guests())),
    "list guests gained [zoe] and lost [guest-29] (30 -> 30 values)": (
        server(lists=guests(*CROWD)),
        server(lists=guests(*CROWD[:-1], "zoe")),
    ),
    "label open true -> unset": (server({"labels": {"open": "true"}}), server()),
    "reservedUntil set to soon; address 10.0.0.1 -> 10.0.0.2; ports [game:1] -> [game:2]": (
        server(address="10.0.0.1", ports=[{"name": "game", "port": 1}]),
        server(address="10.0.0.2", ports=[{"name": "game", "port": 2}], reservedUntil="soon"),
    ),
    "allocation 1 -> 2": tuple(
        server({"annotations": {"agonize.dev/operation": each, "agones.dev/last-allocated": each}}) for each in "12"
    ),
    "; ".join(f"label {key} set to 1" for key in "abcdef") + "; and 2 more": (
        server(),
        server({"labels": dict.fromkeys("abcdefgh", "1")}),
    ),
    "spec.replicas 3 -> 0; status.readyReplicas 0 -> 2; spec.strategy.type Recreate -> RollingUpdate": (
        seen("fleet", spec={"replicas": 3, "strategy": {"type": "Recreate"}}),
        seen("fleet", spec={"strategy": {"type": "RollingUpdate"}}, status={"readyReplicas": 2}),
    ),
    "status.ableToScale true -> false; status.lastScaleTime set to now": (
        seen("fleetautoscaler", status={"ableToScale": True}),
        seen("fleetautoscaler", status={"lastScaleTime": "now", "ableToScale": False}),
    ),
    "phase Running -> Failed; container game running -> exited with 3; container game restarts set to 1": (
        pod("Running", state={"running": {}}),
        pod("Failed", state={"terminated": {"exitCode": 3}}, restartCount=1),
    ),
}


@pytest.mark.parametrize("words", CHANGES)
def test_a_version_says_what_it_changed_and_the_telling_fields_first(words):
    before, after = CHANGES[words]

    assert describe(after, before).partition(")")[2].removeprefix(": ") == words


def test_a_version_with_none_before_it_says_what_it_holds():
    first = server({"labels": {"map": "dust", "agones.dev/fleet": "f"}}, counters=rooms(1))

    assert describe(first).endswith("): counter rooms 1; counter rooms capacity 5; label map dust")


def test_the_writer_of_the_state_is_not_named_for_a_version_that_keeps_it():
    assert "written by" not in describe(server({"labels": {"map": "dust"}}), server())
    assert "written by controller" in describe(server(), server(state="RequestReady"))


def test_a_long_error_is_shortened():
    line = describe(event("complete", operation="7", outcome="failed", error="x" * 5000))

    assert len(line) < 200
    assert line.endswith("...")
