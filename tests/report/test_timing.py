import json
import math

import pytest

from agonize.errors import BadInput
from agonize.measure.figures import Durations, as_measurements
from agonize.report.budgets import Baseline, Budget, conditions_of, over_budget
from agonize.report.closing import measurement_tables
from agonize.report.fortio import write_fortio
from agonize.report.summary import Result, Summary

TEST = "stress/test_x.py::test_load[grpc]"


@pytest.mark.parametrize(
    ("budgets", "broken"),
    [
        (["p99 <= 3s"], []),
        (["p99<=2999ms"], ["steady.p99"]),
        (["p99 <= 1s", "p99 <= 1m"], []),
        (["p99 <= 1m", "steady.p99 <= 1"], ["steady.p99"]),
        (["spike.p99 <= 1s"], []),
        (["p* <= 0.1s"], ["steady.p99", "steady.p50"]),
        (["test_x.py::test_load[grpc]: p99 <= 1s"], ["steady.p99"]),
        (["test_load[rest]: p99 <= 1s"], []),
        (["allocation_rate >= 50/s", "allocation_rate <= 100/s"], ["steady.allocation_rate"]),
    ],
)
def test_the_last_budget_that_applies_counts(budgets, broken):
    measured = as_measurements("steady", {"p99": 3, "p50": 0.5, "allocation_rate": 20})

    assert [each.split()[0] for each in over_budget(TEST, measured, [*map(Budget.parse, budgets)])] == broken


@pytest.mark.parametrize(("budget", "broken"), [("<= 100ms", True), ("<= 1s", False), ("<= 899", True)])
def test_measurement_in_another_unit_of_time(budget, broken):
    measured = [{"name": "join", "value": 900, "unit": "ms"}]

    assert any(over_budget(TEST, measured, [Budget.parse(f"join {budget}")])) == broken


def summary(figures, outcome="passed", **changes):
    result = Result(id=TEST, nodes="simulated", outcome=outcome, measurements=as_measurements("up", figures))
    fields = {"cluster": "kind", "system": {"name": "agones", "version": "1.60.0"}, "conditions": {"cores": 2}}
    return Summary(seed=1, gates={}, images={}, tests=[result], **fields | changes)


@pytest.fixture
def baseline(tmp_path):
    summary({"converge": 100, "p99": 0.5, "highest_rate": 100, "slowest": 1, "p50": math.nan}).write(
        tmp_path / "summary.json"
    )
    return Baseline.read(tmp_path)


@pytest.mark.parametrize(
    ("figure", "value", "regressed"),
    [
        ("converge", 150, False),
        ("converge", 170, True),
        ("converge", 1, False),
        ("p99", 1.5, False),
        ("p99", 4, True),
        ("highest_rate", 70, False),
        ("highest_rate", 50, True),
        ("slowest", 99, False),
    ],
)
def test_baseline_allows_for_noise(baseline, figure, value, regressed):
    measured = as_measurements("up", {figure: value})

    assert bool(list(baseline.regressions(TEST, "simulated", measured))) == regressed
    assert not list(baseline.regressions(TEST, "real", measured))


@pytest.mark.parametrize(
    ("changes", "unlike"),
    [
        ({"system": {"name": "agones", "version": "1.61.0"}}, []),
        ({"cluster": "embedded"}, ["cluster kind, not embedded"]),
        ({"system": {"name": "standin"}}, ["system agones, not standin"]),
        ({"conditions": {"cores": 8}}, ["cores 2, not 8"]),
    ],
)
def test_baseline_names_what_is_unlike(baseline, changes, unlike):
    assert baseline.unlikenesses(conditions_of(summary({}, **changes))) == unlike


def test_failed_test_is_no_baseline(tmp_path):
    summary({"p99": 1}, "failed").write(tmp_path / "summary.json")

    with pytest.raises(BadInput, match="no test that passed"):
        Baseline.read(tmp_path)


def test_variants_of_a_test_stand_together():
    tests = [
        Result(id=f"t.py::test_rate[{name}]", nodes="simulated", measurements=as_measurements("search", figures))
        for name, figures in {"default": {"highest_rate": 80, "p90": 1}, "processor": {"highest_rate": 120}}.items()
    ]

    assert measurement_tables(tests) == [
        "t.py::test_rate, on simulated nodes",
        "                    highest_rate",
        "  default search           80 /s",
        "  processor search        120 /s",
    ]


def test_fortio_has_upstreams_fields_and_buckets(tmp_path):
    times = Durations()
    for seconds in (0.5, 3, 13, 13.5):
        times.add(seconds)

    files = [write_fortio(tmp_path, "fleet_20/up", "1.60.0", "(simulated nodes)", times, 20, 1) for _ in range(2)]

    results = json.loads(files[0].read_text())
    histogram = results["DurationHistogram"]
    assert files[0].name.startswith("fleet_20_up_1.60.0_20")
    assert sorted(files) == sorted(tmp_path.iterdir())
    assert (results["RunType"], results["ActualDuration"], results["ActualQPS"]) == ("HTTP", 20 * 10**9, 0.2)
    assert [(round(each["Start"], 1), round(each["End"], 1), each["Percent"]) for each in histogram["Data"]] == [
        (0.5, 1, 25),
        (2, 3, 50),
        (12, 13.5, 100),
    ]
    assert (histogram["Count"], round(histogram["Avg"], 1)) == (4, 7.5)
    assert [each["Percentile"] for each in histogram["Percentiles"]] == [50, 90, 95, 99, 99.9]
