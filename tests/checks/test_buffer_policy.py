import pytest
from fleet_builder import AT_REST, OBSERVED, SAVED, assert_judged, autoscaler, awaited, controller, fleet, row
from history_builder import CUT, SETTLED, deleted, gap, table

from agonize.checks.autoscalers.policies import BufferPolicy


def buffer(desired=None, *, size=2, least=2, most=5, **rest):
    return autoscaler("Buffer", {"bufferSize": size, "minReplicas": least, "maxReplicas": most}, desired, **rest)


BEHIND = (fleet(2, "AR"), buffer(2))


@table(
    row("a count", fleet(3, "AVR"), buffer(3), SETTLED, verdict="valid"),
    row("a percentage rounds up", fleet(5, "AAA"), buffer(5, size="30%"), SETTLED, verdict="valid"),
    row("at the maximum", fleet(5, "AAAA"), buffer(), buffer(5, scalingLimited=True), SETTLED, verdict="valid"),
    row("at the minimum", fleet(2), buffer(2, size="50%", scalingLimited=True), SETTLED, verdict="valid"),
    row("limited in silence", fleet(5, "AAAA"), buffer(5), *AT_REST, verdict="invalid", says="scalingLimited is False"),
    row("behind", *BEHIND, *AT_REST, verdict="invalid", says="spec.replicas is 2 and should be 3"),
    row("the controller restarts", *BEHIND, controller(1), *AT_REST, verdict="unknown", says="only 20 s"),
    row("an edit by hand stands", fleet(9), buffer(2), *AT_REST, verdict="invalid", says="is 9"),
    row("until a slow sync", fleet(9), buffer(2, period=30), SETTLED, verdict="not-checked"),
    row("but no longer", fleet(9), buffer(2, period=30), *AT_REST, verdict="invalid"),
    row("a slower one still", fleet(9), buffer(2, period=60), *AT_REST, verdict="not-checked"),
    row("past the maximum", fleet(6), buffer(), buffer(6), buffer(7), *AT_REST, verdict="invalid", says="outside"),
    row("limited by nothing", buffer(), buffer(3, scalingLimited=True), verdict="invalid", says="calls that limited"),
    row("less than the buffer", buffer(least=0), buffer(1, least=0), verdict="invalid", says="fewer"),
    row("the limits are edited", buffer(), buffer(5), buffer(5, most=3), verdict="valid"),
    row("it has no Fleet", buffer(2), buffer(0, ableToScale=False), *AT_REST, verdict="not-checked"),
    row("it is deleted", *BEHIND, deleted(buffer(2)), *AT_REST, verdict="not-checked"),
    row("it has a rival", *BEHIND, buffer(2, name="rival"), *AT_REST, verdict="not-checked"),
    row(
        "a webhook has no limits",
        fleet(9),
        autoscaler("Webhook", {}),
        autoscaler("Webhook", {}, 9),
        *AT_REST,
        verdict="not-checked",
    ),
    row(
        "a gap joins a status to a later spec",
        buffer(2),
        gap("fleetautoscaler", buffer(5, most=3)),
        verdict="not-checked",
    ),
    row("cut short", *BEHIND, CUT, verdict="unknown", says="stops before"),
    row("observed in mid-action", OBSERVED, *BEHIND, SETTLED, verdict="not-checked"),
    row("saved, past the maximum", SAVED, buffer(), buffer(6), verdict="invalid"),
)
def test_buffer_policy(steps, verdict, says):
    assert_judged(BufferPolicy, steps, verdict, says)


@pytest.mark.parametrize(("period", "goals"), [(1, 1), (30, 0)])
def test_only_a_prompt_sync_is_awaited(period, goals):
    assert len(awaited(BufferPolicy, fleet(9), buffer(2, period=period))) == goals
