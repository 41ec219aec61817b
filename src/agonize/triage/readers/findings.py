"""What the readers of one source have found so far, beside its records."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain

from agonize.triage.records import ResultRecord, Source

_MOST_NOTES = 20


class Findings:
    def __init__(self, name: str) -> None:
        self.name = name
        self.ready: list[Iterator[ResultRecord]] = []
        self.formats: set[str] = set()
        self.when: float | None = None
        self.standin = False
        self.lists_passes = False
        self._notes: Counter[str] = Counter()

    def take_records(self) -> Iterator[ResultRecord]:
        ready, self.ready = self.ready, []
        return chain.from_iterable(ready)

    def could_not_read(self, sentence: str) -> None:
        if sentence in self._notes or len(self._notes) < _MOST_NOTES:
            self._notes[sentence] += 1
        else:
            self._notes["More could not be read."] += 1

    def describe(self, source: Source) -> None:
        known = ("gotestsum-testname", "gotestsum", "go-test-json", "junit-xml")
        source.format = next((each for each in known if each in self.formats), "go-test-text")
        source.when, source.standin, source.lists_passes = self.when, self.standin, self.lists_passes
        source.unread += [
            f"{sentence[:-1]} ({count:,} times)." if count > 1 else sentence for sentence, count in self._notes.items()
        ]
