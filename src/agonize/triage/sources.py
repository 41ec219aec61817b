"""From the paths that a user names to the runs and logs there, in folders and zip files too."""

import hashlib
import os
import re
import sys
import tempfile
import time
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import NamedTuple

from agonize.errors import BadInput
from agonize.history.storage import COMPACT_MARK
from agonize.report.files import attempt_histories, history_in
from agonize.report.terminal import say_aside
from agonize.report.words import one_line
from agonize.triage.formats import FORMATS, read_stream
from agonize.triage.readers import decoding
from agonize.triage.readers.own_runs import read_killed_run
from agonize.triage.records import NoTests, Record, SourceRecord

STDIN = "-"

_MOST_PACKED = 20_000  # files
_ZIP = b"PK\x03\x04"
# GitHub saves each job's log twice: whole, and step by step in a folder of the job's name.
_JOB_OR_STEP = re.compile(r"-?\d+_(.+)\.txt")
_HEAD = 256  # bytes
_HISTORY = re.compile(rb'\{"type": ?"history"|' + re.escape(COMPACT_MARK))
# A database, its journal, and each form of our own output. Some quote failures, which must not count again.
_OUR_OUTPUT = re.compile(
    rb"SQLite format 3\0|\xd9\xd5\x05\xf9|Triage report\.|<!-- agonize \w+ -->"
    rb'|\{\s*"format": ?\d+,\s*"(?:steps|area|gates|simulated|showed)"'  # a program of the fuzzer
    rb'|\{\s*"generator": ?"agonize \w+"|<!doctype html>.*content="agonize[ "]',
    re.DOTALL,
)


class Source(NamedTuple):
    """A run's folder or a file."""

    path: str
    name: str
    named: bool  # by the user, and not found in a folder
    job: str = ""

    @property
    def is_stream(self) -> bool:
        with suppress(OSError):
            return self.path == STDIN or Path(self.path).is_fifo() or Path(self.path).is_char_device()
        return False

    @property
    def modified(self) -> float:
        with suppress(OSError):  # the reader will say why
            if not self.is_stream:
                return (Path(self.path, "summary.json") if is_run(Path(self.path)) else Path(self.path)).stat().st_mtime
        return time.time()

    def records(self) -> Iterator[Record]:
        return read_path(_whole_of(Path(self.path)), self.name)

    def unpacked(self) -> Iterator["Source"]:
        """Itself, or a copy of a stream, or what a zip file holds. Each is there until the next is asked for."""
        if not (self.is_stream or _head(Path(self.path)).startswith(_ZIP)):
            yield self
            return
        with tempfile.TemporaryDirectory() as folder:
            file, inside = Path(folder, "stream") if self.is_stream else Path(self.path), Path(folder, "unpacked")
            if self.is_stream:
                self.copy_to(file)
            if not _head(file).startswith(_ZIP):
                yield self._replace(path=str(file))
                return
            self._unzip(file, inside)
            found = [_found(each, f"{self.name}/{each.relative_to(inside)}") for each in sources_in(inside, warn)]
            if not found:
                raise NoTests(f"{self.name} holds no tests. {FORMATS}")
            yield from found

    def copy_to(self, file: Path) -> None:
        try:
            opened = nullcontext(sys.stdin.buffer) if self.path == STDIN else Path(self.path).open("rb")  # noqa: SIM115
            with opened as stream, file.open("wb") as copy:
                while copy.tell() <= decoding.FILE_LIMIT and (chunk := stream.read(2**20)):
                    copy.write(chunk)
        except OSError as error:
            raise BadInput(f"Cannot read {self.name}: {error.strerror}.") from None

    def _unzip(self, file: Path, folder: Path) -> None:
        try:
            with zipfile.ZipFile(file) as archive:
                sizes = [each.file_size for each in archive.infolist()]
                if sum(sizes) > decoding.FILE_LIMIT or len(sizes) > _MOST_PACKED:
                    limits = f"{decoding.FILE_LIMIT >> 30} GiB or {_MOST_PACKED:,} files"
                    raise BadInput(f"{self.name} is over the limit of {limits}. Unpack it, and give the folder.")
                archive.extractall(folder)
        except (OSError, EOFError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error) as error:
            raise BadInput(f"Cannot unpack {self.name}: {error}. Download it again, or unpack it.") from None


