import pytest
from history_builder import CUT, allocate, assert_verdict, case, complete, deleted, gap, granted, server, table
from sdk_steps import judgement_of

from agonize.checks.allocation.acknowledged import AllocationAcknowledged

ASK, WRITE, EXTRA = allocate("1"), server("Allocated", op="1"), server("Allocated", "b", op="1")
REFUSAL = complete("1", "failed", state="UnAllocated")


@table(
    case("told", ASK, WRITE, granted("1"), verdict="valid"),
    case("told after its deletion", ASK, WRITE, deleted(WRITE), granted("1"), verdict="valid"),
    case(
        "the game allocates it again", ASK, WRITE, granted("1"), server("Allocated", op="1", stamp="2"), verdict="valid"
    ),
    case("refused", ASK, REFUSAL, verdict="valid"),
    case("written, then refused", ASK, WRITE, REFUSAL, verdict="invalid", says="was refused"),
    case("refused, then written", ASK, REFUSAL, WRITE, server("Shutdown", op="1"), verdict="invalid"),
    case("an extra server first", ASK, EXTRA, WRITE, granted("1"), verdict="invalid", says="answered with a"),
    case("an extra server last", ASK, WRITE, granted("1"), EXTRA, verdict="invalid", says="demo/b"),
    case("found after a gap", ASK, REFUSAL, gap("gameserver", WRITE), verdict="invalid"),
    case("cut short while open", ASK, WRITE, CUT, verdict="not-checked"),
    case("no operations", WRITE, verdict="not-checked"),
)
def test_allocation_acknowledged(steps, verdict, says):
    assert_verdict(AllocationAcknowledged, steps, verdict, says)


@pytest.mark.parametrize("steps", [[WRITE], [WRITE, complete("1", "unknown")], [complete("1", "unknown"), WRITE]])
def test_an_allocation_with_no_clear_answer_is_only_noticed(steps):
    judgement = judgement_of(AllocationAcknowledged, ASK, *steps)

    assert judgement.violations == judgement.doubts == []
    [notice] = judgement.notices
    assert "demo/a by 1" in notice
