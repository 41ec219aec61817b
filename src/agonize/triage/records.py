"""What the readers find in a source of test results, and counting it as it streams by."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple, Self
from zlib import crc32

from msgspec import Struct
from msgspec.structs import replace

from agonize.errors import BadInput
from agonize.report.words import counted
from agonize.triage.signatures import signature_of, without_sighting

# A log may give any number for a time, and one that no date or sum can hold would spoil every later report.
MOST_SECONDS = 1e10


class AttemptRecord(Struct, kw_only=True):
    """One try of one test. A rerun is another."""

    test: str
    package: str = ""
    outcome: Literal["passed", "failed", "skipped"]
    parent: bool = False  # it has subtests, and if it failed, then only because one of them did
    seconds: float = 0.0
    labels: dict[str, str] = {}
    # Of a failure. One that only passes on a subtest's has none.
    signature: str | None = None
    reason: str | None = None
    excerpt: str = ""  # the lines that the reason was taken from, unmasked
    # Only our own runs know these.
    cause: str | None = None
    quarantined: bool = False

    def failing(self, reason: str, excerpt: str) -> Self:
        return replace(self, outcome="failed", signature=signature_of(reason), reason=reason, excerpt=excerpt)


class PackageFailure(Struct, kw_only=True):
    """A failure that belongs to no test, such as a build's."""

    package: str
    signature: str
    reason: str
    excerpt: str = ""
    seconds: float = 0.0
    labels: dict[str, str] = {}

    @classmethod
    def of(cls, package: str, reason: str, excerpt: str, labels: dict[str, str], seconds: float = 0.0) -> Self:
        signature = signature_of(reason)
        return cls(package=package, signature=signature, reason=reason, excerpt=excerpt, seconds=seconds, labels=labels)


class Traits(Struct, frozen=True):
    """What helps to tell two runs with the same results apart, besides their records."""

    prefix: str = ""  # the shape of that of its lines
    package_seconds: float = 0.0
    unlisted_passes: int = 0  # counted, and not named


class SourceRecord(Struct, kw_only=True):
    """What is known of the whole, once it has been read. It is the last record."""

    format: str
    digest: str  # of what it says, so the same however it was saved
    when: float | None = None  # seconds since 1970, if it tells
    standin: bool = False
    lists_passes: bool = True  # without them, as in a pasted failure, there is no rate
    unread: list[str] = []  # what could not be read, a sentence each
    traits: Traits = Traits()


ResultRecord = AttemptRecord | PackageFailure
Record = ResultRecord | SourceRecord


class NoTests(BadInput):
    """It could be read, and is something else."""


class FailuresAlike(NamedTuple):
    """The failures with one signature."""

    reason: str
    tests: Counter[str]


class RecordCounts:
    source: SourceRecord

    def __init__(self) -> None:
        self.outcomes: Counter[str] = Counter()  # without parents, whose subtests are counted
        self.parents = 0
        self.package_failures = 0
        self.signatures: dict[str, FailuresAlike] = {}
        self.seconds = 0.0
        # These ignore order. The first two cover what every format says, and the last all that this one does.
        self.failures_checksum = self.passes_checksum = self.text_checksum = 0

    @classmethod
    def of(cls, records: Iterable[Record]) -> Self:
        """It groups the failures too, which takes memory for each signature."""
        counts = cls()
        for each in counts.counting(records):
            if isinstance(each, SourceRecord) or not each.signature or getattr(each, "parent", False):
                continue
            name = each.test if isinstance(each, AttemptRecord) else f"package {each.package or '(no name)'}"
            counts.signatures.setdefault(each.signature, FailuresAlike(each.reason or "", Counter())).tests[name] += 1
        return counts

    def counting(self, records: Iterable[Record]) -> Iterator[Record]:
        for record in records:
            if isinstance(record, SourceRecord):
                self.source = record
            elif not isinstance(record, AttemptRecord):
                self.package_failures += 1
                self._sum_up("", record)
            elif record.parent:
                self.parents += 1
            else:
                self.outcomes[record.outcome] += 1
                self._sum_up(record.test, record)
            yield record

    def _sum_up(self, test: str, record: ResultRecord) -> None:
        self.seconds += record.seconds if test and record.seconds < MOST_SECONDS else 0.0
        self.text_checksum += _checksum(f"{record.package} {test} {record.seconds} {record.excerpt}")
        if record.reason:
            self.failures_checksum += _checksum(f"{test} {without_sighting(record.reason)}")
        elif isinstance(record, AttemptRecord) and record.outcome == "passed":
            self.passes_checksum += _checksum(test)

    def __str__(self) -> str:
        parts = [f"{self.outcomes[outcome]:,} {outcome}" for outcome in ("passed", "failed", "skipped")]
        if self.package_failures:
            parts.append(counted(self.package_failures, "package failure"))
        return f"{', '.join(parts)} ({self.source.format}{', of the stand-in' * self.source.standin})"


def _checksum(text: str) -> int:
    return crc32(text.encode(errors="replace"))