def sources_at(path: str) -> Iterator[Source]:
    if path == STDIN:
        yield Source(path, source_name(path), named=True)
    elif os.path.isdir(path):  # noqa: PTH112, since Path.is_dir raises on a name that is too long
        yield from (_found(each, str(each))._replace(named=each == Path(path)) for each in sources_in(Path(path), warn))
    elif _is_our_output(Path(path)):
        warn(f"Left out {path}: it is a database or triage's own output.")
    else:
        yield _found(Path(path), path)._replace(named=True)


def _found(path: Path, name: str) -> Source:
    job = _JOB_OR_STEP.fullmatch(path.name)
    has_steps = job and os.path.isdir(path.parent / job[1])  # noqa: PTH112
    return Source(str(path), one_line(name, 1000), named=False, job=job[1] if job and has_steps else "")


def read_source(path: str, name: str = "") -> Iterator[Record]:
    """All that is there, as if it were one file."""
    wholes, notes = [], []
    sources = [Source(path, name, named=True)] if name else sources_at(path)
    for each in (each for source in sources for each in source.unpacked()):
        try:
            for record in each.records():
                if isinstance(record, SourceRecord):
                    wholes.append(record)
                else:
                    yield record
        except BadInput as error:
            if each.named:
                raise
            notes += [] if isinstance(error, NoTests) else [str(error)]
    if not wholes:
        raise NoTests(" ".join([f"{name or source_name(path)} holds no tests.", *(notes or [FORMATS])]))
    first, *others = wholes
    first.unread += [*(note for each in others for note in each.unread), *notes]
    first.standin = any(each.standin for each in wholes)
    if others:
        first.digest = hashlib.sha256("".join(each.digest for each in wholes).encode()).hexdigest()
    yield first


def read_path(path: Path, name: str = "") -> Iterator[Record]:
    try:
        if path.is_dir() and not (path / "summary.json").exists():
            yield from read_killed_run(path)
            return
        with (path / "summary.json" if path.is_dir() else path).open("rb") as stream:
            yield from read_stream(stream, name or str(path))
    except OSError as error:
        raise BadInput(f"Cannot read {name or path}: {error.strerror}.") from None


def source_name(path: str) -> str:
    return "standard input" if path == STDIN else one_line(path, 1000)


def warn(text: str) -> None:
    say_aside(f"agonize: {one_line(text, 2000)}")


def sources_in(folder: Path, warn: Callable[[str], None]) -> Iterator[Path]:
    """Run folders, and the files that are neither in one nor hidden nor our own output."""
    within_runs: set[Path] = set()
    of_steps: set[Path] = set()
    for place, folders, files in os.walk(folder, onerror=lambda error: warn(f"{error.filename}: {error.strerror}.")):
        here = Path(place)
        folders[:] = sorted((name for name in folders if name[0] != "." and name != "allure-results"), key=_natural)
        if is_run(here):
            within_runs.add(here)
            if "summary.json" in files or (here == folder and "attempts" in folders):
                yield here
            elif "attempts" in folders:
                # One that is under way would be counted again when it ends.
                warn(f"Left out {here}: it has no summary.json yet. If that run was killed, add it by name.")
        elif here.parent in within_runs:
            within_runs.add(here)  # still walked, since it may hold another run
        else:
            of_steps.update(here / job[1] for job in map(_JOB_OR_STEP.fullmatch, files) if job)
            files = [name for name in files if not (here in of_steps and _JOB_OR_STEP.fullmatch(name))]
            paths = (here / name for name in sorted(files, key=_natural) if not name.startswith((".", "README")))
            yield from (path for path in paths if path.is_file() and not _is_our_output(path))


def is_run(folder: Path) -> bool:
    """Other programs write files with these names too."""
    histories = [history_in(folder), *attempt_histories(folder)]
    return b'"system"' in _head(folder / "summary.json") or any(_HISTORY.match(_head(each)) for each in histories)


def _whole_of(path: Path) -> Path:
    """The run that a summary or a JUnit file belongs to, which knows more, such as that it was the stand-in's."""
    return path.parent if path.name in ("summary.json", "junit.xml") and path.exists() and is_run(path.parent) else path


def _is_our_output(path: Path) -> bool:
    return bool(_OUR_OUTPUT.match(_head(path)))


def _head(path: Path) -> bytes:
    try:
        if not path.is_file():  # what is read from a pipe is gone
            return b""
        with path.open("rb") as file:
            return file.read(_HEAD)
    except OSError:
        return b""  # the reader will say why


def _natural(name: str) -> list[str]:
    """So that run-9 comes before run-10, where their times do not tell."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]
