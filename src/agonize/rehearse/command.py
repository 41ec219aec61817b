"""Running one rehearsal as a test of its own, and saying in a few sentences what it showed."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from agonize.checks.known_faults import KNOWN_FAULTS
from agonize.cluster.simulated.capacity import TooManyServers
from agonize.errors import BadInput
from agonize.rehearse.jobs import plan_load, plan_rollout, plan_upgrade
from agonize.rehearse.rehearsal import Rehearsal
from agonize.report.summary import Result, Summary
from agonize.report.terminal import say
from agonize.report.verdict import HEADLINES, standing_of, subject_of
from agonize.report.words import one_line
from agonize.run.start import start_run

_PLANS = {"rollout": plan_rollout, "load": plan_load, "upgrade": plan_upgrade}
_SHOWN = 3


def rehearse(kind: str, options: Mapping[str, Any], words: Sequence[str]) -> int:
    """`words` are those of a command that repeats it."""
    job, simulates = _PLANS[kind](options), options["simulate"]
    try:
        with start_run(job.settings, simulates=simulates) as run:
            again = shlex.join(["rehearse", kind, *words, f"--seed={run.summary.seed}"])
            run.summary.repeat = run.context.command = f"{run.context.program} {again}"
            test = run.test(
                f"rehearse/scenarios.py::test_{kind}",  # triage databases know it by this name
                lambda attempt: job.work(Rehearsal(attempt)),
                alone=True,
                disruptive=kind == "upgrade",
                simulated=simulates,
                budget=job.settings.budget,  # as a test's own, one fails if nothing was measured for it to limit
            )
    except TooManyServers as error:
        raise BadInput(f"{error.need} Give --replicas, or less load: {error.fitting:,} servers fit.") from None
    if test.cause and test.cause.name == "input":
        raise BadInput(test.cause.evidence)
    say("", *closing_sentences(run.summary, test), *run.last_words)
    return {"passed": 0, "failed": 1}.get(standing_of(run.summary), 3)


def closing_sentences(summary: Summary, test: Result) -> Iterator[str]:
    if test.changes:
        yield from ["Changed to fit the test cluster:", *(f"  {each}" for each in test.changes), ""]
    yield from test.answers
    violations = [*test.violations, *summary.violations]
    if test.outcome != "passed" and not (test.timing or (test.violations and test.reason in _openings(test))):
        yield test.reason
    for each in violations[:_SHOWN]:
        yield f"Agones broke a guarantee ({each.check}): {each.message}"
    for fault in dict.fromkeys(each.known_fault for each in violations if each.known_fault):
        yield f"That is the known fault {fault}: {KNOWN_FAULTS[fault].summary}."
    yield from (f"{each}." for each in test.timing)
    yield from (f"Could not tell: {one_line(each)}" for each in summary.doubts[:_SHOWN])
    headline = HEADLINES[standing_of(summary)]
    nodes = f"{test.nodes} nodes of the {summary.cluster} cluster"
    caveat = summary.caveat or "Figures hold for that cluster alone."
    yield f"{headline}, with {subject_of(summary)} on {nodes}. {caveat}"


def _openings(test: Result) -> set[str]:
    return {f"{each.check}: {each.message}" for each in test.violations}
