"""Temporary folders that can be told from those of a live run, and removed, after SIGKILL."""

import fcntl
import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_NAME = re.compile(r"agonize-[0-9a-f]{16}")
_LOCK = "in-use"


@contextmanager
def holding(folder: Path) -> Iterator[None]:
    """Make the folder if need be, and keep it from being cleared. Any number of processes can hold it."""
    while True:
        folder.mkdir(mode=0o700, exist_ok=True)
        try:
            lock = (folder / _LOCK).open("a+b")
        except FileNotFoundError:
            continue
        with lock:
            fcntl.flock(lock, fcntl.LOCK_SH)
            if os.fstat(lock.fileno()).st_nlink:  # or else it was cleared just before the lock was had
                yield
                return


@contextmanager
def temporary_folder() -> Iterator[Path]:
    folder = Path(tempfile.gettempdir(), f"agonize-{secrets.token_hex(8)}")
    with holding(folder):
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def abandoned_folders() -> Iterator[Path]:
    """This user's that no process holds. None can take one up until the next is asked for."""
    for folder in sorted(Path(tempfile.gettempdir()).glob("agonize-*")):
        with suppress(OSError):  # held, gone, or not made by `holding`
            if _NAME.fullmatch(folder.name) and not folder.is_symlink() and folder.stat().st_uid == os.geteuid():
                with (folder / _LOCK).open("r+b") as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    yield folder


def clear_abandoned_folders() -> list[Path]:
    cleared = []
    for folder in abandoned_folders():
        shutil.rmtree(folder, ignore_errors=True)
        cleared.append(folder)
    return cleared
