"""The lines of one step on one cluster, which may print each result several times and in several formats."""

from agonize.triage.readers.findings import Findings
from agonize.triage.readers.go.closing_summary import ClosingSummary
from agonize.triage.readers.go.events import GoEvents
from agonize.triage.readers.go.printing import Printing, Setting
from agonize.triage.readers.go.repeats import without_repeats
from agonize.triage.readers.go.text import GoText
from agonize.triage.readers.junit.stream import JUnit
from agonize.triage.readers.labels import may_be_header

_SUMMARY_STARTS = ("=== Failed", "=== Skipped", "=== Errors", "=== FAIL: ", "=== SKIP: ")
_XML_STARTS = ("<testsuite ", "<testsuite>", "<testsuites")
_OTHER_FORMATS = ("{", "<?xml ", *_XML_STARTS, "--- END RAW VERBOSE", *_SUMMARY_STARTS)
_RUN_STARTS = ("=== RUN", "--- FAIL", "--- PASS", "PASS ", "FAIL ", "SKIP ", "ok ", "FAIL\t")


class Lane:
    def __init__(self, labels: dict[str, str], findings: Findings) -> None:
        self._findings = findings
        self._setting = Setting(findings, labels)
        self._begin()

    def _begin(self) -> None:
        self._live = GoText(Printing(self._setting))
        self._summary = ClosingSummary(Printing(self._setting))
        self._replay = GoText(Printing(self._setting))
        self._events = GoEvents(Printing(self._setting))
        self._xml = Printing(self._setting)
        self._junit: JUnit | None = None
        self._in_summary = self._over = False

    @property
    def is_testing(self) -> bool:
        return self._live.begun or self._replay.begun or self._events.begun

    def relabel(self, labels: dict[str, str]) -> None:
        self._setting.from_prefix = labels
        self._setting.labels = self._setting.labels | labels

    def read(self, line: str) -> None:
        bare = line.lstrip()
        if (bare[0] in "<{=-" and self._read_apart(line, bare)) or (self._junit and self._read_xml(line)):
            return
        if self._in_summary:
            self._read_summary(line, bare)
            return
        if self._over and bare.startswith(_RUN_STARTS):
            self._begin_anew()
        if may_be_header(line):
            self._setting.note_header(line)
        if self._events.running and not bare.startswith(("#", "FAIL", "go: ")):
            self._findings.could_not_read("A line among the events of `go test -json` is not one.")
        self._live.read(line, bare)

    def _read_apart(self, line: str, bare: str) -> bool:
        """Whether the line was of another format than the text of `go test`."""
        if self._junit or not bare.startswith(_OTHER_FORMATS):
            return False
        if bare[0] == "<":
            # pytest begins its suites on the line of the declaration.
            root = bare.partition("?>")[2].lstrip() if bare[1] == "?" else bare
            return root.startswith(_XML_STARTS) and self._read_xml(root)
        if bare[0] == "{":
            return '"Action"' in bare[:400] and self._events.read(bare)
        if self._over or bare[0] == "-":
            self._begin_anew()
        if bare[0] == "=":
            self._in_summary = True
            self._findings.formats.add("gotestsum")
            self._summary.read(line, bare)
        return True

    def _begin_anew(self) -> None:
        self.close()
        self._begin()

    def read_replay(self, line: str) -> None:
        """Agones's CI prints gotestsum's events again, each behind `VERBOSE: `. A long line is several events."""
        if "VERBOSE: " in line:
            line = line.replace("VERBOSE: ", "")
        if may_be_header(line):
            self._setting.note_header(line)
        self._in_summary = False
        self._replay.read(line, line.lstrip())

    def _read_summary(self, line: str, bare: str) -> None:
        if bare.startswith(("DONE ", "```")):
            self._in_summary, self._over = False, bare.startswith("DONE ")
            if not (self._live.begun or self._live.printing.attempts):
                self._summary.infer_passes(bare)
        else:
            self._summary.read(line, bare)

    def _read_xml(self, line: str) -> bool:
        self._junit = self._junit or JUnit(self._xml)
        self._junit.feed(line + "\n")
        if self._junit.ended:
            self._junit = None
        return True

    def close(self) -> None:
        if self._junit:
            self._junit.close()
        crashes = self._summary.close()
        self._live.close(crashes)
        self._replay.close({})
        self._events.close()
        printings = [self._events.printing, self._live.printing, self._xml, self._summary.printing]
        # The replay has the log lines that gotestsum gave to other tests, but no way to tell packages apart.
        if len(self._replay.printing.packages) < 2 or not self._live.printing.attempts:
            printings.insert(0, self._replay.printing)
        self._findings.ready.append(without_repeats(printings, self._summary.printing if self._over else None))
