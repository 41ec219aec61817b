"""`report.html`: one page that explains a run."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from agonize.checks.base import Tally, Verdict, Violation
from agonize.checks.catalog import CHECKS
from agonize.checks.known_faults import KNOWN_FAULTS
from agonize.files import replace_file
from agonize.measure.figures import KINDS
from agonize.report import tallies, verdict
from agonize.report.files import HISTORY_FILE, PAGE_FILE
from agonize.report.grouping import grouped_by_cause
from agonize.report.html import render
from agonize.report.saved import read_run, started_at
from agonize.report.summary import AttemptResult, Result, Summary, names_in_timing, telling_attempt

if TYPE_CHECKING:
    from agonize.report.page.drawings import Drawings

# These bound the page's size, and the time that it takes. What is past them is listed without pictures.
_MOST_DRAWN = {"failures": 20, "known": 15, "measured": 40}
_LONGEST_TEST = 20_000


@dataclass
class PageEntry:
    """One test, or the run's own history."""

    anchor: str
    test: Result | None
    attempt: AttemptResult | None  # the one that is shown
    violations: list[Violation]
    drawings: "Drawings | None" = None


class CheckRow(NamedTuple):
    name: str
    promise: str
    tests: Counter[Verdict]
    across: Verdict
    tally: Tally

    @property
    def judged(self) -> int:
        return self.tests["valid"] + self.tests["invalid"]


def write_page(folder: Path, summary: Summary | None = None) -> None:
    """From the folder alone, so that `agonize report` gives the same page as the run did."""
    replace_file(folder / PAGE_FILE, page_of(folder, summary or read_run(folder)).encode())


def page_of(folder: Path, summary: Summary) -> str:
    entries = {test.id: _entry(number, test) for number, test in enumerate(summary.tests, 1)}
    own = PageEntry("the-run", None, None, summary.violations)
    causes = grouped_by_cause(summary)
    # An example of each cause leads, since only the first failures are drawn.
    ordered = [test for group in causes for test in group.hit[:1]] + [test for each in causes for test in each.hit[1:]]
    failures = [own] * bool(summary.violations) + [entries[test.id] for test in ordered]
    calm = [entries[test.id] for test in summary.tests if test.outcome in ("passed", "known-fault")]
    sections = {
        "failures": failures,
        "known": [each for each in calm if each.test and each.test.known_fault],
        "measured": [each for each in calm if each.test and each.test.measurements and not each.test.known_fault],
    }
    if not (summary.tests or summary.violations or summary.exploration):
        sections["measured"].append(own)
    # A run of one rehearsal is about its question, and not about a test.
    [rehearsed] = entries.values() if len(summary.tests) == 1 and summary.tests[0].question else [None]
    for name, section in sections.items():
        for entry in section[: _MOST_DRAWN[name]]:
            _draw(entry, folder)
    return render(
        "agonize.report",
        "run.html",
        summary=summary,
        started=started_at(summary),
        anchors={each.test.id: each.anchor for section in sections.values() for each in section if each.test},
        causes=causes,
        rehearsed=rehearsed,
        written={each.result: _text_of(folder, each.test) for each in summary.findings},
        checks=_check_rows(summary),
        tallies=tallies,
        known_faults=KNOWN_FAULTS,
        figure_groups=figure_groups,
        verdict=verdict,
        **sections,
    )


def _text_of(folder: Path, name: str) -> str:
    """Of a written test. A summary from elsewhere must not put this machine's other files into the page."""
    file = folder / name
    if not (file.resolve().is_relative_to(folder.resolve()) and file.suffix == ".py" and file.is_file()):
        return ""
    with file.open(encoding="utf-8", errors="replace") as content:
        return content.read(_LONGEST_TEST)


def _entry(number: int, test: Result) -> PageEntry:
    if not test.attempts:
        return PageEntry(f"test-{number}", test, None, test.violations)
    attempt = test.attempts[telling_attempt(test.attempts)]
    if not attempt.went_wrong:
        attempt = next((each for each in test.attempts if each.violations), test.attempts[-1])
    return PageEntry(f"test-{number}", test, attempt, attempt.violations)


def _draw(entry: PageEntry, folder: Path) -> None:
    attempt = entry.attempt
    history = attempt and attempt.history if entry.test else HISTORY_FILE
    # A summary from elsewhere must not draw this machine's other files into the page.
    if history and (folder / history).resolve().is_relative_to(folder.resolve()):
        from agonize.report.page.drawings import draw

        failure = f"{attempt.reason}\n{attempt.detail}" if attempt and attempt.went_wrong else ""
        entry.drawings = draw(folder / history, entry.test, entry.violations, failure)


def _check_rows(summary: Summary) -> list[CheckRow]:
    promises = {each.check: each.promise for test in summary.tests for each in test.violations}
    promises |= {check.name: check.promise for check in CHECKS}
    names = dict.fromkeys([*summary.checks, *(name for test in summary.tests for name in test.checks)])
    rows = [
        CheckRow(
            name,
            promises.get(name, ""),
            Counter(test.checks[name] for test in summary.tests if name in test.checks),
            summary.checks.get(name, "not-checked"),
            summary.tallies.get(name, Tally()),
        )
        for name in names
    ]
    return sorted(rows, key=lambda row: (not row.tests["invalid"] and row.across != "invalid", -row.judged))


class FigureRow(NamedTuple):
    figure: str
    value: float | None
    unit: str
    budgets: list[str]
    baseline: float | None
    broken: bool
    headline: bool


def figure_groups(test: Result) -> dict[str, list[FigureRow]]:
    """A group for each phase, load or fault."""
    groups: dict[str, list[FigureRow]] = {}
    too_far = names_in_timing(test.timing)
    for each in test.measurements:
        name = each["name"]
        part, _, figure = name.rpartition(".")
        budgets = test.budgets.get(name, [])
        broken = name in too_far
        headline = broken or bool(budgets) or figure not in KINDS or KINDS[figure].is_headline
        row = FigureRow(figure, each["value"], each["unit"], budgets, test.baseline.get(name), broken, headline)
        groups.setdefault(part, []).append(row)
    return groups
