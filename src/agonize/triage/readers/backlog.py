"""Records that must wait for a later line, such as the one that names their package, in bounded memory."""

import pickle
import tempfile
from collections.abc import Iterator
from typing import IO, Generic, TypeVar

_IN_MEMORY = 2500

Item = TypeVar("Item")


class Backlog(Generic[Item]):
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
