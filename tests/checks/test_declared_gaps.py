"""A gap that comes with a declared outage of the API server leaves a test conclusive."""

import pytest
from fault_steps import node, outage, under
from history_builder import CUT, SETTLED, allocate, gap, granted, pod, server, wait
from pod_builder import judged
from sdk_steps import set_label

from agonize.checks.allocation.stored import AllocationStored, SelectorMatched
from agonize.checks.fleets.spared import AllocatedSpared
from agonize.checks.sdk.stored import SdkWritesStored
from agonize.checks.servers.lifecycle import AddressFixed, LegalTransitions
from agonize.checks.servers.ports import UniqueHostPorts

READY, ALLOCATION = server("Ready"), (allocate("1"), granted("1"))
PORT_CHANGES_HANDS = (pod("Running", ports=[7001]),), gap("pod", pod("Running", "b", ports=[7001]))
HIDDEN = {
    AddressFixed: ((READY,), gap("gameserver", server("Ready", address="10.0.0.2"))),
    AllocatedSpared: ((server("Allocated"),), gap("gameserver")),
    AllocationStored: ((READY, *ALLOCATION), gap("gameserver")),
    SelectorMatched: ((READY, *ALLOCATION), gap("gameserver", server("Allocated", op="1"))),
    SdkWritesStored: ((READY, *set_label("map", "dust")), gap("gameserver", server("Reserved"))),
    UniqueHostPorts: PORT_CHANGES_HANDS,
}
each_doubt = pytest.mark.parametrize("check", HIDDEN, ids=lambda check: check.name)


@each_doubt
def test_what_it_hides_is_a_notice(check):
    before, the_gap = HIDDEN[check]

    for fault in (outage(the_gap), (*outage(), wait(5), the_gap)):
        judgement = judged(check, *before, *fault, SETTLED)

        assert judgement.violations == judgement.doubts == []
        [notice] = judgement.notices
        assert "outage of the API server" in notice


@each_doubt
@pytest.mark.parametrize(
    "around",
    [
        pytest.param(lambda the_gap: (the_gap, *outage(), SETTLED), id="before the fault"),
        pytest.param(lambda the_gap: (*outage(), wait(15), the_gap, SETTLED), id="long after it"),
        pytest.param(lambda the_gap: (*under("pause", node("node-2"), the_gap), SETTLED), id="another fault"),
        pytest.param(lambda the_gap: (gap("fleet"), *outage(the_gap), SETTLED), id="a further gap"),
        pytest.param(lambda the_gap: (*outage(the_gap, gap("fleet", finished=False)), SETTLED), id="no new list"),
        pytest.param(lambda the_gap: (*outage(the_gap), SETTLED, CUT), id="cut short"),
    ],
)
def test_any_other_blind_spot_leaves_the_doubt(check, around):
    before, the_gap = HIDDEN[check]

    assert judged(check, *before, *around(the_gap)).verdict == "unknown"


def test_an_unreachable_state_is_still_a_violation():
    assert judged(LegalTransitions, server("Unhealthy"), *outage(gap("gameserver", READY))).verdict == "invalid"


def test_the_history_of_the_run_knows_the_outage_too():
    before, the_gap = PORT_CHANGES_HANDS

    assert judged(UniqueHostPorts, *before, *outage(the_gap), namespace="").verdict == "valid"
