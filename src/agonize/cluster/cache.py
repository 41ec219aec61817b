"""The per-user folders, which XDG_CACHE_HOME and XDG_STATE_HOME move, and the entries of the cache."""

import os
import shutil
import stat
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec
from filelock import FileLock
from msgspec import Struct
from platformdirs import user_cache_path, user_state_path

from agonize.errors import Unavailable
from agonize.files import save_json

_INVENTORY = ".complete"
# A folder of fewer bytes is read whole at every look. In a larger one, only files that the kernel says have changed.
_SMALL = 1 << 20


class _Fingerprint(Struct, array_like=True):
    size: int
    mode: int
    checksum: int
    changed: int


def cache_folder() -> Path:
    return _made(user_cache_path("agonize"), "XDG_CACHE_HOME")


def clusters_folder() -> Path:
    return _made(user_state_path("agonize") / "clusters", "XDG_STATE_HOME")


def is_cached(name: str) -> bool:
    return _is_intact(cache_folder() / name)


def cached(name: str, fill: Callable[[Path], object]) -> Path:
    """A folder of the cache, filled once however many runs want it, and afresh if it is unfinished or damaged."""
    folder = cache_folder() / name
    try:
        if not _is_intact(folder):
            with FileLock(f"{folder}.lock"):
                if not _is_intact(folder):
                    _refill(folder, fill)
    except OSError as error:
        raise Unavailable(
            f"Cannot fill {folder}: {error}\nCheck the free space and permissions there, or set XDG_CACHE_HOME."
        ) from None
    return folder


def _refill(folder: Path, fill: Callable[[Path], object]) -> None:
    """In place, since programs note where they were installed. What was there comes back if this fails, as offline."""
    former = Path(f"{folder}.former")
    _remove(former)
    if os.path.lexists(folder):
        folder.rename(former)
    try:
        folder.mkdir(parents=True)
        fill(folder)
        _take_inventory(folder)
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


def _take_inventory(folder: Path) -> None:
    """A list of its files, kept in the folder, which later shows whether any is damaged or gone."""
    files = {}
    for path in folder.rglob("*"):
        if not stat.S_ISDIR((found := path.lstat()).st_mode):
            name = path.relative_to(folder).as_posix()
            files[name] = _Fingerprint(found.st_size, _mode(found), _checksum(path), found.st_ctime_ns)
    save_json(folder / _INVENTORY, files)


def _is_intact(folder: Path) -> bool:
    """False also if no inventory was taken. Files that were added since do not count."""
    try:
        files = msgspec.json.decode((folder / _INVENTORY).read_bytes(), type=dict[str, _Fingerprint])
        is_small, outdated = sum(file.size for file in files.values()) < _SMALL, False
        for name, file in files.items():
            found = (folder / name).lstat()
            touched = found.st_ctime_ns != file.changed
            if (found.st_size, _mode(found)) != (file.size, file.mode):
                return False
            if (touched or is_small) and _checksum(folder / name) != file.checksum:
                return False
            file.changed, outdated = found.st_ctime_ns, outdated or touched
    except (OSError, ValueError):
        return False
    if outdated:  # it was copied, as CI does with a cache
        with suppress(OSError):
            save_json(folder / _INVENTORY, files)
    return True


def _mode(found: os.stat_result) -> int:
    return stat.S_IFMT(found.st_mode) | (found.st_mode & stat.S_IXUSR)


def _checksum(path: Path) -> int:
    if path.is_symlink():
        return zlib.crc32(bytes(path.readlink()))
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return checksum
