"""What the compiler said of each package, which comes long before the line that fails it."""

import re

from agonize.triage.readers.go.explanation import Explanation
from agonize.triage.signatures.masks import mask
from agonize.triage.signatures.reasons import placed

COMPILER_ERROR = re.compile(r"(?:vet: )?\S{1,300}\.go:\d+(?::\d+)?: ")

_MOST_PACKAGES = 1000
_MOST_LINES = 10


class Builds:
    def __init__(self) -> None:
        self._said: dict[str, list[str]] = {}

    def note(self, target: str, line: str) -> None:
        """`target` is as in `example/a_test [example/a.test]`."""
        if len(self._said) == _MOST_PACKAGES:
            del self._said[next(iter(self._said))]
        lines = self._said.setdefault(_package_of(target), [])
        if len(lines) < _MOST_LINES and not line.startswith("# "):
            lines.append(line[:1000])

    def explain(self, package: str) -> Explanation:
        """A package also fails to build when one that it imports does."""
        own = self._said.get(_package_of(package))
        lines = own or next((each for each in reversed(self._said.values()) if each), [])
        if not lines:
            return Explanation(f"build failed (in {package})", "")
        first = next((line for line in lines if COMPILER_ERROR.match(line)), lines[0])
        place = COMPILER_ERROR.match(first)
        words = mask(first[place.end() if place else 0 :])
        return Explanation(f"build failed: {placed(words, '')}", "\n".join(lines))

    def broken(self) -> list[str]:
        return [package for package, lines in self._said.items() if any(map(COMPILER_ERROR.match, lines))]


def _package_of(target: str) -> str:
    return target.partition(" ")[0].strip("[]").removesuffix("_test")[:1000]
