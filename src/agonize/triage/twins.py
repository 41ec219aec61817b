"""Knowing one run in two files, such as a build's log and its JUnit XML, without taking two runs for one."""

import sqlite3

import msgspec
from msgspec import Struct

from agonize.triage.records import RecordCounts

_SLACK = 900  # seconds between the times that two tools give one run, besides its length
_ROUNDING = 0.011


class Facts(Struct, kw_only=True):
    """What a file says of its run, besides its failures. It is stored, so a new field needs a default."""

    format: str
    prefix: str
    wording: int
    passes: int | None
    seconds: float
    when: float | None
    given: dict[str, str]  # by the user: labels, the commit and the day

    @classmethod
    def of(cls, counts: RecordCounts, given: dict[str, str]) -> "Facts":
        source, traits = counts.source, counts.source.traits
        passes = counts.outcomes["passed"] + traits.unlisted_passes
        return cls(
            format=source.format,
            prefix=traits.prefix,
            wording=counts.wording + round(traits.package_seconds * 1000),
            passes=passes if source.lists_passes or traits.unlisted_passes else None,
            seconds=counts.seconds,
            when=source.when,
            given=given,
        )

    def may_be_of_the_run_of(self, other: "Facts") -> bool:
        if any(other.given.get(key, value) != value for key, value in self.given.items()):
            return False
        if self.format == other.format:
            if self.wording != other.wording:
                return False
            if self.prefix == other.prefix:  # a tool saves a run once, unless in parts that have its very time
                return self.when is not None and self.when == other.when
        elif not self._counts_like(other):
            return False
        return not (self.when and other.when) or abs(self.when - other.when) <= _SLACK + self.seconds

    def _counts_like(self, other: "Facts") -> bool:
        apart = abs(self.seconds - other.seconds) if self.seconds and other.seconds else 0.0
        return self.passes is not None and self.passes == other.passes and apart <= _ROUNDING + self.seconds / 1000


def stored_run(database: sqlite3.Connection, counts: RecordCounts, facts: Facts) -> tuple[int, str] | None:
    """The id and name of the source that has this content, or else whose files all agree with it."""
    by_content = """SELECT id, name FROM sources
        WHERE digest = :digest OR id = (SELECT source FROM files WHERE digest = :digest)"""
    if found := database.execute(by_content, {"digest": counts.source.digest}).fetchone():
        return found[0], found[1]
    alike = """SELECT source, name, json_group_array(json(facts)) FROM files JOIN sources ON id = source
        WHERE failures = ? AND standin = ? GROUP BY source"""
    for source, name, files in database.execute(alike, [counts.failures, counts.source.standin]):
        if all(map(facts.may_be_of_the_run_of, msgspec.json.decode(files, type=list[Facts]))):
            return source, name
    return None


def note_file(database: sqlite3.Connection, source: int | None, counts: RecordCounts, facts: Facts) -> None:
    row = [counts.source.digest, source, counts.failures, msgspec.json.encode(facts).decode()]
    database.execute("INSERT OR IGNORE INTO files VALUES (?, ?, ?, ?)", row)
