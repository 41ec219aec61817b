import pytest
from saved_runs import AGONES, measured

from agonize.nightly.comparison import compare
from agonize.nightly.page import night_html
from agonize.nightly.state import Night, SuiteRun
from agonize.nightly.text import night_markdown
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


STEADY = [10, 10.2, 9.9, 10.1, 9.8, 10]


@pytest.mark.parametrize(
    ("values", "failed", "shift"),
    [
        ([*STEADY, 10.3], 0, None),
        ([*STEADY, 12], 1, ("worse", 7)),
        ([*STEADY, 12, 12.1], 2, ("worse", 7)),
        ([*STEADY, 11.5, 11.6, 11.7], 1, ("worse", 7)),
        ([*STEADY, *[11.5] * 16], 1, ("worse", 7)),
        ([*STEADY, 12, 12.1, 11.9, 12, 12.2], 0, ("worse", 7)),
        ([*STEADY, 8, 8.1, 7.9], 0, ("better", 7)),
        ([*STEADY, 12, 12.1, 11.9, 12, 15, 15.1, 14.9], 0, ("worse", 11)),
        ([*STEADY, 30, 10, 10.1, 9.9], 0, None),
        ([8, 13, 9, 12, 7, 11, 12, 13, 12], 0, None),
        ([*STEADY, *[12] * 15], 0, None),
        ([9], 0, None),
    ],
)
def test_a_figure_that_moved_has_the_night_on_which_that_began(values, failed, shift):
    *earlier, tonight = (
        night(day, timed(value, timing=["allocation.p99 is worse"] * (day > len(values) - failed)))
        for day, value in enumerate(values, 1)
    )

    comparison = compare(tonight, earlier)

    [trend] = comparison.trends
    assert (trend.shift and (trend.shift.direction, int(trend.shift.since[6:8]))) == shift
    if shift:
        assert f"| {shift[0]} | 2026-01-{shift[1]:02} 02:00 |" in night_markdown(tonight, comparison, "")
        assert f"{shift[0]} since 2026-01-{shift[1]:02}" in night_html(tonight, comparison)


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


@pytest.mark.parametrize(("outcome", "is_said"), [("passed", True), ("skipped", False), ("failed", False)])
def test_it_says_when_a_test_that_worked_has_lost_a_figure(outcome, is_said):
    tonight = night(2, Result(id="t", outcome=outcome))

    summary = night_markdown(tonight, compare(tonight, [night(1, timed(1))]), "")

    assert ("1 figure could no longer be measured" in summary) == is_said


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
