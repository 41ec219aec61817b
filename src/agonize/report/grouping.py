"""A run's failures, grouped by cause. One regression usually fails many tests."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from agonize.checks.base import Violation
from agonize.report import verdict
from agonize.report.summary import WHOLE_RUN, Cause, Result, Summary, one_of_each_kind
from agonize.report.text import timed_line
from agonize.report.words import counted, one_line

# Names, numbers and times, which differ from one test to the next.
_PARTICULAR = re.compile(r"(?<=\bfor )\S+(?= to )|[\w.-]*\d[\w.-]*")
_MOST_EVIDENCE = 5


@dataclass
class CauseGroup:
    tests: list[Result] = field(default_factory=list)

    @property
    def example(self) -> Result:
        return self.tests[0]

    @property
    def title(self) -> str:
        test = self.example
        title = verdict.whose(test.cause) if test.cause else "no cause is known"
        if (violation := violation_behind(test)) and violation.known_fault:
            title += f", with the marks of {violation.known_fault}"
        title = title[0].upper() + title[1:]
        outcomes = Counter("quarantined" if each.excused else each.outcome for each in self.hit)
        parts = [f"{counted(number, 'test')} {outcome}" for outcome, number in outcomes.items()]
        return f"{title}: {', '.join(parts + ['across tests'] * (len(self.hit) < len(self.tests)))}"

    @property
    def hit(self) -> list[Result]:
        return [each for each in self.tests if each.id != WHOLE_RUN]


def grouped_by_cause(summary: Summary) -> list[CauseGroup]:
    """Broken guarantees first, and among equals the cause that hit most tests."""
    groups: list[CauseGroup] = []
    by_mark: dict[Hashable, CauseGroup] = {}
    for test in (*verdict.troubled(summary), *_across_tests(summary)):
        marks = list(_marks_of(test))
        group = next((by_mark[mark] for mark in marks if mark in by_mark), None)
        if group is None:
            groups.append(group := CauseGroup())
        group.tests.append(test)
        by_mark |= {mark: group for mark in marks if mark not in by_mark}
    return sorted(groups, key=lambda group: (verdict.gravity(group.example), -len(group.tests)))


def violation_behind(test: Result) -> Violation | None:
    cause = test.cause
    found = (each for each in test.violations if cause and (each.check, each.message) == (cause.name, cause.evidence))
    return next(found, None)


def account_of(test: Result) -> list[str]:
    """What went wrong in a few lines: where, what, and the evidence."""
    lines = [str(test.origin)] if test.origin else []
    if violation := violation_behind(test):
        namespace = f" {violation.object.partition('/')[0]}/"
        cited = violation.evidence[:_MOST_EVIDENCE]
        return [
            *lines,
            violation.message,
            *(timed_line(each.time, each.text.replace(namespace, " ")) for each in cited),
        ]
    said = test.origin.said if test.origin else []
    why = test.cause.evidence if test.cause else test.reason
    # What was wrong around the test is no part of its error.
    adds = not said or bool(test.cause and test.cause.kind == "environment" and one_line(why) not in said)
    return [*lines, *said, *[why] * adds]


def _across_tests(summary: Summary) -> Iterator[Result]:
    for each in one_of_each_kind(summary.violations):
        cause = Cause.of(each)
        yield Result(id=WHOLE_RUN, outcome="failed", cause=cause, violations=[each], repeat=summary.repeat)


def _marks_of(test: Result) -> Iterator[Hashable]:
    """Two failures that share any of these have one cause."""
    cause = test.cause or Cause("test", "", test.reason)
    if cause.is_violation:
        violation = violation_behind(test)
        yield cause.name, violation and violation.known_fault
    elif cause.kind == "environment" and cause.name != "equipment":
        yield cause.kind, cause.name
    else:
        if origin := test.origin if test.origin and test.origin.code else None:
            yield cause.name, origin.file, origin.line
        # Unrelated tests may well fail with the same `assert 1 == 2`.
        if cause.evidence and not cause.evidence.startswith("assert "):
            yield cause.kind, cause.name, _PARTICULAR.sub("_", cause.evidence), cause.last_state
