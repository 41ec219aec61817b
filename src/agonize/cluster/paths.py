"""The per-user folders. XDG_CACHE_HOME and XDG_STATE_HOME move them."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path, user_state_path

from agonize.cluster.inventory import is_intact, take_inventory
from agonize.errors import Unavailable


def cache_folder() -> Path:
    return _made(user_cache_path("agonize"), "XDG_CACHE_HOME")


def clusters_folder() -> Path:
    return _made(user_state_path("agonize") / "clusters", "XDG_STATE_HOME")


def is_cached(name: str) -> bool:
    return is_intact(cache_folder() / name)


def cached(name: str, fill: Callable[[Path], None]) -> Path:
    """A folder of the cache, filled once however many runs want it, and afresh if it is unfinished or damaged."""
    folder = cache_folder() / name
    try:
        if not is_intact(folder):
            with FileLock(f"{folder}.lock"):
                if not is_intact(folder):
                    _refill(folder, fill)
    except OSError as error:
        raise Unavailable(
            f"Cannot fill {folder}: {error}\nCheck the free space and permissions there, or set XDG_CACHE_HOME."
        ) from None
    return folder


def _refill(folder: Path, fill: Callable[[Path], None]) -> None:
    """In place, since programs note where they were installed. What was there comes back if this fails, as offline."""
    former = Path(f"{folder}.former")
    _remove(former)
    if os.path.lexists(folder):
        folder.rename(former)
    try:
        folder.mkdir(parents=True)
        fill(folder)
        take_inventory(folder)
    except BaseException:
        if os.path.lexists(former):
            _remove(folder)
            former.rename(folder)
        raise
    _remove(former)


def _remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    path.unlink(missing_ok=True)  # a file or a link in a folder's place


def _made(folder: Path, variable: str) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Unavailable(
            f"Cannot make {folder}: {error.strerror}. Set {variable} to a folder that you can write to."
        ) from None
    return folder
