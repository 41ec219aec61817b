"""A figure that looks worse than the baseline is measured again, and only then fails its test."""

import json
import math
import random
import re

import pytest
from no_cluster_runs import pytest_in

from agonize.errors import BadInput
from agonize.measure.figures import as_measurements
from agonize.nightly.state import Night, NightlyFolder, SuiteRun, slimmed
from agonize.report.baseline import Baseline, conditions_of
from agonize.report.summary import Result, Summary
from agonize.run.retries import Quarantine, RetryPolicy
from agonize.settings import Settings

STEADY = [100, 102, 99, 101, 98, 100]
NOISY = [100, 130, 75, 120, 80, 95]


def measuring(value, figure="converge", **fields):
    return Result(**{"id": "t", "nodes": "simulated"} | fields, measurements=as_measurements("up", {figure: value}))


# As many other figures as the stress suite has.
THE_REST = Result(id="rest", measurements=as_measurements("up", {f"load{each}.p99": 1 for each in range(480)}))
WRITES = "stored_writes_per_server"


def summary(*tests, **changes):
    fields = {"cluster": "kind", "system": {"name": "agones", "version": "1.60.0"}, "conditions": {"cores": 2}}
    return Summary(seed=1, gates={}, images={}, tests=list(tests), **fields | changes)


def of_a_run(folder, *tests):
    summary(*tests).write(folder / "summary.json")
    return Baseline.read(folder)


def of_nights(folder, *runs):
    state = NightlyFolder(folder)
    for day, run in enumerate(runs, 1):
        night = Night(name=f"202601{day:02}-020000", seed=1, runs=[SuiteRun("stress", 0, "", slimmed(run))])
        state.folder_of(night).mkdir(parents=True, exist_ok=True)
        state.save(night)
    return Baseline.read(folder).alike(conditions_of(summary(measuring(0))))


def tried_against(folder, baseline, attempts, **settings):
    policy, tried = RetryPolicy(Settings(**settings), Quarantine(), folder, baseline), []
    for attempt in attempts:
        tried.append(attempt)
        if not policy.goes_on(result := policy.result_of(tried)):
            return result
    raise AssertionError("It would be measured once more.")


@pytest.mark.parametrize(
    ("earlier", "now", "outcome"),
    [
        (STEADY, [108], "passed"),
        (STEADY, [50], "passed"),
        (STEADY, [120, 121, 119], "failed"),
        (STEADY, [160, 101], "passed"),
        (STEADY, [120, 121, 100], "passed"),
        (STEADY, [200, 900, 250], "failed"),
        (NOISY, [140], "passed"),
        (NOISY[:3], [300, 310, 290], "failed"),
        (NOISY, [250, 240, 260], "failed"),
        (STEADY[:2], [500], "passed"),
    ],
)
def test_nights_are_held_to_the_spread_that_they_have_shown(tmp_path, earlier, now, outcome):
    baseline = of_nights(tmp_path, *(summary(measuring(each)) for each in earlier))

    result = tried_against(tmp_path, baseline, map(measuring, now), retries=5)

    assert (result.outcome, len(result.attempts)) == (outcome, len(now))


def test_a_regression_says_what_was_measured(tmp_path):
    baseline = of_a_run(tmp_path, measuring(100, "allocation_rate"))

    result = tried_against(tmp_path, baseline, (measuring(each, "allocation_rate") for each in (80, 81, 79)))

    assert (result.outcome, result.cause.name) == ("failed", "regression")
    assert result.timing == ["up.allocation_rate is 80 /s (3 times, from 79 to 81), and was 100 /s in the baseline"]


def test_every_attempt_that_measured_a_regression_counts_as_failed(tmp_path):
    result = tried_against(tmp_path, of_a_run(tmp_path, measuring(100)), [measuring(300)] * 4, repeat=4)

    assert [each.cause_path for each in result.attempts] == ["test/regression"] * 4
    assert result.failure_rate.failed == 4


def test_an_attempt_that_goes_wrong_meanwhile_does_not_clear_a_figure(tmp_path):
    attempts = [measuring(300), measuring(900), Result(id="t", outcome="inconclusive"), measuring(250)]

    result = tried_against(tmp_path, of_a_run(tmp_path, measuring(100)), attempts)

    assert (result.outcome, result.cause.name) == ("failed", "regression")


@pytest.mark.parametrize(
    ("figure", "earlier", "now"),
    [
        ("goroutine_growth", 0, 1),
        ("highest_rate", 50, 40),
        ("allocator.cpu_per_server", 0, 0.6),
        ("matches_lost", 1, 2),
    ],
)
def test_one_step_of_a_figure_that_moves_in_steps_is_no_change(tmp_path, figure, earlier, now):
    baseline = of_nights(tmp_path, *[summary(measuring(earlier, figure))] * 14)

    assert tried_against(tmp_path, baseline, [measuring(now, figure)]).outcome == "passed"


