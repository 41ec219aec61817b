"""The report as one HTML file that needs nothing else."""

from collections.abc import Mapping
from datetime import date, timedelta
from typing import NamedTuple

from agonize.report.html import render
from agonize.triage import wording
from agonize.triage.findings import Report
from agonize.triage.states import MARKS

_MOST_BARS = 28


class Bar(NamedTuple):
    place: int
    first_day: str
    failures: int


class Trend(NamedTuple):
    places: int
    days_each: int
    bars: list[Bar]


def report_html(report: Report) -> str:
    # The template escapes each phrase as a whole, so its parts need no quoting.
    return render("agonize.triage", "report.html", report=report, words=wording, plain=str, marks=MARKS, trend=trend)


def trend(failures: Mapping[str, int], runs: Mapping[str, int]) -> Trend:
    """Failures by day, over all the days of the runs, so that every signature has the same scale of time."""
    first = date.fromisoformat(min(runs))
    days = (date.fromisoformat(max(runs)) - first).days + 1
    each = -(-days // _MOST_BARS)
    counts: dict[int, int] = {}
    for day, number in failures.items():
        place = (date.fromisoformat(day) - first).days // each
        counts[place] = counts.get(place, 0) + number
    bars = [Bar(place, str(first + timedelta(place * each)), number) for place, number in sorted(counts.items())]
    return Trend(-(-days // each), each, bars)
