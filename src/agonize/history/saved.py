"""Finds the histories in the files and folders that a user names, by their content and whatever their names."""

import itertools
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from agonize.history.events import Ended, Event
from agonize.history.file import CutOff, HistoryError, numbered_lines, read_history
from agonize.history.kubectl import kinds_in, read_kubectl
from agonize.history.storage import COMPACT_MARK

Content = Literal[
    "history",
    "kubectl",
    "objects",  # of Kubernetes, with no watch events around them
    "empty",
    "document",  # in a format that no recording has
    "binary",  # anything else that is not text, such as an archive
    "stub",  # cut off too soon to tell
    "json",
    "text",
]

_FIRST_LINES = 4
_HEADER = re.compile(rb'\s*\{.*"type"\s*:\s*"history"')
_WATCH_EVENT = re.compile(
    rb'\s*\{(\s*"object"\s*:\s*\{|(?=.*"object"\s*:\s*\{).*"type"\s*:\s*"(ADDED|MODIFIED|DELETED|BOOKMARK|ERROR)")',
    re.DOTALL,
)
_OBJECT = re.compile(rb'\s*\{\s*"apiVersion"\s*:')
_DOCUMENT = re.compile(
    rb"""
      (?i: <!doctype\ html | <\?xml | <svg ) | \x89PNG | \xff\xd8\xff | GIF8 | %PDF-
    | \ *\d+\.\d{3}\ s\ \   # a timeline
    | SQLite\ format\ 3  # triage's store
    | \x00\x00\x00\x01Bud1  # macOS's .DS_Store
    """,
    re.VERBOSE,
)
_OPENINGS: dict[Content, re.Pattern[bytes]] = {
    "kubectl": _WATCH_EVENT,
    "history": _HEADER,
    "objects": _OBJECT,
    "document": _DOCUMENT,
}
_NOT_TEXT = re.compile(rb"[\x00-\x06\x0e-\x19]")
_TRACE = re.compile(
    rb"""
      resourceVersion\\*["']?\s*:  # a stored object, in JSON or YAML
    | "type\\*"\s*:\s*\\*"(ADDED|MODIFIED|DELETED|history|synced|invoke|complete|sdk|panic|end)\\*"
    | ^(EVENT|NAMESPACE|NAME|LAST\ SEEN)\ {3,}[A-Z] | ^(ADDED|MODIFIED|DELETED)\ {3}  # kubectl's tables
    | ^(error:|Error\ from\ server|Unable\ to\ connect|The\ connection\ to\ the\ server)  # and its failures
    """,
    re.VERBOSE,
)

Warn = Callable[[str], None]

_HISTORY_NAMES = ("history.jsonl", "history.jsonl.gz", "history.jsonl.zst")
_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
# What a run or a night keeps beside histories, and that may quote the objects in them.
_BESIDE_HISTORIES = re.compile(
    r"(summary|unfinished|night|plan|comparison)\.json|(summary|comparison)\.md|\.agonize-logs|cluster-logs/.+"
)
# Allure's copies of a run's histories and logs.
_OF_ALLURE = re.compile(r"[0-9a-f-]{36}-(attachment|result|container)\.\w+")


def content_of(file: Path) -> Content:
    """A guess from the first lines. The reader that it chooses has the last word."""
    start = []
    try:
        with closing(numbered_lines(file)) as lines:
            for _, line in itertools.islice(lines, _FIRST_LINES):
                start.append(line)
    except CutOff:
        if not start:
            return "stub"
    if not start:
        return "empty"
    text = b"".join(start)
    if content := next((content for content, opening in _OPENINGS.items() if opening.match(text)), None):
        return content
    if _NOT_TEXT.search(start[0]):
        return "binary"
    if text.lstrip().startswith(b"{") and b"}" not in text and len(start) < _FIRST_LINES:
        return "stub"
    return "json" if text.lstrip().startswith((b"{", b"[")) else "text"


def first_trace(file: Path) -> int | None:
    """The first line that may be part of a recording in any form, if there is one."""
    with closing(numbered_lines(file)) as lines:
        try:
            return next((number for number, line in lines if _TRACE.search(line) or _NOT_TEXT.search(line)), None)
        except CutOff as cut:
            return cut.line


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
    """The same for the same files, in whichever order and by whichever folders they are named."""
    named = {path for path in paths if not path.is_dir()}
    folders = {folder: list(_files_in(folder, set())) for folder in sorted(set(paths) - named)}
    # A file counts once, however many paths lead to it.
    files: dict[Path, Path] = {}
    for file in [*sorted(named), *sorted(file for found in folders.values() for file in found)]:
        files.setdefault(_real(file), file)
    # A pipe can be read only once, so it is taken for a history.
    contents: dict[Path, Content] = {
        file: content_of(file) if file.is_file() else "history" for _, file in sorted(files.items())
    }
    histories = _Sorter(contents, named, warn).histories()
    taken = {_real(file) for each in histories for file in (each.paths if isinstance(each, Printed) else [each.path])}
    if "kubectl" in contents.values():
        taken.update(_real(file) for file, content in contents.items() if content == "empty")
    for folder, found in folders.items():
        if taken.isdisjoint(map(_real, found)):
            raise HistoryError(f"{folder} holds no history.jsonl and no output of kubectl.", wrong_file=True)
    return histories


