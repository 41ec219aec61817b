"""The rules that tell broken, flaky, new and fixed tests apart."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec import Struct

from agonize.report.words import counted
from agonize.triage.findings import STATES, State
from agonize.triage.phrases import short_commit

PASSED, FAILED, BOTH = ".", "F", "~"
PASTED = "f"  # a failure from a source that lists no passes, which so says nothing of how often
MARKS = f"Recent runs, oldest first: {PASSED} passed, {FAILED} failed, {BOTH} both, {PASTED} failed with no rate."

_STEADY = 3  # runs in a row
_QUIET = 10  # the fewest passing runs that clear a test which did not fail steadily
_RETIRED = 14 * 86400  # seconds after which a test is taken to run no more under some labels
_STREAK = re.compile(f"{FAILED}+")


class RunOutcome(Struct, gc=False):
    """Of one test in one run, under one set of labels."""

    mark: str
    failures: int
    time: float
    commit: str | None


class Classification(NamedTuple):
    state: State
    why: str
    marks: str
    label_set: int | None = None


def mark_of(passed: bool, failed: bool, lists_passes: bool) -> str:
    if passed:
        return BOTH if failed else PASSED
    return FAILED if lists_passes else PASTED


def judge_test(results: Sequence[tuple[int, RunOutcome]]) -> Classification:
    """Each set of labels is judged apart, because to fail on one product and pass on another is no flake."""
    apart: dict[int, list[RunOutcome]] = {}
    for label_set, result in results:
        apart.setdefault(label_set, []).append(result)
    latest = results[-1][1].time
    current = [
        judge(each)._replace(label_set=label_set)
        for label_set, each in apart.items()
        if latest - each[-1].time < _RETIRED and any(result.mark != PASSED for result in each)
    ]
    if current:
        return min(current, key=lambda each: STATES.index(each.state))
    whole = judge([result for _, result in results])
    if whole.state == "fixed":
        return whole
    return Classification("unknown", "failed only under labels that it has not run with for 14 days", whole.marks)


def judge(results: Sequence[RunOutcome]) -> Classification:
    """The results are in the order of time, and one at least has a failure."""
    marks = "".join(result.mark for result in results)
    rated = marks.replace(PASTED, "")
    failing = len(rated) - len(rated.rstrip(FAILED))
    passing = len(marks) - len(marks.rstrip(PASSED))
    flaking = _sign_of_flaking(results, rated)
    if failing >= _STEADY:
        return Classification("broken", f"failed its last {failing} runs", marks)
    if passing >= _passes_to_clear(marks, steady=not flaking):
        return Classification("fixed", f"passed its last {passing} runs", marks)
    if flaking:
        return Classification("flaky", flaking, marks)
    if failing and set(marks.rstrip(FAILED)) == {PASSED}:
        return Classification("new", f"first failed after passing {counted(marks.count(PASSED), 'run')}", marks)
    if not rated:
        return Classification("unknown", "known only from sources that list no passes", marks)
    if set(marks) == {FAILED} and (attempts := sum(result.failures for result in results)) >= _STEADY:
        return Classification("broken", f"failed all of its {attempts} attempts", marks)
    so_far = f"passed {counted(passing, 'run')} since it failed" if passing else "failed in its last run"
    return Classification("unknown", f"{so_far}; too few runs to tell", marks)


def _sign_of_flaking(results: Sequence[RunOutcome], rated: str) -> str | None:
    if both := rated.count(BOTH):
        return "passed and failed in the same run" + f", {both} times" * (both > 1)
    if commit := _commit_with_both(results):
        return f"passed and failed on commit {short_commit(commit)}"
    # A long streak was a breakage, and says nothing about flaking.
    if (brief := sum(len(streak) < _STEADY for streak in _STREAK.findall(rated))) > 1:
        return f"began to fail {brief} times, with passes between"
    return None


def _commit_with_both(results: Iterable[RunOutcome]) -> str | None:
    passed: dict[str, bool] = {}
    for each in results:
        if each.commit and passed.setdefault(each.commit, each.mark == PASSED) != (each.mark == PASSED):
            return each.commit
    return None


def _passes_to_clear(marks: str, steady: bool) -> int:
    """A rare flake passes many runs in a row anyway, so it must pass far more than it used to."""
    failing_time = marks.strip(PASSED)
    if steady and failing_time.endswith(FAILED * _STEADY):
        return _STEADY
    usual_gap = failing_time.count(PASSED) / max(1, len(failing_time) - failing_time.count(PASSED) - 1)
    return max(_QUIET, round(3 * (usual_gap + 1)))
