"""The tests of one package that have started and not yet been handed on."""

from agonize.triage.readers.go.explanation import explain
from agonize.triage.readers.go.lines import Ending
from agonize.triage.readers.go.output import Output
from agonize.triage.readers.go.package_results import PackageResults
from agonize.triage.readers.go.printing import Printing
from agonize.triage.readers.go.stacks import Crash
from agonize.triage.records import MOST_SECONDS

_MOST_OPEN = 20_000


class Test:
    __slots__ = ("ending", "indent", "name", "output", "package", "parallel", "seconds", "started")

    def __init__(self, name: str, output: Output) -> None:
        self.name, self.output = name, output
        self.package = ""
        self.ending: Ending = "running"
        self.started = False  # a paste may hold lines of tests that it shows neither start nor end of
        self.parallel = False
        self.seconds = 0.0
        self.indent = -1  # of the line with its result

    def pause(self, paused: bool) -> None:
        self.ending = "paused" if paused else "running"
        self.parallel |= paused


class OpenTests:
    def __init__(self, printing: Printing) -> None:
        self.printing = printing
        self.results = PackageResults(printing)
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
                self.printing.context.reading.could_not_read(f"Over {_MOST_OPEN:,} tests were running at once.")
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
        self.results.add(test.name, test.package, test.ending, test.seconds, test.output)
        if self.results.is_full:
            self.results.settle()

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
        crashes = [self.loose.crash, *self.results.crashes.values(), *(t.output.crash for t in self.by_name.values())]
        crash = next(filter(None, crashes), None)
        cut, over = [], self._over_unreported(crash)
        for test in list(self.by_name.values()):
            test.started &= not test.name.startswith("Benchmark")  # one that passes has no line to say so
            if (not test.started or test.name in over) and test.output.assertion:
                test.ending = "failed"
            elif failed is False or test.name in over or not (test.started or test.output.crash):
                self.loose.crash = self.loose.crash or test.output.crash
                continue
            elif failed is None and not crash:
                cut.append(test.name)
                if test.ending == "paused":
                    continue
                test.ending = "cut"
            self.hand_on(test)
        if cut:
            self.printing.notes.append(f"The log is cut short before the end of {_some(cut)}.")
        if over and failed is not False:
            self.printing.notes.append(f"The log stops before it gives the result of {_some(sorted(over))}.")
        self.printing.context.reading.package_seconds += min(seconds, MOST_SECONDS)
        self._account_for_the_rest(package, failed, seconds)
        self.results.settle(package)
        self.printing.around.race = None

    def _over_unreported(self, crash: Crash | None) -> set[str]:
        """Subtests that had ended. With -v, their results wait for their parent's."""
        last_child = {name.rpartition("/")[0]: name for name, test in self.by_name.items() if test.started}
        hung = set(crash.running if crash else ())
        over: set[str] = set()
        for name, test in self.by_name.items():
            parent = name.rpartition("/")[0]
            if not (test.started and parent in self.by_name) or name in hung:
                continue
            not_hung = bool(hung) and test.ending != "paused" and name not in last_child
            if parent in over or not_hung or not (test.parallel or last_child[parent] == name):
                over.add(name)
        return over

    def _account_for_the_rest(self, package: str, failed: bool | None, seconds: float) -> None:
        results, loose = self.results, self.loose
        if loose.crash:
            results.note_crash("", loose.crash)
        if results.has_failure("") or failed is False:
            return
        trace = loose.race or loose.crash
        if loose.specs and loose.specs.failed:  # run in parallel, Ginkgo prints no line of Go's
            results.add("Ginkgo", "", "failed", 0.0, loose)
        elif failed is None and trace and trace.test and not (loose.crash and loose.crash.is_timeout):
            results.add(trace.test, "", "failed", 0.0, loose)
        elif failed or loose.race or (loose.crash and loose.crash.is_from_go):
            results.fail_package("", self.printing.explain_package(package, loose), seconds)
        elif loose.assertion:
            results.fail_package("", explain("", loose, self.printing.around), seconds)


def _some(names: list[str]) -> str:
    more = f" and {len(names) - 3:,} more" if len(names) > 3 else ""
    return ", ".join(name[:200] for name in names[:3]) + more
