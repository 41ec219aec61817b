import autoscaler_builder
import pytest
from autoscaler_builder import (
    AT_REST,
    LATER,
    OBSERVED,
    SAVED,
    assert_judged,
    autoscaler,
    controller,
    edit,
    events,
    fleet,
    policy,
    row,
    running,
    scale,
)
from history_builder import CUT, SETTLED, deleted, gap, table, wait

from agonize.checks.autoscalers.policies import BufferPolicy
from agonize.checks.judge import judge


def buffer(desired=None, current=0, *, size=2, least=2, most=5, **rest):
    return autoscaler(autoscaler_builder.buffer(size, least, most), desired, current, **rest)


BEHIND = (fleet(2, "AR"), buffer(2, 2))
STEADY = (fleet(2, "RR"), buffer(), buffer(2, 2))
CHURN = [step for count in range(20) for step in (wait(2), fleet(2, "AR", counters={"rooms": {"count": count}}))]


@table(
    row("a count", fleet(3, "AVR"), buffer(3, 3), SETTLED, verdict="valid"),
    row("a percentage rounds up", fleet(5, "AAA"), buffer(5, 3, size="30%"), SETTLED, verdict="valid"),
    row("at the maximum", fleet(5, "AAAA"), buffer(), buffer(5, 4, scalingLimited=True), SETTLED, verdict="valid"),
    row("at the minimum", fleet(2), buffer(2, size="50%", scalingLimited=True), SETTLED, verdict="valid"),
    row(
        "limited in silence",
        fleet(5, "AAAA"),
        buffer(5, 4),
        *AT_REST,
        verdict="invalid",
        says="scalingLimited is False",
    ),
    row("behind", *BEHIND, *AT_REST, verdict="invalid", says="spec.replicas is 2 and should be 3"),
    row("behind, while a counter churns", *BEHIND, *CHURN, SETTLED, verdict="invalid"),
    row("behind, and deleted before the end", *BEHIND, wait(40), deleted(buffer(2, 2)), SETTLED, verdict="invalid"),
    row("it miscounts", fleet(2, "RR"), buffer(2, 1), *AT_REST, verdict="invalid", says="currentReplicas is 1"),
    row("it has yet to count", fleet(2, "RR"), buffer(2, 1), SETTLED, verdict="not-checked"),
    row("it never starts", fleet(2, "RR"), buffer(), *AT_REST, verdict="invalid", says="ableToScale is False"),
    row("the controller restarts", *BEHIND, controller(1), *AT_REST, verdict="unknown", says="only 20 s"),
    row("an edit by hand stands", fleet(9), buffer(2), *AT_REST, verdict="invalid", says="is 9"),
    row("until a slow sync", fleet(9), buffer(2, period=30), SETTLED, verdict="not-checked"),
    row(
        "which is seen late",
        *(fleet(2, "RR"), buffer(2, 2, period=30), fleet(2, "AR"), wait(30 + 10), fleet(3, "AR")),
        *(buffer(3, 2, period=30), SETTLED),
        verdict="valid",
    ),
    row("but no longer", fleet(9), buffer(2, period=30), wait(46), SETTLED, verdict="invalid"),
    row("a slower one still", fleet(9), buffer(2, period=60), *AT_REST, verdict="not-checked"),
    row("past the maximum", fleet(6), buffer(), buffer(6), buffer(7), *AT_REST, verdict="invalid", says="outside"),
    row("limited by nothing", buffer(), buffer(3, scalingLimited=True), verdict="invalid", says="calls that limited"),
    row("less than the buffer", buffer(least=0), buffer(1, least=0), verdict="invalid", says="fewer"),
    row(
        "the limits are edited",
        fleet(5, "AAA"),
        buffer(),
        buffer(5, 3),
        buffer(5, 3, most=3, period=9),
        SETTLED,
        verdict="valid",
    ),
    row("it has no Fleet", buffer(2), buffer(0, ableToScale=False), *AT_REST, verdict="not-checked"),
    row("it is deleted", *BEHIND, deleted(buffer(2, 2)), *AT_REST, verdict="not-checked"),
    row("it has a rival", *BEHIND, buffer(2, name="rival"), *AT_REST, verdict="not-checked"),
    row(
        "its rival has gone", *BEHIND, buffer(name="rival"), deleted(buffer(name="rival")), *AT_REST, verdict="invalid"
    ),
    row(
        "a webhook has no limits",
        fleet(9),
        autoscaler(policy("Webhook", {"url": "elsewhere"})),
        autoscaler(policy("Webhook", {"url": "elsewhere"}), 9),
        *AT_REST,
        verdict="not-checked",
    ),
    row(
        "a gap joins a status to a later spec",
        buffer(2),
        gap("fleetautoscaler", buffer(5, most=3)),
        verdict="not-checked",
    ),
    row(
        "a gap replaces the Fleet",
        *STEADY,
        gap("fleet", fleet(2, "RR", metadata={"uid": "2"})),
        *AT_REST,
        verdict="valid",
    ),
    row("cut short", *BEHIND, CUT, verdict="unknown", says="cut short"),
    row("observed in mid-action", OBSERVED, *BEHIND, SETTLED, verdict="not-checked"),
    row("saved, past the maximum", SAVED, buffer(), buffer(6), verdict="invalid"),
    row("saved, with nothing to compare", SAVED, buffer(), buffer(4), fleet(2), fleet(5), verdict="not-checked"),
)
def test_buffer_policy(steps, verdict, says):
    assert_judged(BufferPolicy, steps, verdict, says)


