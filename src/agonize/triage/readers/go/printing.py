"""One printing of a run's results, such as the live one or the closing summary, and counting several as one."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from agonize.triage.readers.go.explanation import Builds, Explanation, explain_package
from agonize.triage.readers.go.output import Output, Surroundings
from agonize.triage.readers.labels import labels_in
from agonize.triage.readers.reading import Backlog, Reading
from agonize.triage.records import AttemptRecord, PackageFailure, ResultRecord
from agonize.triage.signatures import without_sighting

NEVER_ENDED = "started and never ended"

_MOST_PACKAGES = 10_000
_MOST_COMPARED = 500
_UNBUILT = re.compile(r"FAIL\s+(\S+) \[(?:build|setup) failed\]")

_MOST_NAMES = 200_000


class StepContext:
    """What the printings of one step share."""

    def __init__(self, reading: Reading, labels: dict[str, str]) -> None:
        self.reading = reading
        self.from_prefix = labels
        self.labels = labels  # replaced and never changed, since records refer to it
        self.builds = Builds()

    def note_header(self, line: str) -> None:
        self.reading.headers.append(line[:10_000])
        self.labels = self.labels | labels_in(line) | self.from_prefix


class Printing:
    def __init__(self, context: StepContext) -> None:
        self.context = context
        self.around = Surroundings()
        self.records: Backlog[ResultRecord] = Backlog()
        self.first_failures: list[ResultRecord] = []
        self.attempts = self.failures = 0
        self.shows_passes = True
        self.packages: set[str] = set()
        self.failed_packages: set[str] = set()
        self.notes: list[str] = []  # what it lacks, which matters only if no other printing has more

    def keep(self, record: ResultRecord) -> None:
        self.records.append(record)
        outcome = record.outcome if isinstance(record, AttemptRecord) else "failed"
        if outcome == "failed":
            self.failures += 1
            if len(self.first_failures) < _MOST_COMPARED:
                self.first_failures.append(record)
        if isinstance(record, PackageFailure):
            return
        self.attempts += not _never_ended(record)
        if len(self.packages) < _MOST_PACKAGES:
            self.packages.add(record.package)
            if outcome == "failed":
                self.failed_packages.add(record.package)
        if outcome == "passed" and self.shows_passes and "/" not in record.test:
            self.context.reading.lists_passes = True

    def explain_package(self, package: str, output: Output) -> Explanation:
        if unbuilt := next(filter(None, map(_UNBUILT.match, output.loose or ())), None):
            return self.context.builds.explain(unbuilt[1], package)
        if race := output.race or self.around.race:
            return Explanation(race.reason(""), race.excerpt)
        return explain_package(_leaf_of(package), output)


def _never_ended(record: ResultRecord) -> bool:
    return bool(record.reason and record.reason.startswith(NEVER_ENDED))


def _name_of(record: ResultRecord) -> str:
    """The same in every printing."""
    return record.test if isinstance(record, AttemptRecord) else f"package {_leaf_of(record.package)}"


def _leaf_of(package: str) -> str:
    """gotestsum names a package from the root of its module, and `go test` in full."""
    return package.rpartition("/")[2]


def without_repeats(printings: list[Printing], summary: Printing | None) -> Iterator[ResultRecord]:
    """All of the fullest printing, which is the first among equals, and of the others only what that lacks."""
    printings = sorted((each for each in printings if each.records or each.notes), key=lambda each: -each.attempts)
    if not printings:
        return
    fullest = printings[0]
    for note in fullest.notes:
        fullest.context.reading.could_not_read(note)
    if len(printings) == 1:
        yield from fullest.records.drain()
        return
    accounts = _accounts(summary, fullest) if summary and summary is not fullest else {}
    most: Counter[int] = Counter()
    for printing in printings:
        seen: Counter[int] = Counter()
        for record in _unexplained(printing, printings):
            key = hash((_name_of(record), getattr(record, "outcome", "")))
            if key in seen or len(seen) < _MOST_NAMES:
                seen[key] += 1
            if printing is fullest:
                yield _corrected(record, accounts)
            elif len(most) < _MOST_NAMES and seen[key] > most[key] and not _never_ended(record):
                yield record
        most |= seen


def _unexplained(printing: Printing, printings: list[Printing]) -> Iterator[ResultRecord]:
    """Leaves out the failure of a package whose failed tests only another printing names."""
    explained = {_leaf_of(name) for other in printings if other is not printing for name in other.failed_packages}
    for record in printing.records.drain():
        if isinstance(record, AttemptRecord) or not explained & {_leaf_of(record.package), "."}:
            yield record


def _accounts(summary: Printing, other: Printing) -> dict[str, list[ResultRecord]]:
    """The summary knows whose each message is, while a replay of parallel tests has lost the lines that say so."""
    accounts = defaultdict(list)
    for record in reversed(summary.first_failures):
        accounts[_name_of(record)].append(record)
    counts = Counter(map(_name_of, other.first_failures))
    return {name: records for name, records in accounts.items() if len(records) == counts[name]}


def _corrected(record: ResultRecord, accounts: dict[str, list[ResultRecord]]) -> ResultRecord:
    failed = isinstance(record, PackageFailure) or record.outcome == "failed"
    if not (failed and (waiting := accounts.get(_name_of(record)))):
        return record
    told = waiting.pop()
    if not (told.signature and told.reason and record.reason) or _never_ended(told):
        return record
    if without_sighting(told.reason) != without_sighting(record.reason):
        record.signature, record.reason, record.excerpt = told.signature, told.reason, told.excerpt
    return record
