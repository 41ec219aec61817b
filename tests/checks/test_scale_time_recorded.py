from autoscaler_builder import LATER, OBSERVED, assert_judged, autoscaler, buffer, controller, fleet, moment, row, scale
from history_builder import CUT, SETTLED, gap, table, wait

from agonize.checks.autoscalers.stamps import ScaleTimeRecorded


def stamped(at, desired=2, **more):
    return autoscaler(buffer(), desired, lastScaleTime=None if at is None else moment(at), **more)


NEW = (fleet(0), autoscaler(buffer()))
SCALED = (*NEW, fleet(2), stamped(0))


@table(
    row("it is stamped", *SCALED, *LATER, verdict="valid"),
    row("the stamp is seen first", *NEW, stamped(0), wait(9), fleet(2), *LATER, verdict="valid"),
    row("it never is", *NEW, fleet(2), stamped(None), *LATER, verdict="invalid", says="has not moved"),
    row("only the first time", *SCALED, wait(20), fleet(3), stamped(0, 3), *LATER, verdict="invalid"),
    row("a write may have met a conflict", *SCALED, fleet(3), stamped(0, 3), *LATER, verdict="valid"),
    row("an edit comes between", *NEW, fleet(2), autoscaler(buffer(), period=2), *LATER, verdict="not-checked"),
    row("so does a restart", *NEW, fleet(2), controller(1), wait(30), stamped(None), *LATER, verdict="not-checked"),
    row("the harness scales", *SCALED, wait(20), scale(3), fleet(3), *LATER, verdict="valid"),
    row("anybody may have", OBSERVED, *NEW, fleet(2), stamped(None), *LATER, verdict="not-checked"),
    row("there is no such field", *NEW, fleet(2), autoscaler(buffer(), 2), *LATER, verdict="not-checked"),
    row("at every sync", *SCALED, stamped(1), stamped(2), *LATER, verdict="invalid", says="not resized to 2"),
    row("a gap hides the resize", *SCALED, gap("fleet", fleet(2, "R")), stamped(1), *LATER, verdict="valid"),
    row("it is lost", *SCALED, stamped(None), SETTLED, verdict="invalid", says="has lost"),
    row("it is another time", *NEW, fleet(2), stamped(-3600), SETTLED, verdict="invalid", says="not to now"),
    row("cut short", *NEW, fleet(2), CUT, verdict="unknown"),
)
def test_scale_time_recorded(steps, verdict, says):
    assert_judged(ScaleTimeRecorded, steps, verdict, says)
