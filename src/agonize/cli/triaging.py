"""What the commands of `agonize triage` do."""

import os
import re
import shutil
import sqlite3
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, cast

import msgspec

from agonize.cluster.temporary import temporary_folder
from agonize.errors import BadInput
from agonize.report.terminal import say, say_aside, say_json
from agonize.report.words import one_line, visible
from agonize.triage.analysis import make_report
from agonize.triage.database import StoreError, opened
from agonize.triage.discovery import is_our_output, is_run, sources_in, whole_of
from agonize.triage.findings import Report, Search, Selection
from agonize.triage.markdown import report_markdown
from agonize.triage.parsed import parsed_lines, write_parsed_json
from agonize.triage.readers import read_path, read_stream, read_text
from agonize.triage.records import NoTests, Record, Unreadable
from agonize.triage.search import search_failures, search_words
from agonize.triage.store import Origin, add_source, link_issue
from agonize.triage.terminal import report_text, search_text

_STDIN = "-"
_LEFT_OUT_NAMED = 5
_MOST_WORDS = 4096  # bytes of a file that is looked for as words


@contextmanager
def _as_bad_input() -> Iterator[None]:
    try:
        yield
    except (Unreadable, StoreError) as error:
        raise BadInput(str(error)) from None


@_as_bad_input()
def parse_file(file: str, as_json: bool) -> None:
    if as_json:
        write_parsed_json(_read(file), sys.stdout)
    else:
        say(*parsed_lines(_read(file), _name(file)))


@_as_bad_input()
def add_paths(paths: list[str], db: Path, commit: str, labels: list[str], when: float | None) -> int:
    if not re.fullmatch(r"[\w.+/-]{0,100}", commit):
        raise BadInput(f"--commit takes a commit's id or a tag, not {one_line(commit)!r}.")
    given = Origin(name="", modified=0, when=when, commit=commit or None, labels=_labels(labels))
    results: Counter[str] = Counter()
    with opened(db, create=True) as database:
        for path, named in _sources(paths):
            try:
                results[_add(database, path, given, named)] += 1
            except Unreadable as error:
                # A folder may hold anything besides logs.
                harmless = isinstance(error, NoTests) and not named
                results["without tests" if harmless else "unreadable"] += 1
                if not harmless or results["without tests"] <= _LEFT_OUT_NAMED:
                    _warn(str(error))
    if not results["added"] and not results["already there"]:
        _warn("Nothing was added. Give a run's folder, JUnit XML, or the output of go test, by itself or in a CI log.")
        return 2
    say(f"{db}: {', '.join(f'{number:,} {result}' for result, number in results.items())}")
    return 2 if results["unreadable"] else 0


@_as_bad_input()
def search_for(query: list[str], db: Path, as_json: bool, top: int) -> None:
    # Taken for words, a second file or a mistyped option would be answered with "never seen".
    if len(query) > 1 and any(re.match(r"--\w|-$", each) or os.path.isfile(each) for each in query):  # noqa: PTH113
        raise BadInput(f"Give one file, or one text in quotes, and only known options: {one_line(' '.join(query))}")
    with opened(db) as database:
        search = _search(database, " ".join(query))
    if as_json:
        say_json(msgspec.to_builtins(search))
    else:
        say(search_text(search, top))


@_as_bad_input()
def print_report(db: Path, form: str, html: Path | None, since: str | None, labels: list[str], top: int) -> None:
    with opened(db) as database:
        report = make_report(database, Selection(since=since, labels=_labels(labels)))
    if html:
        _write_page(report, html, db)
    if form == "json":
        say_json(msgspec.to_builtins(report))
    else:
        say((report_markdown if form == "markdown" else report_text)(report, top))
    if html:
        (say if form == "text" else say_aside)(f"\nWrote {html}")


@_as_bad_input()
def link_signature(db: Path, signature: str, issue: str | None) -> None:
    with opened(db) as database:
        reason = link_issue(database, visible(signature), issue and visible(issue))
    say(f"{one_line(signature)}  {one_line(reason)}\n  known issue: {one_line(issue or 'none')}")


