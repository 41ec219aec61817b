"""No miss: one wrong fact in a legal history is caught by the check that answers for it."""

import pytest
import wrong_allocations
import wrong_autoscalers
import wrong_fleets
import wrong_sdk
import wrong_servers
from corruptions import CORRUPTIONS
from legal_histories import EFFORT, complaints, judged

from agonize.checks.catalog import CHECKS

AREAS = wrong_servers, wrong_allocations, wrong_fleets, wrong_autoscalers, wrong_sdk  # they fill CORRUPTIONS
SEEDS = range(3 * EFFORT)
# A fault that did not land is no fault of Agones's.
VERDICTS = {"faults-landed": "unknown"}


def test_every_check_has_a_corruption():
    assert {each.check for each in CORRUPTIONS} == {check.name for check in CHECKS}


@pytest.mark.parametrize("corruption", CORRUPTIONS, ids=lambda each: each.name)
def test_a_corruption_is_caught(corruption):
    for seed in SEEDS:
        judgement = judged(corruption.corrupted(seed))

        assert judgement.checks[corruption.check] == VERDICTS.get(corruption.check, "invalid"), f"seed {seed}"


@pytest.mark.parametrize(
    "corruption", {each.story: each for each in CORRUPTIONS}.values(), ids=lambda each: each.story.__name__
)
def test_what_is_corrupted_was_valid(corruption):
    for seed in SEEDS:
        judgement = judged(corruption.legal(seed))

        assert (complaints(judgement), judgement.verdict) == ([], "valid"), f"seed {seed}"
