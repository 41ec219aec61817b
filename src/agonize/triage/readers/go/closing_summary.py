"""The list of failures with which gotestsum ends. In its shorter formats nothing else names them."""

import re

from agonize.triage.readers.go.builds import COMPILER_ERROR
from agonize.triage.readers.go.output import Output
from agonize.triage.readers.go.printing import Printing
from agonize.triage.readers.go.section import Ending, Section
from agonize.triage.readers.go.stacks import Crash
from agonize.triage.readers.go.text import ENDINGS, RESULT, STEP
from agonize.triage.readers.values import seconds

_HEADING = re.compile(
    r"=== (FAIL|SKIP): (?:(?!(?:Test|Example|Fuzz)[A-Z_])(\S++) *)?([^\s(]\S*+)?(?: \(re-run \d+\))?"
    r"(?: ?\((-?[\d.]+|unknown)s?\))?$"
)


class ClosingSummary:
    def __init__(self, printing: Printing) -> None:
        self.printing = printing
        self._section = Section(printing.around)
        self._heading: re.Match[str] | None = None
        self._output = Output(printing.around)
        self._packages: dict[str, Output] = {}  # the compiler's errors come last

    def read(self, line: str, bare: str) -> None:
        if bare.startswith("=== ") and not STEP.match(bare):
            self._end_entry()
            self._heading = _HEADING.match(bare)
        elif not self._heading:
            if COMPILER_ERROR.match(bare):
                self.printing.setting.builds.note("", bare)
        elif not (RESULT.match(bare) or STEP.match(bare)):
            self._output.read(line, bare)

    def _end_entry(self) -> None:
        heading, output = self._heading, self._output
        self._heading, self._output = None, Output(self.printing.around)
        if not heading:
            return
        verdict, package, test, took = heading.groups("")
        if test:
            ending: Ending = "running" if took.startswith(("-", "unknown")) else ENDINGS[verdict]
            self._section.add(test, package, ending, seconds(took), self.printing.setting.labels, output)
        else:
            self._packages[package] = output
        if self._section.is_full or len(self._packages) > 1000:
            self.close()

    def close(self) -> dict[str, Crash]:
        self._end_entry()
        section, self._section = self._section, Section(self.printing.around)
        for package, output in self._packages.items():
            if output.crash:
                section.crashes[package] = output.crash
            why = self.printing.explain_package(package, output)
            section.fail_package(package, why, 0.0, self.printing.setting.labels)
        self._packages = {}
        self.printing.settle(section)
        return section.crashes
