"""No false alarm: a faultless Agones is valid however it is recorded, and never invalid on a part of the record."""

from hypothesis import given
from hypothesis import strategies as st
from legal_histories import actions, examples, fleets, in_an_outage, interleaved, judged, play, randoms, with_gap

scripts = st.lists(actions, min_size=5, max_size=25)


@examples(30)
@given(fleets, scripts, randoms)
def test_a_legal_history_is_valid_in_any_order_of_its_watches(fleets, script, random):
    judgement = judged(interleaved(play(fleets, script, random), random))

    assert (judgement.violations, judgement.doubts, judgement.verdict) == ([], [], "valid")


@examples(15)
@given(fleets, scripts, randoms, st.sampled_from(["gameserver", "pod", "gameserverset", "fleet"]))
def test_a_gap_raises_no_alarm(fleets, script, random, watch):
    lines = interleaved(play(fleets, script, random), random)

    assert judged(with_gap(lines, watch, random)).violations == []


@examples(20)
@given(fleets, scripts, randoms, st.sampled_from(["gameserver", "pod", "gameserverset", "fleet"]))
def test_a_gap_that_the_test_caused_leaves_no_doubt(fleets, script, random, watch):
    lines = with_gap(interleaved(play(fleets, script, random), random), watch, random)

    judgement = judged(in_an_outage(lines))

    assert (judgement.violations, judgement.doubts) == ([], [])


@examples(10)
@given(fleets, scripts, randoms)
def test_a_cut_raises_no_alarm(fleets, script, random):
    lines = interleaved(play(fleets, script, random), random)

    assert judged(lines[: random.randrange(1, len(lines))]).violations == []


@examples(10)
@given(fleets, scripts, randoms, st.booleans())
def test_an_onlooker_raises_no_alarm(fleets, script, random, knows_writers):
    header, *lines = interleaved(play(fleets, script, random), random)
    watched = [line for line in lines if line["type"] not in ("invoke", "complete", "sdk", "sdk-log-end")]
    if not knows_writers:
        watched = [line | {"writer": ""} for line in watched]

    assert judged([header | {"observed": True}, *watched]).violations == []
