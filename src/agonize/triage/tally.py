"""Counting a source's records as they stream by."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

from agonize.report.words import counted
from agonize.triage.records import ReadAttempt, Record, Source


class Group(NamedTuple):
    """The failures with one signature."""

    reason: str
    tests: Counter[str]


class Tally:
    source: Source

    def __init__(self) -> None:
        self.outcomes: Counter[str] = Counter()  # without parents, whose subtests are counted
        self.parents = 0
        self.package_failures = 0
        self.signatures: dict[str, Group] = {}

    @classmethod
    def of(cls, records: Iterable[Record]) -> Self:
        """It groups the failures too, which takes memory for each signature."""
        tally = cls()
        for each in tally.counting(records):
            if not isinstance(each, Source) and each.signature and not (isinstance(each, ReadAttempt) and each.parent):
                group = tally.signatures.setdefault(each.signature, Group(each.reason or "", Counter()))
                group.tests[
                    each.test if isinstance(each, ReadAttempt) else f"package {each.package or '(no name)'}"
                ] += 1
        return tally

    def counting(self, records: Iterable[Record]) -> Iterator[Record]:
        for record in records:
            if isinstance(record, Source):
                self.source = record
            elif not isinstance(record, ReadAttempt):
                self.package_failures += 1
            elif record.parent:
                self.parents += 1
            else:
                self.outcomes[record.outcome] += 1
            yield record

    def __str__(self) -> str:
        parts = [f"{self.outcomes[outcome]:,} {outcome}" for outcome in ("passed", "failed", "skipped")]
        if self.package_failures:
            parts.append(counted(self.package_failures, "package failure"))
        return f"{', '.join(parts)} ({self.source.format}{', of the stand-in' * self.source.standin})"
