"""Counting as one a result that was printed live, in gotestsum's summary and in a replay."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from agonize.triage.readers.go.printing import Printing, leaf_of, name_of, never_ended
from agonize.triage.records import PackageFailure, ReadAttempt, ResultRecord
from agonize.triage.signatures.reasons import without_sighting

_MOST_NAMES = 200_000


def without_repeats(printings: list[Printing], summary: Printing | None) -> Iterator[ResultRecord]:
    """All of the fullest printing, which is the first among equals, and of the others only what that lacks."""
    printings = sorted((each for each in printings if each.records or each.notes), key=lambda each: -each.attempts)
    if not printings:
        return
    fullest = printings[0]
    for note in fullest.notes:
        fullest.setting.findings.could_not_read(note)
    if len(printings) == 1:
        yield from fullest.records.drain()
        return
    accounts = _accounts(summary, fullest) if summary and summary is not fullest else {}
    most: Counter[int] = Counter()
    for printing in printings:
        seen: Counter[int] = Counter()
        for record in _unexplained(printing, printings):
            key = hash((name_of(record), getattr(record, "outcome", "")))
            if key in seen or len(seen) < _MOST_NAMES:
                seen[key] += 1
            if printing is fullest:
                yield _corrected(record, accounts)
            elif len(most) < _MOST_NAMES and seen[key] > most[key] and not never_ended(record):
                yield record
        most |= seen


def _unexplained(printing: Printing, printings: list[Printing]) -> Iterator[ResultRecord]:
    """Leaves out the failure of a package whose failed tests only another printing names."""
    explained = {leaf_of(name) for other in printings if other is not printing for name in other.failed_packages}
    for record in printing.records.drain():
        if isinstance(record, ReadAttempt) or not explained & {leaf_of(record.package), "."}:
            yield record


def _accounts(summary: Printing, other: Printing) -> dict[str, list[ResultRecord]]:
    """The summary knows whose each message is, while a replay of parallel tests has lost the lines that say so."""
    accounts = defaultdict(list)
    for record in reversed(summary.first_failures):
        accounts[name_of(record)].append(record)
    counts = Counter(map(name_of, other.first_failures))
    return {name: records for name, records in accounts.items() if len(records) == counts[name]}


def _corrected(record: ResultRecord, accounts: dict[str, list[ResultRecord]]) -> ResultRecord:
    failed = isinstance(record, PackageFailure) or record.outcome == "failed"
    if not (failed and (waiting := accounts.get(name_of(record)))):
        return record
    told = waiting.pop()
    if not (told.signature and told.reason and record.reason) or never_ended(told):
        return record
    if without_sighting(told.reason) != without_sighting(record.reason):
        record.signature, record.reason, record.excerpt = told.signature, told.reason, told.excerpt
    return record
