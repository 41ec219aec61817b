import pytest
from saved_runs import AGONES, measured

from agonize.nightly.comparison import compare
from agonize.nightly.state import Night, SuiteRun
from agonize.report.summary import Result, Summary

OUTCOMES = {".": "passed", "F": "failed", "~": "flaky", "k": "known-fault", "s": "skipped", "?": "inconclusive"}


def night(day, *tests, **fields):
    facts = {"seed": 1, "cluster": "kind", "system": AGONES, "gates": {"A": True}, "images": {}} | fields
    return Night(
        name=f"202601{day:02}-020000", seed=1, runs=[SuiteRun("e2e", 0, "", Summary(tests=list(tests), **facts))]
    )


def timed(value, name="allocation.p99", **fields):
    return Result(id="t", measurements=[measured(name, value)], **fields)


@pytest.mark.parametrize(
    ("marks", "change"),
    [
        ("..", None),
        ("F", "Failing"),
        ("F.F", "Newly failing"),
        (".FsF", "Still failing"),
        ("F.", "Passing again"),
        ("Fs", None),
        (".?F", "Newly failing"),
        (".?.", None),
        ("F?", "Inconclusive"),
        (".~", "Flaky"),
        ("k.", "Known fault not seen tonight"),
    ],
)
def test_a_test_is_compared_with_the_last_night_that_judged_it(marks, change):
    *earlier, tonight = (
        night(day, Result(id="t", outcome=OUTCOMES[mark], known_fault="x" if mark == "k" else None))
        for day, mark in enumerate(marks, 1)
    )

    changes = compare(tonight, earlier).changes

    assert {name: each.recent for name, [each] in changes.items()} == (
        {change: marks.replace("s", "")} if change else {}
    )


@pytest.mark.parametrize(
    ("values", "change"),
    [
        ([4, 4, 40, 7.9], None),
        ([4, 4, 40, 8.1], "worse"),
        ([9, 4], "better"),
        ([90] * 8 + [4] * 4 + [4], None),
        ([9], None),
    ],
)
def test_a_figure_is_compared_with_the_median_of_a_week(values, change):
    *earlier, tonight = (night(day, timed(value)) for day, value in enumerate(values, 1))

    assert [trend.change for trend in compare(tonight, earlier).trends] == [change]


def test_figures_count_only_from_like_runs_of_tests_that_worked():
    earlier = [
        night(1, timed(1)),
        night(2, timed(2), conditions={"cores": 64}),
        night(3, timed(3, nodes="simulated")),
        night(4, timed(4, outcome="failed")),
        night(5, timed(5, outcome="failed", timing=["over its budget"])),
        night(6, timed(None)),
    ]

    [trend] = compare(night(7, timed(1)), earlier).trends

    assert list(trend.earlier.values()) == [1, 5]


def test_nights_on_the_stand_in_do_not_count_for_agones():
    standin = night(1, Result(id="t", outcome="failed"), system={"name": "standin", "version": "1"})

    comparison = compare(night(2, Result(id="t")), [standin])

    assert (comparison.earlier, comparison.changes) == ([], {})


def test_it_says_what_else_has_changed():
    tonight = night(2, system=AGONES | {"version": "1.61.0"}, gates={"A": False})

    assert compare(tonight, [night(1)]).differences == [
        "version is Agones 1.61.0, and was Agones 1.60.0",
        "A is False, and was True",
    ]
