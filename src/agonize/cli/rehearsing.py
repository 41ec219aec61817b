"""Running one rehearsal as a test, out of sight, and saying in a few sentences what it showed."""

import io
import os
import shlex
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from pathlib import Path

import pytest
import typer
from msgspec.structs import replace

import agonize.rehearse
from agonize.agones.helm_settings import only_harmless
from agonize.checks.known_faults import KNOWN_FAULTS
from agonize.cli import rehearsal_plans
from agonize.cli.run import exit_status, run_pytest
from agonize.cluster.errors import BadInput
from agonize.cluster.simulated.capacity import TooManyServers
from agonize.plugin.controller import Controller
from agonize.plugin.pulse import Pulse
from agonize.plugin.run import program, start_run
from agonize.rehearse.rehearsal import Rehearsal
from agonize.report.summary import Result, Summary
from agonize.report.terminal import say, say_aside
from agonize.report.verdict import HEADLINES, standing_of, subject_of
from agonize.report.words import one_line

_PLANS = {
    "rollout": rehearsal_plans.plan_rollout,
    "load": rehearsal_plans.plan_load,
    "upgrade": rehearsal_plans.plan_upgrade,
}
_SCENARIOS = Path(agonize.rehearse.__file__).with_name("scenarios.py")
_NOT_REPEATED = ("out", "keep_on_failure", "seed")
_SHOWN = 3


class _Job:
    """The plugin that hands the scenario its work."""

    def __init__(self, work: Callable[[Rehearsal], object], simulates: bool, limits: tuple[str, ...]) -> None:
        self._work, self._simulates, self._limits = work, simulates, limits

    @pytest.fixture
    def job(self) -> Callable[[Rehearsal], object]:
        return self._work

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        # Unlike --budget, the marker fails a test that measured nothing for it to limit.
        item.add_marker(pytest.mark.budget(*self._limits))
        if self._simulates:
            item.add_marker("simulated")


def rehearse(call: typer.Context) -> int:
    kind, simulates = str(call.command.name), call.params["simulate"]
    plan = _PLANS[kind](call.params)
    try:
        with start_run(plan.settings, simulates) as run:
            words = ["rehearse", kind, *_words_of(call), f"--seed={run.briefing.seed}"]
            run.briefing = replace(run.briefing, command=f"{program()} {shlex.join(words)}")
            controller = Controller(run)
            with redirect_stdout(io.StringIO()) as output:
                status = run_pytest(
                    _pytest_arguments(kind), controller, _Job(plan.job, simulates, plan.settings.budget)
                )
    except TooManyServers as error:
        raise BadInput(f"{error.need} Give --replicas, or less load: {error.fitting:,} servers fit.") from None
    if not run.summary.tests:  # pytest itself failed
        say_aside(output.getvalue())
        return exit_status(status) or 3
    test = run.summary.tests[0]
    if test.cause and test.cause.name == "input":
        raise BadInput(test.cause.evidence)
    say("", *closing_sentences(run.summary, test), *controller.last_words)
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


def _pytest_arguments(kind: str) -> list[str]:
    """Nothing of the user's own pytest set-up applies."""
    isolated = [f"--config-file={os.devnull}", "--noconftest", "-p", "no:cacheprovider", "-p", f"no:{Pulse.NAME}"]
    return [*isolated, f"--rootdir={_SCENARIOS.parents[1]}", "--tb=short", f"{_SCENARIOS}::test_{kind}"]


def _words_of(call: typer.Context) -> Iterator[str]:
    for parameter in call.command.params:
        value = call.params.get(parameter.name or "")
        if value is None or value is False or parameter.name in _NOT_REPEATED:
            continue
        for each in value if isinstance(value, list | tuple) else [value]:
            if parameter.param_type_name == "argument":
                yield str(each)
            elif each is True:
                yield parameter.opts[0]
            else:
                yield f"{parameter.opts[0]}={only_harmless(each) if parameter.opts[0].endswith('-set') else each}"
