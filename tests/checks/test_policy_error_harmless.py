from autoscaler_builder import (
    AT_REST,
    LATER,
    OBSERVED,
    STUB,
    answer,
    assert_judged,
    autoscaler,
    buffer,
    controller,
    fleet,
    policy,
    repeated,
    row,
    scale,
    unable,
    webhook,
)
from history_builder import CUT, SETTLED, deleted, gap, table, wait

from agonize.checks.autoscalers.policies import PolicyErrorHarmless, RemovedAutoscalerIdle


def foreign(desired=None, url="first", **rest):
    return autoscaler(policy("Webhook", {"url": url}), desired, **rest)


FAILED = foreign(0, ableToScale=False)
FAILING = (fleet(3), foreign(3), FAILED)
NO_KEY = policy("Counter", {"key": "absent", "bufferSize": 1, "maxCapacity": 9})
BROKEN = (STUB, fleet(3), autoscaler(webhook("/fail")))
ERRORS = repeated(lambda: answer("/fail", 7, code=500), 5)


@table(
    row("it works", fleet(3), foreign(3), fleet(5), foreign(5), *AT_REST, verdict="not-checked"),
    row("it fails", *FAILING, *AT_REST, verdict="valid"),
    row("it fails from the start", fleet(3), foreign(), *AT_REST, verdict="valid"),
    row("a stale wish", foreign(3), foreign(3, ableToScale=False), verdict="invalid", says="desiredReplicas is 3"),
    row("a stale name", foreign(3), foreign(0, ableToScale=False, lastAppliedPolicy="Webhook"), verdict="invalid"),
    row("it empties the Fleet", *FAILING, fleet(0), *AT_REST, verdict="invalid", says="resized to 0"),
    row("that is seen first", fleet(3), foreign(3), fleet(0), FAILED, *AT_REST, verdict="invalid"),
    row("it does so from the start", fleet(3), foreign(), fleet(0), *AT_REST, verdict="invalid"),
    row("it recovers much later", *FAILING, fleet(0), wait(20), foreign(3), SETTLED, verdict="invalid"),
    row("it recovers", *FAILING, fleet(5), foreign(5), *AT_REST, verdict="valid"),
    row(
        "a restart delays its report", *FAILING, fleet(5), controller(1), wait(20), foreign(5), SETTLED, verdict="valid"
    ),
    row("its last decision is seen late", fleet(3), foreign(5), FAILED, fleet(5), *AT_REST, verdict="valid"),
    row("an edit cuts a sync short", fleet(3), foreign(), foreign(url="second"), fleet(5), *AT_REST, verdict="valid"),
    row(
        "so does a deletion",
        fleet(3),
        foreign(3),
        deleted(foreign(3)),
        foreign(name="next"),
        fleet(5),
        *AT_REST,
        verdict="valid",
    ),
    row("the harness scales", *FAILING, scale(0), fleet(0), *AT_REST, verdict="valid"),
    row("a rival scales", *FAILING, foreign(name="rival"), fleet(5), *AT_REST, verdict="valid"),
    row("it recovers in a gap", *FAILING, fleet(5), gap("fleetautoscaler", FAILED), *AT_REST, verdict="valid"),
    row("cut short", *FAILING, fleet(5), CUT, verdict="unknown", says="cut short"),
    row("observed", OBSERVED, *FAILING, fleet(0), wait(20), foreign(3), *AT_REST, verdict="valid"),
    row("its key is missing", fleet(3), autoscaler(NO_KEY, 3), unable(NO_KEY), SETTLED, verdict="valid"),
    row(
        "it resizes all the same", fleet(3), autoscaler(NO_KEY), fleet(0), CUT, verdict="invalid", says="lacks its key"
    ),
    row(
        "it claims to work",
        fleet(3),
        autoscaler(NO_KEY),
        autoscaler(NO_KEY, 3),
        *LATER,
        verdict="invalid",
        says="ableToScale",
    ),
    row("it keeps an old status", fleet(3), autoscaler(NO_KEY, 3), *AT_REST, verdict="invalid", says="lacks its key"),
    row(
        "its Fleet goes",
        fleet(2),
        autoscaler(buffer(), 2),
        unable(buffer()),
        deleted(fleet(2)),
        *AT_REST,
        verdict="valid",
    ),
    row(
        "it does not notice",
        fleet(2),
        autoscaler(buffer(), 2),
        deleted(fleet(2)),
        *AT_REST,
        verdict="invalid",
        says="not exist",
    ),
    row("the stub fails", *BROKEN, *ERRORS, SETTLED, verdict="valid"),
    row(
        "its answer is used all the same",
        *BROKEN,
        ERRORS[1],
        fleet(7),
        *ERRORS,
        CUT,
        verdict="invalid",
        says="of no use",
    ),
)
def test_policy_error_harmless(steps, verdict, says):
    assert_judged(PolicyErrorHarmless, steps, verdict, says)


REMOVED = (fleet(2), autoscaler(buffer(), 2), deleted(autoscaler(buffer(), 2)))
MOVED = (fleet(2), autoscaler(buffer(), 2), autoscaler(buffer(), 2, of="other"))
BY_HAND = (*scale(4, answered=True), fleet(4))


@table(
    row("it is left alone", *REMOVED, *BY_HAND, *AT_REST, verdict="valid"),
    row("a last sync", *REMOVED, *BY_HAND, fleet(2), *AT_REST, verdict="valid"),
    row("it goes on", *REMOVED, wait(40), *BY_HAND, fleet(2), CUT, verdict="invalid", says="from 4 to 2"),
    row("it clings to its old Fleet", *MOVED, wait(40), *BY_HAND, fleet(2), CUT, verdict="invalid"),
    row("a successor", *REMOVED, wait(40), autoscaler(buffer(3), name="next"), fleet(3), SETTLED, verdict="valid"),
    row("there never was one", fleet(2), wait(40), fleet(4), *AT_REST, verdict="not-checked"),
    row("observed", OBSERVED, *REMOVED, wait(40), fleet(4), *AT_REST, verdict="not-checked"),
)
def test_removed_autoscaler_idle(steps, verdict, says):
    assert_judged(RemovedAutoscalerIdle, steps, verdict, says)
