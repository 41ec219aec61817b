"""The list of failures with which gotestsum ends. In its shorter formats nothing else names them."""

import re

from agonize.triage.readers.go.builds import COMPILER_ERROR
from agonize.triage.readers.go.markers import STEP, ending_in_gotestsum, is_frame
from agonize.triage.readers.go.output import Output
from agonize.triage.readers.go.printing import Printing
from agonize.triage.readers.go.section import Section
from agonize.triage.readers.go.stacks import Crash
from agonize.triage.readers.values import seconds

_HEADING = re.compile(
    r"=== (FAIL|SKIP): (?:(?!(?:Test|Example|Fuzz)[A-Z_])(\S++) *)?([^\s(]\S*+)?(?: \(re-run (\d{1,4})\))?"
    r"(?: ?\((-?[\d.]+|unknown)s?\))?$"
)
_RUNS = re.compile(r"DONE (\d{1,4}) runs")
_MOST_KEPT = 1000


class ClosingSummary:
    def __init__(self, printing: Printing) -> None:
        self.printing = printing
        self._section = Section(printing)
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
                self.printing.setting.builds.note("", bare)
        elif not is_frame(bare):
            self._output.read(line, bare)

    def infer_passes(self, done: str) -> None:
        """gotestsum reruns a test until it passes, so one that did not fail in the last run has."""
        self._end_entry()
        runs = int(found[1]) if (found := _RUNS.match(done)) else 1
        for (package, test), run in self._last_failed.items():
            if run < runs:
                self._section.add(test, package, "passed", 0.0)

    def _end_entry(self) -> None:
        heading, output = self._heading, self._output
        self._heading, self._output = None, Output(self.printing.around)
        if not heading:
            return
        verdict, package, test, rerun, took = heading.groups("")
        if test:
            ending = ending_in_gotestsum(verdict, took) or "running"
            self._section.add(test, package, ending, seconds(took), output)
            if ending == "failed" and len(self._last_failed) < _MOST_KEPT:
                self._last_failed[package, test] = int(rerun or 0) + 1
        else:
            self._packages[package] = output
        if self._section.is_full or len(self._packages) > _MOST_KEPT:
            self.close()

    def close(self) -> dict[str, Crash]:
        self._end_entry()
        crashes = self._section.crashes
        for package, output in self._packages.items():
            if output.crash:
                crashes[package] = output.crash
            self._section.fail_package(package, self.printing.explain_package(package, output))
        self._packages = {}
        self._section.settle()
        return crashes
