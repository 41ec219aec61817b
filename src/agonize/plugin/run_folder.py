"""The folder that a run writes to."""

import hashlib
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from agonize.cluster.errors import BadInput
from agonize.report.page import PAGE_FILE
from agonize.report.summary import SUMMARY_FILE, UNFINISHED_FILE

CLUSTER_LOGS = "cluster-logs"


def attempt_folder(out: Path, test: str, number: int) -> Path:
    readable = re.sub(r"[^A-Za-z0-9_]+", "-", test.replace(".py::", "::"))[-100:].strip("-")
    later = f"-attempt-{number}" * (number > 1)
    return out / "attempts" / f"{readable}-{hashlib.sha256(test.encode()).hexdigest()[:6]}{later}"


@contextmanager
def run_folder(out: Path) -> Iterator[None]:
    """Made first, to learn early that it cannot be, and taken back if the run never starts."""
    is_new = not out.exists()
    try:
        out.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=out):
            _clear_earlier_run(out)
    except OSError as error:
        raise BadInput(f"Cannot write the run to {out}: {error.strerror}. Choose another folder with --out.") from None
    try:
        yield
    finally:
        if is_new:
            with suppress(OSError):
                out.rmdir()


def _clear_earlier_run(out: Path) -> None:
    """Its verdicts must not pass for this run's. Only files that a run writes are touched."""
    for history in out.glob("attempts/*/history.jsonl"):
        shutil.rmtree(history.parent)
    shutil.rmtree(out / CLUSTER_LOGS, ignore_errors=True)
    for name in (SUMMARY_FILE, UNFINISHED_FILE, PAGE_FILE, "junit.xml", "history.jsonl"):
        (out / name).unlink(missing_ok=True)
