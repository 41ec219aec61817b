"""Each step of these histories takes a tenth of a second."""

import pod_builder
import pytest
from history_builder import (
    NAMESPACE,
    allocate,
    complete,
    delete,
    deleted,
    gap,
    granted,
    history,
    patch_state,
    tell_game,
    wait,
)
from pod_builder import RUNNING, backing_off, exited, restarted, server, system_pod

from agonize.measure.figures import as_measurements
from agonize.measure.recovery import RecoveryMeter

A = {"kind": "Pod", "name": "a", "uid": "pod-a", "server": "uid-a"}
CONTROLLER = {"kind": "Pod", "name": "controller", "uid": "pod-controller"}
NODE = {"kind": "Node", "name": "node-1"}
API_SERVER = {"kind": "APIServer"}
READY = RUNNING | {"ready": True}


def pod(*, lasting=True, **options):
    """Its init container is a sidecar if it is `lasting`."""
    step = pod_builder.pod(**options)
    for each in step["object"]["spec"]["initContainers"] if lasting else ():
        each["restartPolicy"] = "Always"
    return step


def ready(status):
    return [{"type": "Ready", "status": status}]


def begin(victim=A, fault="f"):
    return {"type": "fault", "fault": fault, "name": "x", "action": "kill", "via": "native", "victims": [victim]}


def heal(fault="f", *, undone=0, healed=True):
    return {"type": "fault-healed", "fault": fault, "healed": healed, "undone": undone}


def heard(answers, name="a"):
    target = {"kind": "GameServer", "namespace": NAMESPACE, "name": name, "uid": f"uid-{name}"}
    return {"type": "match", "server": target, "answers": answers}


def measured(*steps, missed=()):
    """The figures of each fault. Every fault lands but those `missed`."""
    faults = [step["fault"] for step in steps if step["type"] == "fault"]
    landings = [{"type": "fault-landed", "fault": each, "landed": each not in missed, "proof": ""} for each in faults]
    meter = RecoveryMeter()
    for event in history(*steps, *landings):
        meter.observe(event)
    assert meter.figures() == meter.figures()
    return {
        fault.fault: {name: round(value, 3) for name, value in figures.items()} for fault, figures in meter.figures()
    }


def each(figure, *steps, **options):
    return {fault: figures.get(figure) for fault, figures in measured(*steps, **options).items()}


def table(cases):
    return pytest.mark.parametrize(("steps", "expected"), [(row[:-1], row[-1]) for row in cases.values()], ids=cases)


def test_a_harmless_fault_and_one_that_missed():
    found = measured(begin(), wait(2), heal(undone=1.2), begin(fault="g"), heal("g"), missed=["g"])
    zeros = ("failed_requests", "unknown_requests", "refused_requests", "matches_lost", "orphaned", "silence")
    assert found == {"f": {"recover": 1} | dict.fromkeys(zeros, 0)}
    assert as_measurements("kill", found["f"] | {"detect": 1})


IDLE = (server("Ready"), pod())
PLAYING = (server("Allocated", op="first"), pod())
SHUT_DOWN = tell_game(do="sdk", method="POST", path="/shutdown")


@table(
    {
        "ended": (*IDLE, begin(), pod(), wait(2), pod(sidecar=exited(137)), server("Unhealthy"), 2.2),
        "restarted": (*IDLE, begin(), pod(sidecar=restarted(137)), 0.1),
        "backing off": (*IDLE, begin(), pod(game=backing_off(137)), 0.1),
        "an old restart": (*IDLE, pod(game=restarted(1)), begin(), pod(game=restarted(1)), None),
        "the restart after an old end": (*IDLE, pod(game=exited(1)), begin(), pod(game=restarted(1)), None),
        "restarted again": (*IDLE, pod(game=restarted(1)), begin(), pod(game=restarted(1, 2)), 0.1),
        "a container not ready": (*IDLE, pod(game=READY), begin(), pod(), 0.1),
        "not ready": (*IDLE, pod(conditions=ready("True")), begin(NODE), pod(conditions=ready("False")), 0.1),
        "not ready yet": (*IDLE, begin(NODE), pod(conditions=ready("False")), None),
        "an init container done": (*IDLE, begin(NODE), pod(sidecar=exited(0), lasting=False), None),
        "terminating": (*IDLE, begin(), pod(deleting=True), 0.1),
        "gone": (*IDLE, begin(), deleted(pod()), 0.1),
        "Unhealthy": (*IDLE, begin(), server("Unhealthy"), 0.1),
        "Unhealthy on the node": (*IDLE, begin(NODE), server("Unhealthy"), 0.1),
        "Unhealthy already": (server("Unhealthy"), begin(NODE), server("Unhealthy"), None),
        "another server": (*IDLE, begin(CONTROLLER), deleted(pod()), server("Unhealthy"), None),
        "another node": (*IDLE, begin(NODE | {"name": "node-2"}), deleted(pod()), server("Unhealthy"), None),
        "scaled down": (*IDLE, begin(NODE), server("Shutdown"), pod(deleting=True), None),
        "told to end": (*PLAYING, begin(NODE), SHUT_DOWN, pod(game=exited(0)), None),
        "a component": (system_pod(), begin(CONTROLLER), system_pod(restarted(137)), 0.1),
        "the API server": (begin(API_SERVER), wait(1), gap("pod"), gap("gameserver"), None),
        "a gap with another cause": (begin(), gap("fleet"), None),
        "too late": (*IDLE, begin(), heal(), server("Unhealthy"), None),
    }
)
def test_detect(steps, expected):
    assert each("detect", *steps) == {"f": expected}


