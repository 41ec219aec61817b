"""One printing of a run's results, such as the live one or the closing summary, and counting several as one."""

import re
from collections import Counter
from collections.abc import Iterator

from agonize.triage.readers.backlog import Backlog
from agonize.triage.readers.findings import Findings
from agonize.triage.readers.go.builds import Builds
from agonize.triage.readers.go.explanation import Explanation, explain_package
from agonize.triage.readers.go.output import Output, Surroundings
from agonize.triage.readers.go.section import NEVER_ENDED, Section
from agonize.triage.readers.labels import is_header, labels_in
from agonize.triage.records import Attempt, PackageFailure

_MOST_NAMES = 200_000
_UNBUILT = re.compile(r"FAIL\s+(\S+) \[(?:build|setup) failed\]")


class Setting:
    """What the printings of one step share."""

    def __init__(self, findings: Findings, labels: dict[str, str]) -> None:
        self.findings = findings
        self.from_prefix = labels
        self.labels = labels  # replaced and never changed, since records refer to it
        self.builds = Builds()

    def note_header(self, line: str) -> None:
        if ("=" in line or "-e2e-" in line) and is_header(line):
            self.labels = self.labels | labels_in(line) | self.from_prefix


class Printing:
    def __init__(self, setting: Setting) -> None:
        self.setting = setting
        self.around = Surroundings()
        self.records: Backlog[Attempt | PackageFailure] = Backlog()
        self.attempts = 0
        self.packages: set[str] = set()
        self.failed_packages: set[str] = set()
        self.notes: list[str] = []  # what it lacks, which matters only if no other printing has more

    def keep(self, record: Attempt | PackageFailure) -> None:
        self.records.append(record)
        if isinstance(record, PackageFailure):
            return
        self.attempts += not _never_ended(record)
        if record.package not in self.packages and len(self.packages) < _MOST_NAMES:
            self.packages.add(record.package)
        if record.outcome == "failed" and len(self.failed_packages) < _MOST_NAMES:
            self.failed_packages.add(record.package)
        elif record.outcome == "passed" and "/" not in record.test:
            self.setting.findings.lists_passes = True

    def settle(self, section: Section, package: str = "") -> None:
        for record in section.records(self.setting.labels, package):
            self.keep(record)

    def explain_package(self, package: str, output: Output) -> Explanation:
        if unbuilt := next(filter(None, map(_UNBUILT.match, output.loose or ())), None):
            return self.setting.builds.explain(unbuilt[1])
        if race := output.race or self.around.race:
            return Explanation(race.reason(""), race.excerpt)
        return explain_package(_leaf(package), output)


def without_repeats(printings: list[Printing]) -> Iterator[Attempt | PackageFailure]:
    """All of the fullest printing, which is the first among equals, and of the others only what that lacks."""
    printings = sorted((each for each in printings if each.records or each.notes), key=lambda each: -each.attempts)
    if not printings:
        return
    for note in printings[0].notes:
        printings[0].setting.findings.could_not_read(note)
    if len(printings) == 1:
        yield from printings[0].records.drain()
        return
    most: Counter[int] = Counter()
    for printing in printings:
        excused = {_leaf(name) for other in printings if other is not printing for name in other.failed_packages}
        seen: Counter[int] = Counter()
        for record in printing.records.drain():
            if isinstance(record, PackageFailure):
                if excused & {_leaf(record.package), "."}:
                    continue
                key = hash(_leaf(record.package))
            else:
                key = hash((record.test, record.outcome))
            countable = key in seen or len(seen) < _MOST_NAMES
            if countable:
                seen[key] += 1
            is_new = countable and len(most) < _MOST_NAMES and seen[key] > most[key] and not _never_ended(record)
            if is_new or printing is printings[0]:
                yield record
        most |= seen


def _never_ended(record: Attempt | PackageFailure) -> bool:
    return bool(record.reason and record.reason.startswith(NEVER_ENDED))


def _leaf(package: str) -> str:
    """gotestsum names a package from the root of its module, and `go test` in full."""
    return package.rpartition("/")[2]
