"""The lines that prove a violation."""

from collections.abc import Iterable

from msgspec import Struct

from agonize.history.describe import describe
from agonize.history.events import Event
from agonize.model.versions import RecentVersions
from agonize.model.view import View


class Evidence(Struct, frozen=True):
    time: float
    text: str


def evidence_of(cited: Iterable[Event | Evidence], view: View) -> list[Evidence]:
    view.add(RecentVersions)  # a check that runs without a judge has none yet
    recent = view[RecentVersions]
    return [
        each if isinstance(each, Evidence) else Evidence(each.time, describe(each, recent.before(each)))
        for each in sorted(cited, key=lambda each: each.time)
    ]