def _sources(paths: list[str]) -> Iterator[tuple[str, bool]]:
    """Each with whether the user named it."""
    for path in paths:
        if path != _STDIN and os.path.isdir(path):  # noqa: PTH112, since Path.is_dir raises on a name that is too long
            yield from ((str(each), each == Path(path)) for each in sources_in(Path(path), _warn))
        elif path != _STDIN and is_our_output(Path(path)):
            _warn(f"Left out {path}: it is a database or triage's own output.")
        else:
            yield path, True


def _add(database: sqlite3.Connection, path: str, given: Origin, named: bool) -> str:
    origin = msgspec.structs.replace(given, name=_name(path), modified=_modified(path))
    tally, already_as = add_source(database, _read(path), origin)
    if already_as is None:
        say(f"Added {origin.name}: {tally}")
        for what in tally.source.unread:
            say(f"  Not read: {one_line(what)}")
        return "added"
    if named:
        unused = " It keeps its commit, labels and date." * bool(given.commit or given.labels or given.when)
        say(f"Already there: {origin.name}{f', as {one_line(already_as)}' * (already_as != origin.name)}.{unused}")
    return "already there"


def _search(database: sqlite3.Connection, query: str) -> Search:
    if query == _STDIN:
        with temporary_folder() as folder, (folder / "pasted").open("w+b") as pasted:  # it may have to be read twice
            shutil.copyfileobj(sys.stdin.buffer, pasted)
            pasted.seek(0)
            return _search_either(database, read_stream(cast(BinaryIO, pasted), _name(query)), Path(pasted.name))
    if os.path.exists(query):  # noqa: PTH110, as above
        return _search_either(database, _read(query), Path(query))
    if re.fullmatch(r"\S+\.(log|txt|xml|jsonl?|out|gz)", query):
        raise BadInput(f"There is no file {one_line(query)}.")
    if not query.strip():
        raise BadInput("There is nothing to look for. Give a file, a pasted failure or some words.")
    return _search_either(database, read_text(query, "the text"), query)


def _search_either(database: sqlite3.Connection, records: Iterator[Record], whole: Path | str) -> Search:
    """What holds no tests may still be the words of an error, and one line may be too little to sign."""
    try:
        search = search_failures(database, records)
    except NoTests:
        if not (words := _words_in(whole)):
            raise
        return search_words(database, words)
    unknown = search.answers and not any(answer.seen for answer in search.answers)
    if unknown and len((words := _words_in(whole)).splitlines()) == 1:
        by_words = search_words(database, words)
        return by_words if by_words.answers[0].seen else search
    return search


def _words_in(whole: Path | str) -> str:
    if isinstance(whole, str):
        return whole.strip()
    is_short = whole.is_file() and whole.stat().st_size <= _MOST_WORDS
    return whole.read_text("utf-8-sig", "replace").strip() if is_short else ""


def _read(path: str) -> Iterator[Record]:
    return read_stream(sys.stdin.buffer, _name(path)) if path == _STDIN else read_path(whole_of(Path(path)))


def _name(path: str) -> str:
    return "standard input" if path == _STDIN else one_line(path, 1000)


def _modified(path: str) -> float:
    with suppress(OSError):  # the reader will say why
        if path != _STDIN:
            return (Path(path, "summary.json") if is_run(Path(path)) else Path(path)).stat().st_mtime
    return time.time()


def _labels(pairs: list[str]) -> dict[str, str]:
    labels = {}
    for pair in pairs:
        key, _, value = visible(pair).partition("=")
        if not key or not value:
            raise BadInput(f"--label takes KEY=VALUE, such as product=autopilot, not {one_line(pair)!r}.")
        labels[key] = value
    return labels


def _write_page(report: Report, path: Path, db: Path) -> None:
    from agonize.triage.page import report_html

    try:
        if path.exists() and path.samefile(db):
            raise BadInput(f"{path} is the database. Name another file for --html.")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(report_html(report), encoding="utf-8")
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror}. Name another file for --html.") from None


def _warn(text: str) -> None:
    say_aside(f"agonize: {one_line(text, 2000)}")
