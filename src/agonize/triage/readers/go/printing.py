"""One printing of a run's results, such as the live one or the closing summary."""

import re

from agonize.triage.readers.backlog import Backlog
from agonize.triage.readers.findings import Findings
from agonize.triage.readers.go.builds import Builds
from agonize.triage.readers.go.explanation import Explanation, explain_package
from agonize.triage.readers.go.output import Output, Surroundings
from agonize.triage.readers.labels import labels_in
from agonize.triage.records import PackageFailure, ReadAttempt, ResultRecord

NEVER_ENDED = "started and never ended"

_MOST_PACKAGES = 10_000
_MOST_COMPARED = 500
_UNBUILT = re.compile(r"FAIL\s+(\S+) \[(?:build|setup) failed\]")


class Setting:
    """What the printings of one step share."""

    def __init__(self, findings: Findings, labels: dict[str, str]) -> None:
        self.findings = findings
        self.from_prefix = labels
        self.labels = labels  # replaced and never changed, since records refer to it
        self.builds = Builds()

    def note_header(self, line: str) -> None:
        self.labels = self.labels | labels_in(line) | self.from_prefix


class Printing:
    def __init__(self, setting: Setting) -> None:
        self.setting = setting
        self.around = Surroundings()
        self.records: Backlog[ResultRecord] = Backlog()
        self.first_failures: list[ResultRecord] = []
        self.attempts = 0
        self.shows_passes = True
        self.packages: set[str] = set()
        self.failed_packages: set[str] = set()
        self.notes: list[str] = []  # what it lacks, which matters only if no other printing has more

    def keep(self, record: ResultRecord) -> None:
        self.records.append(record)
        outcome = record.outcome if isinstance(record, ReadAttempt) else "failed"
        if outcome == "failed" and len(self.first_failures) < _MOST_COMPARED:
            self.first_failures.append(record)
        if isinstance(record, PackageFailure):
            return
        self.attempts += not never_ended(record)
        if len(self.packages) < _MOST_PACKAGES:
            self.packages.add(record.package)
            if outcome == "failed":
                self.failed_packages.add(record.package)
        if outcome == "passed" and self.shows_passes and "/" not in record.test:
            self.setting.findings.lists_passes = True

    def explain_package(self, package: str, output: Output) -> Explanation:
        if unbuilt := next(filter(None, map(_UNBUILT.match, output.loose or ())), None):
            return self.setting.builds.explain(unbuilt[1])
        if race := output.race or self.around.race:
            return Explanation(race.reason(""), race.excerpt)
        return explain_package(leaf_of(package), output)


def never_ended(record: ResultRecord) -> bool:
    return bool(record.reason and record.reason.startswith(NEVER_ENDED))


def name_of(record: ResultRecord) -> str:
    """The same in every printing."""
    return record.test if isinstance(record, ReadAttempt) else f"package {leaf_of(record.package)}"


def leaf_of(package: str) -> str:
    """gotestsum names a package from the root of its module, and `go test` in full."""
    return package.rpartition("/")[2]
