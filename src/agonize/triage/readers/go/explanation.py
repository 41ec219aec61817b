"""Why a Go test or package failed, going by what it or the compiler printed."""

import posixpath
import re
from typing import NamedTuple

from agonize.triage.readers.go.lines import LATE_RESULT, TALLY
from agonize.triage.readers.go.output import FIELDS, Message, Output, Surroundings
from agonize.triage.signatures import UNBUILT, is_vague, mask, placed, root_cause, text_of_error

_COMPLAINS = re.compile(
    r"err|fail|expect|want|got\b|could|cannot|can't|unable|time[d ]*out|exceed|not\b|n't|never|mismatch|wrong|invalid"
    r"|refus|denied|should|fatal|killed|missing"
)
_FAILS = ("could not ", "couldn't ", "failed to ", "expected ", "unexpected ")
_TIMED_OUT = re.compile(r"deadline exceeded|timed out|never satisfied")
_STAMP = re.compile(r"(?:[\d/:.-]{8,30} ){1,2}|[IWEF]\d{4} [\d:.]+ +\d+ \S+\] ")
_OF_THE_GO_COMMAND = ("exit status ", "FAIL\t", "FAIL ", "coverage: ")
_RACE = "race detected during execution of test"

_NO_ERROR = ("Received unexpected error", "Expected nil, but got:")
_COMPARISON = re.compile(
    r'Not |Should |Expected |Condition |An error|Error message|Target error|Max diff|Object |elements |func |[\["]'
)
_FRAME = re.compile(r"\S+\.(?:go|s):\d+(?: \+0x\w+)?$|[\w./-]+\.[\w.()*\[\]-]+$")
_VALUES = ("expected", "actual", "in chain")

COMPILER_ERROR = re.compile(r"(?:vet: )?\S{1,300}\.go:\d+(?::\d+)?: ")

_MOST_PACKAGES = 1000
_MOST_LINES = 10


class Explanation(NamedTuple):
    reason: str
    excerpt: str
    # That the test failed of itself, and not only with a subtest or in a crash. t.Log and t.Error look alike.
    certain: bool = False


def explain(test: str, output: Output, around: Surroundings) -> Explanation:
    root = _function_of(test)
    seen = around.sightings.take(test)
    if message := output.assertion:
        reason, certain = placed(_assertion_reason(message.lines), _place(message, root)), True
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


def explain_specs(test: str, output: Output) -> list[Explanation]:
    specs = output.specs.failed if output.specs else []
    return [Explanation(each.reason(test), "\n".join(filter(None, [each.name, *each.lines])), True) for each in specs]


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
    # The test is a runner of its own, whose last lines are the same whatever failed.
    line = "" if TALLY.match(line) or any(each.startswith("FAIL! -- ") for each in lines) else line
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


def _assertion_reason(lines: list[str]) -> str:
    """Of a failed assertion of testify."""
    error, note = _fields(lines)
    first = error[0] if error else ""
    if first.startswith(_NO_ERROR):
        # The note stands where t.Fatalf has its own words: before the error.
        links = [note, *_chain([text_of_error(first.partition(":")[2].strip()), *error[1:]])]
    elif _COMPARISON.match(first):
        values = [line.replace("  :", ":").replace(" :", ":") for line in error[1:4] if line.startswith(_VALUES)]
        compared = mask(" ".join([first, *values]))
        noted = root_cause(mask(note))
        return compared if is_vague(noted) else f"{compared}: {noted}"
    else:
        links = [first, note]
    return root_cause(mask(": ".join(filter(None, links))))


def _fields(lines: list[str]) -> tuple[list[str], str]:
    """The lines of the error, and the first of the note."""
    error: list[str] = []
    in_error, note = False, ""
    for line in lines:
        if not line.startswith(FIELDS):
            if in_error:
                error.append(line)
            continue
        field, _, text = line.partition(":")
        in_error = field == "Error"
        if in_error:
            error.append(text.strip())
        elif field == "Messages":
            note = note or text.strip()
    return error, note


def _chain(lines: list[str]) -> list[str]:
    """Outermost first. With a stack, as %+v prints them, the errors come innermost first."""
    links = [line for line in lines if line and not _FRAME.match(line)]
    has_stack = any(map(_FRAME.match, lines[1:]))
    return links[::-1] if has_stack else links[:1]


class Builds:
    """What the compiler said of each package, which comes long before the line that fails it."""

    def __init__(self) -> None:
        self._said: dict[str, list[str]] = {}

    def note(self, target: str, line: str) -> None:
        """`target` is as in `example/a_test [example/a.test]`. Without one, the file's folder stands for it."""
        if len(self._said) == _MOST_PACKAGES:
            del self._said[next(iter(self._said))]
        folder = "/" + posixpath.normpath(posixpath.dirname(line.removeprefix("vet: ").partition(":")[0]))
        lines = self._said.setdefault(_package_of(target) or folder, [])
        if len(lines) < _MOST_LINES and not line.startswith("# "):
            lines.append(line[:1000])

    def explain(self, package: str, short_name: str) -> Explanation:
        """A package also fails to build when one that it imports does, and nothing imports a test."""
        package, said = _package_of(package), self._said
        folders = [key for key in said if key[0] == "/"]
        own = [key for key in (package, f"/{short_name}") if said.get(key)] or sorted(
            filter(package.endswith, folders), key=len
        )
        imported = [key for key, lines in said.items() if lines and "_test.go:" not in lines[0]]
        if not own and len({said[key][0] for key in imported}) != 1:
            return Explanation(f"{UNBUILT} (in {package})", "")
        lines = said[(own or imported)[-1]]
        first = next((line for line in lines if COMPILER_ERROR.match(line)), lines[0])
        place = COMPILER_ERROR.match(first)
        words = mask(first[place.end() if place else 0 :])
        return Explanation(f"build failed: {placed(words, '')}", "\n".join(lines))


def _package_of(target: str) -> str:
    return target.partition(" ")[0].strip("[]").removesuffix("_test")[:1000]
