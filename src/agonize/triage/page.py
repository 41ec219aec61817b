"""The report as one HTML file that needs nothing else."""

from collections import Counter
from collections.abc import Mapping
from datetime import date, timedelta
from pathlib import Path
from typing import NamedTuple

from agonize.errors import BadInput
from agonize.report.html import render
from agonize.triage import phrases
from agonize.triage.findings import TriageReport
from agonize.triage.states import MARKS

_MOST_BARS = 28


class Bar(NamedTuple):
    place: int
    first_day: str
    failures: int


class FailuresOverTime(NamedTuple):
    places: int
    days_each: int
    bars: list[Bar]


def report_html(report: TriageReport) -> str:
    # The template escapes each phrase as a whole, so its parts need no quoting.
    return render("agonize.triage", "report.html", report=report, words=phrases, plain=str, marks=MARKS, trend=trend)


def write_html(report: TriageReport, path: Path, db: Path) -> None:
    try:
        if path.exists() and path.samefile(db):
            raise BadInput(f"{path} is the database. Name another file for --html.")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(report_html(report), encoding="utf-8")
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror}. Name another file for --html.") from None


def trend(failures: Mapping[str, int], runs: Mapping[str, int]) -> FailuresOverTime:
    """Failures by day, over all the days of the runs, so that every signature has the same scale of time."""
    first = date.fromisoformat(min(runs))
    days = (date.fromisoformat(max(runs)) - first).days + 1
    each = -(-days // _MOST_BARS)
    counts: Counter[int] = Counter()
    for day, number in failures.items():
        counts[(date.fromisoformat(day) - first).days // each] += number
    bars = [Bar(place, str(first + timedelta(place * each)), number) for place, number in sorted(counts.items())]
    return FailuresOverTime(-(-days // each), each, bars)
