"""One suite, whose cases are read by the habits of the tool that wrote them: agonize, those for Go, or another."""

import re
from collections.abc import Iterator
from itertools import chain, islice, repeat
from typing import Literal

import msgspec
from msgspec.structs import replace

from agonize.errors import BadInput
from agonize.history.standin import STANDIN
from agonize.report.junit import CaseFacts
from agonize.triage.readers import own_runs
from agonize.triage.readers.decoding import clean, seconds
from agonize.triage.readers.exceptions import exception_reason
from agonize.triage.readers.go.lines import TEST_PREFIX, Ending, is_frame
from agonize.triage.readers.go.output import Output, Surroundings
from agonize.triage.readers.go.package_results import PackageResults
from agonize.triage.readers.go.printing import Printing, StepContext
from agonize.triage.readers.old_runs import migrate_case
from agonize.triage.readers.reading import Backlog
from agonize.triage.records import AttemptRecord, PackageFailure, ResultRecord
from agonize.triage.signatures import placed

_FINAL = ("failure", "error")
_EARLIER = ("flakyFailure", "flakyError", "rerunFailure", "rerunError", "rerun")
_KEPT = 2**16  # of each end of a text
_MOST_BETWEEN_TRIES = 10_000

_GO_TEST = re.compile(rf"{TEST_PREFIX}(?![a-z])\S*$")
_NEVER_ENDED = "No test result found"
_SAY_NOTHING = ("", "Failed", "Build error", "Runtime error", _NEVER_ENDED)
# What the tools call the case that stands for a package.
_GO_PACKAGE = ("TestMain", "[build failed]", "[setup failed]", "Failure")


class Part:
    def __init__(self, tag: str, attributes: dict[str, str]) -> None:
        self.tag = tag
        self.message = clean(attributes.get("message", "")[:_KEPT])
        self.type = attributes.get("type", "")[:1000]
        self.text = ""

    def add(self, text: str) -> None:
        self.text += text
        if len(self.text) > 3 * _KEPT:
            self.text = f"{self.text[:_KEPT]}\n{self.text[-_KEPT:]}"


class Case:
    """One test case, and the attempts that it stands for."""

    def __init__(self, attributes: dict[str, str]) -> None:
        self.name = clean(attributes.get("name", ""))
        self.classname = attributes.get("classname", "")
        self.time = attributes.get("time", "")
        self.not_run = attributes.get("status") in ("notrun", "skipped", "disabled")
        self.parts: list[Part] = []
        self.properties: dict[str, str] = {}

    def tagged(self, *tags: str) -> list[Part]:
        return [part for part in self.parts if part.tag in tags] if self.parts else []

    @property
    def failures(self) -> list[Part]:
        """One for each failed attempt. A failure in the test and an error in its teardown are one."""
        final, earlier = self.tagged(*_FINAL)[:1], self.tagged(*_EARLIER)
        return [*final, *earlier]

    @property
    def last_word(self) -> Literal["passed", "skipped"] | None:
        """Of the attempt that is left after the failed ones."""
        if self.tagged(*_FINAL) and self.properties.get("outcome") != "flaky":
            return None
        if self.not_run or self.tagged("skipped"):
            return None if self.tagged(*_EARLIER) else "skipped"
        return "passed"

    @property
    def seconds_each(self) -> float:
        """The file gives one time for all attempts."""
        return seconds(self.time) / max(len(self.failures) + bool(self.last_word), 1)

    @property
    def printed(self) -> str:
        return "\n".join(part.text for part in self.tagged("system-out", "system-err"))


