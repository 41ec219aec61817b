"""A log or a pasted part of one: sorting its lines by prefix, so that each step, cluster or container is read apart."""

import re
from collections.abc import Iterable, Iterator

from agonize.triage.readers.decoding import moment, whole_lines
from agonize.triage.readers.go.events import GoEvents
from agonize.triage.readers.go.lines import TALLY, is_chatter
from agonize.triage.readers.go.printing import Printing, StepContext, without_repeats
from agonize.triage.readers.go.text import ClosingSummary, GoText
from agonize.triage.readers.junit.stream import JUnit
from agonize.triage.readers.labels import labels_of, may_be_header
from agonize.triage.readers.prefixes import Line, Prefix, Prefixes
from agonize.triage.readers.pytest_text import PytestText
from agonize.triage.readers.reading import Reading
from agonize.triage.records import AttemptRecord, Record, SourceRecord

_SUMMARY_STARTS = ("=== Failed", "=== Skipped", "=== Errors", "=== FAIL: ", "=== SKIP: ")
_XML_STARTS = ("<testsuite ", "<testsuite>", "<testsuites")
_OTHER_FORMATS = ("{", "<?xml ", *_XML_STARTS, "--- END RAW VERBOSE", *_SUMMARY_STARTS)
_RUN_STARTS = ("=== RUN", "--- FAIL", "--- PASS", "PASS ", "FAIL ", "SKIP ", "ok ", "FAIL\t")

_MOST_LANES = 200
# GitLab saves a line that was flushed in parts as several.
_CONTINUED = re.compile(r"\n\S{20,40}+ [\da-f]{2}[OE]\+")
# BuildKit prints the end of a failed step again, between two short rules.
_RULE, _REPEATED_STEP, _MOST_REPEATED = "------", re.compile(r"(?<!\S)> \[.*\] .*:$"), 15
_LOGGED_TIME = re.compile(r'\s*time="([^"]{10,40})"')


class Lane:
    """The lines of one step on one cluster, which may print each result several times and in several formats."""

    def __init__(self, labels: dict[str, str], reading: Reading) -> None:
        self._reading = reading
        self._context = StepContext(reading, labels)
        self._begin()

    def _begin(self) -> None:
        self._live = GoText(Printing(self._context))
        self._summary = ClosingSummary(Printing(self._context))
        self._replay = GoText(Printing(self._context))
        self._events = GoEvents(Printing(self._context))
        self._xml = Printing(self._context)
        self._junit: JUnit | None = None
        self._pytest = PytestText(Printing(self._context))
        self._in_summary = self._over = False

    @property
    def is_testing(self) -> bool:
        return self._live.begun or self._replay.begun or self._events.begun

    def relabel(self, labels: dict[str, str]) -> None:
        self._context.from_prefix = labels
        self._context.labels = self._context.labels | labels

    def note_header(self, line: str) -> None:
        self._context.note_header(line)

    def read(self, line: str) -> None:
        bare = line.lstrip()
        if self._reading.may_be_pytest and self._read_pytest(line, bare):
            return
        if (bare[0] in "<{=-" and self._read_apart(line, bare)) or (self._junit and self._read_xml(line)):
            return
        if self._in_summary:
            self._read_summary(line, bare)
            return
        if self._over and bare.startswith(_RUN_STARTS):
            self._begin_anew()
        if may_be_header(line):
            self._context.note_header(line)
        if self._events.running and not bare.startswith(("#", "FAIL", "go: ")):
            self._reading.could_not_read("A line among the events of `go test -json` is not one.")
        self._live.read(line, bare)

    def _read_pytest(self, line: str, bare: str) -> bool:
        return not (self._junit or self._live.is_in_a_message(len(line) - len(bare))) and self._pytest.read(bare)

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
            self._reading.formats.add("gotestsum")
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
            self._context.note_header(line)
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
        self._junit = self._junit or JUnit(self._xml, "utf-8")
        self._junit.feed(f"{line}\n".encode())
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
        self._pytest.close()
        printings = [
            self._events.printing,
            self._live.printing,
            self._xml,
            self._pytest.printing,
            self._summary.printing,
        ]
        # The replay has the log lines that gotestsum gave to other tests, but no way to tell packages apart.
        if len(self._replay.printing.packages) < 2 or not self._live.printing.attempts:
            printings.insert(0, self._replay.printing)
        self._reading.ready.append(without_repeats(printings, self._summary.printing if self._over else None))


