"""Reads saved `kubectl get KIND --watch --output-watch-events -o json` output as an observed history."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from agonize.history import events
from agonize.history.events import FORMAT, Event, Gap, Header, Seen, Synced
from agonize.history.file import (
    LINE_LIMIT,
    UNREADABLE,
    CutOff,
    HistoryError,
    cause,
    is_cut,
    is_unfinished,
    numbered_lines,
)
from agonize.history.objects import GAME_SERVER_LABEL, state_writer
from agonize.history.redact import conceal_environment


class PrintedHeader(Header):
    """Begins a history that has no times, and no order between its kinds."""


class GameServerPrinted(events.GameServerSeen):
    state_written: str | None = None  # when `writer` last wrote to it, by the managed fields


# In the order in which they are read: owners first, as `checks.stamps` expects.
_KINDS: dict[str, type[Seen]] = {
    "FleetAutoscaler": events.FleetAutoscalerSeen,
    "Fleet": events.FleetSeen,
    "GameServerSet": events.GameServerSetSeen,
    "GameServer": GameServerPrinted,
    "Pod": events.PodSeen,
    "Event": events.KubernetesEventSeen,
}


class _Notice(msgspec.Struct):
    type: Literal["ADDED", "MODIFIED", "DELETED", "BOOKMARK", "ERROR"]
    object: dict[str, Any]


_decode = msgspec.json.Decoder(_Notice).decode


@dataclass
class _Printout:
    """What one file holds, and where. Places are line numbers."""

    path: Path
    kinds: dict[str, range] = field(default_factory=dict)  # from the first object of each to its last
    failures: dict[int, str] = field(default_factory=dict)  # the kind that each ERROR follows
    cut_kind: str | None = None


def _survey(path: Path, warn: Callable[[str], None]) -> _Printout:
    printout, kind, failed = _Printout(path), "", False
    try:
        for number, notice in _notices(path):
            if notice.type == "ERROR":
                warn(f"{path}:{number}: the watch failed here: {_reason(notice)}")
                printout.failures[number], failed = kind, True
            elif notice.type != "BOOKMARK":
                if (kind := str(notice.object.get("kind"))) not in _KINDS:
                    advice = f"Save any of {', '.join(_KINDS)}."
                    raise HistoryError(f"{path}:{number}: no check reads the kind {kind}. {advice}")
                first = printout.kinds[kind].start if kind in printout.kinds else number
                printout.kinds[kind] = range(first, number + 1)
    except CutOff as cut:
        if kind:
            warn(cut.warning(path))
        printout.cut_kind, failed = kind, True
    if failed and not kind:
        raise HistoryError(f"{path}:1: the recording stops before its first whole object. Save it again, or remove it.")
    return printout


def kinds_in(path: Path) -> set[str]:
    return set(_survey(path, lambda text: None).kinds)


def read_kubectl(paths: Sequence[Path], warn: Callable[[str], None]) -> Iterator[Event]:
    """One kind after another, whichever files hold them. Kubectl prints no times, so every event has the time 0."""
    printouts = [_survey(path, warn) for path in paths]
    yield PrintedHeader(FORMAT, "saved kubectl output", started=0.0, observed=True)
    for kind in _KINDS:
        holders = [printout for printout in printouts if kind in printout.kinds]
        # Two files have no common order, and joined in the wrong one they would show faults.
        if len(holders) > 1:
            first, second, *_ = holders
            raise HistoryError(
                f"{second.path}:{second.kinds[kind].start}: {first.path} holds {kind}s too. "
                "Give one file for each kind, and keep separate recordings in separate folders."
            )
        for printout in holders:
            yield from _read_kind(printout, kind)


def _read_kind(printout: _Printout, kind: str) -> Iterator[Event]:
    watches: dict[str, _Watch] = {}
    with suppress(CutOff):  # the survey has told of it
        for number, notice in _notices(printout.path):
            # An ERROR names no kind. Where kinds are mixed it may belong to any that is under way.
            if notice.type == "ERROR" and (printout.failures.get(number) == kind or number in printout.kinds[kind]):
                for watch in watches.values():
                    yield from watch.lose(_reason(notice))
            elif notice.type in ("ERROR", "BOOKMARK") or notice.object.get("kind") != kind:
                continue
            elif seen := _seen(notice, kind, f"{printout.path}:{number}"):
                if seen.watch not in watches:
                    watches[seen.watch] = _Watch(seen.watch)
                yield from watches[seen.watch].see(seen)
    for watch in watches.values():
        yield from watch.release(whole=printout.cut_kind != kind)


def _reason(failure: _Notice) -> str:
    return str(failure.object.get("message", "an error"))


class _Watch:
    """Tells lists from changes, which kubectl does not: it prints a list as a row of ADDED, with no end marked.

    The first row is a list. So is one that repeats an object, as when kubectl was started again on the same file.
    """

    def __init__(self, name: str) -> None:
        self._name = name
        self._live: dict[str, Seen] = {}
        self._row: dict[str, Seen] = {}
        self._list_due = True

    def see(self, seen: Seen) -> Iterator[Event]:
        if seen.change == "added":
            if seen.object.metadata.uid in self._row:
                yield from self._release_earlier_list(seen)
            self._row[seen.object.metadata.uid] = seen
        else:
            yield from self.release()
            yield self._noted(seen)

    def lose(self, reason: str) -> Iterator[Event]:
        if self._row:
            yield from self.release()
        self._list_due = True
        yield Gap(self._name, reason)

    def release(self, whole: bool = True) -> Iterator[Event]:
        """Give out the row of ADDED that has just ended."""
        row, self._row = list(self._row.values()), {}
        if not self._list_due and any(seen.object.metadata.uid in self._live for seen in row):
            self._list_due = True
            yield Gap(self._name, "kubectl was started again")
        if not self._list_due:
            yield from map(self._noted, row)
            return
        missing = dict(self._live)
        for seen in row:
            missing.pop(seen.object.metadata.uid, None)
            yield self._noted(replace(seen, change="listed"))
        # An empty row after a failed watch is no list: kubectl has simply stopped.
        if whole and (row or not missing):
            yield from (self._noted(replace(seen, change="vanished")) for seen in missing.values())
            self._list_due = False
            yield Synced(self._name)

    def _release_earlier_list(self, repeat: Seen) -> Iterator[Event]:
        """One list follows straight on another. Lists are sorted, so the later reaches back as far as names fall."""
        later = [repeat]
        while self._row and next(reversed(self._row.values())).object.ref < later[-1].object.ref:
            later.append(self._row.popitem()[1])
        yield from self.release()
        self._row = {seen.object.metadata.uid: seen for seen in reversed(later)}

    def _noted(self, seen: Seen) -> Seen:
        if seen.gone:
            self._live.pop(seen.object.metadata.uid, None)
        else:
            self._live[seen.object.metadata.uid] = seen
        return seen


def _seen(notice: _Notice, kind: str, place: str) -> Seen | None:
    """None for a Pod that is neither a game's nor Agones's own."""
    found = notice.object
    if b'"env":' in msgspec.json.encode(found):  # far quicker than walking an object that has none
        conceal_environment(found)
    try:
        seen = msgspec.convert({"change": notice.type.lower(), "object": found}, _KINDS[kind])
        if isinstance(seen, GameServerPrinted):
            seen.writer = state_writer(found)
            seen.state_written = _last_write(found, seen.writer)
    except (msgspec.ValidationError, AttributeError, TypeError) as error:
        raise HistoryError(f"{place}: not a whole {kind}: {error}. Give kubectl's output unedited.") from None
    if not isinstance(seen, events.PodSeen):
        return seen
    labels = seen.object.metadata.labels
    if GAME_SERVER_LABEL in labels or seen.object.owner("GameServer"):
        return seen
    return events.SystemPodSeen(seen.change, seen.object) if labels.get("app") == "agones" else None


def _last_write(found: dict[str, Any], manager: str) -> str | None:
    entries = found["metadata"].get("managedFields") or ()
    return max(
        (str(each["time"]) for each in entries if each.get("manager") == manager and "time" in each), default=None
    )


def _notices(path: Path) -> Iterator[tuple[int, _Notice]]:
    """Each with its first line. However it is printed, it ends on a line that is not indented."""
    text, first = bytearray(), 0
    for number, line in numbered_lines(path):
        if not text:
            first = number
        text += line
        if len(text) > LINE_LIMIT:
            raise HistoryError(f"{path}:{first}: the object that begins here never ends.", wrong_file=True)
        if (number == first or not line[:1].isspace()) and (notice := _whole_notice(text, f"{path}:{first}")):
            yield first, notice
            text.clear()
    if text:
        if not (notice := _whole_notice(text, f"{path}:{first}")):
            # Only the last line can be cut. Damage before it is refused.
            if whole_lines := text[: text.rfind(b"\n") + 1]:
                _whole_notice(whole_lines, f"{path}:{first}")
            raise CutOff(first)
        yield first, notice


def _whole_notice(text: bytearray, place: str) -> _Notice | None:
    try:
        return _decode(text.rstrip())
    except UNREADABLE as error:
        if is_unfinished(error) or is_cut(text, error):
            return None
        complaint = f"not a watch event as kubectl prints it: {cause(error)}"
        raise HistoryError(f"{place}: {complaint}.", wrong_file=True) from None
