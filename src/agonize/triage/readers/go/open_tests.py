"""The tests of one package that have started and not yet been handed on."""

from agonize.triage.readers.go.explanation import explain
from agonize.triage.readers.go.output import Output
from agonize.triage.readers.go.printing import Printing
from agonize.triage.readers.go.section import Ending, Section

_MOST_OPEN = 20_000


class Test:
    __slots__ = ("ending", "indent", "name", "output", "package", "seconds", "started")

    def __init__(self, name: str, output: Output) -> None:
        self.name, self.output = name, output
        self.package = ""
        self.ending: Ending = "running"
        self.started = False  # a paste may hold lines of tests that it shows neither start nor end of
        self.seconds = 0.0
        self.indent = -1  # of the line with its result


class OpenTests:
    def __init__(self, printing: Printing) -> None:
        self.printing = printing
        self.section = Section(printing.around)
        self.by_name: dict[str, Test] = {}
        self.loose = Output(printing.around)  # what no test has claimed

    @property
    def awaits_any(self) -> bool:
        return any(test.started and test.indent < 0 for test in self.by_name.values())

    def get(self, name: str) -> Test:
        test = self.by_name.get(name)
        if test is None:
            if len(self.by_name) == _MOST_OPEN:
                del self.by_name[next(iter(self.by_name))]
                self.printing.setting.findings.could_not_read(f"Over {_MOST_OPEN:,} tests were running at once.")
            test = self.by_name[name] = Test(name, Output(self.printing.around))
        return test

    def start(self, name: str) -> Test:
        if (earlier := self.by_name.get(name)) and (earlier.started or earlier.output.assertion):
            self.hand_on(earlier)
        test = self.get(name)
        test.started = True
        return test

    def hand_on(self, test: Test) -> None:
        self.by_name.pop(test.name, None)
        self.section.add(test.name, test.package, test.ending, test.seconds, self.printing.setting.labels, test.output)
        if self.section.is_full:
            self.printing.settle(self.section)
            self.section = Section(self.printing.around)

    def owner(self, test: Test, indent: int) -> Test:
        """Without -v, a test's messages may follow its subtests', and only their indentation tells."""
        while indent <= test.indent:
            parent = self.by_name.get(test.name.rpartition("/")[0])
            if not parent or not -1 < parent.indent < test.indent:
                break
            test = parent
        return test

    def close(self, package: str, failed: bool | None, seconds: float = 0.0) -> None:
        """`failed` is None if the log stops before the package's result."""
        crashed = self.loose.crash or self.section.crashes or any(each.output.crash for each in self.by_name.values())
        cut = []
        for test in list(self.by_name.values()):
            if not test.started and test.output.assertion:
                test.ending = "failed"
            elif not (test.started or test.output.crash) or failed is False:
                continue
            elif failed is None and not crashed:
                cut.append(test.name)
                if test.ending == "paused":
                    continue
                test.ending = "cut"
            self.hand_on(test)
        if cut:
            self.printing.notes.append(f"The log is cut short before the end of {_some(cut)}.")
        self._account_for_the_rest(package, failed, seconds)
        self.printing.settle(self.section, package)
        self.printing.around.race = None

    def _account_for_the_rest(self, package: str, failed: bool | None, seconds: float) -> None:
        section, loose, labels = self.section, self.loose, self.printing.setting.labels
        if loose.crash:
            section.note_crash("", loose.crash)
        if section.has_failure("") or failed is False:
            return
        trace = loose.race or loose.crash
        if failed is None and trace and trace.test and not (loose.crash and loose.crash.is_timeout):
            section.add(trace.test, "", "failed", 0.0, labels, loose)
        elif failed or loose.race or (loose.crash and loose.crash.is_from_go):
            section.fail_package("", self.printing.explain_package(package, loose), seconds, labels)
        elif loose.assertion:
            section.fail_package("", explain("", loose, self.printing.around), seconds, labels)


def _some(names: list[str]) -> str:
    more = f" and {len(names) - 3:,} more" if len(names) > 3 else ""
    return ", ".join(name[:200] for name in names[:3]) + more
