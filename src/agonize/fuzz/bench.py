"""The cluster, as trials use it: its gates, the trials that run on it, and mending it after them."""

import io
import itertools
import threading
from functools import partial

from agonize.checks.catalog import CHECKS
from agonize.cluster.undo import UndoLog
from agonize.errors import SetupError, Unavailable
from agonize.faults.base import NotYet
from agonize.faults.health import Recovery, replace, restore, undo_leftovers
from agonize.fuzz.needs import requirements_of
from agonize.fuzz.trial import HIDDEN, Trial
from agonize.history.events import Event, Panicked
from agonize.install.installation import api_errors_explained
from agonize.install.namespaces import probe_namespace
from agonize.install.readiness import allocate_a_server
from agonize.program.file import Program
from agonize.report.terminal import TerminalProgress
from agonize.run.attempt import Attempt
from agonize.run.fault_feed import announce_restored
from agonize.run.run import Run


class Bench:
    def __init__(self, run: Run) -> None:
        self.installation = run.context.installation
        self.gates: dict[str, bool] = {}  # where they differ from the run's own
        self._run, self._progress = run, TerminalProgress(io.StringIO())  # the live line says enough
        self._numbers = itertools.count(1)
        self._running: set[Trial] = set()
        self._lock = threading.Lock()
        with run.recorder.changed:
            run.recorder.listeners.append(self._pass_on)

    def begin(self, program: Program, bounded: bool = True) -> Trial:
        name, run = f"fuzz::trial-{next(self._numbers)}", self._run
        attempt = Attempt(
            run.context, self.installation, run.kube, name, requirements_of(program), 1, CHECKS, self._progress
        )
        with self._lock:
            self._running.add(trial := Trial(attempt, program, bounded))
        return trial

    def end(self, trial: Trial) -> None:
        with self._lock:
            self._running.discard(trial)

    def running(self) -> list[Trial]:
        with self._lock:
            return list(self._running)

    def switch(self, gates: dict[str, bool]) -> None:
        if gates != self.gates:
            undo_leftovers(self.installation.cluster, self._run.kube)
            self.installation = self._run.context.installation.with_gates(gates, self._progress)
            self.gates = gates

    def mend(self) -> str:
        """With no trial running. Returns what was still broken when Agones should have recovered by itself."""
        installation, kube = self.installation, self._run.kube
        UndoLog(installation.cluster).note("fuzz", [])
        try:
            return HIDDEN if self._restore() else ""
        except SetupError as breakage:
            recovery = Recovery(kube, installation.rendering.home, installation.rendering.game_namespace)
            try:
                with api_errors_explained():
                    replace(kube, recovery.pods(), recovery)
                self._restore()
            except (NotYet, SetupError) as error:
                raise Unavailable(f"Agones is broken, and new Pods did not mend it: {error}") from None
            return str(breakage)

    def _restore(self) -> bool:
        """Returns whether a new server was hidden from the allocator."""
        installation, kube = self.installation, self._run.kube
        restore(installation, kube, partial(announce_restored, installation.cluster.folder))
        with api_errors_explained(), probe_namespace(kube, installation.cluster, installation.rendering) as namespace:
            return allocate_a_server(kube, namespace)

    def _pass_on(self, event: Event) -> None:
        if isinstance(event, Panicked):
            for trial in self.running():
                trial.hear(Panicked(event.pod, event.line))
