"""The files of a run's folder."""

import secrets
from pathlib import Path

HISTORY_FILE = "history.jsonl"
JUNIT_FILE = "junit.xml"
PAGE_FILE = "report.html"


def replace_whole(file: Path, content: bytes) -> None:
    """A kill or a full disk leaves the old file or the new, never a part."""
    draft = file.with_name(f".{file.name}.{secrets.token_hex(4)}")
    try:
        draft.write_bytes(content)
        draft.replace(file)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(file)) from None
    finally:
        draft.unlink(missing_ok=True)
