"""The failed specs of a Ginkgo suite, all of which Go sees as one test."""

import re

from agonize.triage.signatures import mask, placed, root_cause

_STATE = r"\[(FAILED|PANICKED|TIMEDOUT|INTERRUPTED|ABORTED)\] "
_HEADING = re.compile(rf"\S.{{0,60}}?{_STATE}\[[\d.]+ seconds\]")
_OPENING = re.compile(rf"{_STATE}(?!in \[)(.*)")
_ERROR = re.compile(r"(?:[Uu]nexpected error|got an error|following error)[^:]*: (.*?)(?: occurred)?$")
_TYPE = re.compile(r"<[^<>]{1,200}>: ?")  # Gomega prints it before each value
_PLACE = re.compile(r"\S.*\.go:\d+$")
_MOST_SPECS, _MOST_LINES = 500, 60


class Spec:
    def __init__(self) -> None:
        self.names: list[str] = []  # with -vv, each container's is on a line of its own, and its place on the next
        self.state = ""
        self.lines: list[str] = []
        self.message_length = 0  # in lines, known once the next one says where it failed

    @property
    def name(self) -> str:
        return " ".join(self.names)[:300]

    @property
    def most_lines(self) -> int:
        """A panic's words follow the line that says where."""
        return self.message_length + 2 * (self.state == "PANICKED") if self.message_length else _MOST_LINES

    def reason(self, test: str) -> str:
        end = self.message_length
        text = " ".join(self.lines[end + 1 :][:1] if self.state == "PANICKED" else self.lines[:end])
        # Every suite has a [BeforeSuite].
        place = self.name if self.name and not self.name.endswith("Suite]") else f"{test} {self.name}".strip()
        masked = mask(_TYPE.sub("", text))
        if error := _ERROR.search(masked):
            return placed(root_cause(re.sub(r"\{[^{}]*\}", "", error[1]).strip()), place)
        # Unrelated specs compare, panic and time out in the same words.
        if self.state != "FAILED" or "Expected" in masked:
            return f"{placed(masked, '')} (in {place})"
        return placed(root_cause(masked), place)


class Specs:
    def __init__(self) -> None:
        self.failed: list[Spec] = []
        self._open, self._previous = Spec(), ""
        self._is_named = True

    def read(self, bare: str) -> None:
        spec, previous, self._previous = self._open, self._previous, bare
        if bare.startswith("-" * 30):
            self._open = Spec()
        elif _HEADING.match(bare):
            spec.names, self._is_named = [], False
        elif not spec.message_length and (opening := _OPENING.match(bare)):
            spec.state, spec.lines, self._is_named = opening[1], [opening[2]], True
        elif not self._is_named:
            spec.names += [previous] * bool(_PLACE.match(bare))
            self._is_named = bool(spec.names) and not (_PLACE.match(bare) or _PLACE.match(previous))
        elif spec.lines and not spec.message_length and bare.startswith("In [") and len(self.failed) < _MOST_SPECS:
            spec.message_length = len(spec.lines)
            spec.lines.append(bare)
            self.failed.append(spec)
        elif spec.lines and len(spec.lines) < spec.most_lines:
            spec.lines.append(bare)


def begins_a_failure(bare: str) -> bool:
    return bool(_HEADING.match(bare) or _OPENING.match(bare))
