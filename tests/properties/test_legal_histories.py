"""No false alarm: a faultless Agones is valid however it is recorded, and never invalid on a part of the record."""

from random import Random

from actions import ACTIONS
from hypothesis import given
from hypothesis import strategies as st
from legal_histories import complaints, examples, history_of, in_an_outage, judged, seeds, steps, with_gap

from agonize.checks.catalog import CHECKS

scripts = st.lists(steps, min_size=8, max_size=25)
watches = st.sampled_from(["gameserver", "pod", "gameserverset", "fleet", "fleetautoscaler"])


@examples(120)
@given(scripts, seeds)
def test_a_legal_history_is_valid_however_its_watches_lag(script, seed):
    judgement = judged(history_of(script, seed))

    assert (complaints(judgement), judgement.verdict) == ([], "valid")


@examples(40)
@given(scripts, seeds, watches)
def test_a_gap_raises_no_alarm(script, seed, watch):
    assert judged(with_gap(history_of(script, seed), watch, Random(seed))).violations == []


@examples(40)
@given(scripts, seeds, watches)
def test_a_gap_that_the_test_caused_leaves_no_doubt(script, seed, watch):
    lines = with_gap(history_of(script, seed), watch, Random(seed))

    assert complaints(judged(in_an_outage(lines))) == []


@examples(20)
@given(scripts, seeds)
def test_a_cut_raises_no_alarm(script, seed):
    lines = history_of(script, seed)

    for length in Random(seed).sample(range(1, len(lines)), 3):
        assert judged(lines[:length]).violations == []


@examples(20)
@given(scripts, seeds, st.booleans())
def test_an_onlooker_raises_no_alarm(script, seed, knows_writers):
    header, *lines = history_of(script, seed)
    watched = [line for line in lines if "object" in line or line["type"] in ("synced", "settled", "end")]
    if not knows_writers:
        watched = [line | {"writer": ""} for line in watched]

    assert judged([header | {"observed": True}, *watched]).violations == []


def test_random_histories_put_every_promise_to_the_test():
    idle = {check.name for check in CHECKS} - {"faults-landed"}
    for seed in range(200):
        script = [
            (action, 45 if place % 8 == 7 else 1)
            for place, action in enumerate(Random(seed).choices(list(ACTIONS), k=25))
        ]
        idle -= {name for name, tally in judged(history_of(script, seed)).tallies.items() if tally.judged}
        if not idle:
            return

    assert not idle
