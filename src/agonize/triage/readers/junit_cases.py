"""The attempts in one JUnit test case, as pytest, Surefire, the tools for Go and agonize itself write them."""

import re

from agonize.triage.readers import own
from agonize.triage.readers.exceptions import exception_reason
from agonize.triage.readers.go.markers import Ending, is_frame
from agonize.triage.readers.go.output import Output
from agonize.triage.readers.go.printing import Printing
from agonize.triage.readers.go.section import Section
from agonize.triage.readers.values import seconds
from agonize.triage.records import Attempt, PackageFailure
from agonize.triage.signatures import signature_of

_FINAL = ("failure", "error")
_EARLIER = ("flakyFailure", "flakyError", "rerunFailure", "rerunError", "rerun")
FAILURES = (*_FINAL, *_EARLIER)

_KEPT = 2**18  # of each end of a text
_GO_TEST = re.compile(r"(?:Test|Example|Benchmark|Fuzz)(?![a-z])\S*$")
_GO_MESSAGES = ("Failed", "", "No test result found")
_GO_PACKAGE = ("TestMain", "[build failed]", "[setup failed]", "Failure")


class Part:
    def __init__(self, tag: str, attributes: dict[str, str]) -> None:
        self.tag = tag
        self.message = attributes.get("message", "")[:_KEPT]
        self.type = attributes.get("type", "")[:1000]
        self.text = ""

    def add(self, text: str) -> None:
        self.text += text
        if len(self.text) > 3 * _KEPT:
            self.text = f"{self.text[:_KEPT]}\n{self.text[-_KEPT:]}"


class Case:
    def __init__(self, attributes: dict[str, str]) -> None:
        self.name = attributes.get("name", "")
        self.classname = attributes.get("classname", "")
        self.time = attributes.get("time", "")
        self.not_run = attributes.get("status") in ("notrun", "skipped", "disabled")
        self.parts: list[Part] = []
        self.properties: dict[str, str] = {}

    def tagged(self, *tags: str) -> list[Part]:
        return [part for part in self.parts if part.tag in tags]

    @property
    def failures(self) -> list[Part]:
        """One for each failed attempt. A failure in the test and an error in its teardown are one."""
        final, earlier = self.tagged(*_FINAL)[:1], self.tagged(*_EARLIER)
        return [*final, *earlier]

    @property
    def last_word(self) -> Ending | None:
        """Of the attempt that is left after the failed ones."""
        if self.tagged(*_FINAL) and self.properties.get("outcome") != "flaky":
            return None
        if self.not_run or self.tagged("skipped"):
            return None if self.tagged(*_EARLIER) else "skipped"
        return "passed"


