"""The lines that prove a violation."""

from collections.abc import Iterable

from msgspec import Struct

from agonize.history.describe import describe
from agonize.history.events import Event
from agonize.model.view import View


class Evidence(Struct, frozen=True):
    time: float
    text: str


def evidence_of(events: Iterable[Event | Evidence], view: View) -> list[Evidence]:
    ordered = sorted(events, key=lambda each: each.time)
    return [each if isinstance(each, Evidence) else Evidence(each.time, describe(each)) for each in ordered]
