"""A history and its logs, boiled down to what the page shows."""

import heapq
import json
import math
import re
from array import array
from collections import OrderedDict, deque
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from agonize.history.calls import call_in_words, reply_in_words
from agonize.history.describe import victims_in_words
from agonize.history.events import (
    Completed,
    Event,
    FaultBegun,
    FaultHealed,
    FaultLanded,
    Header,
    Invoked,
    Played,
    Settled,
)
from agonize.history.file import HistoryError, read_history
from agonize.measure.allocations import ENDINGS, ending_of
from agonize.measure.dead_servers import DeadServers
from agonize.measure.scaling import ScalingMeter
from agonize.report.story.lives import Life, Lives
from agonize.report.story.rehearsed import Rehearsed
from agonize.report.story.tracks import FieldHistories
from agonize.report.words import one_line

_MOST_LINES = 30
_MOST_PLAYING = 10_000
_UNANSWERED = ENDINGS.index("unanswered")
_UNTIMED_TAIL = 5
_LAST_SECOND = 1e11  # a greater time is in milliseconds


@dataclass
class FaultSpan:
    name: str
    victims: str
    begun: float
    healed: float = math.inf
    landed: bool = True


class FaultSpans:
    def __init__(self) -> None:
        self._by_id: dict[str, FaultSpan] = {}

    def observe(self, event: Event) -> None:
        if isinstance(event, FaultBegun):
            self._by_id[event.fault] = FaultSpan(event.name, victims_in_words(event), event.time)
        elif isinstance(event, FaultLanded) and event.fault in self._by_id:
            self._by_id[event.fault].landed = event.landed
        elif isinstance(event, FaultHealed) and event.fault in self._by_id:
            self._by_id[event.fault].healed = event.time

    def during(self, start: float, end: float) -> list[FaultSpan]:
        return [each for each in self._by_id.values() if each.landed and each.begun <= end and each.healed >= start]


class Story:
    """Of as much of the file as can be read. `trouble` says why that is not all."""

    def __init__(self, history: Path, at_fault: Collection[str] = (), is_rehearsal: bool = False) -> None:
        """`at_fault` are the objects whose fields may be drawn."""
        self.fields = FieldHistories(at_fault)
        self.logs = history.with_name("logs")
        self.started = self.end = 0.0
        self.settled: float | None = None
        self.namespace = self.trouble = ""
        self.lives, self.faults, self.requests, self.scaling = Lives(), FaultSpans(), Requests(), ScalingMeter(0)
        self.rehearsed = Rehearsed()
        usual = (self.lives, self.faults, self.requests, self.scaling, self.fields)
        parts = (*usual, self.rehearsed) if is_rehearsal else usual
        try:
            for event in read_history(history):
                self.end = event.time
                if isinstance(event, Header):
                    self.started, self.namespace = event.started, event.namespace
                elif isinstance(event, Settled):
                    self.settled = event.time
                for part in parts:
                    part.observe(event)
        except HistoryError as error:
            self.trouble = error.complaint


class Requests:
    """When each request of the loads was due, when it was answered, and how. In columns, as there may be millions."""

    def __init__(self) -> None:
        self.due = array("d")
        self.answered = array("d")  # not a number if it never was
        self.ending = array("B")  # a place in ENDINGS
        self._open: dict[str, int] = {}
        self._granted: OrderedDict[str, int] = OrderedDict()  # the latest, whose players may yet find no answer
        self._in_vain: set[str] = set()  # those whose players said so before the answer was recorded
        self._dead = DeadServers()

    def __len__(self) -> int:
        return len(self.due)

    def observe(self, event: Event) -> None:
        self._dead.observe(event)
        if isinstance(event, Played) and not event.served:
            if (place := self._granted.pop(event.operation, None)) is not None:
                self.ending[place] = _UNANSWERED
            else:
                self._in_vain.add(event.operation)
        elif isinstance(event, Invoked) and event.due is not None:
            self._open[event.operation] = len(self)
            self.due.append(event.due)
            self.answered.append(math.nan)
            self.ending.append(ENDINGS.index("unknown"))
        elif isinstance(event, Completed) and (place := self._open.pop(event.operation, None)) is not None:
            self.answered[place] = math.nan if event.answered is None else event.answered
            self.ending[place] = ENDINGS.index(ending_of(event))
            if event.outcome == "ok":
                self._grant(event, place)

    def _grant(self, answer: Completed, place: int) -> None:
        if answer.operation in self._in_vain or answer.result.get("gameServerName") in self._dead:
            self.ending[place] = _UNANSWERED
        self._granted[answer.operation] = place
        if len(self._granted) > _MOST_PLAYING:
            self._granted.popitem(last=False)


