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
    text_checksum: int
    passes: int | None
    passes_checksum: int | None  # if it names them
    has_failures: bool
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
            text_checksum=counts.text_checksum + round(traits.package_seconds * 1000),
            passes=passes if source.lists_passes or traits.unlisted_passes else None,
            passes_checksum=None if traits.unlisted_passes else counts.passes_checksum,
            has_failures=bool(counts.failures_checksum),
            seconds=counts.seconds,
            when=source.when,
            given=given,
        )

    def may_be_of_the_run_of(self, other: "Facts") -> bool:
        if any(other.given.get(key, value) != value for key, value in self.given.items()):
            return False
        if self.format == other.format:
            if self.text_checksum != other.text_checksum:
                return False
            if self.prefix == other.prefix:  # a tool saves a run once, unless in parts that have its very time
                return self.when is not None and self.when == other.when
        elif not self._counts_like(other):
            return False
        return not (self.when and other.when) or abs(self.when - other.when) <= _SLACK + self.seconds

    def _counts_like(self, other: "Facts") -> bool:
        if self.passes is None or self.passes != other.passes:
            return False
        if len({self.passes_checksum, other.passes_checksum} - {None}) > 1:
            return False
        if not (self.seconds and other.seconds):
            return self.has_failures  # every green run of these tests would match
        return abs(self.seconds - other.seconds) <= _ROUNDING + self.seconds / 1000


def stored_run(database: sqlite3.Connection, counts: RecordCounts, facts: Facts) -> tuple[int, str] | None:
    """The id and name of the source that has this content, or else whose files all agree with it."""
    by_content = """SELECT id, name FROM sources
        WHERE digest = :digest OR id = (SELECT source FROM files WHERE digest = :digest)"""
    if found := database.execute(by_content, {"digest": counts.source.digest}).fetchone():
        return found[0], found[1]
    alike = """SELECT source, name, json_group_array(json(facts)) FROM files JOIN sources ON id = source
        WHERE failures = ? AND standin = ? GROUP BY source"""
    for source, name, files in database.execute(alike, [counts.failures_checksum, counts.source.standin]):
        if all(map(facts.may_be_of_the_run_of, msgspec.json.decode(files, type=list[Facts]))):
            return source, name
    return None


def note_file(database: sqlite3.Connection, source: int | None, counts: RecordCounts, facts: Facts) -> None:
    row = [counts.source.digest, source, counts.failures_checksum, msgspec.json.encode(facts).decode()]
    database.execute("INSERT OR IGNORE INTO files VALUES (?, ?, ?, ?)", row)
