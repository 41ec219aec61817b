"""Writing a file that others read meanwhile, and handing values to another process through one."""

import secrets
from pathlib import Path
from typing import TypeVar

import msgspec

from agonize.settings import Settings

T = TypeVar("T")


def replace_file(file: Path, content: bytes) -> None:
    """A reader, a kill or a full disk finds the old file or the new, never a part."""
    draft = file.with_name(f".{file.name}.{secrets.token_hex(4)}")
    try:
        draft.write_bytes(content)
        draft.replace(file)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(file)) from None
    finally:
        draft.unlink(missing_ok=True)


def save_json(file: Path, value: object) -> None:
    replace_file(file, msgspec.json.encode(value, enc_hook=lambda settings: settings.given))


def load_json(file: Path, kind: type[T]) -> T:
    return msgspec.json.decode(file.read_bytes(), type=kind, dec_hook=lambda _, given: Settings.of(given))
