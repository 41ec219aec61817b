"""The text of `go test`, with or without -v, and of gotestsum."""

import re

from agonize.triage.readers.decoding import seconds
from agonize.triage.readers.go.explanation import COMPILER_ERROR, complains
from agonize.triage.readers.go.lines import (
    ENDINGS,
    LATE_RESULT,
    MESSAGE,
    RESULT,
    STEP,
    TEST_PREFIX,
    ending_in_gotestsum,
    is_frame,
)
from agonize.triage.readers.go.open_tests import OpenTests, Test
from agonize.triage.readers.go.output import Output
from agonize.triage.readers.go.package_results import PackageResults
from agonize.triage.readers.go.printing import Printing
from agonize.triage.readers.go.stacks import Crash

_TAIL = r"(?: \(re-run \d+\))?(?: \((-?[\d.]+|unknown)s?\))?$"
_GOTESTSUM_TEST = re.compile(rf"(PASS|FAIL|SKIP) (?:(\S{{1,300}}?)\.)??({TEST_PREFIX}\S*+){_TAIL}")
_PACKAGE = re.compile(r"(ok|FAIL)\s+(\S++)\s+(?:([\d.]+)s\b|\(cached\)|\[(?:build|setup) failed\])")
_GOTESTSUM_PACKAGE = re.compile(
    r"(PASS|FAIL)\s+(?:Package )?(?!\S+\.[cm]?[jt]sx?(?: |$))([\w./~-]++)(?: \([^()]{1,40}\)){0,3}$"
)
_BUILD = re.compile(r"# (\[?[\w./~-]++\]?(?: \[\S+\])?)$")
# What follows is no longer the last test's, though no `=== RUN` says so.
_PRELUDE = re.compile(r"Benchmark\S*+(?:\s+\d|$)|Running Suite: ")
_LONGEST_MARKER = 10_000
_MOST_ENDED = 5000

_HEADING = re.compile(
    r"=== (FAIL|SKIP): (?:(?!(?:Test|Example|Fuzz)[A-Z_])(\S++) *)?([^\s(]\S*+)?(?: \(re-run (\d{1,4})\))?"
    r"(?: ?\((-?[\d.]+|unknown)s?\))?$"
)
_RUNS = re.compile(r"DONE (\d{1,4}) runs")
_MOST_KEPT = 1000


