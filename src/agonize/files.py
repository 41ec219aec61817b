"""Reading a file that a user brings, writing one that others read meanwhile, and handing values on through one."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec

from agonize.errors import BadInput
from agonize.settings import Settings

T = TypeVar("T")


class _Format(msgspec.Struct):
    format: int


@contextmanager
def reading(file: Path, title: str, limit: int, advice: str, *, may_be_pipe: bool = False) -> Iterator[bytes]:
    """Its content. A failure to read it, or to decode it within the block, becomes `BadInput` with this advice."""
    try:
        if not may_be_pipe and file.exists() and not file.is_file():
            raise ValueError("it is not a regular file")
        with file.open("rb") as opened:
            content = opened.read(limit + 1)
        if len(content) > limit:
            raise ValueError(f"it is over the limit of {limit >> 20} MiB")
        yield content
    except UnicodeDecodeError:
        raise BadInput(f"Cannot read {title} {file}: it is not UTF-8 text. Save it as that.") from None
    except (OSError, ValueError, RecursionError, msgspec.DecodeError) as error:
        cause = getattr(error, "strerror", None) or str(error).replace("$.", "")
        raise BadInput(f"Cannot read {title} {file}: {cause}. {advice}") from None


def decode_versioned(file: Path, content: bytes, kind: type[T], newest: int) -> T:
    """The format is read first, since the other fields may be those of a later release."""
    text = content.decode("utf-8-sig")
    if (found := msgspec.json.decode(text, type=_Format).format) > newest:
        raise BadInput(f"{file} has format {found}, and this agonize reads up to {newest}. Upgrade agonize.")
    return msgspec.json.decode(text, type=kind)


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
