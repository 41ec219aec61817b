"""The table of faults, and the counts of a load under faults."""

from unittest.mock import Mock

import pytest

from agonize.errors import Inconclusive
from agonize.load.handle import Load
from agonize.measure.figures import OUTCOMES, as_measurements
from agonize.report.closing import measurement_tables
from agonize.report.summary import Result

COUNTS = {"failed_requests": 120, "unknown_requests": 2, "refused_requests": 0, "matches_lost": 1, "orphaned": 3}


def result(name, **parts):
    measurements = [each for part, figures in parts.items() for each in as_measurements(part, figures)]
    return Result(id=f"chaos/test_x.py::{name}", measurements=measurements)


def test_all_faults_share_one_table_which_a_long_test_name_does_not_widen():
    tests = [
        result("test_with_a_very_long_name[on]", kill={"detect": 0.5, "recover": 12.345, "silence": 0.0} | COUNTS),
        result("test_without_faults"),
        result("test_b", quota={"recover": 1.0}, pause={"detect": 100.4}),
    ]

    assert measurement_tables(tests) == [
        "Faults, and what they cost",
        "           detect  recover  failed  unknown  refused  lost  silence  orphaned",
        "  test_with_a_very_long_name[on]",
        "    kill    0.5 s   12.3 s     120        2        0     1      0 s         3",
        "  test_b",
        "    quota       -      1 s       -        -        -     -        -         -",
        "    pause   100 s        -       -        -        -     -        -         -",
    ]


def test_figures_of_a_load_keep_their_own_table():
    load = measurement_tables([result("test_a", load={"p99": 0.2})])
    faults = measurement_tables([result("test_a", kill={"recover": 1.0})])

    assert measurement_tables([result("test_a", load={"p99": 0.2}, kill={"recover": 1.0})]) == load + faults
    assert (load[0], len(load)) == ("chaos/test_x.py::test_a, on real nodes", 3)


def test_outcomes_hold_though_the_generator_fell_behind_and_publish_no_timing():
    counts = dict.fromkeys(("requests", *OUTCOMES), 1)
    run, publish = Mock(), Mock()
    run.finish.return_value = counts | {"p99": 9.0}
    run.require_kept_up.side_effect = Inconclusive("it fell behind")
    load = Load(run, publish)

    assert load.outcomes() == counts
    with pytest.raises(Inconclusive, match="fell behind"):
        load.result()
    assert (run.finish.call_count, publish.call_count) == (1, 0)
