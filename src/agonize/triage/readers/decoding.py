"""From saved bytes to clean text, a block at a time, and from text to times and durations."""

import codecs
import gzip
import hashlib
import io
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import BinaryIO, cast

from agonize.errors import BadInput

FILE_LIMIT = 2 * 2**30
LINE_LIMIT = 16 * 2**20

_BLOCK = 2**18
_GZIP_MAGIC = b"\x1f\x8b"
_BEST_COMPRESSION = 1032  # that deflate can reach
# The escape character as it is, and as terminals, browsers and XML writers show it.
_COLOUR = re.compile(r"(?:\x1b|\u241b|\ufffd|\^\[|&#27;|&?#x1[bB];?)\[[0-9;?]{0,40}[A-Za-z]")
_NO_TEXT = {"\x00": "", "\ufeff": "", "\ufffd": "", "\xa0": " "}

_EARLIEST = 2000  # tools write the year 1 or 1970 for want of a time


def clean(text: str) -> str:
    if any(mark in text for mark in ("\x1b", "\u241b", "\ufffd", "^[", "#x1", "&#27")):
        text = _COLOUR.sub("", text)
    for character, replacement in _NO_TEXT.items():
        text = text.replace(character, replacement)
    return text


class Text:
    def __init__(self, stream: BinaryIO, name: str) -> None:
        self._stream = stream
        self._name = name
        self._hash = hashlib.sha256()
        self.unread: list[str] = []

    @property
    def digest(self) -> str:
        return self._hash.hexdigest()

    def blocks(self) -> Iterator[str]:
        """Each ends with a line, unless the line is longer than a block."""
        rest = ""
        for text in self._decoded():
            text = rest + text
            end = text.rfind("\n") + 1 or (len(text) if len(text) > _BLOCK else 0)
            rest = text[end:]
            yield self._noted(clean(text[:end]))
        yield self._noted(clean(rest))

    def _noted(self, block: str) -> str:
        self._hash.update(block.encode().translate(None, b" \t\n"))
        return block

    def _decoded(self) -> Iterator[str]:
        decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder("utf-8")("ignore"), translate=True)
        # Without its zero bytes, the ASCII of a UTF-16 file is UTF-8.
        return (decoder.decode(chunk.replace(b"\0", b"")) for chunk in self._chunks())

    def _chunks(self) -> Iterator[bytes]:
        stored = io.BufferedReader(cast(io.RawIOBase, self._stream))
        try:
            packed = stored.peek(2).startswith(_GZIP_MAGIC)
            if stored.seekable():
                self._refuse_early(stored, packed)
            yield from self._limited(stored, packed)
        finally:
            if not stored.closed:
                stored.detach()  # the stream is the caller's to close

    def _refuse_early(self, stored: BinaryIO, packed: bool) -> None:
        """Unpacking takes a small part of the time that reading does."""
        start = stored.tell()
        size = stored.seek(0, io.SEEK_END) - start
        stored.seek(start)
        self._require_within_limit(size)
        if packed and size * _BEST_COMPRESSION > FILE_LIMIT:
            for _ in self._limited(stored, packed):
                pass
            stored.seek(start)

    def _limited(self, stored: BinaryIO, packed: bool) -> Iterator[bytes]:
        read = gzip.GzipFile(fileobj=stored).read1 if packed else stored.read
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
        end = block.rfind("\n") + 1
        if end:
            number += block.count("\n")
            yield rest + block[:end]
            rest = ""
        rest += block[end:]
    yield f"{rest}\n"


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
