import pytest
from history_builder import CUT, SETTLED, assert_verdict, awaited_after_each, case, deleted, gap, table, wait
from pod_builder import LONG, RUNNING, backing_off, exited, judged, listed, pod, restarted, server, system_pod

from agonize.checks.servers.losses import GameAlive, LostPodNoticed
from agonize.history.objects import DEVELOPMENT_ANNOTATION

READY, UNHEALTHY, POD = server("Ready"), server("Unhealthy"), pod()
LOST = (READY, POD, deleted(POD))
RELABELLED = server("Ready", labels={"map": "dust"})
LATER = (LONG, SETTLED)
NO_PORTS = [{"type": "PodScheduled", "status": "False", "message": "2 node(s) didn't have free ports"}]


def without_ports(gate, **options):
    return server("Starting"), pod("Pending", node="", gate=gate, conditions=NO_PORTS, **options)


WAITING, GIVEN_UP = without_ports(gate=True), server("Unhealthy", by="controller")


@table(
    case("nothing is lost", READY, POD, *LATER, verdict="not-checked"),
    case("noticed", *LOST, UNHEALTHY, *LATER, verdict="valid"),
    case("noticed before the Pod's watch says so", READY, POD, UNHEALTHY, deleted(POD), *LATER, verdict="valid"),
    case("noticed late", *LOST, wait(30), UNHEALTHY, SETTLED, verdict="valid"),
    case("noticed too late", *LOST, LONG, UNHEALTHY, SETTLED, verdict="invalid"),
    case("its labels change meanwhile", *LOST, wait(20), RELABELLED, wait(20), SETTLED, verdict="invalid"),
    case("it came and went in a gap", READY, gap("pod"), *LATER, verdict="invalid", says="no Pod"),
    case("never noticed", *LOST, *LATER, verdict="invalid", says="still Ready although its Pod is gone"),
    case("gone before its server is seen", POD, deleted(POD), READY, *LATER, verdict="invalid", says="is gone"),
    case("stranded in Starting", server("Starting"), POD, deleted(POD), *LATER, verdict="invalid"),
    case("failed", READY, pod("Failed"), *LATER, verdict="invalid", says="has failed"),
    case("succeeded", READY, pod("Succeeded"), *LATER, verdict="invalid", says="has succeeded"),
    case("succeeded and shut down", READY, pod("Succeeded"), server("Shutdown"), *LATER, verdict="valid"),
    case("a long grace period", READY, pod(deleting=True), *LATER, verdict="not-checked"),
    case("deleted with its server", server("Ready", deleting=True), POD, deleted(POD), *LATER, verdict="not-checked"),
    case("found without a Pod", listed(READY), *LATER, verdict="invalid", says="no Pod"),
    case(
        "a development server",
        listed(server("Ready", annotations={DEVELOPMENT_ANNOTATION: "10.0.0.1"})),
        *LATER,
        verdict="not-checked",
    ),
    case("no free ports, gate off", *without_ports(gate=False), *LATER, verdict="invalid", says="free ports"),
    case("given up, gate off", *without_ports(gate=False), GIVEN_UP, *LATER, verdict="valid"),
    case("no free ports, gate on", *WAITING, *LATER, verdict="not-checked"),
    case("deleted by a tired user", *LOST, LONG, server("Ready", deleting=True), SETTLED, verdict="invalid"),
    case("reported once", *LOST, *LATER, server("Ready", deleting=True), verdict="invalid"),
    case("too soon", *LOST, wait(30), SETTLED, verdict="unknown", says="has had only"),
    case("Agones was restarting", *LOST, system_pod(), *LATER, verdict="unknown", says="has had only"),
    case("lost in a gap", READY, POD, gap("pod"), *LATER, verdict="invalid"),
    case("in an open gap", *LOST, gap("gameserver", READY, finished=False), *LATER, verdict="unknown", says="gap"),
    case("cut short", *LOST, LONG, CUT, verdict="unknown", says="cut short"),
)
def test_lost_pod_noticed(steps, verdict, says):
    assert_verdict(LostPodNoticed, steps, verdict, says)


def test_a_loss_is_awaited_until_it_is_noticed():
    assert list(map(len, awaited_after_each(LostPodNoticed, *LOST, UNHEALTHY))) == [0, 0, 1, 0]


@pytest.mark.parametrize(
    ("steps", "verdict"),
    [
        ((*LOST, SETTLED), "not-checked"),
        ((*LOST, CUT), "not-checked"),
        ((*LOST, *LATER), "invalid"),
        ((*without_ports(gate=False), *LATER), "not-checked"),
    ],
)
def test_an_observer_has_no_doubt_about_what_is_under_way(steps, verdict):
    assert judged(LostPodNoticed, *steps, observed=True).verdict == verdict


def test_a_server_is_not_judged_without_the_watch_on_pods():
    assert judged(LostPodNoticed, listed(READY), *LATER, without=["pod"]).verdict == "not-checked"


def ready_in(container):
    return server("Allocated", annotations={"agones.dev/ready-container-id": container})


def with_health(**health):
    return server("Allocated", spec={"health": health})


CRASHED = pod(game=exited(1))
KEPT_UP = pod(game=exited(1), helper=RUNNING)
HELPER_BACK = pod(game=exited(1), helper=restarted(1))
OWN_PROBE = {"template": {"spec": {"containers": [{"name": "game", "livenessProbe": {}}]}}}


