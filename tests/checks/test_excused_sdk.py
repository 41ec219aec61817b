"""What a fault excuses in the checks of the SDK."""

import pytest
from fault_steps import begun, component, game, healed, landed, node, outage, sidecar, under
from history_builder import SETTLED, assert_verdict, awaited_after_each, case, sdk_call, server, table, wait
from sdk_steps import AT_REST, call, faults_named, judgement_of, rooms, set_label, sidecar_restarted, update_rooms

from agonize.checks.sdk.conserved import CountersConserved
from agonize.checks.sdk.reads import SdkReadsOwnWrites
from agonize.checks.sdk.stored import SdkWritesStored

READY, LABEL, UP = server("Ready"), set_label("map", "dust"), update_rooms(countDiff=1)
LABELLED = server("Ready", labels={"agones.dev/sdk-map": "dust"})
KILL = under("kill", sidecar())


def at(count):
    return server("Ready", **rooms(count))


def reads(count):
    return call("GET", "/v1beta1/counters/rooms", reply={"count": count, "capacity": 5})


@table(
    case("its sidecar is killed", READY, *LABEL, *KILL, *AT_REST, verdict="valid"),
    case("its node is killed", READY, *LABEL, *under("kill", node()), *AT_REST, verdict="valid"),
    case("another sidecar", READY, *LABEL, *under("kill", sidecar("b")), *AT_REST, verdict="invalid"),
    case("another node", READY, *LABEL, *under("kill", node("node-2")), *AT_REST, verdict="invalid"),
    case("only its game", READY, *LABEL, *under("kill", game()), *AT_REST, verdict="invalid"),
    case("asked of the next sidecar", READY, *KILL, *LABEL, *AT_REST, verdict="invalid"),
    case("a pause loses nothing", READY, *LABEL, *under("pause", sidecar()), *AT_REST, verdict="invalid"),
    case("but holds it up", READY, *LABEL, *under("pause", sidecar(), wait(40)), SETTLED, verdict="unknown"),
    case("as does the API server", READY, *LABEL, *outage(wait(40)), SETTLED, verdict="unknown", says="only 0 s"),
    case(
        "but not the controller",
        *(READY, *LABEL, *under("pause", component("controller"), wait(40)), SETTLED),
        verdict="invalid",
    ),
)
def test_a_sidecar_owes_what_no_fault_took_from_it(steps, verdict, says):
    assert_verdict(SdkWritesStored, steps, verdict, says)


def test_a_lost_write_is_not_awaited():
    *_, before, after = awaited_after_each(SdkWritesStored, READY, *LABEL, *KILL[:2])

    assert (len(before), after) == (1, [])


@pytest.mark.parametrize(
    ("check", "steps", "lost"),
    [
        (SdkWritesStored, (READY, *LABEL, *set_label("mode", "duel"), *KILL, sidecar_restarted()), 2),
        (SdkWritesStored, (READY, *LABEL, KILL[0], sidecar_restarted(), *KILL[1:]), 1),
        (SdkWritesStored, (READY, LABEL[0], *KILL, LABEL[1]), 1),
        (SdkWritesStored, (READY, *LABEL, *KILL, *LABEL, LABELLED), 1),
        (SdkWritesStored, (server("Scheduled"), *KILL, sdk_call("/ready")), 1),
        (SdkWritesStored, (READY, *LABEL, *KILL, LABELLED), 0),
        (SdkWritesStored, (READY, LABEL[0], *KILL), 0),
        (SdkWritesStored, (READY, *LABEL, sidecar_restarted()), 0),
        (CountersConserved, (at(0), *UP, *UP, *UP, *KILL), 3),
        (CountersConserved, (at(0), *UP, *UP, *UP, *KILL, at(1), sidecar_restarted(), *UP, at(2)), 2),
        (CountersConserved, (at(0), *UP, *KILL, at(1)), 0),
    ],
)
def test_the_writes_that_a_kill_lost_are_counted(check, steps, lost):
    judgement = judgement_of(check, *steps, *AT_REST)

    assert judgement.violations == judgement.doubts == []
    assert [notice.split()[1] for notice in judgement.notices] == ([str(lost)] if lost else [])


@pytest.mark.parametrize(
    ("check", "twice"), [(CountersConserved, (*UP, at(1), at(2))), (SdkReadsOwnWrites, (*UP, at(1), *reads(2)))]
)
def test_a_count_that_is_added_twice_stays_a_violation(check, twice):
    def named(*steps):
        return faults_named(check, at(0), *steps)

    assert named(*under("lose-replies", sidecar(), *twice)) == named(*outage(*twice)) == ["lost-reply-repeats-count"]
    assert named(*under("lose-replies", sidecar("b"), *twice)) == [None]
    assert named(*under("lose-replies", sidecar()), wait(15), *twice) == [None]
    assert named(*twice, *under("lose-replies", sidecar())) == [None]


@table(
    case("after a kill", at(0), *UP, begun("kill", sidecar()), *reads(0), landed(), healed(), verdict="valid"),
    case("before it", at(0), *UP, *reads(0), *KILL, sidecar_restarted(), verdict="invalid"),
    case("cut off", at(1), *under("partition", sidecar(), wait(40), *reads(0)), verdict="not-checked"),
    case("another is", at(1), *under("partition", sidecar("b"), wait(40), *reads(0)), verdict="invalid"),
    case("long healed", at(1), *under("partition", sidecar()), wait(60), *reads(0), verdict="invalid"),
)
def test_a_fault_excuses_a_wrong_read(steps, verdict, says):
    assert_verdict(SdkReadsOwnWrites, steps, verdict, says)
