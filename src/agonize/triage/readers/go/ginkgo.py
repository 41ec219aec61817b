"""The failed specs of a Ginkgo suite, all of which Go sees as one test."""

import re

from agonize.triage.signatures import mask, placed, root_cause

_STATE = r"\[(FAILED|PANICKED|TIMEDOUT|INTERRUPTED|ABORTED)\] "
_HEADING = re.compile(rf"(?:[\u2022+]|\[\w+\]).{{0,40}}?{_STATE}\[[\d.]+ seconds\]")
_OPENING = re.compile(rf"{_STATE}(?!in \[)(.*)")
_ERROR = re.compile(r"(?:[Uu]nexpected error|got an error|following error)[^:]*: (.*?)(?: occurred)?$")
_TYPE = re.compile(r"<[^<>]{1,200}>: ?")  # Gomega prints it before each value
_MOST_SPECS, _MOST_LINES = 500, 60


class Spec:
    def __init__(self) -> None:
        self.name: str | None = None  # empty until the line after the heading
        self.state = ""
        self.lines: list[str] = []
        self.said = 0  # the lines before the one that says where it failed

    @property
    def most_lines(self) -> int:
        """A panic's words follow the line that says where."""
        return self.said + 2 * (self.state == "PANICKED") if self.said else _MOST_LINES

    def reason(self, test: str) -> str:
        text = " ".join(self.lines[self.said + 1 :][:1] if self.state == "PANICKED" else self.lines[: self.said])
        masked, place = mask(_TYPE.sub("", text)), self.name or test
        if error := _ERROR.search(masked):
            return placed(root_cause(re.sub(r"\{[^{}]*\}", "", error[1]).strip()), place)
        # Unrelated specs compare, panic and time out in the same words.
        if self.state != "FAILED" or "Expected" in masked:
            return f"{placed(masked, '')} (in {place})"
        return placed(root_cause(masked), place)


class Specs:
    def __init__(self) -> None:
        self.failed: list[Spec] = []
        self._open = Spec()

    def read(self, bare: str) -> None:
        spec = self._open
        if bare.startswith("-" * 30):
            self._open = Spec()
        elif _HEADING.match(bare):
            spec.name = ""
        elif spec.name == "":
            spec.name = bare[:300]
        elif not spec.said and (opening := _OPENING.match(bare)):
            spec.state, spec.lines = opening[1], [opening[2]]
        elif spec.lines and not spec.said and bare.startswith("In [") and len(self.failed) < _MOST_SPECS:
            spec.said = len(spec.lines)
            spec.lines.append(bare)
            self.failed.append(spec)
        elif spec.lines and len(spec.lines) < spec.most_lines:
            spec.lines.append(bare)


def begins_a_failure(bare: str) -> bool:
    return bool(_HEADING.match(bare) or _OPENING.match(bare))
