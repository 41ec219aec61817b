"""One suite, whose cases are read by the habits of the tool that wrote them."""

from msgspec.structs import replace

from agonize.triage.readers.exceptions import exception_reason
from agonize.triage.readers.go.printing import Printing
from agonize.triage.readers.go.section import Section
from agonize.triage.readers.junit.case import Case, Part
from agonize.triage.readers.junit.go_cases import add_go_case, is_go
from agonize.triage.readers.junit.own_cases import own_records
from agonize.triage.records import PackageFailure, ReadAttempt


class Suite:
    def __init__(self, name: str, outer: str, printing: Printing) -> None:
        self._name = name
        self.path = "/".join(filter(None, [outer, name]))[-2000:]
        self._printing = printing
        self._go = Section(printing)
        self._parts: dict[str, Part] = {}
        self._whole_program: Case | None = None
        self._is_ours = name == "agonize" or name.startswith("agonize. ")

    def begin_part(self, tag: str, attributes: dict[str, str]) -> Part:
        self._parts[tag] = Part(tag, attributes)
        return self._parts[tag]

    def add(self, case: Case) -> None:
        if self._is_ours:
            for record in own_records(case, self._name, self._printing.setting):
                self._printing.keep(record)
        elif is_go(case):
            self._add_go(case)
        elif case.name == self._name and not self._whole_program:
            # As Bazel reports a program that wrote no XML. What it printed follows, as the suite's.
            self._whole_program = case
        else:
            self._add_other(case)

    def close(self) -> None:
        self._go.settle()
        if case := self._whole_program:
            case.parts += [part for tag, part in self._parts.items() if tag.startswith("system-")]
            self._add_other(case)
        if part := self._parts.get("error") or self._parts.get("failure"):
            self._fail_package(self.path, part)
        self._whole_program, self._parts = None, {}

    def _add_go(self, case: Case) -> None:
        # Tools that shorten the class's name keep the whole in the suite's.
        shortened = not case.classname or self._name.endswith(f"/{case.classname}")
        add_go_case(case, self._name if shortened else case.classname, self._go)
        if self._go.is_full:
            self._go.settle()

    def _add_other(self, case: Case) -> None:
        package, labels, failures = case.classname or self.path, self._printing.setting.labels, case.failures
        if failures and failures[0].message == "collection failure":
            self._fail_package(case.name, failures[0])
            return
        attempt = ReadAttempt(
            test=case.name, package=package, outcome="failed", seconds=case.seconds_each, labels=labels
        )
        for part in failures:
            message, text = part.message, part.text
            if not text.strip() and "Traceback (most recent call last)" in case.printed:
                message, text = "", case.printed
            reason, excerpt = exception_reason(part.type, message, text, case.name.partition("[")[0])
            self._printing.keep(attempt.failing(reason, excerpt))
        if outcome := case.last_word:
            self._printing.keep(replace(attempt, outcome=outcome))

    def _fail_package(self, package: str, part: Part) -> None:
        reason, excerpt = exception_reason(part.type, "" if part.text.strip() else part.message, part.text, package)
        self._printing.keep(PackageFailure.of(package, reason, excerpt, self._printing.setting.labels))
