"""The lines with which the testing package frames what tests print."""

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
LATE_RESULT = re.compile(rf"--- (PASS|FAIL|SKIP): ({TEST_PREFIX}\S{{0,2000}}+) \(([\d.]{{1,20}})s\)`*$")
MESSAGE = re.compile(r"([^\s:]{1,300}+(?<=\.go)):\d+:(?: |$)")


def is_frame(bare: str) -> bool:
    return bare[0] in "=-" and bool(STEP.match(bare) or RESULT.match(bare))


def ending_in_gotestsum(verdict: str, took: str) -> Ending | None:
    """It fails a test that never ended, with a negative or unknown time."""
    return None if took.startswith(("-", "unknown")) else ENDINGS[verdict]
