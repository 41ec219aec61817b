"""Panics, time-outs and data races: what they say, where they happened, and in which test."""

import re
from functools import cached_property

from agonize.triage.signatures import is_vague, mask, placed, root_cause

_MOST_LINES = 300
_LONGEST_LINE = 1000
_EXCERPT_LINES = 30

_FRAME = re.compile(r"(?:created by )?((?:[\w.~%-]++/)*+[\w%-]++)\.(\S+?)(?:\((?!\*).*| in goroutine \d+)?$")
_NOT_THE_CULPRIT = re.compile(
    r"(?:runtime|testing|sync|reflect|time|internal|bytes|strings|sort|slices|maps|fmt|io|os|log|context|encoding|net"
    r"|github\.com/(?:stretchr|sirupsen))(?:/|$)"
)
_DECORATION = re.compile(r"\[\.\.\.\]|[(*)]|\.(?:func|gowrap|deferwrap)\d+|\.\d+")
_TEST = re.compile(r"(?:Test|Fuzz|Example|Benchmark)(?!Main$)(?![a-z])\w*$")
_RUNNING = re.compile(r"((?:Test|Fuzz|Example|Benchmark)\S*) \([\dhmsµn.]+\)$")
_ACCESS = re.compile(r"(?:Previous )?(?:[Aa]tomic )?(?:[Rr]ead|[Ww]rite) (?:at|by) ")
RECOVERED = re.compile(r" \[recovered[\w, ]*\]$")


class Trace:
    """The first lines of a report with stacks."""

    def __init__(self, line: str) -> None:
        self.lines = [line[:_LONGEST_LINE]]

    def add(self, line: str) -> None:
        if len(self.lines) < _MOST_LINES:
            self.lines.append(line[:_LONGEST_LINE])

    @property
    def excerpt(self) -> str:
        return "\n".join(self.lines[:_EXCERPT_LINES])


class Race(Trace):
    @property
    def test(self) -> str | None:
        return _test_among(_functions(self.lines))

    def reason(self, test: str) -> str:
        """By the first of the two functions in the alphabet, since either may come first in time."""
        starts = [place for place, line in enumerate(self.lines) if _ACCESS.match(line)]
        stacks = (self.lines[start + 1 : end] for start, end in zip(starts, [*starts[1:], None], strict=False))
        tops = [top for stack in stacks for top in _functions(_until_goroutine(stack))[:1]]
        return f"data race in {min(tops, default=test or 'an unknown place')}"


class Crash(Trace):
    @property
    def is_timeout(self) -> bool:
        return self.lines[0].startswith(("panic: test timed out", "*** Test killed", "SIGQUIT"))

    @property
    def is_from_go(self) -> bool:
        """A compiler or git may also say `fatal error`."""
        return self.lines[0].startswith("panic: ") or any(line.startswith("goroutine ") for line in self.lines)

    @property
    def was_recovered(self) -> bool:
        """The testing package fails the test that panicked, and then panics again."""
        return bool(RECOVERED.search(self.lines[0]))

    @cached_property
    def running(self) -> list[str]:
        """The tests that a time-out names, since Go 1.20."""
        return [found[1] for line in _until_goroutine(self.lines) if (found := _RUNNING.match(line))]

    @property
    def test(self) -> str | None:
        return _test_among(self._stack)

    @cached_property
    def _stack(self) -> list[str]:
        start = len(_until_goroutine(self.lines)) + 1
        return _functions(_until_goroutine(self.lines[start:]))

    def reason(self, test: str) -> str:
        if self.is_timeout:
            return f"test timed out: {test} hung" if test else "test timed out"
        kind, _, words = RECOVERED.sub("", self.lines[0]).partition(": ")
        place = self._stack[0] if self._stack else test.partition("/")[0]
        if words.startswith("concurrent map"):
            return f"data race in {place or 'an unknown place'}"
        masked = mask(words)
        # The runtime's words are the same wherever the mistake is.
        if place and (is_vague(masked) or _is_the_runtimes(kind, words)):
            return f"{kind}: {placed(masked, '')} (in {place})"
        return f"{kind}: {placed(root_cause(masked), '')}"


def _is_the_runtimes(kind: str, words: str) -> bool:
    starts = ("runtime error", "assignment to", "interface conversion", "close of", "send on", "sync:", "reflect")
    return kind != "panic" or words.startswith(starts)


def _until_goroutine(lines: list[str]) -> list[str]:
    end = next((place for place, line in enumerate(lines) if line.startswith(("goroutine ", "Goroutine "))), None)
    return lines[:end]


def _functions(lines: list[str]) -> list[str]:
    frames = (_FRAME.match(line) for line in lines if ".go:" not in line and ("(" in line or "created by" in line))
    return [_DECORATION.sub("", each[2]) for each in frames if each and not _NOT_THE_CULPRIT.match(each[1])]


def _test_among(functions: list[str]) -> str | None:
    return next((name for name in functions if _TEST.match(name)), None)
