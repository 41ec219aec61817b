"""The lines by which a test runner's output is known wherever on a line it begins, and the order that they come in."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from agonize.triage.readers.decoding import stamp_in
from agonize.triage.readers.go.lines import TEST_PREFIX

# A `verdict` is enough to know a runner by. A `hint` or a `crash` may be any program's.
Kind = Literal["start", "step", "result", "verdict", "hint", "crash"]

_TEST = rf"""{TEST_PREFIX}[^\s"'\\]{{0,2000}}+"""
# Each begins with a plain character, which lets a search skip most of a log.
_OF_RUNNERS: tuple[tuple[Kind, str], ...] = (
    ("start", rf"=== RUN +{_TEST}\s*?$"),
    ("step", rf"=== (?:PAUSE|CONT|NAME) +{_TEST}\s*?$"),
    ("result", rf"--- (?:PASS|FAIL|SKIP): {_TEST}(?: \([\d.]+s\))?\s*?$"),
    ("verdict", r"FAIL[ \t]+\S+[ \t]+(?:[\d.]+s|\[(?:build|setup) failed\])\s*?$"),
    ("verdict", r"ok(?:  |\t)[ \t]*+\S+[ \t]+(?:[\d.]+s|\(cached\))(?:\s|$)"),
    *(("verdict", rf"{word} (?:\S*\.)?{_TEST} (?:\(re-run \d+\) )?\(-?[\d.]+s\)") for word in ("PASS", "FAIL", "SKIP")),
    ("verdict", r"=== (?:FAIL|SKIP): "),
    ("verdict", r"FAIL! -- \d+ Passed"),
    ("verdict", r'\{"(?:Time":|ImportPath":|(?=Action":))[^{\n]{0,400}Action": ?"'),
    ("verdict", r"<(?:\?xml[^>\n]{0,200}><)?testsuites?[ >]"),
    (
        "verdict",
        r"=(?<!==)={0,300}+ (?:test session starts|FAILURES|ERRORS|short test summary info|\d.* in \d.*) =+\s*?$",
    ),
)
_OF_ANY_PROGRAM: tuple[tuple[Kind, str], ...] = (
    ("hint", r"(?<!\S)[\w.-]{1,300}+(?:(?<=_test\.go)|(?<=\.go):\d+):\d+:(?:\s|$)"),
    ("hint", r"(?<!\S)(?:\.?[\w.-]*+/)++[\w.-]++(?<=\.go):\d+:\d+: |Error Trace:|Test: +\t"),
    ("hint", r"<(?:testcase|failure|error|skipped|system-|!\[CDATA)|___+ \S.* ___+$"),
    ("hint", r"(?<!%\] )(?<!gw\d\] )FAILED \S+\.py::|Running Suite: |In \[\w+\] at: "),
    ("crash", r"panic: |fatal error: |goroutine \d+ \[|WARNING: DATA RACE"),
)
_KINDS = [kind for kind, _ in (*_OF_RUNNERS, *_OF_ANY_PROGRAM)]
_FIRST = re.compile("|".join(f"(?:{pattern})()" for _, pattern in (*_OF_RUNNERS, *_OF_ANY_PROGRAM)))
_MAY_HAVE_ONE = re.compile(
    r"=|--- |\.go:|[<{]|FAIL|PASS|SKIP|ok[ \t]|___|Trace:|Test:|panic:|error:|goroutine|RACE|Suite:"
)
_LONGEST_PREFIX = 500

_LATE = "|".join(re.sub(r"^\\?.", r"\g<0>(?<!^.)", pattern) for _, pattern in _OF_RUNNERS)
WITHIN_A_LINE = re.compile(_LATE, re.MULTILINE)


class Marker(NamedTuple):
    kind: Kind
    before: str
    text: str

    @property
    def test(self) -> str:
        return self.text.split()[2] if self.kind in ("start", "step", "result") else ""

    @property
    def is_sure(self) -> bool:
        return self.kind not in ("hint", "crash")


def markers_in(text: str) -> Iterator[Marker]:
    """The first of each line, since a test's message may quote another."""
    for line in filter(_MAY_HAVE_ONE.search, text.split("\n")):
        found = _FIRST.search(line[: 10 * _LONGEST_PREFIX])
        if found and found.start() < _LONGEST_PREFIX:
            yield Marker(_KINDS[(found.lastindex or 1) - 1], line[: found.start()], line[found.start() :][:3000])


def is_newest_first(markers: list[Marker]) -> bool:
    sure = [each for each in markers if each.is_sure]
    times = [time for each in sure if (time := stamp_in(each.before + each.text[:60]))]
    if len(set(times)) > 2 and times == sorted(times, reverse=True):
        return True
    ends: dict[str, list[bool]] = {}
    for each in sure:
        if name := each.test or ("pytest" if each.text.rstrip().endswith("=") else ""):
            ends.setdefault(name, []).append(each.kind == "result" or not (each.test or "starts" in each.text))
    if forwards := [each[-1] - each[0] for each in ends.values() if each[0] != each[-1]]:
        return sum(forwards) < 0
    # Without -v, Go prints a test's result, then its messages, and then the package's result.
    kinds = [each.kind for each in markers]
    return "hint" in kinds and "start" not in kinds and markers[0].text[:4] == "FAIL" and kinds[-1] == "result"
