"""The one folder that lasts from night to night."""

import re
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock
import msgspec
from msgspec import Struct
from msgspec.structs import replace

from agonize.errors import BadInput
from agonize.files import decode_versioned, replace_file
from agonize.report.files import NIGHT_FILE, NIGHTS_FOLDER
from agonize.report.summary import Summary
from agonize.triage.sources import is_run

FORMAT = 1
GENERATOR = "agonize nightly"
NIGHTS_REMEMBERED = 90

MARKDOWN_FILE, INDEX_FILE, ALLURE_FOLDER = "summary.md", "index.html", "allure-results"
TRIAGE_PAGE = "triage.html"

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
        return title_of(self.name)


def title_of(night: str) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.strptime(night, "%Y%m%d-%H%M%S"))


def slimmed(summary: Summary) -> Summary:
    tests = [
        replace(test, attempts=[], detail="", checks={}, tallies={}, notices=[], budgets={}) for test in summary.tests
    ]
    return replace(summary, tests=tests, measurements=[])


class NightlyFolder:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._nights = folder / NIGHTS_FOLDER

    @contextmanager
    def held(self) -> Iterator[None]:
        lock = filelock.FileLock(self.folder / ".lock", blocking=False)
        try:
            self._require_ours()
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

    def _require_ours(self) -> None:
        if any(self._nights.glob(f"*/{NIGHT_FILE}")):
            return
        for name in (MARKDOWN_FILE, INDEX_FILE, TRIAGE_PAGE, ALLURE_FOLDER):
            if (self.folder / name).exists():
                raise BadInput(f"A night would replace {self.folder / name}. Give --out a folder of its own.")

    def folder_of(self, night: Night) -> Path:
        return self._nights / night.name

    def nights(self, warn: Callable[[str], None]) -> list[Night]:
        """Oldest first."""
        found = []
        for folder in self._folders():
            try:
                record = folder / NIGHT_FILE
                found.append(replace(decode_versioned(record, record.read_bytes(), Night, FORMAT), name=folder.name))
            except (OSError, UnicodeError, msgspec.DecodeError) as error:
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
        replace_file(self.folder_of(night) / NIGHT_FILE, msgspec.json.encode(night))

    def prune(self, keep: int, tonight: Night) -> None:
        """The last `keep` nights that ran something keep their runs. Others keep their record, for a while."""
        ours = [folder for folder in self._folders() if (folder / NIGHT_FILE).exists() and not folder.is_symlink()]
        ours.sort(key=lambda folder: folder.name == tonight.name)  # the last, even if the clock was set back
        runs = {folder: [each for each in folder.iterdir() if is_run(each)] for folder in ours}
        kept = [folder for folder in ours if runs[folder]][-keep:]
        for run in (run for folder in ours if folder not in kept for run in runs[folder]):
            shutil.rmtree(run, ignore_errors=True)
        for folder in (each for each in ours[:-NIGHTS_REMEMBERED] if each not in kept):
            with suppress(OSError):  # it holds something of the user's
                (folder / NIGHT_FILE).unlink()
                (folder / MARKDOWN_FILE).unlink(missing_ok=True)
                folder.rmdir()

    def _folders(self) -> list[Path]:
        return sorted(each for each in self._nights.iterdir() if _NAME.fullmatch(each.name) and each.is_dir())
