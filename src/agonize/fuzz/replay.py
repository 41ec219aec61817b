"""Runs one saved program, once and as it is."""

import threading
import time

from agonize.fuzz.bench import Bench
from agonize.fuzz.findings import Finding
from agonize.fuzz.ledger import Ledger
from agonize.fuzz.trial import Outcome
from agonize.program.file import Program
from agonize.program.listing import tolerance_for
from agonize.program.steps.timing import Pause
from agonize.run.run import Run


def replay(run: Run, program: Program, gates: dict[str, bool], seconds: float, ledger: Ledger) -> None:
    """`gates` are those of its own that the run does not have already."""
    bench = Bench(run)
    bench.switch(gates)
    trial, began = bench.begin(program, bounded=False), time.monotonic()
    time_limit = threading.Timer(seconds, trial.attempt.abandon)
    time_limit.start()
    try:
        outcome = trial.run()
    finally:
        time_limit.cancel()
    outcome.undecided = _shortfall(outcome) or outcome.undecided
    ledger.count(outcome)
    ledger.keep(outcome.folder)
    try:
        if (outcome.crash or trial.attempt.requirements.alone) and (breakage := bench.mend()):
            trial.blame_for(breakage)
    finally:
        for signature, violation in outcome.violations.items():
            run.reported.add((violation.check, violation.object))
            expected = violation.known_fault in run.context.expected_faults
            ledger.found(Finding(signature, outcome, time.monotonic() - began, expected))
        ledger.show(time.monotonic() - began, seconds)
        ledger.close()


def _shortfall(outcome: Outcome) -> str:
    """While exploring, a step that cannot run is no loss. Here it may be the one that mattered."""
    if outcome.crash:
        return ""
    if outcome.cut_short:
        return outcome.undecided or "its time ran out"
    if errors := [each for each in outcome.played if each.error and not tolerance_for(each.error)]:
        return f"step {errors[0].step + 1} could not run: {errors[0].error}"
    played = {each.step for each in outcome.played}
    for place, step in enumerate(outcome.program.steps):
        if place not in played and step != Pause(0):
            return f"step {place + 1} did not run: it had nothing to act on, or earlier waits had failed"
    return ""
