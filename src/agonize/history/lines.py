"""The lines of a saved file, gzipped or not, in bounded memory."""

import codecs
import gzip
import io
import zlib
from collections.abc import Generator
from functools import partial
from pathlib import Path

import msgspec

# Kubernetes refuses objects over 1.5 MiB, so no true event comes near this.
LINE_LIMIT = 16 * 2**20

WHAT_TO_GIVE = (
    "Give a run's folder, a history.jsonl as a run wrote it, "
    "or the output of `kubectl get KIND --watch --output-watch-events -o json`."
)

UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)

_GZIP_MAGIC = b"\x1f\x8b"


class HistoryError(Exception):
    """A file cannot be read as a history. The message names the file, the line, the cause and the next step."""


class CutOff(Exception):
    """A file stops in the middle of something."""

    def __init__(self, line: int) -> None:
        super().__init__(line)
        self.line = line

    def warning(self, path: Path) -> str:
        return f"{path}:{self.line}: the history is cut off here; judging what came before"


def is_cut(text: bytes | bytearray, error: Exception) -> bool:
    """Whether the text failed to decode only because the file stops in it."""
    return not (text.endswith(b"\n") or isinstance(error, msgspec.ValidationError) or _runs_on(error))


def is_unfinished(error: Exception) -> bool:
    return str(error) == "Input data was truncated"


def cause(error: Exception) -> str:
    if _runs_on(error):
        return "more follows the object on this line, where LF or CRLF should end it"
    return "the line holds only a part of an object" if is_unfinished(error) else str(error)


def _runs_on(error: Exception) -> bool:
    return "trailing characters" in str(error)


def numbered_lines(path: Path) -> Generator[tuple[int, bytes], None, None]:
    """Every line that is not blank. Raises `CutOff` where compressed data stops short."""
    number = 0
    try:
        with io.BufferedReader(io.FileIO(path), 2**18) as stored:
            file = gzip.GzipFile(fileobj=stored) if stored.peek(2).startswith(_GZIP_MAGIC) else stored
            for number, line in enumerate(iter(partial(file.readline, LINE_LIMIT), b""), 1):
                if len(line) == LINE_LIMIT:
                    limit = f"the line is over the limit of {LINE_LIMIT >> 20} MiB"
                    raise HistoryError(f"{path}:{number}: {limit}. {WHAT_TO_GIVE}")
                if number == 1:
                    line = line.removeprefix(codecs.BOM_UTF8) or b"\n"
                if not line.isspace():
                    yield number, line
    except EOFError:
        raise CutOff(number + 1) from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise HistoryError(f"{path}:{number + 1}: the compressed data is damaged: {error}. Copy it again.") from None
    except OSError as error:
        raise HistoryError(f"{path}: {error.strerror}. {WHAT_TO_GIVE}") from None
