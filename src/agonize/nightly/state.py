"""The one folder that lasts from night to night."""

import re
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock
import msgspec
from msgspec import Struct
from msgspec.structs import replace

from agonize.cluster.errors import BadInput
from agonize.cluster.paths import replace_file
from agonize.report.summary import Summary

FORMAT = 1
GENERATOR = "agonize nightly"
NIGHTS_REMEMBERED = 90

_RECORD = "night.json"
_NAME = re.compile(r"\d{8}-\d{6}")


class SuiteRun(Struct):
    name: str  # of its folder
    status: int  # of `agonize run`
    complaint: str = ""  # why it did not run to its end
    summary: Summary | None = None  # without what only its own page needs


class Night(Struct, kw_only=True):
    generator: str = GENERATOR
    format: int = FORMAT
    name: str  # of its folder: when it began, in UTC
    seed: int
    finished: bool = False
    runs: list[SuiteRun] = []

    @property
    def summaries(self) -> list[Summary]:
        return [run.summary for run in self.runs if run.summary]

    @property
    def title(self) -> str:
        return time.strftime("%Y-%m-%d %H:%M", time.strptime(self.name, "%Y%m%d-%H%M%S"))


class _Versioned(Struct):
    format: int


def slimmed(summary: Summary) -> Summary:
    tests = [replace(test, attempts=[], detail="", checks={}, notices=[], budgets={}) for test in summary.tests]
    return replace(summary, tests=tests, measurements=[])


class State:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._nights = folder / "nights"

    @contextmanager
    def held(self) -> Iterator[None]:
        lock = filelock.FileLock(self.folder / ".lock", blocking=False)
        try:
            self._nights.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except filelock.Timeout:
            raise BadInput(f"Another nightly run is using {self.folder}. Wait, or give --out another.") from None
        except OSError as error:
            raise BadInput(f"Cannot write to {self.folder}: {error.strerror}. Give --out another folder.") from None
        try:
            yield
        finally:
            lock.release()

    def folder_of(self, night: Night) -> Path:
        return self._nights / night.name

    def nights(self, warn: Callable[[str], None]) -> list[Night]:
        """Oldest first."""
        found = []
        for folder in self._folders():
            try:
                record = (folder / _RECORD).read_bytes()
                if (version := msgspec.json.decode(record, type=_Versioned).format) > FORMAT:
                    raise BadInput(f"{folder / _RECORD} has format {version}. Upgrade agonize.")
                found.append(replace(msgspec.json.decode(record, type=Night), name=folder.name))
            except (OSError, msgspec.DecodeError) as error:
                warn(f"Left out the night in {folder}: {error}")
        return found

    def begin(self, seed: int) -> Night:
        now = time.time()
        while (self._nights / (name := time.strftime("%Y%m%d-%H%M%S", time.gmtime(now)))).exists():
            now += 1
        (self._nights / name).mkdir()
        self.save(night := Night(name=name, seed=seed))
        return night

    def save(self, night: Night) -> None:
        replace_file(self.folder_of(night) / _RECORD, msgspec.json.encode(night))

    def prune(self, keep: int) -> None:
        """The last `keep` nights that ran something keep their runs. Others keep their record, for a while."""
        ours = [folder for folder in self._folders() if (folder / _RECORD).exists()]
        with_runs = [runs for folder in ours if (runs := [each for each in folder.iterdir() if each.is_dir()])]
        for run in (run for runs in with_runs[:-keep] for run in runs):
            shutil.rmtree(run, ignore_errors=True)
        for folder in ours[: -max(keep, NIGHTS_REMEMBERED)]:
            shutil.rmtree(folder, ignore_errors=True)

    def _folders(self) -> list[Path]:
        return sorted(each for each in self._nights.iterdir() if _NAME.fullmatch(each.name) and each.is_dir())
