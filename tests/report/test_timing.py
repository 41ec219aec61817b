import json

import pytest

from agonize.measure.figures import Durations, as_measurements
from agonize.report.budgets import Budget, over_budget
from agonize.report.closing import measurement_tables
from agonize.report.fortio import write_fortio
from agonize.report.summary import Result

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


def test_budget_on_a_figure_in_milliseconds_takes_any_unit_of_time():
    measured = as_measurements("up", {"controller.cpu_per_server": 21})

    broken = [any(over_budget(TEST, measured, [Budget.parse(f"cpu_per_server <= {each}")])) for each in ("20ms", "1s")]

    assert broken == [True, False]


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
