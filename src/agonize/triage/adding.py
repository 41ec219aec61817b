"""`agonize triage add`: reading sources on every core, and storing them in order."""

import multiprocessing
import os
import pickle
import signal
import sqlite3
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from agonize.checks.judge import rare_collections
from agonize.errors import BadInput
from agonize.report.terminal import say
from agonize.report.words import one_line
from agonize.triage.formats import FORMATS
from agonize.triage.records import NoTests, RecordCounts
from agonize.triage.sources import Source, sources_at, warn
from agonize.triage.store import Origin, Row, add_rows, rows_of

_LEFT_OUT_NAMED = 5
_WORTH_A_POOL = 8 * 2**20  # bytes of logs, which take about as long to read as it takes to start
_MOST_PROCESSES = 4  # more would only wait for the one that stores
_ROWS_AT_ONCE = 2000


class _Read(NamedTuple):
    origin: Origin
    named: bool
    result: RecordCounts | BadInput
    rows: str  # the file in which they wait


def add_paths(database: sqlite3.Connection, paths: list[str], given: Origin) -> Counter[str]:
    """Says what became of each source, and counts them by that."""
    sources, results = [each for path in paths for each in sources_at(path)], Counter[str]()
    with ExitStack() as stack:
        read = partial(_read, given=given, folder=stack.enter_context(tempfile.TemporaryDirectory()))
        if (processes := _processes_for(sources)) > 1:
            pool = multiprocessing.get_context("spawn").Pool(processes, signal.signal, (signal.SIGINT, signal.SIG_IGN))
            found: Iterator[list[_Read]] = stack.enter_context(pool).imap(read, sources)
        else:
            found = map(read, sources)
        for each in chain.from_iterable(found):
            if isinstance(each.result, RecordCounts):
                results[_store(database, each, each.result, given)] += 1
                continue
            # A folder may hold anything besides logs.
            harmless = isinstance(each.result, NoTests) and not each.named
            results["without tests" if harmless else "unreadable"] += 1
            if not harmless or results["without tests"] <= _LEFT_OUT_NAMED:
                warn(str(each.result))
    if not results["added"] and not results["already there"]:
        raise BadInput(f"Nothing was added. {FORMATS}")
    return results


def _processes_for(sources: list[Source]) -> int:
    size = 0
    for each in sources:
        if each.is_stream:  # only this process has it open
            return 1
        with suppress(OSError):  # the reader will say why
            size += Path(each.path).stat().st_size
    return min(len(sources), os.cpu_count() or 1, _MOST_PROCESSES) if size > _WORTH_A_POOL else 1


@rare_collections()
def _read(source: Source, given: Origin, folder: str) -> list[_Read]:
    found = []
    try:
        for each in source.unpacked():
            labels = ({"job": each.job} if each.job else {}) | given.labels
            origin, counts = replace(given, name=each.name, modified=source.modified, labels=labels), RecordCounts()
            try:
                rows = _saved(rows_of(counts.counting(each.records()), labels), folder)
                found.append(_Read(origin, each.named, counts, rows))
            except BadInput as error:
                found.append(_Read(origin, each.named, error, ""))
    except BadInput as error:
        found.append(_Read(given, source.named, error, ""))
    return found


def _saved(rows: Iterator[Row], folder: str) -> str:
    with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:  # nobody else can write in that folder
        while some := list(islice(rows, _ROWS_AT_ONCE)):
            pickle.dump(some, file, pickle.HIGHEST_PROTOCOL)
    return file.name


def _loaded(name: str) -> Iterator[list[Row]]:
    with Path(name).open("rb") as file:
        while file.peek(1):
            yield pickle.load(file)
    Path(name).unlink()


def _store(database: sqlite3.Connection, read: _Read, counts: RecordCounts, given: Origin) -> str:
    name = read.origin.name
    already_as = add_rows(database, chain.from_iterable(_loaded(read.rows)), counts, read.origin)
    if already_as is None:
        say(f"Added {name}: {counts}", *(f"  Not read: {one_line(what)}" for what in counts.source.unread))
        return "added"
    if read.named:
        unused = " It keeps its commit, labels and date." * bool(given.commit or given.labels or given.when)
        say(f"Already there: {name}{f', as {one_line(already_as)}' * (already_as != name)}.{unused}")
    return "already there"