def read_log(blocks: Iterable[str], name: str, source: SourceRecord) -> Iterator[Record]:
    log, has_failures = _Log(Reading(name)), False
    for _ in log.read(whole_lines(blocks, name)):
        for record in log.reading.take_records():
            has_failures = has_failures or not isinstance(record, AttemptRecord) or record.outcome == "failed"
            yield record
    if log.bad_sign and not has_failures:
        log.reading.could_not_read(f"No failed test was read, and yet a line says: {log.bad_sign}.")
    log.reading.describe(source)


def _is_bad_sign(line: str) -> bool:
    is_tally = ("ail" in line or "AILED" in line) and TALLY.match(line)
    return bool(is_tally or "Observed a panic" in line) and line[0] not in "{<"


class _Log:
    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.bad_sign = ""  # of a runner or a crash that is not read
        self._lanes: dict[str, Lane] = {}
        self._previous = ""
        self._repeated = 0  # lines that may be left of a repetition

    def read(self, blocks: Iterable[str]) -> Iterator[None]:
        """Pauses whenever records may be ready."""
        for lines in Prefixes(self.reading).lines(map(self._glance, blocks)):
            self._read_lines(lines)
            yield
        for lane in self._lanes.values():
            lane.close()
            yield

    def _glance(self, block: str) -> str:
        self.reading.may_be_pytest |= any(mark in block for mark in ("test session starts", ".py::", "___ ", " passed"))
        return _CONTINUED.sub("", block) if "O+" in block or "E+" in block else block

    def _read_lines(self, lines: list[Line]) -> None:
        reading, lanes = self.reading, self._lanes
        for prefix, replay, text in lines:
            if reading.when is None and (logged := 'time="' in text and _LOGGED_TIME.match(text)):
                reading.when = moment(logged[1])
            if is_chatter(text) or not (text := text.rstrip()):
                continue
            if (self._repeated or self._previous.endswith(_RULE)) and self._is_repeated(text):
                continue
            if not self.bad_sign and _is_bad_sign(text):
                self.bad_sign = text.strip()[:200]
            lane = lanes.get(prefix.lane) or self._open(prefix)
            if replay:
                lane.read_replay(text)
            else:
                lane.read(text)
            self._previous = text

    def _is_repeated(self, text: str) -> bool:
        if self._repeated:
            self._repeated = 0 if text.split()[-1] == _RULE else self._repeated - 1
        elif len(self._lanes) > 1 and _REPEATED_STEP.search(text[:1000]):  # or it is all that was pasted
            self._repeated = _MOST_REPEATED
        return bool(self._repeated)

    def _open(self, prefix: Prefix) -> Lane:
        lanes = self._lanes
        # Who copies a failure often starts in the middle of its first line, after the prefix.
        if "--- FAIL" in self._previous and len(lanes) == 1 and prefix.lane.endswith(next(iter(lanes))):
            lane = lanes.popitem()[1]
            lane.relabel(labels_of(prefix.example))
        else:
            lane = Lane(labels_of(prefix.example), self.reading)
        # These came before any marker had shown where the prefix ends.
        for header in [each for each in self.reading.headers if prefix.pattern and re.match(prefix.pattern, each)]:
            lane.note_header(header)
        if len(lanes) == _MOST_LANES:
            lanes.pop(next((key for key, each in lanes.items() if not each.is_testing), next(iter(lanes)))).close()
        lanes[prefix.lane] = lane
        return lane
