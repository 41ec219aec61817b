"""Has this failure been seen before?"""

import os
import re
import sqlite3
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from agonize.errors import BadInput
from agonize.report.words import one_line, visible
from agonize.triage import signatures
from agonize.triage.analysis import describe_signatures
from agonize.triage.database import transaction
from agonize.triage.findings import Match, Search, SearchAnswer
from agonize.triage.formats import read_text
from agonize.triage.readers.decoding import Text
from agonize.triage.readers.go.lines import RESULT
from agonize.triage.readers.go.stacks import RECOVERED
from agonize.triage.records import NoTests, Record, RecordCounts
from agonize.triage.signatures import is_unexplained, is_vague, mask, without_sighting
from agonize.triage.sources import STDIN, Source, read_source, source_name
from agonize.triage.store import name_of_source

_MOST_WORDS = 4096  # bytes of a file that is looked for as words
_HINTED = 50  # signatures of one input, since each is compared with every stored one
_OWN_WORD = re.compile(r"(?<![<\w])[^\W\d]{3}")

_BY_WORDS = """
    SELECT signature FROM signatures WHERE signature = :words
        OR instr(lower(reason), lower(:words)) OR instr(lower(reason), lower(:masked))
        OR instr(lower(CAST(first_excerpt AS TEXT)), lower(:words))
        OR id IN (SELECT signature FROM attempts WHERE test IN (
            SELECT id FROM tests WHERE instr(lower(name), lower(:words))))"""


def search_for(database: sqlite3.Connection, query: str) -> Search:
    """The query names a source, or is itself a pasted failure or some words."""
    if query == STDIN:
        with tempfile.TemporaryDirectory() as folder:  # it is read twice
            Source(query, source_name(query), named=True).copy_to(pasted := Path(folder, "pasted"))
            return _search_either(database, read_source(str(pasted), source_name(query)), _words_in(pasted))
    if os.path.exists(query):  # noqa: PTH110, since Path.exists raises on a name that is too long
        return _search_either(database, read_source(query), _words_in(Path(query)))
    if re.fullmatch(r"\S+\.(log|txt|xml|jsonl?|out|gz|zip)", query):
        raise BadInput(f"There is no file {one_line(query)}.")
    if not query.strip():
        raise BadInput("There is nothing to look for. Give a file, a pasted failure or some words.")
    return _search_either(database, read_text(query, "the text"), query.strip())


def _search_either(database: sqlite3.Connection, records: Iterable[Record], words: str) -> Search:
    """What holds no tests may still be the words of an error, and one line may be too little to sign."""
    try:
        search = _search_failures(database, records)
    except NoTests:
        if not words:
            raise
        return search_words(database, words)
    unknown = search.answers and not any(answer.seen for answer in search.answers)
    if unknown and len(words.splitlines()) == 1 and (by_words := search_words(database, words)).answers[0].seen:
        return by_words
    return search


def _words_in(file: Path) -> str:
    with suppress(OSError):  # the reader will say why
        if file.is_file() and file.stat().st_size <= _MOST_WORDS:  # what is read from a pipe is gone
            with file.open("rb") as saved:
                return Text(saved, str(file)).head.strip()
    return ""


def _search_failures(database: sqlite3.Connection, records: Iterable[Record]) -> Search:
    """An answer for each signature among these records."""
    counts = RecordCounts.of(records)
    with transaction(database):
        stored = _stored_reasons(database)
        # A pasted time-out lacks the log lines that tell its causes apart, so it may be any of them.
        causes: defaultdict[str, set[str]] = defaultdict(set)
        for key, reason in stored.items():
            causes[without_sighting(reason)].add(key)
        same = {key: causes[each.reason] | {key} & stored.keys() for key, each in counts.signatures.items()}
        near = {key: _near(each.reason, stored, same[key]) for key, each in islice(counts.signatures.items(), _HINTED)}
        known: defaultdict[str, list[Match]] = defaultdict(list)
        for match in _matches(database, chain(*same.values(), *near.values())):
            known[match.found.signature].append(match)
        stored_as = name_of_source(database, counts)
    answers = [
        SearchAnswer(
            signature=key,
            reason=each.reason,
            tests=list(each.tests),
            seen=sorted((match for cause in same[key] for match in known[cause]), key=_rank),
            near=[match for hint in near.get(key, []) for match in known[hint]],
        )
        for key, each in counts.signatures.items()
    ]
    return Search(answers=answers, stored_as=stored_as, unread=counts.source.unread)


def search_words(database: sqlite3.Connection, text: str) -> Search:
    """For text that is no test's output: a signature, a test's name, or some words of a message."""
    words = visible(text).strip()
    if "\n" not in words and (result := RESULT.match(words)):
        words = result[2]
    masked = mask(RECOVERED.sub("", words))
    # What is left of an address or a number would match every reason that had one.
    asked = {"words": words, "masked": masked if _OWN_WORD.search(masked) else words}
    with transaction(database):
        stored = _stored_reasons(database)
        having = {key for (key,) in database.execute(_BY_WORDS, asked)}
        having |= {key for key, reason in stored.items() if _wraps(masked, without_sighting(reason))}
        seen = _matches(database, having)
        near = _matches(database, _near(masked, stored, having))
    return Search(answers=[SearchAnswer(signature=None, reason=words, tests=[], seen=seen, near=near)])


def _wraps(masked: str, reason: str) -> bool:
    """An error as it was printed has a file's name and its callers' words around the reason."""
    return reason in masked and not is_vague(reason) and bool(re.search(rf"(?<!\w){re.escape(reason)}(?!\w)", masked))


def _rank(match: Match) -> tuple[bool, float, str]:
    return match.standin, -match.found.cost, match.found.signature


def _stored_reasons(database: sqlite3.Connection) -> dict[str, str]:
    """Those that can be matched."""
    stored = database.execute("SELECT signature, reason FROM signatures")
    return {key: reason for key, reason in stored if not is_unexplained(reason)}


def _near(reason: str, stored: dict[str, str], exact: set[str]) -> list[str]:
    others = {key: other for key, other in stored.items() if key not in exact}
    return [] if is_unexplained(reason) else signatures.near_matches(reason, others)


def _matches(database: sqlite3.Connection, wanted: Iterable[str]) -> list[Match]:
    """Those of real runs first, and each kind by cost."""
    ids = dict(database.execute("SELECT signature, id FROM signatures"))
    keys = {ids[each] for each in wanted if each in ids}
    return [Match(standin, each) for standin in (False, True) for each in describe_signatures(database, keys, standin)]