class GoText:
    def __init__(self, printing: Printing) -> None:
        self.printing = printing
        self.begun = False
        self._tests = OpenTests(printing)
        self._current: Test | None = None
        # A test and its subtests, whose messages may yet follow their results.
        self._ended: dict[str, Test] = {}
        self._family = ""
        self._building = ""
        self._margin = 0  # of a build's heading, since a paste may be indented as a whole
        self._announced = ""  # the example or fuzz test whose result gotestsum has printed before its output
        self._verbose = self._gotestsum = False
        self._streams = False  # since Go 1.14, -v prints a message at once and not after the test's result
        self._names_authors = False  # text that was put together from events lacks the `=== NAME` lines
        self._all_reported = False  # by a line that says only PASS or FAIL

    def read(self, line: str, bare: str) -> None:
        """`bare` is the line without its indentation."""
        if not bare or (bare[0] in "=-PFSo#BR" and len(bare) < _LONGEST_MARKER and self._read_marker(line, bare)):
            return
        if self._building and self._read_build(line, bare):
            return
        late = "--- " in bare and LATE_RESULT.search(bare)
        if late and not (MESSAGE.match(bare) or self._is_quoted(late[2], len(line) - len(bare))):
            # What was printed before it did not end its line.
            self.read(line[: len(line) - len(bare) + late.start()], bare[: late.start()].replace("--- ", ""))
            self._end(late, 0)
            return
        test = self._current
        if test and (test.indent >= 0 or not self._streams) and ".go:" in bare and MESSAGE.match(bare):
            test = self._current = self._author(test, len(line) - len(bare))
        output = test.output if test else self._tests.loose
        output.read(line, bare)
        if bare.startswith("Test:") and output.message and output.message.is_assertion:
            self._return_assertion(bare[5:].strip(), output)

    def _author(self, test: Test, indent: int) -> Test | None:
        if test.indent < 0:
            self._streams = test.started
        elif self._streams and test.started:
            return self._tests.by_name.get(test.name.rpartition("/")[0])
        return self._tests.owner(test, indent)

    def _read_marker(self, line: str, bare: str) -> bool:
        first, indent = bare[0], len(line) - len(bare)
        if found := first == "=" and STEP.match(bare):
            if not (indent and self._is_quoted(found[2] or "", indent)):
                self._step(found[1], found[2])
        elif found := first == "-" and RESULT.match(bare):
            if not (indent and self._is_quoted(found[2], indent)):
                self._end(found, indent)
        elif found := first == "#" and _BUILD.match(bare):
            self._building, self._margin = found[1], indent
        elif first in "BR" and _PRELUDE.match(bare) and self._current and self._current.indent >= 0:
            self._hand_on()
            self._current = None
        else:
            return first in "PFSo" and self._read_verdict(bare)
        return True

    def _read_verdict(self, bare: str) -> bool:
        if bare in ("PASS", "FAIL"):
            self._all_reported = self.begun
            self.printing.context.reading.lists_passes |= self._verbose
        elif found := _GOTESTSUM_TEST.match(bare):
            self._end_as_gotestsum(*found.groups())
        elif found := _PACKAGE.match(bare):
            self._tests.loose.read(bare, bare)
            self._end_package(found[2], found[1] == "FAIL", seconds(found[3]))
        elif (found := _GOTESTSUM_PACKAGE.match(bare)) and self._gotestsum:
            self._end_gotestsum_package(found[2], found[1] == "FAIL")
        elif found and "/" in found[2]:
            self._end_package(found[2], found[1] == "FAIL", 0.0)
        else:
            return False
        return True

    def _read_build(self, line: str, bare: str) -> bool:
        line = line.removeprefix(" " * self._margin)
        if COMPILER_ERROR.match(line) or (line[0] == "\t" and not self.begun) or bare.startswith("package "):
            self.printing.context.builds.note(self._building, bare)
            return True
        self._building = ""
        return False

    def _is_quoted(self, name: str, indent: int) -> bool:
        """Whether a message holds the output of other tests, as when a test runs `go test`."""
        return self.is_in_a_message(indent) and name.partition("/")[0] not in self._tests.by_name

    def is_in_a_message(self, indent: int) -> bool:
        message = self._current and self._current.output.message
        return bool(message and indent > message.indent > 0)

    def _step(self, kind: str, name: str | None) -> None:
        if name == self._announced:
            return
        self._hand_on()
        self._building, self._current = "", None
        if not name:
            return
        if kind == "RUN":
            self.begun = self._verbose = True
            self._all_reported = False
            self._forget_loose()
        test = self._tests.start(name) if kind == "RUN" else self._tests.get(name)
        test.pause(kind == "PAUSE")
        self._names_authors |= kind == "NAME"
        self._current = None if kind == "PAUSE" else test

    def _end(self, result: re.Match[str], indent: int) -> None:
        name = result[2]
        family = name.partition("/")[0]
        if family != self._family or name in self._ended or len(self._ended) == _MOST_ENDED:
            self._hand_on()
        test = self._tests.get(name)
        test.ending, test.seconds, test.indent = ENDINGS[result[1]], seconds(result[3]), indent
        if test.ending == "failed":
            self._claim_last_words(test)
        self._forget_loose()
        self._ended[name], self._family, self._current = test, family, test
        self._building, self.begun, self._all_reported = "", True, False

    def _claim_last_words(self, test: Test) -> None:
        """What was printed just before a failure is that test's, if nothing says otherwise."""
        other, loose = self._current, self._tests.loose
        if other is None and not (test.output.messages and complains(test.output)):
            if test.output.messages:
                loose.hand_over(test.output)
            test.output.inherit(loose)
        elif other and other is not test and other.indent < 0 and not self._names_authors:
            related = other.name.startswith(f"{test.name}/") or test.name.startswith(f"{other.name}/")
            said = other.output.message
            if said and not (related or said.is_assertion or complains(test.output)):
                other.output.hand_over(test.output)

    def _end_as_gotestsum(self, verdict: str, package: str | None, name: str, took: str | None) -> None:
        self.begun = self._gotestsum = True
        self.printing.context.reading.formats.add("gotestsum-testname")
        test = self._ended.pop(name, None)
        self._hand_on()
        test = test or self._tests.get(name)
        test.ending = ending_in_gotestsum(verdict, took or "") or test.ending
        test.package, test.seconds = package or ".", seconds(took)
        # Its format for GitHub Actions prints the output after this line, with `=== RUN` unless it is a Test's.
        output_follows = not test.started and test.indent < 0
        self._announced = name if output_follows and not name.startswith("Test") else ""
        if verdict == "FAIL" and output_follows:
            self._ended[name] = self._current = test
        else:
            self._tests.hand_on(test)
            self._current = None

    def _end_gotestsum_package(self, package: str, failed: bool) -> None:
        """Its tests that never ended are yet to come."""
        self._hand_on()
        tests, self._current = self._tests, None
        if tests.loose.crash:
            tests.results.note_crash(package, tests.loose.crash)
        if failed:
            tests.results.fail_package(package, self.printing.explain_package(package, tests.loose))
        self._forget_loose()

    def _end_package(self, package: str, failed: bool | None, took: float) -> None:
        last = self._current
        if last and last.indent >= 0 and last.ending != "failed":
            self._tests.loose.inherit(last.output)
        self._hand_on()
        self._tests.close(package, failed, took)
        self.printing.context.reading.lists_passes |= self._verbose and failed is not None
        self._tests, self._current, self._building = OpenTests(self.printing), None, ""
        self.begun = self._all_reported = False

    def _return_assertion(self, name: str, output: Output) -> None:
        """testify names the test, which holds where `=== NAME` lines are missing."""
        if name and " " not in name and not (self._current and self._current.name == name):
            self._current = self._tests.get(name)
            output.hand_over(self._current.output)

    def _hand_on(self) -> None:
        if self._ended:
            for test in self._ended.values():
                self._tests.hand_on(test)
            self._ended = {}

    def _forget_loose(self) -> None:
        if not self._tests.loose.is_empty:
            self._tests.loose = Output(self.printing.around)

    def close(self, crashes: dict[str, Crash]) -> None:
        """`crashes` are those that only gotestsum's closing summary shows."""
        if self._gotestsum:
            self._tests.results.crashes |= crashes
        if self._verbose and self.begun and not (self._gotestsum or self._all_reported or self._tests.awaits_any):
            self.printing.notes.append("The log is cut short before the end of its last package.")
        self._end_package("", None, 0.0)


