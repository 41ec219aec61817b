"""What has changed since earlier nights."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import NamedTuple

from agonize.measure.figures import KINDS, figure_of
from agonize.nightly.state import Night
from agonize.report.budgets import Measurement, conditions_of, is_clearly_worse
from agonize.report.summary import Result, Summary
from agonize.report.verdict import gravest_first, subject_of

NIGHTS_COMPARED = 7
_MARKS = {"passed": ".", "known-fault": "k", "flaky": "~", "failed": "F", "inconclusive": "?"}
MARKS = "Recent nights, oldest first: . passed, F failed, ~ flaky, ? inconclusive, k known fault."
_MARKS_SHOWN = 14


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


class FigureTrend(NamedTuple):
    test: str
    measurement: Measurement  # tonight's
    earlier: dict[str, float]  # by night

    @property
    def usual(self) -> float:
        return median(list(self.earlier.values())[-NIGHTS_COMPARED:])

    @property
    def change(self) -> str | None:
        tonight = self.measurement["value"]
        if self.earlier and is_clearly_worse(self.measurement, tonight, than=self.usual):
            return "worse"
        return "better" if self.earlier and is_clearly_worse(self.measurement, self.usual, than=tonight) else None


@dataclass
class Comparison:
    earlier: list[Night]  # those of the same system: a stand-in's never count for Agones
    differences: list[str] = field(default_factory=list)  # in what was tested, since the last of them
    changes: dict[str, list[RecentResults]] = field(default_factory=dict)
    trends: list[FigureTrend] = field(default_factory=list)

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
    comparison.trends = [trend for summary in tonight.summaries for trend in _trends(summary, comparison.earlier)]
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


def _trends(tonight: Summary, nights: Sequence[Night]) -> Iterator[FigureTrend]:
    """Of headline figures, and only among runs that could be one another's baseline."""
    earlier: dict[tuple[str, str, str], dict[str, float]] = {}
    for night in nights:
        for summary in (each for each in night.summaries if conditions_of(each) == conditions_of(tonight)):
            for test, each in _headlines(summary):
                earlier.setdefault((test.id, test.nodes, each["name"]), {})[night.name] = each["value"]
    for test, each in _headlines(tonight):
        yield FigureTrend(test.id, each, earlier.get((test.id, test.nodes, each["name"]), {}))


def _headlines(summary: Summary) -> Iterator[tuple[Result, Measurement]]:
    for test in (each for each in summary.tests if not each.went_wrong or each.timing):
        for each in test.measurements:
            kind = KINDS.get(figure_of(each["name"]))
            if each["value"] is not None and (kind is None or kind.noise is not None):
                yield test, each
