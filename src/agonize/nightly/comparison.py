"""What has changed since earlier nights."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from statistics import fmean
from typing import Literal, NamedTuple

from agonize.measure.spread import NightValue, Scale, before_the_step, lasting_change, usual_nights
from agonize.nightly.state import Night
from agonize.report.baseline import Baseline, conditions_of
from agonize.report.budgets import Measurement
from agonize.report.summary import Result, Summary, names_in_timing
from agonize.report.verdict import gravest_first, subject_of

_MARKS = {"passed": ".", "known-fault": "k", "flaky": "~", "failed": "F", "inconclusive": "?"}
MARKS = "Recent nights, oldest first: . passed, F failed, ~ flaky, ? inconclusive, k known fault."
_MARKS_SHOWN = 14
_RECENT_NIGHTS = 14


class RecentResults(NamedTuple):
    """A test as it did tonight, and before."""

    test: Result
    before: list[Result]

    @property
    def recent(self) -> str:
        return "".join(_MARKS[each.outcome] for each in [*self.before, self.test][-_MARKS_SHOWN:])

    @property
    def change(self) -> str | None:
        if self.test.outcome == "inconclusive":
            return "Inconclusive"
        # A night that could not tell must not make a new failure look old.
        last = next((each for each in reversed(self.before) if each.outcome != "inconclusive"), None)
        if self.test.went_wrong:
            return "Failing" if last is None else "Still failing" if last.went_wrong else "Newly failing"
        if self.test.outcome == "flaky":
            return "Flaky"
        if last and last.went_wrong:
            return "Passing again"
        return "Known fault not seen tonight" if last and last.known_fault and not self.test.known_fault else None


_CHANGES = (
    "Newly failing",
    "Failing",
    "Still failing",
    "Inconclusive",
    "Flaky",
    "Passing again",
    "Known fault not seen tonight",
)


class Shift(NamedTuple):
    """A figure has left its usual level."""

    direction: Literal["worse", "better"]
    since: str  # the night on which that began
    usual: float  # before that


class FigureTrend(NamedTuple):
    test: str
    measurement: Measurement  # tonight's
    earlier: dict[str, float]  # by night
    shift: Shift | None

    @property
    def change(self) -> str | None:
        return self.shift.direction if self.shift else None


@dataclass
class Comparison:
    earlier: list[Night]  # those of the same system: a stand-in's never count for Agones
    differences: list[str] = field(default_factory=list)  # in what was tested, since the last of them
    changes: dict[str, list[RecentResults]] = field(default_factory=dict)
    trends: list[FigureTrend] = field(default_factory=list)
    not_measured: int = 0  # the figures that tests which worked tonight had the last time, and now lack

    @property
    def moved(self) -> list[FigureTrend]:
        return sorted((each for each in self.trends if each.change), key=lambda each: each.change != "worse")


def compare(tonight: Night, nights: Sequence[Night]) -> Comparison:
    systems = {each.system.get("name") for each in tonight.summaries}
    comparison = Comparison([each for each in nights if systems & {run.system.get("name") for run in each.summaries}])
    if comparison.earlier:
        comparison.differences = list(_differences(comparison.earlier[-1].summaries[0], tonight.summaries[0]))
    before: dict[str, list[Result]] = {}
    for night in comparison.earlier:
        for test in _ran(night):
            before.setdefault(test.id, []).append(test)
    records = [RecentResults(test, before.get(test.id, [])) for test in gravest_first(_ran(tonight))]
    by_change = {change: [each for each in records if each.change == change] for change in _CHANGES}
    comparison.changes = {change: found for change, found in by_change.items() if found}
    baseline = Baseline.of({night.name: night.summaries for night in comparison.earlier})
    for summary in tonight.summaries:
        alike = baseline.alike(conditions_of(summary))
        for test in (each for each in summary.tests if not each.went_wrong or each.timing):
            comparison.trends += _trends(test, tonight.name, alike)
            comparison.not_measured += len(alike.not_measured([test])) if test.outcome != "skipped" else 0
    return comparison


def _ran(night: Night) -> list[Result]:
    return [test for summary in night.summaries for test in summary.tests if test.outcome != "skipped"]


def _differences(then: Summary, now: Summary) -> Iterator[str]:
    facts = [
        {"version": subject_of(each), "tag": each.tag, **conditions_of(each), **each.gates} for each in (then, now)
    ]
    for name, value in facts[1].items():
        if facts[0].get(name) != value:
            yield f"{name} is {value}, and was {facts[0].get(name)}"


def _trends(test: Result, tonight: str, nights: Baseline) -> Iterator[FigureTrend]:
    before, figures = nights.values_of(test), test.figures
    for each in (each for each in test.measurements if each["name"] in figures):
        earlier = before.get(each["name"], [])
        latest = NightValue(tonight, each["value"], each["name"] in names_in_timing(test.timing))
        shift = _shift([*earlier, latest], Scale.of(each))
        yield FigureTrend(test.id, each, {one.night: one.value for one in earlier}, shift)


def _shift(nights: list[NightValue], scale: Scale) -> Shift | None:
    """Since the step that has been failing its test, or else since its last lasting change, if that is recent."""
    values = [each.value for each in nights]
    if failing := len(list(takewhile(lambda each: each.was_worse, reversed(nights)))):
        if not (usual := usual_nights(nights[:-failing], scale)):
            return None
        # It may have begun before any night could tell.
        before = len(before_the_step([each.value for each in usual], values[-failing]))
        usual, place = usual[:before], nights.index([*usual, nights[-failing]][before])
    else:
        place = lasting_change(values, scale) or 0
        if len(nights) - place > _RECENT_NIGHTS or not (usual := usual_nights(nights[:place], scale)):
            return None
    level = fmean(each.value for each in usual)
    worsening = scale.worsening(level, fmean(values[place:]))
    return Shift("worse" if worsening > 0 else "better", nights[place].night, level) if worsening else None
