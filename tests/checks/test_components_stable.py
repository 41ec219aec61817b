import pytest
from fleet_builder import autoscaler, fleet, server_set
from history_builder import CUT, NAMESPACE, assert_verdict, case, deleted, gap, invoke, table, wait
from pod_builder import RUNNING, backing_off, exited, judged, listed, pod, restarted, server, system_pod

from agonize.checks.servers.stability import ComponentsStable

UP, READY = system_pod(), server("Ready")
EVICTION = [{"type": "DisruptionTarget", "status": "True"}]
TARGET = {"kind": "Pod", "namespace": NAMESPACE, "name": "controller", "uid": "pod-controller"}
PANIC = {"type": "panic", "pod": TARGET, "line": "panic: nil map"}


@table(
    case("no Pods", READY, verdict="not-checked"),
    case("steady", UP, UP, verdict="valid"),
    case("a crash", UP, system_pod(exited(2)), verdict="invalid", says="exited with code 2"),
    case("a clean exit and a restart", UP, system_pod(restarted(0)), verdict="invalid", says="code 0"),
    case("a crash loop", UP, system_pod(backing_off(2)), system_pod(restarted(2, times=2)), verdict="invalid"),
    case("restarted long ago", listed(system_pod(restarted(2))), system_pod(restarted(2)), verdict="valid"),
    case("found between two lives", listed(system_pod(backing_off(2))), system_pod(restarted(2)), verdict="valid"),
    case("restarted again", listed(system_pod(restarted(2))), system_pod(restarted(2, times=2)), verdict="invalid"),
    case("being deleted", UP, system_pod(exited(137), deleting=True), verdict="valid"),
    case("deleted at once", UP, deleted(system_pod(exited(137))), verdict="valid"),
    case("evicted", UP, system_pod(exited(137), conditions=EVICTION), verdict="valid"),
    case("a hook", system_pod(owner="Job"), system_pod(exited(0), owner="Job"), verdict="not-checked"),
    case("restarted in a gap", UP, gap("system-pod", system_pod(restarted(2))), verdict="invalid"),
    case("a panic", UP, PANIC, verdict="invalid", says="nil map"),
    case("a panic and its crash", UP, PANIC, system_pod(restarted(2)), CUT, verdict="invalid", says="nil map"),
    case("a sidecar crashes", READY, pod(), pod(sidecar=restarted(2)), verdict="invalid", says="sidecar"),
    case("a sidecar fails its probe", READY, pod(), pod(sidecar=restarted(0)), verdict="invalid"),
    case("with no watch on servers", pod(), pod(sidecar=exited(2)), verdict="invalid"),
    case("only the game crashes", READY, pod(), pod(game=restarted(1)), verdict="valid"),
    case("stopped after its game", READY, pod(), pod(game=exited(1), sidecar=exited(1)), verdict="valid"),
    case("its server is shut down", server("Shutdown"), pod(), pod(sidecar=exited(2)), verdict="valid"),
    case("its Pod is evicted", READY, pod(), pod("Failed", sidecar=exited(137)), verdict="valid"),
    case("gate off, a clean exit", READY, pod(gate=False), pod(gate=False, sidecar=restarted(0)), verdict="valid"),
    case("gate off, a crash", READY, pod(gate=False), pod(gate=False, sidecar=restarted(2)), verdict="invalid"),
)
def test_components_stable(steps, verdict, says):
    assert_verdict(ComponentsStable, steps, verdict, says)


def test_an_observers_watch_on_all_pods_hides_no_crash():
    crashed = system_pod(restarted(2))

    assert judged(ComponentsStable, UP, crashed | {"type": "pod"}, crashed, observed=True).verdict == "invalid"


def test_a_rolling_replacement_of_agones_raises_no_alarm():
    def successor(status, **options):
        return system_pod(status, metadata={"name": "successor", "uid": "successor"}, **options)

    judgement = judged(
        ComponentsStable,
        listed(UP),
        successor({"state": {"waiting": {"reason": "ContainerCreating"}}}, phase="Pending"),
        successor(RUNNING),
        system_pod(deleting=True),
        system_pod(exited(2), deleting=True, phase="Failed"),
        deleted(system_pod(exited(2), deleting=True, phase="Failed")),
        PANIC,
    )

    assert judgement.verdict == "valid"
    [notice] = judgement.notices
    assert "while it was being stopped" in notice