@pytest.mark.parametrize("so_far", [Result(id="e2e"), measuring(1, id="e2e")])
def test_a_night_of_many_figures_on_a_machine_that_varies_by_the_day_is_seldom_red(tmp_path, so_far):
    chance, red = random.Random(1), 0

    def measured(levels):
        figures = {f"load{number}.p99": chance.gauss(level, 2) for number, level in enumerate(levels)}
        return Result(id="t", measurements=as_measurements("up", figures))

    def day():
        return [chance.gauss(100, 8) for _ in range(50)]

    for _ in range(60):
        nights, tonight = {str(night): [summary(measured(day()))] for night in range(7)}, day()
        baseline = Baseline.of(nights | {"tonight": [summary(so_far)]})
        red += tried_against(tmp_path, baseline, (measured(tonight) for _ in range(5))).went_wrong

    assert red <= 4


def test_a_figure_that_stays_unclear_is_given_up_with_a_notice(tmp_path):
    result = tried_against(tmp_path, of_a_run(tmp_path, measuring(100)), map(measuring, [115, 190, 120, 170, 112]))

    assert (result.outcome, len(result.attempts)) == ("passed", 5)
    assert "could not tell from noise: up.converge is 141 s" in result.notices[0]


def test_a_repeated_run_gives_the_baseline_all_its_attempts(tmp_path):
    repeated = tried_against(tmp_path, None, map(measuring, NOISY), repeat=len(NOISY))

    assert of_a_run(tmp_path, repeated).usual_values(measuring(0)) == {"up.converge": NOISY}


def test_a_regression_fails_three_nights_and_is_then_the_usual_level(tmp_path):
    nights, outcomes = [summary(measuring(each)) for each in STEADY], []
    for level in (120, 121, 119, 120, 150):
        result = tried_against(tmp_path, of_nights(tmp_path, *nights), [measuring(level)] * 5)
        nights.append(summary(result))
        outcomes.append(result.outcome)

    assert outcomes == ["failed", "failed", "failed", "passed", "failed"]


@pytest.mark.parametrize(
    ("figure", "earlier", "now", "outcome"),
    [
        (WRITES, [6], [7] * 5, "failed"),
        (WRITES, [6, 6, 6], [7] * 4, "failed"),
        (WRITES, [10.7, 10.8, 10.9], [13, 12.8, 13.1, 12.9], "failed"),
        ("converge", [9, 10, 11], [25, 23, 27], "failed"),
        ("converge", [9.8, 10, 10.2], [15, 30, 31, 30], "failed"),
        ("converge", [9, 10, 11], [12.5], "passed"),
    ],
)
def test_a_short_baseline_still_sees_among_hundreds_of_figures(tmp_path, figure, earlier, now, outcome):
    repeated = tried_against(tmp_path, None, (measuring(each, figure) for each in earlier), repeat=len(earlier))

    result = tried_against(tmp_path, of_a_run(tmp_path, repeated, THE_REST), (measuring(each, figure) for each in now))

    assert result.outcome == outcome


@pytest.mark.parametrize(
    ("figure", "earlier", "now", "was"),
    [
        ("converge", [100, 105, 95, 104, 96, 100, 106, 94, 100, 103, 97, 100], 120, "was 100 s (12 times"),
        (WRITES, [6] * 3, 7, "was 6 "),
        (WRITES, [9] * 14 + [6] * 3, 7, "was 6 "),
    ],
)
def test_a_step_that_its_first_night_cannot_tell_fails_three_later_nights(tmp_path, figure, earlier, now, was):
    nights, results = [summary(measuring(each, figure)) for each in earlier], []
    for _ in range(9):
        baseline = Baseline.of({"": [summary(THE_REST)]} | {f"{day:02}": [each] for day, each in enumerate(nights)})
        results.append(tried_against(tmp_path, baseline, [measuring(now, figure)] * 5))
        nights.append(summary(results[-1]))

    assert re.fullmatch(r"\.+FFF\.+", "".join("F" if each.went_wrong else "." for each in results))
    assert was in next(each.reason for each in results if each.went_wrong)


@pytest.mark.parametrize("after", [[125, 135, 115], [150, 125, 125]])
def test_a_step_in_a_noisy_figure_fails_three_nights_and_no_more(tmp_path, after):
    nights, failed = [summary(measuring(each)) for each in [100, 110, 90] * 5], 0
    for value in after * 9:
        baseline = Baseline.of({"": [summary(THE_REST)]} | {f"{day:02}": [each] for day, each in enumerate(nights)})
        result = tried_against(tmp_path, baseline, [measuring(value)] * 5)
        nights.append(summary(result))
        failed += result.went_wrong

    assert failed == 3


def test_three_bad_nights_that_each_recovered_are_not_the_usual_level(tmp_path):
    bad = measuring(200, outcome="failed", timing=["up.converge is worse"])
    baseline = of_nights(tmp_path, *map(summary, [measuring(100), bad] * 3 + [measuring(100)]))

    assert baseline.usual_values(bad) == {"up.converge": [100] * 4}


def test_a_missing_figure_costs_only_one_more_attempt_however_that_ends(tmp_path):
    attempts = [measuring(1, "p99"), Result(id="t", outcome="failed")]

    assert len(tried_against(tmp_path, of_a_run(tmp_path, measuring(100)), attempts, retries=0).attempts) == 2


