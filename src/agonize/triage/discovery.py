"""Finding the runs and logs in a folder, each once."""

import os
import re
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path

_HEAD = 256  # bytes
_HISTORY = re.compile(rb'\{"type": ?"history"')
# A database, its journal, and each form of our own output. Some quote failures, which must not count again.
_OUR_OUTPUT = re.compile(
    rb"SQLite format 3\0|\xd9\xd5\x05\xf9|Triage report\.|<!-- agonize \w+ -->"
    rb'|\{\s*"generator": ?"agonize \w+"|<!doctype html>.*content="agonize[ "]',
    re.DOTALL,
)


def sources_in(folder: Path, warn: Callable[[str], None]) -> Iterator[Path]:
    """Run folders, and the files that are neither in one nor hidden nor our own output."""
    within_runs: set[Path] = set()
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
            paths = (here / name for name in sorted(files, key=_natural) if not name.startswith((".", "README")))
            yield from (path for path in paths if path.is_file() and not is_our_output(path))


def is_run(folder: Path) -> bool:
    """Other programs write files with these names too."""
    histories = chain([folder / "history.jsonl"], folder.glob("attempts/*/history.jsonl"))
    return b'"system"' in _head(folder / "summary.json") or any(_HISTORY.match(_head(each)) for each in histories)


def whole_of(path: Path) -> Path:
    """The run that a summary or a JUnit file belongs to, which knows more, such as that it was the stand-in's."""
    return path.parent if path.name in ("summary.json", "junit.xml") and path.exists() and is_run(path.parent) else path


def is_our_output(path: Path) -> bool:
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