@pytest.mark.parametrize(
    ("version", "policy", "role", "code", "fault"),
    [
        ("1.58.0", "Webhook", "controller", 2, "webhook-crashes-controller"),
        ("1.59.0", "Webhook", "controller", 2, None),
        ("1.58.0", "Buffer", "controller", 2, None),
        ("1.58.0", "Webhook", "extensions", 2, None),
        ("1.58.0", "Webhook", "controller", 137, None),
    ],
)
def test_a_crash_on_a_webhook_is_named_only_by_its_marks(version, policy, role, code, fault):
    lives = [system_pod(each, metadata={"labels": {"agones.dev/role": role}}) for each in (RUNNING, exited(code))]

    judgement = judged(ComponentsStable, autoscaler(policy, {"any": 1}), *lives, system={"version": version})

    assert [each.known_fault for each in judgement.violations] == [fault]


def answered(reply):
    return {"type": "webhook", "stub": TARGET, "path": "/", "start": 0, "end": 0, "status": 200, "reply": reply}


WEBHOOK = autoscaler("Webhook", {"any": 1})
CRASH = [system_pod(each, metadata={"labels": {"agones.dev/role": "controller"}}) for each in (RUNNING, exited(2))]


@pytest.mark.parametrize(
    ("steps", "known"),
    [
        pytest.param((WEBHOOK, answered({"response": {}}), *CRASH, answered({})), True, id="an empty answer"),
        pytest.param((WEBHOOK, answered({"response": {}}), *CRASH), False, id="only whole answers"),
        pytest.param((WEBHOOK, CRASH[0], PANIC | {"line": "panic: nil pointer dereference"}), True, id="its panic"),
        pytest.param((WEBHOOK, *CRASH, PANIC), False, id="another panic"),
        pytest.param((WEBHOOK, deleted(WEBHOOK), *CRASH), False, id="the autoscaler is gone"),
    ],
)
def test_a_crash_is_not_put_down_to_a_webhook_that_cannot_have_caused_it(steps, known):
    [violation] = judged(ComponentsStable, *steps, system={"version": "1.58.0"}).violations

    assert (violation.known_fault is not None) == known


def test_a_pod_that_has_recovered_is_judged_again():
    crashes = UP, system_pod(restarted(2)), wait(700), system_pod(restarted(2, times=2))

    assert len(judged(ComponentsStable, *crashes).violations) == 2


MARKS = {"labels": {"old": "yes"}}
MATCH, OVER = (server(state, owner="old") for state in ("Allocated", "Shutdown"))
OVERFLOWING, FITTING = (server_set("old", replicas, "A", overflow=MARKS) for replicas in (0, 1))
OUT_OF_RANGE = PANIC | {"line": "panic: runtime error: slice bounds out of range [:1] with capacity 0"}
KILLED = system_pod(exited(137), metadata={"labels": {"agones.dev/role": "controller"}})
EXTENSIONS = [system_pod(each, metadata={"labels": {"agones.dev/role": "extensions"}}) for each in (RUNNING, exited(2))]


