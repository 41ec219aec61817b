"""How a history's lines are kept on disk: as they are while it is short, and in Zstandard once it is long."""

import gzip
import io
import shutil
import sys
import zlib
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import webencodings

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

LONG = 64 * 2**20
COMPACT_SUFFIX = ".zst"
# A frame that every Zstandard reader skips. It tells our file from one that a user has compressed.
COMPACT_MARK = b"\x50\x2a\x4d\x18\x07\x00\x00\x00agonize"
DAMAGED = (gzip.BadGzipFile, zlib.error, zstd.ZstdError)

_PIECE = 2**16
_GZIP_MAGIC, _ZSTD_MAGIC = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
# The window is wide enough to hold the last version of most objects, from which the next differs little.
_OPTIONS: dict[int, int] = {
    zstd.CompressionParameter.compression_level: 6,
    zstd.CompressionParameter.window_log: 23,
    zstd.CompressionParameter.checksum_flag: 1,
}


def stored(history: Path) -> Path:
    """The file that now holds the history which began under this name."""
    compact = history.parent / (history.name + COMPACT_SUFFIX)
    return compact if not history.exists() and compact.exists() else history


def unpacked(file: "io.BufferedReader[io.FileIO]") -> io.BufferedIOBase:
    """Reading it raises EOFError where compressed data stops short."""
    start = file.peek(len(COMPACT_MARK))
    if start.startswith((COMPACT_MARK, _ZSTD_MAGIC)):
        return zstd.ZstdFile(file)
    return gzip.GzipFile(fileobj=file) if start.startswith(_GZIP_MAGIC) else file


class AsUtf8(io.RawIOBase):
    """Text as JSON's decoder takes it. Invalid bytes stay as they are, for it to refuse."""

    def __init__(self, saved: io.BufferedIOBase) -> None:
        self._pieces, _ = webencodings.iter_decode(iter(partial(saved.read1, _PIECE), b""), "utf-8", "surrogateescape")
        self._piece = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self._piece.readinto(buffer):
            return count
        self._piece = io.BytesIO(next(self._pieces, "").encode(errors="surrogateescape"))
        return self._piece.readinto(buffer)


class LineStore:
    """Each line is written at once, so that a kill loses at most one."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self.path = path
        self._file = path.open("wb", buffering=0)
        self._size = 0
        self._compressor: zstd.ZstdCompressor | None = None

    @property
    def is_long(self) -> bool:
        return self._compressor is not None

    def append(self, line: bytes) -> None:
        if self._size > LONG and not self.is_long:
            self._compact()
        self._size += len(line)
        compressor = self._compressor
        _write_all(self._file, compressor.compress(line, compressor.FLUSH_BLOCK) if compressor else line)

    def close(self) -> None:
        if self._compressor and not self._file.closed:
            with suppress(OSError):  # without the frame's end, every line can still be read
                _write_all(self._file, self._compressor.flush())
        self._file.close()

    def _compact(self) -> None:
        """The plain file goes only once the other holds all its lines."""
        compact = self.path.parent / (self.path.name + COMPACT_SUFFIX)
        try:
            with self.path.open("rb") as plain, compact.open("wb") as file:
                file.write(COMPACT_MARK)
                with zstd.ZstdFile(file, "wb", options=_OPTIONS) as frame:
                    shutil.copyfileobj(plain, frame)
            appendable = compact.open("ab", buffering=0)
        except BaseException:
            compact.unlink(missing_ok=True)
            raise
        self._file.close()
        self.path.unlink()
        self.path, self._file, self._compressor = compact, appendable, zstd.ZstdCompressor(options=_OPTIONS)


def _write_all(file: io.FileIO, data: bytes) -> None:
    unwritten = memoryview(data)
    while unwritten:  # as a disk fills, a write stops short, and only the next says why
        unwritten = unwritten[file.write(unwritten) :]
