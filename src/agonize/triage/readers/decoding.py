"""From saved bytes to clean text, a block at a time, and from text to times and durations."""

import gzip
import hashlib
import io
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import chain
from typing import BinaryIO

import webencodings

from agonize.errors import BadInput

FILE_LIMIT = 2 * 2**30
LINE_LIMIT = 16 * 2**20

_BLOCK = 2**17
_GZIP_MAGIC = b"\x1f\x8b"
_BEST_COMPRESSION = 1032  # that deflate can reach
# The escape character as it is, and as terminals, browsers and XML writers show it.
_COLOUR = re.compile(r"(?:\x1b|\u241b|\ufffd|\^\[|&#27;|&?#x1[bB];?)\[[0-9;?]{0,40}[A-Za-z]")
_STAMP = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?")
_EARLIEST = 2000  # tools write the year 1 or 1970 for want of a time


def clean(text: str) -> str:
    """As a terminal or a web page shows it."""
    if any(mark in text for mark in ("\x1b", "\u241b", "\ufffd", "^[", "#x1", "&#27")):
        text = _COLOUR.sub("", text)
    return text.replace("\ufeff", "").replace("\xa0", " ")


class Text:
    """Read it once, by `blocks` or by `raw_blocks`. `head` is its first block."""

    def __init__(self, stream: BinaryIO, name: str) -> None:
        self._name = name
        self._hash = hashlib.sha256()
        self._taken: list[bytes] = []
        self.unread: list[str] = []
        self.is_garbled = False
        decoded, encoding = webencodings.iter_decode(self._chunks(stream), "utf-8")
        self.is_wide = encoding.name != "utf-8"
        self._blocks = self._cleaned(decoded)
        self.head = next(self._blocks)

    @property
    def digest(self) -> str:
        return self._hash.hexdigest()

    def blocks(self) -> Iterator[str]:
        """Each ends with a line, unless the line is longer than a block."""
        for block in chain([self.head], self._blocks):
            yield block
            self._taken.clear()

    def raw_blocks(self) -> Iterator[bytes]:
        return (b"".join(self._taken) for _ in self.blocks())

    def _cleaned(self, decoded: Iterable[str]) -> Iterator[str]:
        rest = ""
        for text in map(io.IncrementalNewlineDecoder(None, translate=True).decode, decoded):
            if len(rest := rest + text) >= _BLOCK:
                end = rest.rfind("\n") + 1 or len(rest)
                block, rest = rest[:end], rest[end:]
                yield self._noted(clean(block))
        yield self._noted(clean(rest))

    def _noted(self, block: str) -> str:
        self.is_garbled |= "\0" in block or "\u0a0d" in block  # no character, but a narrow line's end read as UTF-16
        self._hash.update(block.replace("\ufffd", "").encode().translate(None, b" \t\n\0"))
        return block

    def _chunks(self, stream: BinaryIO) -> Iterator[bytes]:
        start = stream.tell()
        packed = stream.read(2) == _GZIP_MAGIC
        size = stream.seek(0, io.SEEK_END) - start
        self._require_within_limit(size)
        if packed and size * _BEST_COMPRESSION > FILE_LIMIT:  # unpacking takes a small part of the time of reading
            for _ in self._limited(stream, start, packed):
                pass
        for chunk in self._limited(stream, start, packed):
            self._taken.append(chunk)
            yield chunk

    def _limited(self, stream: BinaryIO, start: int, packed: bool) -> Iterator[bytes]:
        stream.seek(start)
        read = gzip.GzipFile(fileobj=stream).read1 if packed else stream.read
        size = 0
        try:
            while chunk := read(_BLOCK):
                size += len(chunk)
                self._require_within_limit(size)
                yield chunk
        except (EOFError, gzip.BadGzipFile, zlib.error):
            self.unread = [f"The compressed data is cut short or damaged after {size:,} bytes."]

    def _require_within_limit(self, size: int) -> None:
        if size > FILE_LIMIT:
            raise BadInput(f"{self._name} is over the limit of {FILE_LIMIT >> 30} GiB, unpacked. Split it.")


def whole_lines(blocks: Iterable[str], name: str) -> Iterator[str]:
    """Blocks that each end with a line."""
    rest, number = "", 1
    for block in blocks:
        if len(rest) + len(block.partition("\n")[0]) > LINE_LIMIT:
            raise BadInput(f"{name}:{number}: the line is over the limit of {LINE_LIMIT >> 20} MiB. Shorten it.")
        if end := block.rfind("\n") + 1:
            number += block.count("\n")
            yield rest + block[:end]
            rest = ""
        rest += block[end:]
    yield from [f"{rest}\n"] * bool(rest)


def stamp_in(text: str) -> float | None:
    return moment(found[0]) if (found := _STAMP.search(text)) else None


def moment(text: str | None) -> float | None:
    """Without a zone it is taken for UTC."""
    with suppress(ValueError):
        found = datetime.fromisoformat(text or "")
        if found.year >= _EARLIEST:
            return found.replace(tzinfo=found.tzinfo or UTC).timestamp()
    return None


def seconds(text: str | None) -> float:
    try:
        number = float(text.replace(",", "")) if text else 0.0
    except ValueError:
        return 0.0
    return number if 0 < number < float("inf") else 0.0
