"""A log or a pasted part of one: sorting its lines by prefix, so that each step and cluster is read apart."""

import re
from collections.abc import Iterable, Iterator

from agonize.triage.readers.decoding import moment, whole_lines
from agonize.triage.readers.go.events import GoEvents
from agonize.triage.readers.go.lines import is_chatter
from agonize.triage.readers.go.printing import Printing, StepContext, without_repeats
from agonize.triage.readers.go.text import ClosingSummary, GoText
from agonize.triage.readers.junit.stream import JUnit
from agonize.triage.readers.labels import labels_of, may_be_header, split_lines
from agonize.triage.readers.reading import Reading
from agonize.triage.records import Record, SourceRecord
from agonize.triage.signatures import AS_TYPED

_SUMMARY_STARTS = ("=== Failed", "=== Skipped", "=== Errors", "=== FAIL: ", "=== SKIP: ")
_XML_STARTS = ("<testsuite ", "<testsuite>", "<testsuites")
_OTHER_FORMATS = ("{", "<?xml ", *_XML_STARTS, "--- END RAW VERBOSE", *_SUMMARY_STARTS)
_RUN_STARTS = ("=== RUN", "--- FAIL", "--- PASS", "PASS ", "FAIL ", "SKIP ", "ok ", "FAIL\t")

_MOST_LANES = 200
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
        self._in_summary = self._over = False

    @property
    def is_testing(self) -> bool:
        return self._live.begun or self._replay.begun or self._events.begun

    def relabel(self, labels: dict[str, str]) -> None:
        self._context.from_prefix = labels
        self._context.labels = self._context.labels | labels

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
            self._context.note_header(line)
        if self._events.running and not bare.startswith(("#", "FAIL", "go: ")):
            self._reading.could_not_read("A line among the events of `go test -json` is not one.")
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
        self._reading.ready.append(without_repeats(printings, self._summary.printing if self._over else None))


def read_log(blocks: Iterable[str], name: str, source: SourceRecord) -> Iterator[Record]:
    log = _Log(Reading(name))
    for block in whole_lines(blocks, name):
        log.read(block)
        yield from log.reading.take_records()
    for lane in log.lanes.values():
        lane.close()
        yield from log.reading.take_records()
    log.reading.describe(source)


class _Log:
    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.lanes: dict[tuple[str, str], Lane] = {}
        self._previous = ""

    def read(self, block: str) -> None:
        reading, lanes = self.reading, self.lanes
        for job, stamp, steps, replay, text in split_lines(block):
            if reading.when is None and (stamp or 'time="' in text):
                logged = _LOGGED_TIME.match(text)
                reading.when = moment(stamp or (logged and logged[1]))
            if is_chatter(text) or not (text := text.rstrip()):
                continue
            lane = lanes.get((job, steps)) or self._open(job, steps)
            if replay:
                lane.read_replay(text)
            else:
                lane.read(text)
            self._previous = text

    def _open(self, job: str, steps: str) -> Lane:
        steps = steps.translate(AS_TYPED)
        if known := self.lanes.get((job, steps)):
            return known
        # Who copies a failure often starts in the middle of its first line, after the prefix.
        begun = self._previous.lstrip().startswith("--- FAIL") and len(self.lanes) == 1
        if begun and steps.endswith(next(iter(self.lanes))[1]):
            lane = self.lanes.popitem()[1]
            lane.relabel(labels_of(job, steps))
        else:
            lane = Lane(labels_of(job, steps), self.reading)
        if len(self.lanes) == _MOST_LANES:
            oldest = next((key for key, each in self.lanes.items() if not each.is_testing), next(iter(self.lanes)))
            self.lanes.pop(oldest).close()
        self.lanes[job, steps] = lane
        return lane