class ClosingSummary:
    """The list of failures with which gotestsum ends. In its shorter formats nothing else names them."""

    def __init__(self, printing: Printing) -> None:
        self.printing = printing
        self._results = PackageResults(printing)
        self._heading: re.Match[str] | None = None
        self._output = Output(printing.around)
        self._packages: dict[str, Output] = {}  # the compiler's errors come last
        self._last_failed: dict[tuple[str, str], int] = {}  # in which run
        printing.shows_passes = False

    def read(self, line: str, bare: str) -> None:
        if bare.startswith("=== ") and not STEP.match(bare):
            self._end_entry()
            self._heading = _HEADING.match(bare)
        elif not self._heading:
            if COMPILER_ERROR.match(bare):
                self.printing.context.builds.note("", bare)
        elif not is_frame(bare):
            self._output.read(line, bare)

    def infer_passes(self, done: str) -> None:
        """gotestsum reruns a test until it passes, so one that did not fail in the last run has."""
        self._end_entry()
        runs = int(found[1]) if (found := _RUNS.match(done)) else 1
        for (package, test), run in self._last_failed.items():
            if run < runs:
                self._results.add(test, package, "passed", 0.0)

    def _end_entry(self) -> None:
        heading, output = self._heading, self._output
        self._heading, self._output = None, Output(self.printing.around)
        if not heading:
            return
        verdict, package, test, rerun, took = heading.groups("")
        if test:
            ending = ending_in_gotestsum(verdict, took) or "running"
            self._results.add(test, package, ending, seconds(took), output)
            if ending == "failed" and len(self._last_failed) < _MOST_KEPT:
                self._last_failed[package, test] = int(rerun or 0) + 1
        else:
            self._packages[package] = output
        if self._results.is_full or len(self._packages) > _MOST_KEPT:
            self.close()

    def close(self) -> dict[str, Crash]:
        self._end_entry()
        crashes = self._results.crashes
        for package, output in self._packages.items():
            if output.crash:
                crashes[package] = output.crash
            self._results.fail_package(package, self.printing.explain_package(package, output))
        self._packages = {}
        self._results.settle()
        return crashes
