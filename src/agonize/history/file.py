"""Writing and reading a history: one JSON object a line, the header first."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from agonize.history.events import FORMAT, AnyEvent, Event, Header
from agonize.history.redact import redact

# Kubernetes refuses objects over 1.5 MiB, so no true event comes near this.
LINE_LIMIT = 16 * 2**20

WHAT_TO_GIVE = "Give a run's folder, or a history.jsonl as a run wrote it."

_decode: Callable[[bytes], Event] = msgspec.json.Decoder(AnyEvent).decode


class HistoryError(Exception):
    """A file cannot be read as a history. The message names the file, the line, the cause and the next step."""


class HistoryWriter:
    """Appends events, each flushed at once so that a kill loses at most one line. Not thread-safe."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = path.open("wb")
        self._origin = time.monotonic()

    def write(self, event: Event | dict[str, Any]) -> Event:
        """Stamp, redact and store an event, and return it as a reader will see it.

        A dict keeps the fields of an object that its typed view would drop.
        """
        fields = redact(event if isinstance(event, dict) else msgspec.to_builtins(event))
        fields.pop("time", None)
        stamp = {"type": fields["type"], "time": round(time.monotonic() - self._origin, 4)}
        line = msgspec.json.encode(stamp | fields)
        stored = _decode(line)  # first, because one line that no reader takes would spoil the whole file
        self._file.write(line + b"\n")
        self._file.flush()
        return stored

    def close(self) -> None:
        self._file.close()


def read_history(path: Path, warn: Callable[[str], None]) -> Iterator[Event]:
    """The events of a file, one at a time. A last line that was cut off is left out, with a warning."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise HistoryError(f"{path}: {error.strerror}. {WHAT_TO_GIVE}") from None
    with file:
        started = False
        for number, line in enumerate(iter(lambda: file.readline(LINE_LIMIT), b""), 1):
            if len(line) == LINE_LIMIT:
                raise HistoryError(
                    f"{path}:{number}: the line is over the limit of {LINE_LIMIT >> 20} MiB. {WHAT_TO_GIVE}"
                )
            if line.isspace():
                continue
            if not started:
                started = True
                yield _header(line, f"{path}:{number}")
                continue
            try:
                event = _decode(line)
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                if line.endswith(b"\n") or isinstance(error, msgspec.ValidationError):
                    raise HistoryError(f"{path}:{number}: not an event of a history: {error}. {WHAT_TO_GIVE}") from None
                warn(f"{path}:{number}: the history is cut off in this line; judging what came before")
                return
            # Judged as one, the second would seem to undo the first.
            if isinstance(event, Header):
                raise HistoryError(f"{path}:{number}: a second history begins here. Keep each in a file of its own.")
            yield event


def _header(line: bytes, place: str) -> Header:
    try:
        fields = msgspec.json.decode(line.decode("utf-8-sig"), type=dict[str, Any])
        if fields.get("type") != "history":
            raise HistoryError(f"{place}: not a history: the first line is not a history's header. {WHAT_TO_GIVE}")
        if isinstance(fields.get("format"), int) and fields["format"] > FORMAT:
            raise HistoryError(
                f"{place}: this history has format {fields['format']}, and this agonize reads up to "
                f"{FORMAT}. Upgrade agonize."
            )
        return msgspec.convert(fields, Header)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise HistoryError(f"{place}: not a history, which is JSON Lines in UTF-8: {error}. {WHAT_TO_GIVE}") from None