def request(sent, answered, state):
    operation = f"load-{sent}"
    outcome = {"Allocated": "ok", "Unknown": "unknown"}.get(state, "failed")
    times = {"sent": sent, "answered": answered}
    return allocate(operation) | {"due": sent}, complete(operation, outcome, state=state) | times


@table(
    {
        "before": ((8, 9.9, "Unsent"), (1, 0, 0, 0)),
        "under way at the start": ((8, 10.1, "Unsent"), (1, 1, 0, 0)),
        "each answer": (
            *((11 + n, 17, state) for n, state in enumerate(["Allocated", "Contention", "UnAllocated", "Invalid"])),
            (16, 17, "Unknown"),
            (1, 1, 1, 1),
        ),
        "given up on later": ((19.9, 29, "Unknown"), (21, 22, "Allocated"), (10, 0, 1, 0)),
        "a slow success": ((19, 29, "Allocated"), (19.5, 29, "UnAllocated"), (1, 0, 0, 1)),
        "a run": ((21, 22, "Unsent"), (23, 24, "Unknown"), (25, 26, "Allocated"), (27, 28, "Unsent"), (5, 1, 1, 0)),
        "a refusal ends it": ((21, 22, "UnAllocated"), (23, 24, "Unsent"), (1, 0, 0, 0)),
        "a success sent in the fault does not": ((19, 21, "Allocated"), (23, 24, "Unsent"), (5, 1, 0, 0)),
        "a failure answered last": ((22, 23, "Allocated"), (21, 29, "Unknown"), (10, 0, 1, 0)),
        "a success answered last": ((22, 23, "Unsent"), (21, 29, "Allocated"), (1, 0, 0, 0)),
    }
)
def test_requests_about_a_fault_from_10_to_20_that_was_undone_at_19(steps, expected):
    asks, answers = zip(*(request(*row) for row in steps), strict=True)
    fault = wait(9.9 - len(asks) / 10), begin(), wait(9.9), heal(undone=19)
    found = measured(*asks, *fault, wait(10), *answers)["f"]
    names = ("recover", "failed_requests", "unknown_requests", "refused_requests")
    assert tuple(found[name] for name in names) == expected


def test_a_request_outside_a_load_is_timed_by_its_events():
    steps = allocate("1"), complete("1", "unknown"), allocate("2"), begin(), complete("2", "unknown"), heal()
    assert each("unknown_requests", *steps) == {"f": 1}


def test_other_operations_are_no_requests():
    assert each("failed_requests", begin(), SHUT_DOWN, complete("game", "failed"), heal()) == {"f": 0}


def test_a_request_counts_for_every_fault_that_it_overlaps_and_a_new_fault_ends_a_run():
    steps = begin(), heal(), begin(fault="g"), begin(fault="h"), allocate("1"), complete("1", "failed")
    assert each("failed_requests", *steps, heal("g"), heal("h")) == {"f": 0, "g": 1, "h": 1}


@table({"given up": (heal(healed=False), None), "never": (None,), "not negative": (heal(undone=5), 0)})
def test_recover(steps, expected):
    assert each("recover", begin(), *steps) == {"f": expected}