@table(
    case("alive", READY, POD, *LATER, verdict="not-checked"),
    case("noticed", READY, CRASHED, UNHEALTHY, *LATER, verdict="valid"),
    case("never noticed", READY, CRASHED, *LATER, verdict="invalid", says="exited with code 1"),
    case("a failed Pod is left to its own check", READY, CRASHED, pod("Failed"), *LATER, verdict="valid"),
    case("restarted by Always", READY, pod(game=restarted(1), policy="Always"), *LATER, verdict="not-checked"),
    case("about to be restarted", READY, pod(game=exited(1), policy="OnFailure"), *LATER, verdict="not-checked"),
    case("a clean exit under OnFailure", READY, pod(game=exited(0), policy="OnFailure"), *LATER, verdict="invalid"),
    case("a clean exit beside a helper", READY, pod(game=exited(0), helper=RUNNING), *LATER, verdict="invalid"),
    case(
        "a clean exit beside a helper that may restart",
        READY,
        pod(game=exited(0), helper=RUNNING, policy="OnFailure"),
        *LATER,
        verdict="not-checked",
    ),
    case("a crash before Ready", server("Scheduled"), KEPT_UP, *LATER, verdict="invalid", says="still Scheduled"),
    case("a crash before Ready, noticed", server("Scheduled"), KEPT_UP, UNHEALTHY, *LATER, verdict="valid"),
    case("slow health checks", with_health(periodSeconds=60), KEPT_UP, *LATER, verdict="not-checked"),
    case("which have had their time", with_health(periodSeconds=60), KEPT_UP, wait(280), SETTLED, verdict="invalid"),
    case("the helper keeps crashing", READY, KEPT_UP, wait(20), HELPER_BACK, wait(20), SETTLED, verdict="invalid"),
    case("only the helper crashes", READY, pod(helper=exited(1)), *LATER, verdict="not-checked"),
    case("the Pod is being deleted", READY, pod(game=exited(1), deleting=True), *LATER, verdict="not-checked"),
    case("gate off, before Ready", server("Scheduled"), pod(game=exited(1), gate=False), *LATER, verdict="valid"),
    case("gate off, a clean exit", READY, pod(game=exited(0), gate=False), *LATER, verdict="invalid"),
    case("gate off, backing off", READY, pod(game=backing_off(1), gate=False), *LATER, verdict="invalid"),
    case(
        "gate off, restarted after Ready",
        ready_in("life-0"),
        pod(game=restarted(1), gate=False),
        *LATER,
        verdict="invalid",
        says="restarted after",
    ),
    case(
        "gate off, restarted before Ready",
        ready_in("life-1"),
        pod(game=restarted(1), gate=False),
        *LATER,
        verdict="not-checked",
    ),
    case("too soon", READY, CRASHED, SETTLED, verdict="unknown", says="has had only"),
    case("in an open gap", READY, CRASHED, gap("pod", CRASHED, finished=False), *LATER, verdict="unknown", says="gap"),
    case("cut short", READY, CRASHED, LONG, CUT, verdict="unknown", says="cut short"),
)
def test_game_alive(steps, verdict, says):
    assert_verdict(GameAlive, steps, verdict, says)


@pytest.mark.parametrize(
    ("steps", "known"),
    [
        pytest.param((with_health(disabled=True), KEPT_UP), True, id="health checks off"),
        pytest.param((with_health(), pod(game=exited(1, lived=2), helper=RUNNING)), True, id="never begun"),
        pytest.param((with_health(initialDelaySeconds=90, periodSeconds=60), KEPT_UP), True, id="slow, never begun"),
        pytest.param((server("Allocated", spec=OWN_PROBE), KEPT_UP), True, id="a probe of its own"),
        pytest.param((with_health(), pod(game=exited(1, lived=11), helper=RUNNING)), False, id="just begun"),
        pytest.param((with_health(), KEPT_UP), False, id="health checks on"),
        pytest.param((with_health(disabled=True), CRASHED), False, id="no helper"),
        pytest.param((with_health(disabled=True), pod(game=exited(1), helper=RUNNING, gate=False)), False, id="off"),
    ],
)
def test_the_known_fault_is_named_only_by_its_marks(steps, known):
    [violation] = judged(GameAlive, *steps, *LATER).violations

    assert violation.known_fault == ("dead-game-stays-allocated" if known else None)


@pytest.mark.parametrize(
    ("state", "code", "fault"),
    [
        ("Scheduled", 1, "early-crash-unnoticed"),
        ("Scheduled", 0, "clean-exit-unnoticed"),
        ("Allocated", 0, "clean-exit-unnoticed"),
    ],
)
def test_each_unnoticed_exit_is_named_for_the_fault_that_a_release_fixed(state, code, fault):
    unchecked = server(state, spec={"health": {"disabled": True}})

    [violation] = judged(GameAlive, unchecked, pod(game=exited(code), helper=RUNNING), *LATER).violations

    assert violation.known_fault == fault


@pytest.mark.parametrize(("lived", "fault"), [(3, "clean-exit-unnoticed"), (11, None)])
def test_a_clean_exit_with_health_checks_on_is_known_only_before_the_first_probe(lived, fault):
    steps = server("Scheduled"), pod(game=exited(0, lived=lived), helper=RUNNING)

    assert [each.known_fault for each in judged(GameAlive, *steps, *LATER).violations] == [fault]