class Suite:
    def __init__(self, attributes: dict[str, str], outer: str, printing: Printing) -> None:
        self._name = name = attributes.get("name", "")[:1000]
        self._declared, self._cases = seconds(attributes.get("tests")), 0
        self._held: Backlog[tuple[int, AttemptRecord]] = Backlog()  # each with the number of its case
        self._latest: dict[tuple[str, str], tuple[int, bool]] = {}  # the last case of a name, and if it failed
        self._repeated: set[int] = set()
        self.path = "/".join(filter(None, [outer, name]))[-2000:]
        self._printing = printing
        self._go = PackageResults(printing)
        self._parts: dict[str, Part] = {}
        self._whole_program: Case | None = None
        self._is_ours = name == "agonize" or name.startswith("agonize. ")

    def begin_part(self, tag: str, attributes: dict[str, str]) -> Part:
        self._parts[tag] = Part(tag, attributes)
        return self._parts[tag]

    def add(self, case: Case) -> None:
        self._cases += 1
        if self._is_ours:
            for record in _own_records(case, self._name, self._printing.context):
                self._printing.keep(record)
        elif _is_go(case):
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
        # pytest-rerunfailures writes a failed try as an empty case, and leaves it out of the suite's count.
        reran = 0 < self._declared < self._cases or (self._name == "pytest" and self._declared > self._cases)
        for number, attempt in self._held.drain():
            if reran and number in self._repeated and attempt.outcome == "passed":
                attempt = attempt.failing(placed("", attempt.test.partition("[")[0]), "")
            self._printing.keep(attempt)
        if part := self._parts.get("error") or self._parts.get("failure"):
            self._fail_package(self.path, part)
        self._whole_program, self._parts = None, {}

    def _add_go(self, case: Case) -> None:
        # Tools that shorten the class's name keep the whole in the suite's.
        shortened = not case.classname or self._name.endswith(f"/{case.classname}")
        _add_go_case(case, self._name if shortened else case.classname, self._go)
        if self._go.is_full:
            self._go.settle()

    def _add_other(self, case: Case) -> None:
        package, labels, failures = case.classname or self.path, self._printing.context.labels, case.failures
        if failures and failures[0].message == "collection failure":
            self._fail_package(case.name, failures[0])
            return
        attempt = AttemptRecord(
            test=case.name, package=package, outcome="failed", seconds=case.seconds_each, labels=labels
        )
        if len(self._latest) == _MOST_BETWEEN_TRIES:
            self._latest = dict(islice(self._latest.items(), _MOST_BETWEEN_TRIES // 2, None))
        last, has_failed = self._latest.pop((package, case.name), (0, False))
        self._latest[package, case.name] = (self._cases, bool(failures))
        self._repeated.add(last)
        if has_failed and failures and failures[0].message.startswith("failed on teardown"):
            return  # pytest gives it a case of its own, though it is the same try
        for part in failures:
            message, text = part.message, part.text
            if not text.strip() and "Traceback (most recent call last)" in case.printed:
                message, text = "", case.printed
            reason, excerpt = exception_reason(part.type, message, text, case.name.partition("[")[0])
            self._held.append((self._cases, attempt.failing(reason, excerpt)))
        if outcome := case.last_word:
            self._held.append((self._cases, replace(attempt, outcome=outcome)))

    def _fail_package(self, package: str, part: Part) -> None:
        reason, excerpt = exception_reason(part.type, "" if part.text.strip() else part.message, part.text, package)
        self._printing.keep(PackageFailure.of(package, reason, excerpt, self._printing.context.labels))


def _own_records(case: Case, suite: str, context: StepContext) -> Iterator[ResultRecord]:
    failures, facts = case.failures, _facts_of(case, suite, context.reading.name)
    context.reading.standin |= facts.system == STANDIN
    if failures and facts.run_violations is not None:
        yield from (own_runs.whole_run(each, context.labels) for each in facts.run_violations)
        if failures[0].tag == "error":
            context.reading.could_not_read(own_runs.doubt(failures[0].message))
    elif failures and not facts.collected:
        yield own_runs.not_collected(facts.id, failures[0].text, context.labels)
    else:
        attempt = AttemptRecord(
            test=facts.id,
            outcome="failed",
            seconds=case.seconds_each,
            labels=context.labels | own_runs.nodes_label(case.properties.get("nodes", "")),
            quarantined="quarantine" in case.properties,
        )
        for part, last_state in zip(failures, chain(facts.last_states, repeat(None)), strict=False):
            yield own_runs.failed(attempt, part.type, part.message, part.text, last_state)
        if last_word := case.last_word:
            yield replace(attempt, outcome=last_word)


def _facts_of(case: Case, suite: str, source: str) -> CaseFacts:
    if "agonize" not in case.properties:
        return migrate_case(suite, case.classname, case.name, [(part.message, part.text) for part in case.failures])
    try:
        return msgspec.json.decode(case.properties["agonize"], type=CaseFacts)
    except (msgspec.DecodeError, RecursionError) as error:
        raise BadInput(f"{source} has a property `agonize` that agonize did not write: {error}.") from None


def _is_go(case: Case) -> bool:
    if case.name in _GO_PACKAGE[1:]:
        return any(part.message in _SAY_NOTHING[1:] for part in case.parts)
    # Other languages name tests in this way too, and have a type for what went wrong.
    return bool(_GO_TEST.match(case.name)) and all(not part.type or ".go:" in part.text for part in case.parts)


def _add_go_case(case: Case, package: str, results: PackageResults) -> None:
    printing, took = results.printing, case.seconds_each
    for part in case.failures:
        output = _go_output(case, part, printing.around)
        if case.name in _GO_PACKAGE:
            if output.crash:
                results.note_crash(package, output.crash)
            results.fail_package(package, printing.explain_package(package, output))
        else:
            results.add(case.name, package, _go_ending(case, part), took, output)
    if last_word := case.last_word:
        results.add(case.name, package, last_word, took)


def _go_output(case: Case, part: Part, around: Surroundings) -> Output:
    output = Output(around)
    for line in (part.text if part.text.strip() else case.printed).split("\n"):
        if (bare := line.strip()) and not is_frame(bare):
            output.read(line.rstrip(), bare)
    if not (output.messages or output.crash or output.race) and part.message not in _SAY_NOTHING:
        for line in filter(None, map(str.strip, part.message.split("\n"))):
            output.read_as_message(line)
    return output


def _go_ending(case: Case, part: Part) -> Ending:
    """gotestsum gives a negative time to a test that never ended."""
    if not (case.time.startswith("-") or part.message == _NEVER_ENDED):
        return "failed"
    return "paused" if "=== PAUSE" in part.text and "=== CONT" not in part.text else "running"