class LogLine(NamedTuple):
    time: float | None
    source: str
    text: str


def lines_around(
    story: Story, lives: Sequence[Life], moments: Sequence[float], span: tuple[float, float]
) -> list[LogLine]:
    """The nearest to those moments within the span, in order. Then the end of each log that has no times."""
    timed = [LogLine(time, f"Event on {life.name}", one_line(text)) for life in lives for time, text in life.notes]
    untimed: list[LogLine] = []
    names = [life.name for life in lives]
    # Other tests have servers of the same names.
    mention = re.compile("|".join(re.escape(f"{life.namespace}/{life.name}") + r"(?![\w-])" for life in lives))
    for file in sorted(story.logs.glob("*.log")):
        is_theirs = any(file.name.startswith(f"{name}.") for name in names)
        if is_theirs or (lives and file.stem.removesuffix(".previous") in story.lives.own_pods):
            tail: deque[LogLine] = deque(maxlen=_UNTIMED_TAIL)
            for line in _read(file, story.started, None if is_theirs else mention):
                if line.time is None:
                    tail.append(line)
                elif span[0] <= line.time <= span[1]:
                    timed.append(line)
            untimed += tail

    def distance(line: LogLine) -> float:
        return min(abs((line.time or 0) - moment) for moment in moments)

    within = (line for line in timed if span[0] <= (line.time or 0) <= span[1])
    return sorted(heapq.nsmallest(_MOST_LINES, within, distance), key=lambda line: line.time or 0) + untimed


def _read(file: Path, started: float, only_with: re.Pattern[str] | None) -> Iterator[LogLine]:
    """A line with no time of its own, such as one of a traceback, has that of the line before."""
    time = None
    with suppress(OSError), file.open(encoding="utf-8-sig", errors="replace") as lines:
        for line in lines:
            if not line.strip() or (only_with and not only_with.search(line)):
                continue
            try:
                entry = msgspec.json.decode(line, type=dict[str, Any])
            except (msgspec.DecodeError, RecursionError):
                yield LogLine(time, file.stem, one_line(line))
                continue
            with suppress(TypeError, ValueError, OverflowError):
                time = _unix_time(entry.get("time", entry.get("start"))) - started
            if text := _text_of(entry):
                yield LogLine(time, file.stem, one_line(text))


def _unix_time(stamp: Any) -> float:
    if isinstance(stamp, str):
        moment = datetime.fromisoformat(stamp)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()  # a container's zone, not the reader's
    return float(stamp / 1000 if stamp > _LAST_SECOND else stamp)


def _text_of(entry: dict[str, Any]) -> str:
    if entry.get("log") == "sdk-begin" or (entry.get("path") == "/health" and entry.get("status") == 200):
        return ""
    if entry.get("log") == "sdk":
        call = call_in_words(entry.get("method"), entry.get("path"), entry.get("body"))
        return f"{call}: {reply_in_words(entry.get('status'), entry.get('reply'), entry.get('error'))}"
    if "message" in entry:
        return ": ".join(str(entry[key]) for key in ("severity", "message", "error") if entry.get(key))
    return json.dumps({key: value for key, value in entry.items() if key != "time"}, ensure_ascii=False)
