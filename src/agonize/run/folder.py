"""The folder that a run writes to. It may hold the user's own files too, and those are never deleted or replaced."""

import fcntl
import hashlib
import os
import re
import secrets
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from agonize.errors import BadInput
from agonize.report.files import (
    FINDINGS_FOLDER,
    HISTORY_FILE,
    LONG_HISTORY_FILE,
    OUR_STARTS,
    files_of_findings,
    history_in,
    is_foreign,
)

CLUSTER_LOGS = "cluster-logs"
# A log has no mark by which to know it, so a run ends by listing those that it saved.
LOG_LIST = ".agonize-logs"

_OF_AN_ATTEMPT = ("timeline.txt", "events.txt", "plan.json")
_ATTEMPT_NAME = re.compile(r".*-[0-9a-f]{6}(-attempt-\d+)?")


def new_folder_name(kind: str = "") -> str:
    return "-".join(filter(None, [time.strftime("reports/%Y%m%d-%H%M%S"), kind, secrets.token_hex(2)]))


def attempt_folder(out: Path, test: str, number: int) -> Path:
    readable = re.sub(r"[^A-Za-z0-9_]+", "-", test.replace(".py::", "::"))[-100:].strip("-")
    later = f"-attempt-{number}" * (number > 1)
    return out / "attempts" / f"{readable}-{hashlib.sha256(test.encode()).hexdigest()[:6]}{later}"


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._begun = False

    @contextmanager
    def reserved(self) -> Iterator[None]:
        """Learn early that the folder will not do, and hold it. An earlier run stays whole until `begin`."""
        is_new = not self.path.exists()
        with ExitStack() as held:
            with self._explained():
                self.path.mkdir(parents=True, exist_ok=True)
                lock = os.open(self.path, os.O_RDONLY)
                held.callback(os.close, lock)
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                tempfile.TemporaryFile(dir=self.path).close()
                self._earlier_run()
            try:
                yield
            finally:
                with suppress(OSError):
                    if self._begun and (logs := [str(each.relative_to(self.path)) for each in self._logs()]):
                        (self.path / LOG_LIST).write_bytes(os.fsencode("\n".join(logs)))
                    elif is_new:
                        self.path.rmdir()

    def begin(self) -> None:
        """The run can start, so the verdicts of an earlier one must no longer pass for its own."""
        with self._explained():
            files = self._earlier_run()
            for file in files:
                file.unlink(missing_ok=True)
        inner = {folder for file in files for folder in file.parents if self.path in folder.parents}
        for folder in sorted(inner, reverse=True):
            with suppress(OSError):  # it holds something of the user's
                folder.rmdir()
        self._begun = True

    def _earlier_run(self) -> list[Path]:
        """Its files, the verdicts first. Refuses the folder if any other file is where this run may write."""
        attempts, logs, log_list = self._attempts(), self._logs(), self.path / LOG_LIST
        marked = [self.path / name for name in reversed(OUR_STARTS)]
        marked += (each / name for each in attempts for name in (HISTORY_FILE, LONG_HISTORY_FILE))
        marked += files_of_findings(self.path)
        recorded = {each for each in attempts if history_in(each).is_file()}
        beside = [file for each in attempts for name in _OF_AN_ATTEMPT if (file := each / name).exists()]
        if log_list.is_file():
            saved = {self.path / name for name in os.fsdecode(log_list.read_bytes()).splitlines()}
        else:  # it was killed
            saved = {log for log in logs if log.suffix == ".log" and log.parent.parent in recorded}
        folders = [*(self.path / name for name in (CLUSTER_LOGS, "attempts", FINDINGS_FOLDER)), *attempts]
        folders += (each / "logs" for each in attempts)
        foreign = [
            *(each for each in folders if each.is_symlink() or each.is_file()),
            *filter(is_foreign, marked),
            *(file for file in beside if file.parent not in recorded),
            *(log for log in logs if log not in saved),
        ]
        if foreign:
            raise BadInput(
                f"{foreign[0]} is not known to be agonize's, and a run could overwrite it. "
                "Move it, or give --out another folder."
            )
        return [*marked[: len(OUR_STARTS)], *logs, *beside, *marked[len(OUR_STARTS) :], log_list]

    def _attempts(self) -> list[Path]:
        return [each for each in sorted(self.path.glob("attempts/*")) if _ATTEMPT_NAME.fullmatch(each.name)]

    def _logs(self) -> list[Path]:
        folders = [self.path / CLUSTER_LOGS, *(each / "logs" for each in self._attempts())]
        return [file for folder in folders for file in sorted(folder.rglob("*")) if not file.is_dir()]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except BlockingIOError:
            raise BadInput(f"Another run is using {self.path}. Wait, or give --out another folder.") from None
        except OSError as error:
            raise BadInput(
                f"Cannot write the run to {self.path}: {error.strerror}. Choose another folder with --out."
            ) from None