RIGHT_AGAIN = (fleet(3, "AR"), buffer(3, 2))
UNABLE = buffer(0, ableToScale=False)


@table(
    row("a right resize", *STEADY, fleet(2, "AR"), *RIGHT_AGAIN, SETTLED, verdict="valid"),
    row(
        "a wrong one",
        *STEADY,
        fleet(2, "AR"),
        fleet(4, "AR"),
        CUT,
        verdict="invalid",
        says="2 to 4, though its policy gives 3",
    ),
    row("Reserved servers do not add to it", *STEADY, fleet(2, "VR"), fleet(3, "VR"), CUT, verdict="invalid"),
    row(
        "it rests on the version before",
        *STEADY,
        fleet(2, "AR"),
        fleet(2, "RR"),
        fleet(3, "RR"),
        CUT,
        verdict="invalid",
    ),
    row(
        "it flaps",
        fleet(2, "AR"),
        buffer(),
        fleet(3, "AR"),
        fleet(2, "AR"),
        fleet(3, "AR"),
        buffer(3, 2),
        verdict="invalid",
    ),
    row(
        "the harness scales",
        *STEADY,
        *scale(4, answered=True),
        fleet(4, "RR"),
        fleet(2, "RR"),
        SETTLED,
        verdict="valid",
    ),
    row(
        "that excuses only one resize",
        *(*STEADY, *scale(4, answered=True), fleet(4, "RR"), fleet(2, "RR"), wait(40), fleet(4, "RR"), CUT),
        verdict="invalid",
    ),
    row(
        "anybody may scale an observed Fleet",
        OBSERVED,
        *STEADY,
        fleet(4, "RR"),
        fleet(2, "RR"),
        SETTLED,
        verdict="valid",
    ),
    row(
        "an edit is seen late",
        *STEADY,
        edit(),
        fleet(4, "RR"),
        wait(9),
        buffer(2, 2, size=4),
        buffer(4, 2, size=4),
        verdict="valid",
    ),
    row("the edit explains nothing", *STEADY, edit(), fleet(4, "RR"), *LATER, verdict="invalid", says="2 to 4"),
    row(
        "the old spec acts once more",
        fleet(0),
        buffer(),
        buffer(size=4),
        fleet(2),
        fleet(4),
        buffer(4, size=4),
        verdict="valid",
    ),
    row(
        "but not for ever",
        fleet(0),
        buffer(period=99),
        buffer(size=4, period=99),
        wait(40),
        fleet(2),
        CUT,
        verdict="invalid",
    ),
    row(
        "a status is seen before its cause",
        *STEADY,
        buffer(3, 2),
        wait(9),
        fleet(2, "AR"),
        fleet(3, "AR"),
        *LATER,
        verdict="valid",
    ),
    row(
        "a status has no cause",
        *STEADY,
        buffer(3, 2),
        buffer(2, 2),
        *LATER,
        verdict="invalid",
        says="desiredReplicas is 3",
    ),
    row("that is awaited", *STEADY, buffer(3, 2), buffer(2, 2), CUT, verdict="unknown", says="cut short"),
    row(
        "a gap may hide its cause",
        *STEADY,
        buffer(3, 2),
        buffer(2, 2),
        gap("fleet", fleet(2, "RR")),
        *LATER,
        verdict="valid",
    ),
    row(
        "a cache lags",
        fleet(2, "R"),
        fleet(2, "RR"),
        buffer(),
        wait(20),
        buffer(2, 1),
        buffer(2, 2),
        *LATER,
        verdict="valid",
    ),
    row(
        "not that much",
        fleet(2, "R"),
        fleet(2, "RR"),
        wait(40),
        buffer(),
        buffer(2, 1),
        buffer(2, 2),
        *LATER,
        verdict="invalid",
    ),
    row(
        "unless the controller was away",
        *(fleet(2, "R"), fleet(2, "RR"), controller(1), wait(40), buffer(), buffer(2, 1), buffer(2, 2), *LATER),
        verdict="valid",
    ),
    row("a cache does not go back", fleet(2, "R"), *STEADY, buffer(2, 1), buffer(2, 2), *LATER, verdict="invalid"),
    row("unable for a moment", *STEADY, UNABLE, buffer(2, 2), *LATER, verdict="invalid", says="ableToScale is False"),
    row("unable before it knew the Fleet", fleet(2, "RR"), buffer(), UNABLE, buffer(2, 2), *LATER, verdict="valid"),
    row(
        "another policy's name",
        *STEADY,
        buffer(2, 2, lastAppliedPolicy="List"),
        *LATER,
        verdict="invalid",
        says="'Buffer'",
    ),
)
def test_each_decision(steps, verdict, says):
    assert_judged(BufferPolicy, steps, verdict, says)


