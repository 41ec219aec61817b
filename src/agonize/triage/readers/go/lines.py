"""The lines with which the testing package frames what tests print, and the log lines of Agones's tests."""

import re
from typing import Literal

# A test that never ended was `running` or `paused` when its package did, or the log was `cut` before either.
Ending = Literal["passed", "failed", "skipped", "running", "paused", "cut"]
ENDINGS: dict[str, Ending] = {"PASS": "passed", "FAIL": "failed", "SKIP": "skipped"}

TEST_PREFIX = r"(?:Test|Example|Benchmark|Fuzz)"
STEP = re.compile(r"=== (RUN|PAUSE|CONT|NAME)(?: +(\S+))?$")
# A backtick is part of a name that a time follows. Otherwise it closes a comment's code span.
RESULT = re.compile(r"--- (PASS|FAIL|SKIP): +(\S++(?= +\()|[^\s`]+)(?: +\((-?[\d.]+) ?s(?:econds)?\))?")
# After output that did not end its line.
LATE_RESULT = re.compile(
    rf"--- (PASS|FAIL|SKIP): (Benchmark\S{{0,2000}}+|{TEST_PREFIX}\S{{0,2000}}+(?= ))(?: \(([\d.]{{1,20}})s\))?`*$"
)
# The count with which any runner ends, if something has failed.
TALLY = re.compile(
    r"(?=.{0,200}(?:passed|total|tests run|examples|completed))"
    r"(?=.{0,200}(?:\b[1-9]\d* (?:fail(?:ed|ure)|flaked)|fail(?:ed|ures)[:=] *[1-9]))"
    r"|\d+ failing$|FAILED \((?:failures|errors)=",
    re.IGNORECASE,
)
MESSAGE = re.compile(r"([^\s:]{1,300}+(?<=\.go)):\d+:(?: |$)")

_MOST_TESTS = 10_000
_FIELD = re.compile(r'(?<!\S)(\w++)=(?:"((?:[^"\\]|\\.)*+)"|(\S*+))')
_TEST = re.compile(r' test="?([^\s"]+)')
_CURRENT = re.compile(r' currentState="?(\w*)')
_AWAITED = re.compile(r' awaitingState="?(\w*)')
_WRECKED = re.compile(r"\{State:(Error|Unhealthy) ")


def is_frame(bare: str) -> bool:
    return bare[0] in "=-" and bool(STEP.match(bare) or RESULT.match(bare))


def ending_in_gotestsum(verdict: str, took: str) -> Ending | None:
    """It fails a test that never ended, with a negative or unknown time."""
    return None if took.startswith(("-", "unknown")) else ENDINGS[verdict]


class Sightings:
    """What each test last saw while it waited, which alone tells time-outs apart. `test=` says whose a line is."""

    def __init__(self) -> None:
        self._seen: dict[str, str] = {}

    def read(self, line: str) -> None:
        if "State" not in line and "fleetStatus" not in line:
            return
        if (seen := _sighting(line)) is not None and (test := _TEST.search(line)):
            if len(self._seen) == _MOST_TESTS:
                del self._seen[next(iter(self._seen))]
            self._seen[test[1][:1000]] = seen

    def take(self, test: str) -> str:
        return self._seen.pop(test, "")


def _sighting(line: str) -> str | None:
    if current := _CURRENT.search(line):
        awaited = _AWAITED.search(line)
        return "" if awaited and awaited[1] == current[1] else f"last seen {current[1][:40] or 'with no state'}"
    if " fleetStatus=" in line and " expected=" in line:
        return "last seen with no replicas" if "{Replicas:0 " in line and " expected=0 " not in line else ""
    if wrecked := _WRECKED.search(line):
        return f"last seen with a server {wrecked[1]}"
    return None


def is_chatter(line: str) -> bool:
    """Most of a log is, so this is the first test that a line meets."""
    if not line.startswith('time="') or " level=info " not in line[:60] or " test=" not in line:
        return False
    return not ("State" in line or "fleetStatus" in line or "--- " in line)


def complaint_in(line: str) -> str | None:
    if " level=error " not in line and " level=fatal " not in line:
        return None
    fields = {key: quoted.replace('\\"', '"') or plain for key, quoted, plain in _FIELD.findall(line)}
    return ": ".join(filter(None, [fields.get("msg"), fields.get("error")]))
