"""Finds the histories in the files and folders that a user names."""

import itertools
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from agonize.history.events import Ended, Event
from agonize.history.file import read_history
from agonize.history.kubectl import read_kubectl
from agonize.history.lines import WHAT_TO_GIVE, CutOff, HistoryError, numbered_lines

Warn = Callable[[str], None]
Content = Literal["history", "kubectl", "objects", "empty", "other"]

_HISTORY_NAMES = ("history.jsonl", "history.jsonl.gz")
_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
_HEADER = re.compile(rb'"type"\s*:\s*"history"')
_WATCH_EVENT = re.compile(rb'^\s*\{\s*"object"\s*:|"type"\s*:\s*"(ADDED|MODIFIED|DELETED|BOOKMARK|ERROR)"')
_OBJECT = re.compile(rb'\s*\{\s*"apiVersion"\s*:')


@dataclass(frozen=True)
class Recorded:
    """A history as agonize wrote it."""

    path: Path

    def __str__(self) -> str:
        return str(self.path)

    def read(self, warn: Warn) -> Iterator[Event]:
        warnings: list[str] = []
        event = None
        for event in read_history(self.path, warnings.append):
            yield event
        # Lines are flushed whole, so a kill seldom leaves a cut one to warn of.
        if event and not isinstance(event, Ended) and not warnings:
            warnings.append(f"{self.path}: the history stops before its end; judging what it holds")
        for text in warnings:
            warn(text)


@dataclass(frozen=True)
class Printed:
    """The files that kubectl printed for one cluster."""

    paths: tuple[Path, ...]

    def __str__(self) -> str:
        return ", ".join(map(str, self.paths))

    def read(self, warn: Warn) -> Iterator[Event]:
        return read_kubectl(self.paths, warn)


def find_histories(paths: Sequence[Path], warn: Warn) -> list[Recorded | Printed]:
    """Kubectl's files form one history for each folder that is named, and one for all that are named singly."""
    groups = [_files_in(path, warn) for path in paths if path.is_dir()]
    groups.append([path for path in paths if not path.is_dir()])
    taken: set[str] = set()
    histories: list[Recorded | Printed] = []
    for group in groups:
        # A file counts once, however many paths lead to it.
        files = {real: file for file in group if (real := os.path.realpath(file)) not in taken}
        taken.update(files)
        histories += _sorted_out({file: _content(file) for file in files.values()}, warn)
    return histories


def _sorted_out(contents: dict[Path, Content], warn: Warn) -> Iterator[Recorded | Printed]:
    printed = sorted(file for file, content in contents.items() if content == "kubectl")
    for file, content in contents.items():
        if content == "objects":
            raise HistoryError(
                f"{file}:1: these are bare Kubernetes objects, which do not show what was deleted. "
                "Save them with `kubectl get KIND --watch --output-watch-events -o json`."
            )
        if content == "empty" and printed and file.name not in _HISTORY_NAMES:
            warn(f"{file} is empty, as kubectl leaves it when there is nothing of a kind; judging the others")
        elif content != "kubectl":
            yield Recorded(file)
    if printed:
        yield Printed(tuple(printed))


def _files_in(folder: Path, warn: Warn) -> list[Path]:
    found = sorted(file for name in _HISTORY_NAMES for file in folder.rglob(name))
    loose = {file: _content(file) for file in sorted(folder.iterdir()) if file.is_file() and file not in found}
    if found and "kubectl" not in loose.values():
        return found
    for file, content in loose.items():
        named_json = not _JSON_SUFFIXES.isdisjoint(file.suffixes)
        # Leaving out a kind that cannot be read would turn its violations into a valid verdict.
        if named_json and content == "other" and not _mentions_watch_events(file):
            warn(f"{file} is neither a history nor kubectl's watch events; leaving it out")
        elif named_json or content in ("history", "kubectl"):
            found.append(file)
    if not found:
        raise HistoryError(f"{folder} holds no history.jsonl and no output of kubectl. {WHAT_TO_GIVE}")
    return found


def _mentions_watch_events(file: Path) -> bool:
    with file.open("rb") as content:
        return b'"ADDED"' in content.read(1 << 20).replace(b"\0", b"")  # in UTF-16 too


def _content(file: Path) -> Content:
    """A guess from the first lines. The reader that it chooses has the last word."""
    if not file.is_file():
        return "other"  # a pipe can be read only once
    start = b""
    try:
        with closing(numbered_lines(file)) as lines, suppress(CutOff):
            for _, line in itertools.islice(lines, 3):
                start += line
    except HistoryError:
        return "history" if _JSON_SUFFIXES.intersection(file.suffixes) else "other"
    if _HEADER.search(start.partition(b"\n")[0]):
        return "history"
    if _WATCH_EVENT.search(start):
        return "kubectl"
    if _OBJECT.match(start):
        return "objects"
    return "other" if start else "empty"