@table(
    {
        "Unhealthy": (server("Unhealthy", op="first"), 1),
        "the game ended": (pod(game=exited(137)), 1),
        "the game restarted": (pod(game=restarted(137)), 1),
        "the sidecar restarted": (pod(sidecar=restarted(137)), 0),
        "the Pod deleted": (pod(deleting=True), server("Shutdown"), 1),
        "vanished in a gap": (gap("gameserver"), gap("pod"), 1),
        "silent for good": (heard(False), 1),
        "silent for a while": (heard(False), heard(True), 0),
        "silent and no longer Allocated": (heard(False), server("Shutdown"), 0),
        "once": (heard(False), pod(game=exited(137)), deleted(pod()), server("Unhealthy"), 1),
        "after the healing": (heal(), wait(30), server("Unhealthy"), 1),
        "Ready by then": (tell_game(do="sdk", path="/ready"), server("Ready"), server("Unhealthy"), 0),
        "returned to Ready unasked": (server("RequestReady"), 1),
        "allocated during it": (server("Allocated", name="b"), heal(), server("Unhealthy", name="b"), 1),
        "allocated after it": (heal(), server("Allocated", name="b"), server("Unhealthy", name="b"), 0),
        "shut down": (SHUT_DOWN, complete("game"), heard(False), pod(game=exited(0)), 0),
        "told to exit": (tell_game(do="exit", code=1), server("Unhealthy"), 0),
        "told something else": (tell_game(do="sdk", path="/health"), server("Unhealthy"), 1),
        "told too late": (pod(game=exited(137)), SHUT_DOWN, 1),
        "told when dead": (SHUT_DOWN, server("Unhealthy"), complete("game", "unknown"), 1),
        "told when silent": (heard(False), SHUT_DOWN, complete("game", "unknown"), 1),
        "told with no sidecar": (SHUT_DOWN, complete("game", status=0, error="refused"), server("Unhealthy"), 1),
        "the next match": (tell_game(do="sdk", path="/ready"), server("Allocated", op="next"), server("Unhealthy"), 1),
        "played to its end": (patch_state("Shutdown"), deleted(pod()), 0),
        "deleted": (delete("GameServer", "a"), deleted(pod()), 0),
        "a namesake deleted": (delete("GameServer", "a", "uid-old"), deleted(pod()), 1),
        "not deleted after all": (delete("GameServer", "a"), complete("delete", "failed"), deleted(pod()), 1),
        "its Fleet deleted": (delete("Fleet", "fleet"), deleted(pod()), 0),
        "another Fleet deleted": (delete("Fleet", "other"), deleted(pod()), 1),
        "its set deleted": (delete("GameServerSet", "set"), deleted(pod()), 0),
        "its Pod deleted as the fault": (delete("Pod", "a"), deleted(pod()), 1),
        "its Pod deleted by the test": (heal(), delete("Pod", "a"), deleted(pod()), 0),
    }
)
def test_matches_lost(steps, expected):
    assert each("matches_lost", *PLAYING, begin(), *steps) == {"f": expected}


def test_players_who_are_sent_to_a_killed_node_are_counted():
    asks = [step for name in "abc" for step in (allocate(name), granted(name, name))]
    servers = server("Ready"), server("Ready", name="b"), server("Ready", name="c", nodeName="node-2")

    assert each("sent_to_dead", *servers, begin(NODE), *asks) == {"f": 2}


def test_a_match_lost_before_the_fault_is_not_its_doing():
    assert each("matches_lost", *PLAYING, pod(game=exited(1)), begin(), server("Unhealthy")) == {"f": 0}


@pytest.mark.parametrize(
    ("first", "second", "missed", "expected"),
    [
        (A, CONTROLLER, "", {"f": 1, "g": 0}),
        (NODE, CONTROLLER, "", {"f": 1, "g": 0}),
        (A, NODE, "", {"f": 0, "g": 1}),
        (API_SERVER, CONTROLLER, "", {"f": 0, "g": 1}),
        (CONTROLLER, A, "g", {"f": 1}),
    ],
)
def test_which_fault_lost_a_match(first, second, missed, expected):
    steps = *PLAYING, begin(first), heal(), begin(second, "g"), heal("g"), server("Unhealthy")
    assert each("matches_lost", *steps, missed=[missed]) == expected


QUIET = (heard(False), wait(2.9), heard(True))


@table(
    {
        "the longest": (begin(), *QUIET, heard(False), heard(True), 3),
        "outlasts the fault": (begin(), heard(False), heal(), wait(1), heard(True), 1.2),
        "began before": (heard(False), begin(), heard(True), 0),
        "began after": (begin(), heal(), *QUIET, 0),
        "ended well": (begin(), *QUIET, SHUT_DOWN, server("Shutdown"), 3),
        "lost": (begin(), *QUIET, pod(game=restarted(137)), 0),
        "lost to a later fault": (begin(), *QUIET, heal(), begin(fault="g"), server("Unhealthy"), 3),
    }
)
def test_silence(steps, expected):
    assert each("silence", *PLAYING, *steps)["f"] == expected


WRITE = server("Allocated", op="1")
OTHER_WRITE = server("Allocated", name="b", op="1")


@table(
    {
        "told": (begin(), allocate("1"), WRITE, granted("1"), 0),
        "told first": (begin(), allocate("1"), granted("1"), WRITE, 0),
        "written first": (begin(), allocate("1"), WRITE, complete("1", "unknown"), WRITE, 1),
        "written late": (begin(), allocate("1"), complete("1", "unknown"), heal(), wait(60), WRITE, WRITE, 1),
        "never written": (begin(), allocate("1"), complete("1", "unknown"), 0),
        "refused": (begin(), allocate("1"), WRITE, OTHER_WRITE, complete("1", "failed", state="UnAllocated"), 2),
        "told another": (begin(), allocate("1"), OTHER_WRITE, WRITE, granted("1"), 1),
        "told another first": (begin(), allocate("1"), WRITE, granted("1"), OTHER_WRITE, 1),
        "found by a list": (begin(), allocate("1"), complete("1", "unknown"), gap("gameserver", WRITE), 1),
        "asked before": (allocate("1"), complete("1", "unknown"), begin(), WRITE, 0),
        "asked after": (begin(), heal(), allocate("1"), complete("1", "unknown"), WRITE, 0),
    }
)
def test_orphaned(steps, expected):
    assert each("orphaned", *steps) == {"f": expected}