@pytest.mark.parametrize(
    ("steps", "known"),
    [
        pytest.param((OVERFLOWING, MATCH, OVER, *CRASH), True, id="a match ends"),
        pytest.param((OVERFLOWING, MATCH, deleted(MATCH), *CRASH), True, id="a match is deleted"),
        pytest.param((OVERFLOWING, MATCH, deleted(OVERFLOWING), deleted(MATCH), *CRASH), True, id="with its set"),
        pytest.param((OVERFLOWING, MATCH, OVER, CRASH[0], OUT_OF_RANGE), True, id="its panic"),
        pytest.param((FITTING, MATCH, OVER, OVERFLOWING, *CRASH), True, id="the set shrinks afterwards"),
        pytest.param((FITTING, MATCH, OVER, wait(20), OVERFLOWING, *CRASH), False, id="long afterwards"),
        pytest.param((OVERFLOWING, MATCH, CRASH[0], OUT_OF_RANGE, OVER), True, id="the watch shows the end late"),
        pytest.param((OVERFLOWING, MATCH, CRASH[0], OUT_OF_RANGE, wait(5), OVER), False, id="it ends after the crash"),
        pytest.param((OVERFLOWING, MATCH, OVER, CRASH[0], PANIC), False, id="another panic"),
        pytest.param((OVERFLOWING, MATCH, OVER, *CRASH, PANIC), False, id="another panic, read late"),
        pytest.param((OVERFLOWING, MATCH, OVER, CRASH[0], OUT_OF_RANGE, PANIC), False, id="another panic follows"),
        pytest.param((OVERFLOWING, MATCH, OVER, CRASH[0], KILLED), False, id="no panic"),
        pytest.param((OVERFLOWING, MATCH, OVER, *EXTENSIONS), False, id="another program"),
        pytest.param((OVERFLOWING, MATCH, MATCH, *CRASH), False, id="no match ends"),
        pytest.param((OVERFLOWING, MATCH, OVER, wait(20), *CRASH), False, id="much later"),
        pytest.param((OVERFLOWING, MATCH, OVER, wait(20), CRASH[0], OUT_OF_RANGE), False, id="a much later panic"),
        pytest.param((FITTING, MATCH, OVER, *CRASH), False, id="no excess"),
        pytest.param((server_set("old", 0, "A"), MATCH, OVER, *CRASH), False, id="no marks"),
    ],
)
def test_a_crash_on_overflow_is_named_only_by_its_marks(steps, known):
    [violation] = judged(ComponentsStable, *steps).violations

    assert violation.known_fault == ("overflow-crashes-controller" if known else None)


NO_ENTRY = PANIC | {"line": "panic: runtime error: index out of range [1] with length 1 [recovered, repanicked]"}


@pytest.mark.parametrize(
    ("entries", "ending", "known"),
    [
        ([], CRASH[1], True),
        (["Buffer", "Schedule"], NO_ENTRY, False),
        ([], NO_ENTRY, True),
        ([], PANIC, False),
        ([], KILLED, False),
    ],
)
def test_a_crash_on_a_chain_is_named_only_if_it_is_empty(entries, ending, known):
    chain = autoscaler("Chain", [{"type": each} for each in entries])

    [violation] = judged(ComponentsStable, chain, CRASH[0], ending).violations

    assert violation.known_fault == ("empty-chain-crashes-controller" if known else None)


@pytest.mark.parametrize(("seconds", "known"), [(0, True), (20, False)])
@pytest.mark.parametrize("action", ["create", "patch"])
def test_an_empty_chain_that_was_just_asked_for_counts_though_the_watch_does_not_show_it(action, seconds, known):
    body = {"spec": {"policy": {"type": "Chain", "chain": []}}}
    asked = invoke("1", action, "FleetAutoscaler", "scaler", "", {"patch": body} if action == "patch" else body)

    [violation] = judged(ComponentsStable, CRASH[0], asked, wait(seconds), NO_ENTRY).violations

    assert violation.known_fault == ("empty-chain-crashes-controller" if known else None)


NIL = PANIC | {"line": "http: panic serving 10.0.0.1:1: runtime error: nil pointer dereference"}


@pytest.mark.parametrize(
    ("strategy", "ending", "known"),
    [
        ({"type": "RollingUpdate"}, [NIL], True),
        ({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1}}, [NIL], True),
        ({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1, "maxUnavailable": 1}}, [NIL], False),
        ({"type": "Recreate"}, [NIL], False),
        ({"type": "RollingUpdate", "rollingUpdate": None}, [NIL], True),
        ("Recreate", [NIL], False),
        ({"type": "RollingUpdate"}, [wait(20), NIL], False),
        ({"type": "RollingUpdate"}, [PANIC], False),
    ],
)
def test_a_panic_of_the_webhook_is_named_only_after_an_edit_to_a_bare_rolling_update(strategy, ending, known):
    edit = invoke("1", "patch", "Fleet", "fleet", "uid-fleet", {"patch": {"spec": {"strategy": strategy}}})
    steps = fleet(1, strategy={"type": "Recreate"}), EXTENSIONS[0], edit, *ending

    [violation] = judged(ComponentsStable, *steps).violations

    assert violation.known_fault == ("strategy-edit-panics-webhook" if known else None)
