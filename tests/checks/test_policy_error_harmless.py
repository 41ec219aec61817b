from fleet_builder import AT_REST, OBSERVED, assert_judged, autoscaler, controller, fleet, row, scale
from history_builder import CUT, SETTLED, deleted, gap, table, wait

from agonize.checks.autoscalers.policies import PolicyErrorHarmless


def webhook(desired=None, url="first", **rest):
    return autoscaler("Webhook", {"url": url}, desired, **rest)


FAILED = webhook(0, ableToScale=False)
FAILING = (fleet(3), webhook(3), FAILED)


@table(
    row("it works", fleet(3), webhook(3), fleet(5), webhook(5), *AT_REST, verdict="not-checked"),
    row("it fails", *FAILING, *AT_REST, verdict="valid"),
    row("it fails from the start", fleet(3), webhook(), *AT_REST, verdict="valid"),
    row("a stale wish", webhook(3), webhook(3, ableToScale=False), verdict="invalid", says="desiredReplicas is 3"),
    row("it empties the Fleet", *FAILING, fleet(0), *AT_REST, verdict="invalid", says="resized to 0"),
    row("that is seen first", fleet(3), webhook(3), fleet(0), FAILED, *AT_REST, verdict="invalid"),
    row("it does so from the start", fleet(3), webhook(), fleet(0), *AT_REST, verdict="invalid"),
    row("it recovers much later", *FAILING, fleet(0), wait(20), webhook(3), SETTLED, verdict="invalid"),
    row("it recovers", *FAILING, fleet(5), webhook(5), *AT_REST, verdict="valid"),
    row(
        "a restart delays its report", *FAILING, fleet(5), controller(1), wait(20), webhook(5), SETTLED, verdict="valid"
    ),
    row("its last decision is seen late", fleet(3), webhook(5), FAILED, fleet(5), *AT_REST, verdict="valid"),
    row("an edit cuts a sync short", fleet(3), webhook(), webhook(url="second"), fleet(5), *AT_REST, verdict="valid"),
    row(
        "so does a deletion",
        fleet(3),
        webhook(3),
        deleted(webhook(3)),
        webhook(name="next"),
        fleet(5),
        *AT_REST,
        verdict="valid",
    ),
    row("the harness scales", *FAILING, scale(0), fleet(0), *AT_REST, verdict="valid"),
    row("a rival scales", *FAILING, webhook(name="rival"), fleet(5), *AT_REST, verdict="valid"),
    row("it recovers in a gap", *FAILING, fleet(5), gap("fleetautoscaler", FAILED), *AT_REST, verdict="valid"),
    row("cut short", *FAILING, fleet(5), CUT, verdict="unknown", says="stops before"),
    row("observed", OBSERVED, *FAILING, fleet(0), wait(20), webhook(3), *AT_REST, verdict="valid"),
)
def test_policy_error_harmless(steps, verdict, says):
    assert_judged(PolicyErrorHarmless, steps, verdict, says)
