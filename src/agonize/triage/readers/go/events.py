"""The events of `go test -json`."""

import msgspec
from msgspec import Struct

from agonize.triage.readers.decoding import clean, moment
from agonize.triage.readers.go.lines import MESSAGE, RESULT, STEP, Ending
from agonize.triage.readers.go.open_tests import OpenTests, Test
from agonize.triage.readers.go.printing import Printing
from agonize.triage.readers.labels import may_be_header

_ENDINGS: dict[str, Ending] = {"pass": "passed", "fail": "failed", "skip": "skipped"}
_MOST_PACKAGES = 500
_LONGEST_LINE = 200_000


class _Event(Struct, rename="pascal", gc=False):
    action: str
    time: str | None = None
    package: str = ""
    test: str | None = None
    output: str = ""
    elapsed: float | None = None
    import_path: str = ""
    failed_build: str = ""


_decode = msgspec.json.Decoder(_Event, strict=False).decode


class _Package(OpenTests):
    rest = ""  # a long line comes in several events


class GoEvents:
    def __init__(self, printing: Printing) -> None:
        self.printing = printing
        self.begun = False
        self.running: dict[str, _Package] = {}

    def read(self, line: str) -> bool:
        """Whether it was an event, or the remains of one."""
        reading = self.printing.context.reading
        try:
            event = _decode(line)
        except (msgspec.DecodeError, RecursionError):
            if not (self.begun or line.startswith(('{"Time"', '{"Action"'))):
                return False
            reading.could_not_read("An event of `go test -json` is cut short or damaged.")
            return True
        if event.action == "output":
            self._read_output(event)
        elif event.action == "build-output":
            self.printing.context.builds.note(event.import_path, event.output.strip())
        elif event.action in _ENDINGS:
            self._end(event, _ENDINGS[event.action])
        elif event.test and event.action in ("run", "pause", "cont"):
            tests = self._tests_of(event)
            test = tests.start(event.test) if event.action == "run" else tests.get(event.test)
            test.pause(event.action == "pause")
        return True

    def _tests_of(self, event: _Event) -> _Package:
        tests = self.running.get(event.package)
        if tests is None:
            reading = self.printing.context.reading
            reading.when = reading.when or moment(event.time)
            reading.formats.add("go-test-json")
            self.begun = reading.lists_passes = True
            if len(self.running) == _MOST_PACKAGES:
                oldest = next(iter(self.running))
                self.running.pop(oldest).close(oldest, None)
            tests = self.running[event.package] = _Package(self.printing)
        return tests

    def _read_output(self, event: _Event) -> None:
        tests = self._tests_of(event)
        text = tests.rest + event.output
        if "\x1b" in text or not text.isascii():
            text = clean(text)
        *lines, rest = text.split("\n")
        tests.rest = rest if len(rest) < _LONGEST_LINE else rest[: _LONGEST_LINE // 4] + rest[-_LONGEST_LINE // 4 :]
        test = tests.get(event.test) if event.test else None
        for line in lines:
            self._read_line(tests, test, line.rstrip())

    def _read_line(self, tests: _Package, test: Test | None, line: str) -> None:
        bare = line.lstrip()
        if not bare or (bare[0] == "=" and STEP.match(bare)):
            return
        if not test and may_be_header(line):
            self.printing.context.note_header(line)
        if bare[0] == "-" and (result := RESULT.match(bare)):
            if named := tests.by_name.get(result[2]):
                named.indent = len(line) - len(bare)
            return
        if test and test.indent > 0 and MESSAGE.match(bare):
            test = tests.owner(test, len(line) - len(bare))
        (test.output if test else tests.loose).read(line, bare)

    def _end(self, event: _Event, ending: Ending) -> None:
        tests = self._tests_of(event)
        test = tests.get(event.test) if event.test else None
        if tests.rest:
            self._read_line(tests, test, tests.rest.rstrip())
            tests.rest = ""
        took = max(event.elapsed or 0.0, 0.0)
        if test:
            test.ending, test.seconds = ending, took
            tests.hand_on(test)
            return
        if event.failed_build:
            line = f"FAIL {event.failed_build.partition(' ')[0]} [build failed]"
            tests.loose.read(line, line)
        self.running.pop(event.package).close(event.package, ending == "failed", took)

    def close(self) -> None:
        for package, tests in self.running.items():
            if not tests.awaits_any:
                self.printing.notes.append(f"The log is cut short before the end of {package or 'its package'}.")
            tests.close(package, None)
