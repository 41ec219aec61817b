"""A list of a folder's files, kept in that folder, which later shows whether any is damaged or gone."""

import os
import stat
import zlib
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from agonize.files import save_json

_INVENTORY = ".complete"
# A folder of fewer bytes is read whole at every look. In a larger one, only files that the kernel says have changed.
_SMALL = 1 << 20


class _File(Struct, array_like=True):
    size: int
    mode: int
    checksum: int
    changed: int


def take_inventory(folder: Path) -> None:
    files = {}
    for path in folder.rglob("*"):
        if not stat.S_ISDIR((found := path.lstat()).st_mode):
            name = path.relative_to(folder).as_posix()
            files[name] = _File(found.st_size, _mode(found), _checksum(path), found.st_ctime_ns)
    _write(folder, files)


def is_intact(folder: Path) -> bool:
    """False also if no inventory was taken. Files that were added since do not count."""
    try:
        files = msgspec.json.decode((folder / _INVENTORY).read_bytes(), type=dict[str, _File])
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
            _write(folder, files)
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


def _write(folder: Path, files: dict[str, _File]) -> None:
    save_json(folder / _INVENTORY, files)
