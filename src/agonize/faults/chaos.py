"""The `chaos` fixture."""

import threading
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress

from agonize.cluster.signals import uninterrupted
from agonize.cluster.undo import UndoLog
from agonize.errors import BadInput, Inconclusive
from agonize.faults.base import Fault, NotYet, Site, keep_trying
from agonize.faults.course import Course, Injection
from agonize.faults.players import MatchPlayers
from agonize.faults.targets import Moment
from agonize.history.events import Event, FaultBegun, FaultLanded
from agonize.history.file import read_history
from agonize.measure.figures import as_measurements
from agonize.measure.recovery import RecoveryMeter
from agonize.scenario.fleet import Fleet

__tracebackhide__ = True


class Chaos:
    """Breaks things for one test. Whatever the test leaves broken is healed when it ends, however it ends."""

    def __init__(
        self,
        site: Site,
        play_storm: Callable[["Chaos", Fleet], None],
        announce: Callable[[Event], None],
        may_disturb: bool,
    ) -> None:
        """`announce` tells the run's history. Without `may_disturb`, faults must stay in the test's namespace."""
        self._site, self._play_storm = site, play_storm
        self._announce, self._may_disturb = announce, may_disturb
        self._courses: list[Course] = []
        self._faults: dict[str, Fault] = {}
        self._listed: dict[str, dict[str, object]] = {}
        self._meter = RecoveryMeter()
        self._ending = threading.Event()
        workspace = self._workspace = site.workspace
        self._players = MatchPlayers(workspace)
        with workspace.recorder.changed:  # another fixture may have acted already
            for event in read_history(workspace.recorder.path):
                self._meter.observe(event)
                self._players.observe(event)
            workspace.recorder.listeners += [self._meter.observe, self._players.observe]
        workspace.activities.callback(self._undo_all)
        workspace.epilogues.append(self._conclude)

    @property
    def nodes(self) -> list[str]:
        return self._site.cluster.nodes

    def inject(self, fault: Fault) -> Injection:
        """Return once it has landed."""
        course = self._prepare(fault)
        course.fire()
        return Injection(course).landed()

    def aim(self, fault: Fault, *, when: Moment | None = None, after: float = 0) -> Injection:
        """Choose its victims now. Inject it `after` so many seconds: from now, or from an event that meets `when`."""
        course, recorder, has_come = self._prepare(fault), self._workspace.recorder, threading.Event()
        course.delay = after

        def fire_in_time() -> None:
            if not self._ending.wait(after):
                course.fire()

        def look(event: Event | None) -> None:
            if not has_come.is_set() and (when is None or (event and when(event))):
                has_come.set()
                recorder.in_background(f"The fault {fault.name}", fire_in_time)

        look(None)
        self._workspace.activities.enter_context(recorder.listening(look))
        return Injection(course)

    def storm(self, fleet: Fleet) -> None:
        """Play the run's plan, with the servers of this Fleet as the games to break, and heal all of it."""
        self._play_storm(self, fleet)

    def _prepare(self, fault: Fault) -> Course:
        if hasattr(fault, "site"):
            raise ValueError(f"This {type(fault).__name__} has been injected already. Make another.")
        site = fault.site = self._site

        def choose() -> Course:
            victims = fault.choose()
            shared = any(victim.namespace != site.namespace for victim in victims)
            if shared and not self._may_disturb:
                complaint = f"{fault.name} reaches beyond the test's namespace. Mark the test `disruptive` and `alone`."
                raise BadInput(complaint)
            log = UndoLog(site.cluster) if shared else None
            self._faults[name := f"fault-{len(self._courses) + 1}"] = fault
            return Course(name, fault, victims, self._record, log)

        patience = self._workspace.wait_limit
        try:
            self._courses.append(keep_trying(choose, patience, self._workspace.recorder.raise_if_failed))
        except NotYet as error:
            raise Inconclusive(f"A fault found nothing to aim at: {error}") from None
        return self._courses[-1]

    def _record(self, event: Event) -> None:
        if isinstance(event, FaultBegun):
            self._listed[event.fault] = {"name": event.name, "via": event.via, "landed": False}
            self._workspace.findings.faults.append(self._listed[event.fault])
        elif isinstance(event, FaultLanded):
            self._listed[event.fault]["landed"] = event.landed
        self._announce(event)
        self._workspace.recorder.record(event)

    def _undo_all(self) -> None:
        """The last first, since an earlier fault of a container cannot be undone while its node is down."""
        self._ending.set()
        with uninterrupted(), ExitStack() as undoing:
            for course in sorted(self._courses, key=lambda each: each.fired_at):
                undoing.callback(course.undo)

    def _conclude(self) -> None:
        for course in self._courses:
            with suppress(Inconclusive):  # the history has it, and so will the verdict
                course.require_healed()
        self._players.close()
        self._workspace.recorder.catch_up()
        numbers: Counter[str] = Counter()
        for begun, figures in self._workspace.read(self._meter.figures):
            numbers[begun.name] += 1
            name = begun.name if numbers[begun.name] == 1 else f"{begun.name}-{numbers[begun.name]}"
            self._workspace.findings.measurements += as_measurements(name, self._faults[begun.fault].figures(figures))
