"""Brings the cluster to the state that a test requires, and begins an attempt at it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from pathlib import Path

from agonize.checks.base import Check, flaw_of
from agonize.checks.catalog import CHECKS
from agonize.cluster.go_programs import KWOK
from agonize.cluster.kube import ApiError, Kube
from agonize.cluster.progress import Progress
from agonize.cluster.simulated.nodes import require_memory
from agonize.errors import BadInput, SetupError, as_unwritable
from agonize.faults.health import restore, undo_leftovers
from agonize.history.concealed import CONCEALED
from agonize.install.features import format_gates
from agonize.install.helm_settings import conceal_settings
from agonize.install.installation import Installation
from agonize.load.options import servers_of
from agonize.report.environment import environment
from agonize.report.summary import Result
from agonize.report.terminal import TerminalProgress
from agonize.run.attempt import Attempt
from agonize.run.conclusion import Conclusion
from agonize.run.context import RunContext
from agonize.run.fault_feed import announce_restored
from agonize.run.requirements import Requirements
from agonize.run.sharing import GateTurns, PodBudget

__tracebackhide__ = True


class NotBegun(Exception):
    """The cluster or the machine failed before the test could begin."""

    def __init__(self, conclusion: Conclusion) -> None:
        super().__init__(conclusion.complaint)
        self.conclusion = conclusion


class Runner:
    """Each thread or process that runs tests has its own, with its own `turns`."""

    def __init__(self, context: RunContext, kube: Kube, turns: GateTurns, progress: Progress) -> None:
        self._context, self._kube, self._turns, self._progress = context, kube, turns, progress
        CONCEALED.declare_public(*context.repeat_options)
        conceal_settings(context.installation.build.set)

    @contextmanager
    def attempt(
        self,
        test: str,
        requirements: Requirements,
        number: int,
        own_checks: Sequence[type[Check]],
        waiting: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> Iterator[Attempt]:
        """Raises `Unsupported` or `NotBegun`. The wait for the test's turn happens inside `waiting`."""
        context, progress = self._context, self._progress
        changes = requirements.require(context.installation, context.expected_faults)
        budget = PodBudget(Path(context.installation.folder, "budget"), context.pod_budget)
        notices: list[str] = []
        with ExitStack() as held:
            try:
                with waiting():
                    if requirements.simulated:
                        require_memory(servers_of(context.settings), context.installation.cluster.provider)
                        KWOK.obtain(progress)
                    installation = self._installation_with(changes, notices)
                    held.enter_context(budget.claim(budget.size if requirements.runs_alone else requirements.pods))
                    installation.put_back(progress)
                    restore(installation, self._kube, partial(announce_restored, installation.cluster.folder))
                checks = all_checks(own_checks)
                attempt = Attempt(context, installation, self._kube, test, requirements, number, checks, progress)
                attempt.workspace.findings.notices += notices
                held.callback(attempt.close)
                attempt.begin()
            except (ApiError, SetupError, OSError) as error:
                raise NotBegun(_not_begun(test, error, context.out)) from None
            yield attempt

    def _installation_with(self, changes: dict[str, bool], notices: list[str]) -> Installation:
        own = self._context.installation

        def install() -> Installation:
            notices.append(f"Agones was reinstalled with {format_gates(changes) or 'the gates of the run'}")
            undo_leftovers(own.cluster, self._kube)
            return own.with_gates(changes, TerminalProgress())

        return self._turns.wait_for(changes, install) or own


def all_checks(own: Sequence[type[Check]]) -> list[type[Check]]:
    for check in own:
        if flaw := flaw_of(check):
            raise BadInput(f"The check {getattr(check, '__name__', check)} {flaw}.")
    return [*CHECKS, *own]


def _not_begun(test: str, error: Exception, out: Path) -> Conclusion:
    unwritable = as_unwritable(error, out)
    words = str(unwritable or error)
    result = Result(id=test, outcome="inconclusive", cause=environment("equipment", words))
    speaks_for_itself = unwritable or isinstance(error, BadInput)
    complaint = words if speaks_for_itself else f"The cluster failed before the test began: {words}"
    return Conclusion(result, complaint, unwritable=bool(unwritable))