class Suite:
    def __init__(self, name: str, outer: str, printing: Printing) -> None:
        self._name = name
        self.path = "/".join(filter(None, [outer, name]))[-2000:]
        self._printing = printing
        self._go: Section | None = None
        self._parts: dict[str, Part] = {}
        self._is_ours = name == "agonize" or name.startswith("agonize. ")

    def begin_part(self, tag: str, attributes: dict[str, str]) -> Part:
        self._parts[tag] = Part(tag, attributes)
        return self._parts[tag]

    def add(self, case: Case) -> None:
        if self._is_ours:
            self._add_ours(case)
        elif _is_go(case):
            self._add_go(case)
        else:
            self._add_other(case)

    def close(self) -> None:
        if self._go:
            self._printing.settle(self._go)
            self._go = None
        if part := self._parts.pop("error", None) or self._parts.pop("failure", None):
            self._printing.keep(self._package_failure(self.path, part))

    def _add_other(self, case: Case) -> None:
        package, labels, failures = case.classname or self.path, self._printing.setting.labels, case.failures
        if failures and failures[0].message == "collection failure":
            self._printing.keep(self._package_failure(case.name, failures[0]))
            return
        last_word = case.last_word
        took = seconds(case.time) / (len(failures) + bool(last_word))
        for part in failures:
            reason, excerpt = exception_reason(part.type, part.message, part.text, case.name.partition("[")[0])
            attempt = Attempt(test=case.name, package=package, outcome="failed", seconds=took, labels=labels)
            attempt.signature, attempt.reason, attempt.excerpt = signature_of(reason), reason, excerpt
            self._printing.keep(attempt)
        if last_word == "passed" or last_word == "skipped":
            self._printing.keep(
                Attempt(test=case.name, package=package, outcome=last_word, seconds=took, labels=labels)
            )

    def _package_failure(self, package: str, part: Part) -> PackageFailure:
        reason, excerpt = exception_reason(part.type, "" if part.text.strip() else part.message, part.text, package)
        labels = self._printing.setting.labels
        return PackageFailure(
            package=package, signature=signature_of(reason), reason=reason, excerpt=excerpt, labels=labels
        )

    def _add_go(self, case: Case) -> None:
        printing = self._printing
        section = self._go = self._go or Section(printing.around)
        package, labels = case.classname or self.path, printing.setting.labels
        # Tools that shorten the class's name keep the whole in the suite's.
        package = self._name if self._name.endswith(f"/{package}") else package
        failures, last_word = case.failures, case.last_word
        for part in failures:
            output = self._output(case, part)
            if case.name in _GO_PACKAGE:
                if output.crash:
                    section.note_crash(package, output.crash)
                section.fail_package(package, printing.explain_package(package, output), 0.0, labels)
            else:
                section.add(case.name, package, _go_ending(case, part), seconds(case.time), labels, output)
        if last_word:
            section.add(case.name, package, last_word, seconds(case.time), labels, None)
        if section.is_full:
            self.close()

    def _output(self, case: Case, part: Part) -> Output:
        output = Output(self._printing.around)
        text = part.text if part.text.strip() else "\n".join(each.text for each in case.tagged("system-out"))
        for line in text.splitlines():
            bare = line.strip()
            if bare and not is_frame(bare):
                output.read(line.rstrip(), bare)
        if not (output.messages or output.crash or output.race) and part.message not in _GO_MESSAGES:
            for line in filter(None, map(str.strip, part.message.splitlines())):
                output.read_as_message(line)
        return output

    def _add_ours(self, case: Case) -> None:
        labels = self._printing.setting.labels | own.nodes_label(case.properties.get("nodes", ""))
        failures, last_word = case.failures, case.last_word
        if case.name == own.WHOLE_RUN:
            for record in own.whole_run_in_junit(failures[0].text if failures else "", labels):
                self._printing.keep(record)
            if case.tagged("error"):
                self._printing.setting.findings.could_not_read(own.doubt(failures[0].message))
            return
        if failures and failures[0].message == own.NOT_COLLECTED:
            self._printing.keep(own.not_collected(case.name, failures[0].text, labels))
            return
        file = f"{case.classname.replace('.', '/')}.py"
        template = Attempt(
            test=case.name if case.name == file else f"{file}::{case.name}",
            outcome="passed",
            seconds=seconds(case.time) / max(len(failures) + bool(last_word), 1),
            labels=labels,
            quarantined="quarantine" in case.properties,
        )
        for part in failures:
            self._printing.keep(own.failed(template, part.type, part.message, part.text))
        if last_word:
            template.outcome = "skipped" if last_word == "skipped" else "passed"
            self._printing.keep(template)


def _is_go(case: Case) -> bool:
    if case.name in _GO_PACKAGE[1:]:
        return any(part.message in ("Build error", "Runtime error", "Failed") for part in case.parts)
    if not _GO_TEST.match(case.name):
        return False
    # Other languages name tests in this way too, and have a type for what went wrong.
    return all(not part.type or ".go:" in part.text for part in case.parts)


def _go_ending(case: Case, part: Part) -> Ending:
    """gotestsum gives a negative time to a test that never ended."""
    if not (case.time.startswith("-") or part.message == _GO_MESSAGES[-1]):
        return "failed"
    return "paused" if "=== PAUSE" in part.text and "=== CONT" not in part.text else "running"
