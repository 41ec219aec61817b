"""What a fault excuses in the checks of the SDK."""

import pytest
from fault_steps import component, game, node, outage, sidecar, under
from history_builder import SETTLED, assert_verdict, awaited_after_each, case, server, table, wait
from sdk_steps import AT_REST, judgement_of, rooms, set_label, sidecar_restarted, update_rooms

from agonize.checks.sdk.stored import SdkWritesStored

READY, LABEL = server("Ready"), set_label("map", "dust")
ONE, TWO, THREE = (update_rooms(count, countDiff=1) for count in (1, 2, 3))
LABELLED = server("Ready", labels={"agones.dev/sdk-map": "dust"})
KILL = under("kill", sidecar())


def at(count):
    return server("Ready", **rooms(count))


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
    *_, before, _, after = awaited_after_each(SdkWritesStored, READY, *LABEL, *KILL[:2])

    assert (len(before), after) == (1, [])


@pytest.mark.parametrize(
    ("steps", "lost"),
    [
        ((READY, *LABEL, *set_label("mode", "duel"), *KILL, sidecar_restarted()), 2),
        ((READY, *LABEL, KILL[0], sidecar_restarted(), *KILL[1:]), 1),
        ((READY, LABEL[0], *KILL, LABEL[1]), 1),
        ((READY, *LABEL, *KILL, LABELLED), 0),
        ((READY, LABEL[0], *KILL), 0),
        ((READY, *LABEL, sidecar_restarted()), 0),
        ((at(0), *ONE, *TWO, *THREE, *KILL), 3),
        ((at(0), *ONE, *TWO, *THREE, *KILL, at(1), sidecar_restarted(), *TWO, at(2)), 2),
        ((at(0), *ONE, *KILL, at(1)), 0),
    ],
)
def test_the_writes_that_a_kill_lost_are_counted(steps, lost):
    judgement = judgement_of(SdkWritesStored, *steps, *AT_REST)

    assert judgement.violations == judgement.doubts == []
    assert [notice.split()[1] for notice in judgement.notices] == ([str(lost)] if lost else [])
