"""Why a Go test failed, going by what it printed."""

import re
from typing import NamedTuple

from agonize.triage.readers.go.markers import LATE_RESULT
from agonize.triage.readers.go.output import Message, Output, Surroundings
from agonize.triage.readers.go.testify import assertion_reason
from agonize.triage.signatures.masks import mask
from agonize.triage.signatures.reasons import placed, root_cause

_COMPLAINS = re.compile(
    r"err|fail|expect|want|got\b|could|cannot|can't|unable|time[d ]*out|exceed|not\b|n't|never|mismatch|wrong|invalid"
    r"|refus|denied|should|fatal|killed|missing"
)
_FAILS = ("could not ", "couldn't ", "failed to ", "expected ", "unexpected ")
_TIMED_OUT = re.compile(r"deadline exceeded|timed out|never satisfied")
_STAMP = re.compile(r"(?:[\d/:.-]{8,30} ){1,2}|[IWEF]\d{4} [\d:.]+ +\d+ \S+\] ")
_OF_THE_GO_COMMAND = ("exit status ", "FAIL\t", "FAIL ", "coverage: ")
_RACE = "race detected during execution of test"


class Explanation(NamedTuple):
    reason: str
    excerpt: str
    # That the test failed of itself, and not only with a subtest or in a crash. t.Log and t.Error look alike.
    certain: bool = False


def explain(test: str, output: Output, around: Surroundings) -> Explanation:
    root = _function_of(test)
    seen = around.sightings.take(test)
    if message := output.assertion:
        reason, certain = placed(assertion_reason(message.lines), _place(message, root)), True
    elif race := output.race or (_noticed_race(output) and around.race):
        return Explanation(race.reason(root), race.excerpt)
    elif _noticed_race(output):
        return Explanation(f"data race in {root}", _RACE)
    elif output.messages:
        message = _last_complaint(output.messages)
        reason = placed(_gist(message.lines), _place(message, root))
        certain = message.lines[0].lower().startswith(_FAILS)
    else:
        lines = _loose_lines(output)
        return _explain_line(_last_complaining(lines), lines, root)
    if seen and _TIMED_OUT.search(reason):
        reason = f"{reason} ({seen})"
    return Explanation(reason, message.excerpt, certain)


def complains(output: Output) -> bool:
    return bool(output.assertion) or any(_COMPLAINS.search(each.lines[0].lower()) for each in output.messages)


def explain_package(package: str, output: Output) -> Explanation:
    """TestMain has only the log package and the like, and its last words are why it gave up."""
    lines = _loose_lines(output) or [message.lines[0] for message in output.messages]
    return _explain_line(_last_complaining(lines) or "".join(lines[-1:]), lines, package or "an unnamed package")


def explain_exit(test: str, output: Output) -> Explanation | None:
    """For a test that may have ended the whole program, as with log.Fatal."""
    lines = _loose_lines(output)
    return _explain_line(line, lines, test) if (line := _last_complaining(lines[-1:])) else None


def _function_of(test: str) -> str:
    """The methods of a testify suite are tests of their own, unlike the rows of a table."""
    top, *below = test.split("/")
    return f"{top}/{below[0]}" if below and below[0].startswith("Test") else top


def _loose_lines(output: Output) -> list[str]:
    return [LATE_RESULT.sub("", line) for line in output.loose or () if not line.startswith(_OF_THE_GO_COMMAND)]


def _last_complaining(lines: list[str]) -> str:
    return next((line for line in reversed(lines) if _COMPLAINS.search(line.lower())), "")


def _explain_line(line: str, lines: list[str], place: str) -> Explanation:
    stamp = _STAMP.match(line)
    return Explanation(placed(root_cause(mask(line[stamp.end() if stamp else 0 :])), place), "\n".join(lines))


def _noticed_race(output: Output) -> bool:
    return any(message.lines[0] == _RACE for message in output.messages)


def _last_complaint(messages: list[Message]) -> Message:
    if len(messages) == 1:
        return messages[0]
    return next((each for each in reversed(messages) if _COMPLAINS.search(each.lines[0].lower())), messages[-1])


def _gist(lines: list[str]) -> str:
    """The first line, and one more if that only announces it. In a paste, prose may follow."""
    first = lines[0]
    if first and not first.endswith(":"):
        return root_cause(mask(first))
    changed = (line for line in lines[1:] if line.startswith(("- ", "+ ", "-\t", "+\t")))
    worded = (line for line in lines[1:] if any(map(str.isalpha, line)))
    rest = mask(next(changed, None) or next(worded, ""))
    return f"{mask(first)} {rest}".strip() if first else root_cause(rest)


def _place(message: Message, test: str) -> str:
    """The helper that complained, if it is one that tests share."""
    file = message.file.rpartition("/")[2]
    return file if file and not file.endswith("_test.go") else test
