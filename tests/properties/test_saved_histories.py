"""Saved kubectl output gets one judgement, however its files are named, split, placed and given."""

from random import Random

import pytest
import wrong_servers
from corruptions import CORRUPTIONS
from hypothesis import given
from hypothesis import strategies as st
from legal_histories import EFFORT, examples, history_of, seeds, steps
from saved_output import at, judged_however_saved

SHOWN_BY_OBJECTS = (
    wrong_servers.a_sidecar_crashes,
    wrong_servers.a_pod_is_replaced,
    wrong_servers.a_server_goes_backwards,
    wrong_servers.a_second_pod_takes_a_port,
)


def stamped(lines):
    """With the time of each write, as managed fields have it."""
    return [line | {"written": at(int(line["time"]))} for line in lines]


@examples(8)
@given(st.lists(steps, min_size=5, max_size=15), seeds)
def test_a_legal_history_raises_no_alarm(tmp_path_factory, script, seed):
    lines = stamped(history_of(script, seed))

    judgement = judged_however_saved(lines, tmp_path_factory.mktemp("legal"), Random(seed), ways=2)

    assert judgement.violations == []
    assert [doubt for doubt in judgement.doubts if "does not show who" not in doubt] == []


@pytest.mark.parametrize("seed", range(2 * EFFORT))
@pytest.mark.parametrize(
    "corruption", [each for each in CORRUPTIONS if each.edit in SHOWN_BY_OBJECTS], ids=lambda each: each.name
)
def test_a_fault_is_caught(tmp_path, corruption, seed):
    judgement = judged_however_saved(stamped(corruption.corrupted(seed)), tmp_path, Random(seed), ways=2)

    assert judgement.checks[corruption.check] == "invalid"