def test_judging_resumes_after_a_violation():
    slip = (fleet(4, "RR"), buffer(4, 2), fleet(2, "RR"), buffer(2, 2))

    assert len(judge(events(*STEADY, *slip, *slip, *LATER), [BufferPolicy]).violations) == 2


def test_what_is_no_longer_kept_is_counted_as_not_judged():
    churn = [fleet(2, "RR", allocations=count) for count in range(40)]

    judgement = judge(events(fleet(2, "R"), buffer(), *churn, buffer(2, 1), buffer(2, 2), *LATER), [BufferPolicy])

    assert judgement.verdict == "valid"
    assert judgement.tallies["buffer-policy"].skipped == {"the Fleet or its autoscaler changed too often": 1}


def test_a_wrong_resize_is_judged_however_often_the_fleet_has_changed():
    churn = [fleet(2, "RR", allocations=count) for count in range(40)]

    judgement = judge(events(*STEADY, *churn, fleet(4, "RR"), fleet(2, "RR"), *LATER), [BufferPolicy])

    assert ["from 2 to 4" in each.message for each in judgement.violations] == [True]


@pytest.mark.parametrize(("period", "goals"), [(1, 1), (30, 0)])
def test_only_a_prompt_sync_is_awaited(period, goals):
    assert len(running(BufferPolicy, fleet(9), buffer(2, period=period)).awaited()) == goals
