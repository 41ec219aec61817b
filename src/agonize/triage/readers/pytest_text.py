"""What pytest prints in a terminal, by itself or under agonize. Tests are named and signed as in its JUnit XML."""

import re
from collections import defaultdict, deque

from msgspec.structs import replace

from agonize.checks.catalog import CHECKS
from agonize.history.standin import NOT_AGONES
from agonize.triage.readers import own_runs
from agonize.triage.readers.exceptions import exception_reason
from agonize.triage.readers.go.printing import Printing
from agonize.triage.readers.reading import Backlog
from agonize.triage.records import AttemptRecord, PackageFailure

_RETRIED = ("RERUN", "RETRIED")
_FAILED = ("FAILED", "ERROR", "INCONCLUSIVE", "QUARANTINED")
_PASSED = ("PASSED", "XPASS", "FLAKY", "KNOWN FAULT")
_WORD = f"({'|'.join([*_RETRIED, *_FAILED, *_PASSED, 'SKIPPED', 'XFAIL'])})"
_ID = r"([^\s:]++(?<=\.py)(?:::[^\s\[:]++)++(?:\[.*?\])?)"
_PERCENT = r"\[[ \d/%]+\]"
_RUNNING = re.compile(rf"{_ID}(?: <- \S+)?(?: |$)")
_ENDED = re.compile(rf"{_WORD}(?: \(.*)?(?: +{_PERCENT}| +[\d.]+[mu]?s)?$")
_LISTED = re.compile(rf"(\[gw\d+\] (?:{_PERCENT} )?)?{_WORD} {_ID}(?: - (.*)|(?: \(quarantined\))? at (\S+:\d+))?$")
_SECTION = re.compile(r"=++ (.*) =+$")
_HEADING = re.compile(r"_++ (?:(ERROR) (?:(collecting)|at \w+ of) )?(.*[^_ ].*) _+$")
_TOTALS = re.compile(r"(?:=+ )?((?:\d+ (?:x?passed|x?failed|skipped|error|deselected)|no tests ran).*) in [\d.]+ ?s")
_OUR_LAST_WORDS = re.compile(r"Tested .* cluster.*, with seed ")
_RAISED = re.compile(r"(?:^E(?: .*)?$\n?)+", re.MULTILINE)
_SUBTEST = re.compile(r" [\[(].*[\])]$")
_MOST_LINES, _LONGEST_LINE = 200, 2000


