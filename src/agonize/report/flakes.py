"""The lines of a run's end that tell of retries, rates, causes and quarantine."""

from collections.abc import Iterator, Sequence

from agonize.report.summary import Result
from agonize.report.verdict import cause_in_words, rate_in_words

_ATTEMPTS_SHOWN = 5


def flake_lines(tests: Sequence[Result]) -> Iterator[str]:
    for test in tests:
        failures = [(number, each) for number, each in enumerate(test.attempts, 1) if each.cause]
        if not (failures or test.failure_rate or test.quarantine):
            continue
        how_often = f", {len(failures)} of {len(test.attempts)} attempts failed" * (len(test.attempts) > 1)
        how_often = f", {rate_in_words(test.failure_rate)}" if test.failure_rate else how_often
        yield f"{test.outcome.capitalize()}: {test.id}{how_often}"
        if test.quarantine:
            in_vain = ", which excuses no violation" * (test.went_wrong and not test.excused)
            yield f"  Quarantined{in_vain}: {test.quarantine}"
        for number, attempt in failures[:_ATTEMPTS_SHOWN]:
            assert attempt.cause
            yield f"  {f'Attempt {number}' if len(test.attempts) > 1 else 'Cause'}: {cause_in_words(attempt.cause)}"
            if attempt.history and (test.outcome == "flaky" or test.excused):  # pytest shows nothing of these
                yield f"    {attempt.history.removesuffix('history.jsonl')}"
        if len(failures) > _ATTEMPTS_SHOWN:
            yield f"  ... and {len(failures) - _ATTEMPTS_SHOWN} more in summary.json"
