"""The per-user folders. XDG_CACHE_HOME and XDG_STATE_HOME move them."""

import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path, user_state_path

from agonize.cluster.errors import Unavailable

_COMPLETE = ".complete"


def cache_folder() -> Path:
    return _made(user_cache_path("agonize"), "XDG_CACHE_HOME")


def clusters_folder() -> Path:
    return _made(user_state_path("agonize") / "clusters", "XDG_STATE_HOME")


def is_cached(name: str) -> bool:
    return (cache_folder() / name / _COMPLETE).exists()


def cached(name: str, fill: Callable[[Path], None]) -> Path:
    """A folder of the cache, filled once however many runs want it, and afresh if that was cut short."""
    folder = cache_folder() / name
    complete = folder / _COMPLETE
    try:
        if not complete.exists():
            with FileLock(f"{folder}.lock"):
                if not complete.exists():
                    shutil.rmtree(folder, ignore_errors=True)
                    folder.mkdir(parents=True)
                    fill(folder)
                    complete.touch()
    except OSError as error:
        raise Unavailable(
            f"Cannot fill {folder}: {error}\nCheck the free space and permissions there, or set XDG_CACHE_HOME."
        ) from None
    return folder


def replace_file(file: Path, content: bytes) -> None:
    """Write so that a reader, or the next run after a kill, finds the old content or the new."""
    draft = file.with_suffix(".new")
    draft.write_bytes(content)
    draft.replace(file)


def _made(folder: Path, variable: str) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Unavailable(
            f"Cannot make {folder}: {error.strerror}. Set {variable} to a folder that you can write to."
        ) from None
    return folder
