"""From the paths that a user names to the runs and logs there, each told apart by its content and added once."""

import io
import os
import re
import sqlite3
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import msgspec

from agonize.errors import BadInput
from agonize.history.storage import COMPACT_MARK
from agonize.report.files import attempt_histories, history_in
from agonize.report.terminal import say, say_aside
from agonize.report.words import one_line
from agonize.triage.readers.decoding import Text
from agonize.triage.readers.junit.stream import read_junit
from agonize.triage.readers.logs import read_log
from agonize.triage.readers.own_runs import is_summary, read_killed_run, read_summary
from agonize.triage.records import NoTests, Record, SourceRecord
from agonize.triage.store import Origin, add_source

_XML = re.compile(r"(?><!--.*?-->\s*)*+<(?:\?xml|!DOCTYPE (?!html)|testsuite)", re.DOTALL)
_FORMATS = "Give a run's folder, JUnit XML, or a log with the output of `go test` or gotestsum."
STDIN = "-"

_LEFT_OUT_NAMED = 5
_HEAD = 256  # bytes
_HISTORY = re.compile(rb'\{"type": ?"history"|' + re.escape(COMPACT_MARK))
# A database, its journal, and each form of our own output. Some quote failures, which must not count again.
_OUR_OUTPUT = re.compile(
    rb"SQLite format 3\0|\xd9\xd5\x05\xf9|Triage report\.|<!-- agonize \w+ -->"
    rb'|\{\s*"format": ?\d+,\s*"(?:steps|area|gates|simulated|showed)"'  # a program of the fuzzer
    rb'|\{\s*"generator": ?"agonize \w+"|<!doctype html>.*content="agonize[ "]',
    re.DOTALL,
)


def read_path(path: Path) -> Iterator[Record]:
    try:
        if path.is_dir() and not (path / "summary.json").exists():
            yield from read_killed_run(path)
            return
        with (path / "summary.json" if path.is_dir() else path).open("rb") as stream:
            yield from read_stream(stream, str(path))
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from None


def read_text(text: str, name: str) -> Iterator[Record]:
    return read_stream(io.BytesIO(text.encode(errors="ignore")), name)


def read_stream(stream: BinaryIO, name: str) -> Iterator[Record]:
    """A `SourceRecord` comes last."""
    text = Text(stream, name)
    blocks = text.blocks()
    head = next((block for block in blocks if block.strip()), "")
    start = head.lstrip()
    read = read_junit if _XML.match(start) else read_summary if is_summary(start) else read_log
    source = SourceRecord(format="", digest="")
    found = False
    for record in read(chain([head], blocks), name, source):
        found = True
        yield record
    source.digest = text.digest
    source.unread += text.unread
    if not found:
        raise NoTests(" ".join([f"{name} holds no tests.", *(source.unread or [_FORMATS])]))
    yield source


def add_paths(database: sqlite3.Connection, paths: list[str], given: Origin) -> Counter[str]:
    """Says what became of each source, and counts them by that."""
    results: Counter[str] = Counter()
    for path, named in _sources(paths):
        try:
            results[_add(database, path, given, named)] += 1
        except BadInput as error:
            # A folder may hold anything besides logs.
            harmless = isinstance(error, NoTests) and not named
            results["without tests" if harmless else "unreadable"] += 1
            if not harmless or results["without tests"] <= _LEFT_OUT_NAMED:
                _warn(str(error))
    if not results["added"] and not results["already there"]:
        raise BadInput(
            "Nothing was added. Give a run's folder, JUnit XML, or the output of go test, by itself or in a CI log."
        )
    return results


def read_source(path: str) -> Iterator[Record]:
    return read_stream(sys.stdin.buffer, source_name(path)) if path == STDIN else read_path(_whole_of(Path(path)))


def source_name(path: str) -> str:
    return "standard input" if path == STDIN else one_line(path, 1000)


def _sources(paths: list[str]) -> Iterator[tuple[str, bool]]:
    """Each with whether the user named it."""
    for path in paths:
        if path != STDIN and os.path.isdir(path):  # noqa: PTH112, since Path.is_dir raises on a name that is too long
            yield from ((str(each), each == Path(path)) for each in sources_in(Path(path), _warn))
        elif path != STDIN and _is_our_output(Path(path)):
            _warn(f"Left out {path}: it is a database or triage's own output.")
        else:
            yield path, True


def _add(database: sqlite3.Connection, path: str, given: Origin, named: bool) -> str:
    origin = msgspec.structs.replace(given, name=source_name(path), modified=_modified(path))
    counts, already_as = add_source(database, read_source(path), origin)
    if already_as is None:
        say(f"Added {origin.name}: {counts}")
        for what in counts.source.unread:
            say(f"  Not read: {one_line(what)}")
        return "added"
    if named:
        unused = " It keeps its commit, labels and date." * bool(given.commit or given.labels or given.when)
        say(f"Already there: {origin.name}{f', as {one_line(already_as)}' * (already_as != origin.name)}.{unused}")
    return "already there"


def _modified(path: str) -> float:
    with suppress(OSError):  # the reader will say why
        if path != STDIN:
            return (Path(path, "summary.json") if is_run(Path(path)) else Path(path)).stat().st_mtime
    return time.time()


def _warn(text: str) -> None:
    say_aside(f"agonize: {one_line(text, 2000)}")


def sources_in(folder: Path, warn: Callable[[str], None]) -> Iterator[Path]:
    """Run folders, and the files that are neither in one nor hidden nor our own output."""
    within_runs: set[Path] = set()
    for place, folders, files in os.walk(folder, onerror=lambda error: warn(f"{error.filename}: {error.strerror}.")):
        here = Path(place)
        folders[:] = sorted((name for name in folders if name[0] != "." and name != "allure-results"), key=_natural)
        if is_run(here):
            within_runs.add(here)
            if "summary.json" in files or (here == folder and "attempts" in folders):
                yield here
            elif "attempts" in folders:
                # One that is under way would be counted again when it ends.
                warn(f"Left out {here}: it has no summary.json yet. If that run was killed, add it by name.")
        elif here.parent in within_runs:
            within_runs.add(here)  # still walked, since it may hold another run
        else:
            paths = (here / name for name in sorted(files, key=_natural) if not name.startswith((".", "README")))
            yield from (path for path in paths if path.is_file() and not _is_our_output(path))


def is_run(folder: Path) -> bool:
    """Other programs write files with these names too."""
    histories = [history_in(folder), *attempt_histories(folder)]
    return b'"system"' in _head(folder / "summary.json") or any(_HISTORY.match(_head(each)) for each in histories)


def _whole_of(path: Path) -> Path:
    """The run that a summary or a JUnit file belongs to, which knows more, such as that it was the stand-in's."""
    return path.parent if path.name in ("summary.json", "junit.xml") and path.exists() and is_run(path.parent) else path


def _is_our_output(path: Path) -> bool:
    return bool(_OUR_OUTPUT.match(_head(path)))


def _head(path: Path) -> bytes:
    try:
        if not path.is_file():  # what is read from a pipe is gone
            return b""
        with path.open("rb") as file:
            return file.read(_HEAD)
    except OSError:
        return b""  # the reader will say why


def _natural(name: str) -> list[str]:
    """So that run-9 comes before run-10, where their times do not tell."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]
