"""When a test is tried again, and which failures do not fail the run."""

import datetime
import hashlib
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from agonize.files import reading
from agonize.measure.spread import MOST_TIMES
from agonize.report.baseline import Baseline
from agonize.report.summary import REGRESSION, Cause, Result, as_regressed, broke_a_promise, combined, failure_rate
from agonize.report.words import counted
from agonize.settings import Settings

USUAL_FILE = Path("quarantine.toml")
_SIZE_LIMIT = 2**20
_FORM = "It is TOML in UTF-8, and each [[test]] has an id, a reason, and a date such as until = 2027-01-31."
# With this many tests failing, something is broken, and retries would only cost time.
MANY_FAILING = 10

_Words = Annotated[str, Meta(pattern=r"\S")]


class QuarantineEntry(Struct, frozen=True, forbid_unknown_fields=True):
    id: _Words
    reason: _Words
    until: datetime.date  # its last day

    @property
    def expired(self) -> bool:
        return self.until < datetime.date.today()

    def covers(self, test: str) -> bool:
        return self.id.strip() in (test, test.partition("[")[0])


class Quarantine(Struct, frozen=True, forbid_unknown_fields=True):
    """Tests whose failures are known, and are excused for a while."""

    test: tuple[QuarantineEntry, ...] = ()

    @classmethod
    def read(cls, named: str | None) -> "Quarantine":
        if named is None and not USUAL_FILE.exists():
            return cls()
        with reading(Path(named or USUAL_FILE), "the quarantine", _SIZE_LIMIT, _FORM) as content:
            return msgspec.convert(tomllib.loads(content.decode("utf-8-sig")), cls)

    def entry_for(self, test: str) -> QuarantineEntry | None:
        return max((entry for entry in self.test if entry.covers(test)), key=lambda entry: entry.until, default=None)


class RetryPolicy:
    def __init__(
        self, settings: Settings, quarantine: Quarantine, shared: Path, baseline: Baseline | None = None
    ) -> None:
        """All that run tests have the same folder, `shared`."""
        self.settings = settings
        self._quarantine = quarantine
        self._shared = shared
        self._baseline = baseline
        self._to_measure_again: set[str] = set()

    def result_of(self, tried: Sequence[Result], final_failure: bool = False) -> Result:
        """What the attempts add up to. Neither a later pass nor a quarantine takes back a `final_failure`."""
        result = self._with_baseline(combined(tried), tried)
        result.outcome = "failed" if final_failure else result.outcome
        result.failure_rate = failure_rate(result.attempts) if self.settings.repeat else None
        if entry := self._quarantine.entry_for(result.id):
            if entry.expired:
                result.notices = [*result.notices, f"its quarantine ended on {entry.until}"]
            elif not final_failure:
                result.quarantine = f"{entry.reason} (until {entry.until})"
        return result

    def goes_on(self, result: Result) -> bool:
        made, failing = len(result.attempts), self._count_failing(result)
        if result.id in self._to_measure_again:
            return True
        if self.settings.repeat:
            return made < self.settings.repeat and result.outcome != "skipped"
        last = result.attempts[-1]
        if made > self.settings.retries or not last.went_wrong or broke_a_promise(result):
            return False
        if result.cause and result.cause.name == REGRESSION:  # it has been measured often enough
            return False
        if failing >= MANY_FAILING:
            result.notices = [*result.notices, f"not tried again, because {failing} tests are failing"]
        return failing < MANY_FAILING

    def _with_baseline(self, result: Result, tried: Sequence[Result]) -> Result:
        """A figure that was worse each time that it was measured fails the test, and all those attempts."""
        self._to_measure_again.discard(result.id)
        passes = [each for each in tried if each.outcome == "passed"]
        if not (self._baseline and passes) or broke_a_promise(result):
            return result
        drifts, missing = list(self._baseline.drifts(passes)), self._baseline.not_measured(passes)
        if missing:
            lacking = f"did not measure {counted(len(missing), 'figure')} of the baseline, such as {missing[0]}"
            result.notices = [*result.notices, lacking]
        if worse := [each.words for each in drifts if each.standing == "worse"]:
            detail = "\n".join(worse + [f"Repeat: {result.repeat}"] * bool(result.repeat))
            result = replace(result, outcome="failed", timing=worse, measurements=passes[-1].measurements)
            result.reason, result.detail, result.cause = worse[0], detail, Cause("test", REGRESSION, worse[0])
            result.attempts = as_regressed(result.attempts, result)
        elif (drifts and len(passes) < MOST_TIMES and len(tried) < 2 * MOST_TIMES) or (missing and len(tried) == 1):
            self._to_measure_again.add(result.id)
        elif drifts:
            result.notices = [*result.notices, *(f"could not tell from noise: {each.words}" for each in drifts)]
        return result

    def _count_failing(self, result: Result) -> int:
        mark = self._shared / f"{hashlib.sha256(ascii(result.id).encode()).hexdigest()}.failing"
        if result.went_wrong and not result.excused:
            mark.touch()
        else:
            mark.unlink(missing_ok=True)
        return len(list(self._shared.glob("*.failing")))
