"""What a fault excuses in components-stable."""

import pytest
from fault_steps import API_SERVER, begun, component, component_pod, game, node, outage, sidecar, under
from history_builder import NAMESPACE, assert_verdict, case, table, wait
from pod_builder import RUNNING, exited, judged, pod, restarted, server

from agonize.checks.servers.stability import ComponentsStable

CONTROLLER, EXTENSIONS = component("controller"), component("extensions")
UP = (component_pod("controller"), component_pod("extensions"), server("Ready"), pod(), pod(name="b"))
PANIC = {"type": "panic", "pod": {"kind": "Pod", "namespace": NAMESPACE, "uid": "pod-controller"}, "line": "panic: x"}
OUT_OF_MEMORY = {"state": {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}}


def ends(role, code, times=1):
    return component_pod(role, restarted(code, times))


def fails_to_start(role, code=1):
    return component_pod(role, exited(code, lived=1))


KILLED, KILLED_AGAIN = ends("controller", 137), ends("controller", 137, times=2)


def excused(name, *steps):
    return case(name, *UP, *steps, verdict="valid")


def blamed(name, *steps):
    return case(name, *UP, *steps, verdict="invalid")


@table(
    excused("its victim", *under("kill", CONTROLLER, component_pod("controller", exited(137)), KILLED)),
    excused("seen a little late", *under("kill", CONTROLLER), wait(5), KILLED),
    excused("a sidecar", *under("kill", sidecar(), pod(sidecar=restarted(137)))),
    excused("twice", *under("kill", CONTROLLER, KILLED), *under("kill", CONTROLLER, KILLED_AGAIN, fault="f2")),
    excused("twice, seen at once", *under("kill", CONTROLLER), *under("kill", CONTROLLER, KILLED_AGAIN, fault="f2")),
    blamed("a second end", *under("kill", CONTROLLER, KILLED, KILLED_AGAIN)),
    blamed("two ends seen at once", *under("kill", CONTROLLER, KILLED_AGAIN)),
    blamed("a crash instead", *under("kill", CONTROLLER, ends("controller", 2))),
    blamed("out of memory instead", *under("kill", CONTROLLER, component_pod("controller", OUT_OF_MEMORY))),
    blamed("a panic", *under("kill", CONTROLLER, PANIC, KILLED)),
    blamed("another Pod", *under("kill", EXTENSIONS, KILLED)),
    blamed("another sidecar", *under("kill", sidecar("b"), pod(sidecar=restarted(137)))),
    blamed("another container", *under("kill", game(), pod(sidecar=restarted(137)))),
    blamed("before", KILLED, *under("kill", CONTROLLER)),
    blamed("long after", *under("kill", CONTROLLER), wait(15), KILLED),
    blamed("a user's own fault", *under("unplug", CONTROLLER, KILLED)),
)
def test_a_kill_excuses_one_end(steps, verdict, says):
    assert_verdict(ComponentsStable, steps, verdict, says)


@table(
    excused("a paused one fails its probe", *under("pause", EXTENSIONS, ends("extensions", 137))),
    excused("and takes its time to stop", *under("pause", EXTENSIONS), wait(20), ends("extensions", 0)),
    blamed("but not for ever", *under("pause", EXTENSIONS), wait(45), ends("extensions", 0)),
    blamed("nor before", ends("extensions", 0), *under("pause", EXTENSIONS)),
    excused("a starved sidecar", *under("stress", game(), pod(sidecar=restarted(0)))),
    excused("a slow one", *under("delay", sidecar(), pod(sidecar=restarted(0)))),
    blamed("the sidecar of a paused game", *under("pause", game(), pod(sidecar=restarted(0)))),
    blamed("a paused one crashes", *under("pause", CONTROLLER, ends("controller", 2))),
    blamed("or panics", *under("pause", CONTROLLER, PANIC)),
    excused("a leader is cut off", *under("partition", CONTROLLER, ends("controller", 0))),
    excused("or hears no reply", *under("lose-replies", CONTROLLER, ends("controller", 0))),
    blamed("another is cut off", *under("partition", EXTENSIONS, ends("controller", 0))),
    blamed("a lease lost long after", *under("partition", CONTROLLER), wait(15), ends("controller", 0)),
    blamed("extensions holds no lease", *under("partition", EXTENSIONS, ends("extensions", 0))),
    blamed("nor does a sidecar", *under("partition", sidecar(), pod(sidecar=restarted(1)))),
    excused("a start that is cut off", *under("partition", EXTENSIONS, fails_to_start("extensions"))),
    excused("no API server, no lease", *outage(ends("controller", 0))),
    excused("no API server, no start", *outage(fails_to_start("extensions"))),
    blamed("no API server, a crash at the start", *outage(fails_to_start("extensions", 2))),
    blamed("no API server, an old program fails", *outage(ends("extensions", 1))),
    excused("a killed node", *under("kill", node(), ends("extensions", 255), pod(sidecar=restarted(255)))),
    blamed("another node", *under("kill", node("node-2"), ends("extensions", 255))),
    blamed("a crash on a killed node", *under("kill", node(), ends("extensions", 2))),
    blamed("long after its boot", *under("kill", node()), wait(15), ends("extensions", 255)),
    excused("a paused node", *under("pause", node(), ends("controller", 0))),
    blamed("a drained node", *under("drain", node(), ends("controller", 0))),
)
def test_other_faults_excuse_the_ends_that_they_can_cause(steps, verdict, says):
    assert_verdict(ComponentsStable, steps, verdict, says)


@pytest.mark.parametrize(
    ("steps", "notices"),
    [
        (under("kill", CONTROLLER, KILLED), []),
        ((begun("kill", API_SERVER), ends("controller", 0)), ["exited with code 0 under fault f1 (my-kill)"]),
    ],
)
def test_an_end_that_was_not_the_aim_is_a_notice_even_in_the_history_of_the_run(steps, notices):
    judgement = judged(ComponentsStable, component_pod("controller", RUNNING), *steps, namespace="")

    assert judgement.verdict == "valid"
    assert [notice.partition("demo/controller ")[2] for notice in judgement.notices] == notices
