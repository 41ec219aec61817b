"""Writing and reading a history: one JSON object a line, the header first."""

import io
import itertools
import time
from collections.abc import Callable, Generator, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from agonize.errors import BadInput
from agonize.history.events import FORMAT, AnyEvent, Event, Header
from agonize.history.redact import redacted_json
from agonize.history.storage import DAMAGED, AsUtf8, LineStore, stored, unpacked

# Kubernetes refuses objects over 1.5 MiB, so no true event comes near this.
LINE_LIMIT = 16 * 2**20

WHAT_TO_GIVE = (
    "Give a run's folder, a history.jsonl as a run wrote it, "
    "or the output of `kubectl get KIND --watch --output-watch-events -o json`."
)

UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)

_HEADER_START = b'{"type":"history"'

_decode: Callable[[bytes], Event] = msgspec.json.Decoder(AnyEvent).decode


class HistoryError(BadInput):
    """A file cannot be read as a history. The message names the file, the line, the cause and the next step."""

    def __init__(self, complaint: str, *, wrong_file: bool = False) -> None:
        super().__init__(f"{complaint} {WHAT_TO_GIVE}" if wrong_file else complaint)
        self.complaint = complaint  # for a report, whose reader gave no file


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
        with io.BufferedReader(io.FileIO(path)) as file, io.BufferedReader(AsUtf8(unpacked(file)), 2**16) as text:
            for number, line in enumerate(iter(partial(text.readline, LINE_LIMIT), b""), 1):
                if len(line) == LINE_LIMIT:
                    limit = f"the line is over the limit of {LINE_LIMIT >> 20} MiB"
                    raise HistoryError(f"{path}:{number}: {limit}.", wrong_file=True)
                if not line.isspace():
                    yield number, line
    except EOFError:
        raise CutOff(number + 1) from None
    except UnicodeDecodeError as error:
        if error.end == len(error.object):
            raise CutOff(number + 1) from None
        raise HistoryError(f"{path}:{number + 1}: the UTF-16 is damaged here or soon after. Save it again.") from None
    except DAMAGED as error:
        raise HistoryError(f"{path}:{number + 1}: the compressed data is damaged: {error}. Copy it again.") from None
    except OSError as error:
        raise HistoryError(f"{path}: {error.strerror}.", wrong_file=True) from None


class HistoryWriter:
    """Appends events. Not thread-safe."""

    def __init__(self, path: Path) -> None:
        self._store = LineStore(path)
        self._origin = time.monotonic()

    @property
    def path(self) -> Path:
        """It changes when the history grows long."""
        return self._store.path

    @property
    def is_long(self) -> bool:
        return self._store.is_long

    def now(self) -> float:
        return time.monotonic() - self._origin

    def write(self, event: Event | dict[str, Any]) -> Event:
        """Stamp, redact and store an event, and return it as a reader will see it.

        A dict keeps the fields of an object that its typed view would drop.
        """
        fields = event if isinstance(event, dict) else msgspec.to_builtins(event)
        stamp = {"type": fields["type"], "time": round(self.now(), 4)}
        line = redacted_json(stamp | fields | stamp)  # first in the line, and over any earlier time
        decoded = _decode(line)  # first, because one line that no reader takes would spoil the whole file
        self._store.append(line + b"\n")
        return decoded

    def close(self) -> None:
        self._store.close()


def read_history(path: Path, warn: Callable[[str], None] = lambda text: None) -> Iterator[Event]:
    """The events of a file, one at a time. A last line that was cut off is left out, with a warning."""
    lines = numbered_lines(path := stored(path))
    try:
        for number, line in itertools.islice(lines, 1):
            yield _header(line, path, number)
        for number, line in lines:
            try:
                event = _decode(line)
            except UNREADABLE as error:
                if is_cut(line, error):
                    raise CutOff(number) from None
                complaint = f"not an event of a history: {cause(error)}"
                raise HistoryError(f"{path}:{number}: {complaint}.", wrong_file=True) from None
            # Judged as one, the second would seem to undo the first.
            if type(event) is Header:
                raise HistoryError(f"{path}:{number}: a second history begins here. Keep each in a file of its own.")
            yield event
    except CutOff as cut:
        warn(cut.warning(path))
    finally:
        lines.close()


def _header(line: bytes, path: Path, number: int) -> Header:
    place = f"{path}:{number}"
    try:
        fields = msgspec.json.decode(line.decode(), type=dict[str, Any])
        if fields.get("type") != "history":
            raise HistoryError(f"{place}: not a history: the first line is not a history's header.", wrong_file=True)
        if isinstance(fields.get("format"), int) and fields["format"] > FORMAT:
            raise HistoryError(
                f"{place}: this history has format {fields['format']}, and this agonize reads up to "
                f"{FORMAT}. Upgrade agonize."
            )
        return msgspec.convert(fields, Header)
    except UNREADABLE as error:
        begins_like_one = _HEADER_START.startswith(line.replace(b" ", b"")[: len(_HEADER_START)])
        if begins_like_one and is_cut(line, error):
            raise CutOff(number) from None
        complaint = f"not a history, which is JSON Lines in UTF-8: {cause(error)}"
        raise HistoryError(f"{place}: {complaint}.", wrong_file=True) from None