class _Sorter:
    """Each file is judged or refused, unless it plainly is no recording."""

    def __init__(self, contents: dict[Path, Content], named: set[Path], warn: Warn) -> None:
        self._contents = contents
        self._named = named
        self._warn = warn
        self._printed = [file for file, content in contents.items() if content == "kubectl"]
        self._with_printed = {_real(file).parent for file in self._printed}
        self._above_histories = {
            folder
            for file, content in contents.items()
            if (content == "history" and not _OF_ALLURE.fullmatch(file.name)) or self._is_lost_history(file)
            for folder in _real(file).parents
        }

    def histories(self) -> list[Recorded | Printed]:
        files = (file for file in self._contents if not (self._is_allures_copy(file) or self._is_being_compacted(file)))
        recorded = [Recorded(file) for file in files if self._is_recorded(file, self._contents[file])]
        return [*recorded, *_recordings(self._printed)]

    def _is_recorded(self, file: Path, content: Content) -> bool:
        if content in ("history", "kubectl") or self._is_lost_history(file):
            return content != "kubectl"
        if content == "stub" and not self._belongs_to_a_run(file):
            raise HistoryError(f"{file}:1: this may be a recording that was cut off. Save it again, or remove it.")
        if content == "binary":
            raise HistoryError(
                f"{file}:1: this may be a recording, but it is not text in UTF-8 or in UTF-16 with a byte order "
                "mark, plain or in gzip or zstd. Unpack it or save it as UTF-8, or move it out of the folder."
            )
        if self._belongs_to_a_run(file) and file not in self._named:
            return False
        if content == "objects":
            raise HistoryError(
                f"{file}:1: these are bare Kubernetes objects, which do not show what was deleted. "
                "Save them with `kubectl get KIND --watch --output-watch-events -o json`."
            )
        if content == "empty" and self._printed:
            self._warn(f"{file} is empty, as kubectl leaves it when there is nothing of a kind; judging the others")
            return False
        named_json = not _JSON_SUFFIXES.isdisjoint(file.suffixes)
        if content in ("json", "text") and file not in self._named and (line := first_trace(file)):
            raise HistoryError(
                f"{file}:1: this begins with neither a history's header nor a watch event in JSON, but line {line} "
                f"may be part of a recording. Mend it, or move it out of the folder.",
                wrong_file=True,
            )
        # The reader of histories says what is wrong with these.
        if file in self._named or file.name in _HISTORY_NAMES or (named_json and content != "json"):
            return True
        # In the place of a kind's file, a shell leaves whatever went wrong.
        if named_json or (content in ("json", "text") and self._printed and not self._is_in_an_attempt(file)):
            self._warn(f"{file} is neither a history nor kubectl's watch events; leaving it out")
        return False

    def _is_lost_history(self, file: Path) -> bool:
        """A run that is killed early leaves too little to know its history by."""
        named_so = file.name in _HISTORY_NAMES and _real(file).parent not in self._with_printed
        return named_so and self._contents[file] in ("empty", "stub")

    def _is_being_compacted(self, file: Path) -> bool:
        """A kill may leave our unfinished copy beside the plain file, which is still whole."""
        if file.name != _HISTORY_NAMES[-1] or file in self._named or not file.with_suffix("").exists():
            return False
        with file.open("rb") as start:
            return COMPACT_MARK.startswith(start.read(len(COMPACT_MARK)))

    def _is_allures_copy(self, file: Path) -> bool:
        beside_a_run = _real(file).parent.parent in self._above_histories
        return beside_a_run and file not in self._named and bool(_OF_ALLURE.fullmatch(file.name))

    def _is_in_an_attempt(self, path: Path) -> bool:
        """One that was copied out of its run is known by its timeline."""
        folder = _real(path).parent
        return folder in self._above_histories and (
            folder.parent.name == "attempts" or (folder / "timeline.txt").exists()
        )

    def _belongs_to_a_run(self, file: Path) -> bool:
        real = _real(file)
        if (real.parent.name, real.suffix) == ("logs", ".log") and self._is_in_an_attempt(real.parent):
            return True
        folders = self._above_histories.intersection(real.parents)
        return any(_BESIDE_HISTORIES.fullmatch(real.relative_to(folder).as_posix()) for folder in folders)


def _recordings(files: list[Path]) -> Iterator[Printed]:
    """Kubectl's files are one history. Where two hold the same kind, each folder is looked at by itself."""
    if not files:
        return
    top = Path(os.path.commonpath([_real(file).parent for file in files]))
    branches: dict[tuple[str, ...], list[Path]] = defaultdict(list)
    for file in files:
        branches[_real(file).parent.relative_to(top).parts[:1]].append(file)
    kinds = [kind for file in files for kind in kinds_in(file)] if len(branches) > 1 else []
    if len(kinds) == len(set(kinds)):
        yield Printed(tuple(files))
    else:
        for branch in branches.values():
            yield from _recordings(branch)


def _files_in(folder: Path, visited: set[Path]) -> Iterator[Path]:
    """Unlike `rglob`, this follows links, and raises for a folder that it cannot list."""
    visited.add(_real(folder))
    for entry in sorted(folder.iterdir()):
        if entry.is_file():
            yield entry
        elif not entry.is_dir():
            raise HistoryError(f"{entry} is a pipe, a device or a broken link. Put a regular file there, or remove it.")
        elif _real(entry) not in visited:
            yield from _files_in(entry, visited)


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))
