"""Each step of these histories takes a tenth of a second."""

import pytest
from history_builder import deleted, fleet, history, server, server_set, wait

from agonize.history.objects import FLEET_LABEL
from agonize.measure.figures import as_measurements
from agonize.measure.scaling import ScalingMeter
from agonize.report.budgets import default_budgets, over_budget


def wants(replicas, ready=0):
    step = fleet(replicas=ready, readyReplicas=ready)
    step["object"]["spec"] = {"replicas": replicas}
    return step


def its_set(ready):
    step = server_set(replicas=ready, readyReplicas=ready)
    step["object"]["metadata"]["labels"] = {FLEET_LABEL: "fleet"}
    return step


def figures(*steps):
    meter, events = ScalingMeter(0), history(*steps)
    for event in events:
        meter.observe(event)
    return {name: round(value, 1) for name, value in meter.figures(events[-1].time).items()}


def broken_defaults(found):
    complaints = over_budget("test", as_measurements("up", found), default_budgets(servers=200))
    return [each.split()[0] for each in complaints]


def test_time_in_each_state_and_until_the_fleet_has_its_servers():
    found = figures(
        *(wants(1), server("Creating"), wait(2), server("Starting"), wait(5), server("Starting"), server("Ready")),
        wait(30),
    )

    assert (found["in_creating_p99"], found["in_starting_p50"], found["startup_p99"]) == (2.1, 5.2, 7.3)
    assert (found["converge"], found["empty_buffer"]) == (7.4, 7.4)
    assert "in_scheduled_p50" not in found


def test_scaling_down_has_converged_only_when_the_servers_are_gone():
    found = figures(wants(1), server("Ready"), wants(0), server("Shutdown"), wait(4), deleted(server("Shutdown")))

    assert (found["converge"], found["in_shutdown_p99"], found["discarded"]) == (4.2, 4.1, 0)


@pytest.mark.parametrize(("late", "broken"), [(20, []), (120, ["up.status_lag"])])
def test_status_that_is_minutes_late_breaks_the_default_budget(late, broken):
    found = figures(wants(1), server("Ready"), wait(5), its_set(1), wait(late), wants(1, ready=1))

    assert (found["status_lag"], found["status_lag_behind_sets"]) == (late + 5.2, late + 0.1)
    assert (found["status_error"], found["status_error_against_sets"]) == (1, 1)
    assert broken_defaults(found) == broken


@pytest.mark.parametrize(("made", "percent", "broken"), [(20, 0, []), (25, 25, []), (40, 100, ["up.overshoot"])])
def test_overshoot(made, percent, broken):
    found = figures(wants(20), *(server("Ready", str(number)) for number in range(made)))

    assert (found["overshoot_servers"], found["overshoot"], broken_defaults(found)) == (made - 20, percent, broken)


@pytest.mark.parametrize(("had_followed", "overshoot"), [(False, (0, 0)), (True, (1, 10))])
def test_a_withdrawn_wish_explains_new_servers_until_the_fleet_has_followed(had_followed, overshoot):
    following = [server("Shutdown", "b")] * had_followed

    found = figures(
        wants(200), server("Ready", "a"), server("Ready", "b"), wants(1), *following, wait(100), server("Creating", "c")
    )

    assert (found["overshoot_servers"], found["overshoot"]) == overshoot


def test_fleet_that_never_converged_has_no_time_for_it():
    assert "converge" not in figures(wants(2), server("Ready"), wait(2))


def test_flapping():
    sizes = [wants(size) for size in (1, 2, 1, 0, 3)]

    found = figures(*sizes, server("Starting"), server("Shutdown"), deleted(server("Shutdown")))

    assert (found["reversals"], found["discarded"]) == (2, 1)


def test_what_was_there_at_the_start_counts_but_has_no_times():
    *_, there, its_server, gone, end = history(wants(1, ready=1), server("Starting"), server("Ready"))
    meter = ScalingMeter(0, [there.object, its_server.object])

    meter.observe(gone)

    found = meter.figures(end.time)
    assert found["status_error"] == 1
    assert found.keys().isdisjoint({"converge", "startup_p50", "in_starting_p50"})
