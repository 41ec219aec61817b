"""A launch day: requests arrive whether or not the Fleet keeps up."""

from agonize.errors import Inconclusive
from agonize.load.arrivals import Arrivals
from agonize.load.matches import Afterwards
from agonize.load.stress import Stress
from agonize.measure.figures import Figures
from agonize.rehearse.period import MeasuredPeriod, seconds
from agonize.rehearse.studio_fleet import StudioFleet
from agonize.report.words import short_number
from agonize.scenario.agones import Route

__tracebackhide__ = True


def rehearse_load(
    studio: StudioFleet, stress: Stress, arrivals: Arrivals, match_length: float, then: Afterwards, route: Route
) -> Figures:
    workspace = studio.workspace
    studio.start()
    studio.autoscale()
    studio.wait_until_started()

    spec, period = studio.allocation, MeasuredPeriod(studio)
    load = stress.load(None, arrivals, name="load", route=route, spec=spec, match_length=match_length, then=then)
    load.answered()
    workspace.recorder.wait_for(lambda: False, arrivals.seconds - period.seconds)  # its last request may come early
    took = period.seconds
    period.end()

    if not period.figures["requests"]:  # every limit would hold
        raise Inconclusive("By chance the load had no request. Give it a higher rate or more time.")

    starts = workspace.read(lambda: studio.scaling.figures(workspace.recorder.now()))
    figures = period.figures = load.result() | period.figures
    figures |= {name: starts[name] for name in ("startup_p50", "startup_p99") if name in starts}
    idle = figures["idle_server_hours"]
    return period.publish(
        "load",
        period.requests_in_words(),
        _percentiles(figures, "", "Half were answered within {}, and 99% within {}."),
        ""
        if workspace.simulated
        else _percentiles(figures, "startup_", "Half the servers started in {}, and 99% in {}."),
        period.buffer_in_words(),
        f"Ready servers stood idle for {short_number(idle)} server-hours in {seconds(took)}: "
        f"{short_number(round(idle * 3600 / took, 1))} at a time on average.",
        period.losses_in_words(),
        *studio.troubles(),
    )


def _percentiles(figures: Figures, prefix: str, sentence: str) -> str:
    times = [seconds(figures[name]) for name in (f"{prefix}p50", f"{prefix}p99") if name in figures]
    return sentence.format(*times) if times else ""