def test_an_attempt_that_lacks_a_figure_does_not_clear_it(tmp_path):
    attempts = [measuring(300), measuring(1, "p99"), measuring(310), measuring(290)]

    assert tried_against(tmp_path, of_a_run(tmp_path, measuring(100)), attempts).outcome == "failed"


@pytest.mark.parametrize(
    ("second", "notices"),
    [(measuring(100), []), (measuring(1, "p99"), ["did not measure 1 figure of the baseline, such as up.converge"])],
)
def test_a_figure_that_is_missing_gets_another_attempt_and_then_a_notice(tmp_path, second, notices):
    result = tried_against(tmp_path, of_a_run(tmp_path, measuring(100)), [measuring(1, "p99"), second])

    assert (result.outcome, len(result.attempts), result.notices) == ("passed", 2, notices)


@pytest.mark.parametrize("since", [measuring(1, "p99"), Result(id="t", nodes="simulated")])
def test_a_figure_that_a_test_has_given_up_is_missed_for_one_night(tmp_path, since):
    baseline = of_nights(tmp_path, *[summary(measuring(100))] * 3, summary(since))

    assert tried_against(tmp_path, baseline, [since]).notices == []


@pytest.mark.parametrize(("slowdown", "least", "most"), [(1, 0, 0.01), (1.2, 0.8, 1)])
def test_how_often_a_figure_with_a_spread_of_3_percent_fails(tmp_path, slowdown, least, most):
    chance, trials, failed = random.Random(1), 300, 0
    for _ in range(trials):
        baseline = Baseline.of({str(day): [summary(measuring(chance.gauss(100, 3)))] for day in range(14)})
        tonight = chance.gauss(100, 2) * slowdown
        failed += tried_against(tmp_path, baseline, [measuring(chance.gauss(tonight, 2)) for _ in range(5)]).went_wrong

    assert least <= failed / trials <= most


@pytest.mark.parametrize(
    "unlike",
    [
        measuring(500, nodes="real"),
        measuring(500, faults=[{"name": "kill-sidecar"}]),
        measuring(math.nan),
        measuring(500, id="another"),
    ],
)
def test_only_the_same_test_under_the_same_faults_is_compared(tmp_path, unlike):
    assert tried_against(tmp_path, of_a_run(tmp_path, measuring(100)), [unlike] * 2).outcome == "passed"


@pytest.mark.parametrize(
    ("figure", "compared"),
    [("slowest", False), ("controller.cpu", False), ("controller.api_writes_per_server", True), ("p99", True)],
)
def test_headline_figures_and_shares_of_work_are_compared(tmp_path, figure, compared):
    assert bool(of_a_run(tmp_path, measuring(1, figure)).usual_values(measuring(1, figure))) == compared


@pytest.mark.parametrize(
    ("changes", "unlike"),
    [
        ({"cluster": "embedded"}, "cluster kind, not embedded"),
        ({"system": {"name": "standin"}}, "system agones, not standin"),
        ({"conditions": {"cores": 8}}, "cores 2, not 8"),
    ],
)
def test_an_unlike_run_is_refused_and_an_unlike_night_left_out(tmp_path, changes, unlike):
    other, newer = summary(measuring(1), **changes), summary(measuring(1), system={"name": "agones", "version": "2"})

    with pytest.raises(BadInput, match=f"It had {unlike}"):
        of_a_run(tmp_path, measuring(1)).alike(conditions_of(other))
    assert [run.night[:8] for run in of_nights(tmp_path / "nightly", other, newer).runs] == ["20260102"]


def test_a_failed_test_is_no_baseline(tmp_path):
    with pytest.raises(BadInput, match="no test that passed"):
        of_a_run(tmp_path, measuring(1, outcome="failed"))


SLOWER = """
def measure(attempt, value):
    attempt.workspace.findings.measurements = [{"name": "up.converge", "value": value, "unit": "s", "better": "lower"}]

def test_slower(judged): measure(judged, 120 + judged.number / 10)
def test_unlucky(judged): measure(judged, 100 if judged.number > 1 else 150)
"""


@pytest.mark.parametrize("workers", ["-n0", "-n1"])
def test_under_pytest_a_regression_is_a_failure_in_every_report_and_never_a_flake(tmp_path, workers):
    earlier = summary(measuring(100))
    earlier.tests = [measuring(100, id=f"test_it.py::test_{name}", nodes="real") for name in ("slower", "unlucky")]
    earlier.write(tmp_path / "earlier.json")

    done = pytest_in(tmp_path, SLOWER, workers, "--alluredir=allure", baseline="earlier.json", retries=2)

    assert (done.returncode, done.outcomes) == (1, {"slower": ("failed",) * 4, "unlucky": ("passed",) * 3})
    assert "up.converge is 120 s (3 times" in (tmp_path / "junit.xml").read_text()
    results = [json.loads(file.read_text()) for file in tmp_path.glob("allure/*-result.json")]
    last = {each["name"]: each["status"] for each in sorted(results, key=lambda each: each["stop"])}
    assert last == {"test_slower": "failed", "test_unlucky": "passed"}