class PytestText:
    """One session. Its failures are explained long after they are named, or before."""

    def __init__(self, printing: Printing) -> None:
        self.printing, self._reading = printing, printing.context.reading
        self._blocks: Backlog[tuple[str, bool, str, str]] = Backlog()
        self._begin()

    def _begin(self) -> None:
        self._section = self._running = self._totals = ""
        self._is_ours = self._is_under_way = False
        self._tries: dict[str, list[str]] = {}  # as -v prints them
        self._listed: dict[str, tuple[str, str]] = {}  # in the closing list, with the message
        self._news: dict[str, list[str]] = {}  # what agonize says of each failure: its line of code, and the reason
        self._telling: list[str] | None = None
        self._heading: re.Match[str] | None = None
        self._lines: deque[str] | None = None  # under that, up to what the test printed

    def read(self, bare: str) -> bool:
        """Whether the line was pytest's."""
        bare = bare[:_LONGEST_LINE]
        self._is_ours |= bool(_OUR_LAST_WORDS.match(bare))
        self._reading.standin |= NOT_AGONES in bare
        section, totals = _SECTION.match(bare), _TOTALS.match(bare)
        is_next = self._totals and (section or totals or _RUNNING.match(bare) or _LISTED.match(bare))
        if is_next or (section and section[1] == "test session starts"):
            self.close()
        if totals or section or bare.startswith("```"):
            self._end_block()
            self._heading, self._section = None, section[1] if section and not totals else ""
            self._totals = totals[1] if totals else self._totals
            self._is_under_way |= self._section == "test session starts"
            return bool(totals)
        if bare.startswith("!!!") and "KeyboardInterrupt" in bare:
            self._reading.could_not_read("pytest was interrupted, so the test that was running has no result.")
        if (heading := _HEADING.match(bare)) and self._explains(heading):
            self._end_block()
            self._heading, self._lines = heading, deque(maxlen=_MOST_LINES)
        elif not self._heading:
            return self._read_result(bare)
        elif bare.startswith("--") and " Captured " in bare:
            self._end_block()
        elif self._lines is not None and not bare.startswith("[gw"):
            self._lines.append(bare)
        return bool(self._section)  # outside one, what looks like a heading may be any program's banner

    def _explains(self, heading: re.Match[str]) -> bool:
        is_pasted = not self._section and (heading[1] or heading[3].lower().startswith("test"))
        return bool(is_pasted) or self._section in ("FAILURES", "ERRORS")

    def _read_result(self, bare: str) -> bool:
        if found := _LISTED.match(bare):
            by_worker, word, test, message, place = found.groups("")
            if by_worker:
                self._tried(test, word)
            elif word == "FAILED" or self._listed.get(test, _PASSED)[0] in _PASSED:  # its teardown is listed too
                self._listed[test] = (word, message)
            if place:
                self._is_ours, self._telling = True, self._news.setdefault(test, [])
        elif self._telling is not None:
            self._telling.append(bare)
            self._telling = self._telling if bare.startswith("> ") else None
        elif found := _RUNNING.match(bare):
            self._running = found[1]
            self._read_result(bare[found.end() :])
        elif self._running and (found := _ENDED.match(bare)):
            self._tried(self._running, found[1])
        return bool(found)

    def _tried(self, test: str, word: str) -> None:
        """An error in a teardown belongs to the try before it."""
        tries = self._tries.setdefault(test, [])
        if tries[-1:] == ["PASSED"] and word in ("ERROR", "RERUN"):
            tries.pop()
        if not (tries[-1:] == ["FAILED"] and word == "ERROR"):
            tries.append(word)

    def _end_block(self) -> None:
        if not self._heading or self._lines is None:
            return
        (is_error, collecting, name), text, self._lines = self._heading.groups(""), "\n".join(self._lines), None
        if collecting:
            package = _dotted(name)
            why = exception_reason("", "", text, package)
            self.printing.keep(PackageFailure.of(package, *why, self.printing.context.labels))
        elif (raised := _RAISED.findall(text)) or self._section or "Traceback (most" in text:
            message = re.sub(r"(?m)^E", "", raised[-1]) if raised else ""
            place = name.partition("[")[0].rpartition(".")[2]
            self._blocks.append((name, bool(is_error), *exception_reason("", message, text, place)))

    def close(self) -> None:
        self._end_block()
        failures = self.printing.failures
        waiting: defaultdict[tuple[str, bool], deque[str]] = defaultdict(deque)  # by the heading that they will have
        for test, words in ({test: [word] for test, (word, _) in self._listed.items()} | self._tries).items():
            for word in words:
                if word in _FAILED and test not in self._news:
                    waiting[_heading_of(test), word == "ERROR"].append(test)
                else:
                    self._keep(test, word)
        for name, is_error, reason, excerpt in self._blocks.drain():
            if tests := waiting.get((name, is_error)) or waiting.get((_SUBTEST.sub("", name), is_error)):
                attempt = self._attempt(test := tests.popleft())
                if self._listed.get(test, ("", ""))[1].startswith("Failed: ") and not reason.startswith("Failed: "):
                    # Without a traceback, only the list names the exception.
                    reason, _ = exception_reason("Failed", excerpt, "", attempt.test.partition("[")[0])
                self.printing.keep(attempt.failing(reason, excerpt))
            elif not (self._listed or self._tries):
                self.printing.keep(self._attempt(f"::{name}").failing(reason, excerpt))
        for tests in waiting.values():
            for test in tests:
                self._keep(test, "FAILED")
        self._conclude(self.printing.failures - failures)
        self._begin()

    def _keep(self, test: str, word: str) -> None:
        attempt = self._attempt(test)
        if word not in _FAILED + _RETRIED:
            attempt = replace(attempt, outcome="passed" if word in _PASSED else "skipped")
        elif said := self._news.get(test):
            check = said[-1].partition(": ")[0]
            cause = f"agones/{check}" if any(each.name == check for each in CHECKS) else ""
            attempt = own_runs.failed(attempt, cause, said[-1], "\n".join(said), None)
        else:
            message = self._listed.get(test, ("", ""))[1] * (word in _FAILED)
            # What is left of a message that was cut to fit the terminal may be the start of many.
            whole = "" if message.endswith("...") else message
            reason, _ = exception_reason("", whole, "", attempt.test.partition("[")[0])
            attempt = attempt.failing(reason, message)
        self.printing.keep(attempt)

    def _attempt(self, test: str) -> AttemptRecord:
        path, bracket, parameters = test.partition("[")
        package, _, name = path.rpartition("::")
        name, package = (test, "") if self._is_ours else (name + bracket + parameters, _dotted(package))
        return AttemptRecord(test=name, package=package, outcome="failed", labels=self.printing.context.labels)

    def _conclude(self, failures: int) -> None:
        reading = self._reading
        totals = {word: int(count) for count, word in re.findall(r"(\d{1,9}) (\w+)", self._totals)}
        reading.lists_passes |= bool(self._tries)
        reading.formats |= {"pytest"} if self._tries or failures else set()
        reading.unlisted_passes += 0 if self._tries else totals.get("passed", 0)
        counted = max(totals.get("failed", 0) + totals.get("rerun", 0), "error" in self._totals)
        if (self._tries or self._is_under_way) and not self._totals:
            reading.could_not_read("The log is cut short before the end of pytest's session.")
        elif counted > failures or (totals and not (self._tries or self._listed or failures)):
            reading.could_not_read(
                "pytest counts tests or reruns that it does not name. Give it -v, or add its JUnit XML."
            )


def _dotted(path: str) -> str:
    file, *classes = path.split("::")
    return ".".join([re.sub(r"[/\\]", ".", file.removesuffix(".py")), *classes])


def _heading_of(test: str) -> str:
    path, bracket, parameters = test.partition("[")
    return ".".join(path.split("::")[1:]) + bracket + parameters
