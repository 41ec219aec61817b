"""What the readers of one source have found so far, in bounded memory."""

import pickle
import tempfile
from collections import Counter, deque
from collections.abc import Iterator
from itertools import chain
from typing import IO, Generic, TypeVar

from agonize.triage.records import ResultRecord, SourceRecord, Traits

_MOST_NOTES = 20
_MOST_HEADERS = 200
_IN_MEMORY = 2500

Item = TypeVar("Item")


class Reading:
    """Records that are ready, and what is known of the whole."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.ready: list[Iterator[ResultRecord]] = []
        self.formats: set[str] = set()
        self.when: float | None = None
        self.standin = False
        self.lists_passes = self.may_be_pytest = False
        self.prefix = ""
        self.package_seconds, self.unlisted_passes = 0.0, 0
        self.headers: deque[str] = deque(maxlen=_MOST_HEADERS)
        self._notes: Counter[str] = Counter()

    def take_records(self) -> Iterator[ResultRecord]:
        ready, self.ready = self.ready, []
        return chain.from_iterable(ready)

    def could_not_read(self, sentence: str) -> None:
        if sentence in self._notes or len(self._notes) < _MOST_NOTES:
            self._notes[sentence] += 1
        else:
            self._notes["More could not be read."] += 1

    def describe(self, source: SourceRecord) -> None:
        known = ("gotestsum-testname", "gotestsum", "go-test-json", "junit-xml", "pytest")
        source.format = next((each for each in known if each in self.formats), "go-test-text")
        source.when, source.standin, source.lists_passes = self.when, self.standin, self.lists_passes
        source.traits = Traits(self.prefix, self.package_seconds, self.unlisted_passes)
        source.unread += [
            f"{sentence[:-1]} ({count:,} times)." if count > 1 else sentence for sentence, count in self._notes.items()
        ]


class Backlog(Generic[Item]):
    """Records that must wait for a later line, such as the one that names their package."""

    def __init__(self) -> None:
        self._items: list[Item] = []
        self._file: IO[bytes] | None = None  # it has no name, so nobody else can write what is unpickled

    def __bool__(self) -> bool:
        return bool(self._items or self._file)

    def __del__(self) -> None:
        if self._file:
            self._file.close()

    def append(self, item: Item) -> None:
        self._items.append(item)
        if len(self._items) == _IN_MEMORY:
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            pickle.dump(self._items, self._file, pickle.HIGHEST_PROTOCOL)
            self._items = []

    def drain(self) -> Iterator[Item]:
        file, self._file = self._file, None
        items, self._items = self._items, []
        if file:
            with file:
                end = file.tell()
                file.seek(0)
                while file.tell() < end:
                    yield from pickle.load(file)
        yield from items
