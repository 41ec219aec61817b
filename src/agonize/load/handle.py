"""A load, as a scenario holds it."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Self

import msgspec

from agonize.agones.scenario.workspace import Goal, Workspace
from agonize.checks.allocation.messages import Request
from agonize.cluster.errors import Inconclusive
from agonize.cluster.kube import Json
from agonize.history.events import GameServerSeen
from agonize.load.driver import Driver
from agonize.load.matches import Afterwards, Matches
from agonize.measure.allocations import AllocationMeter, session_in
from agonize.measure.figures import Figures

__tracebackhide__ = True


class Load:
    """It runs in the background from when it is made."""

    def __init__(
        self,
        workspace: Workspace,
        number: int,
        spec: Json,
        match_length: float | None,
        then: Afterwards,
        publish: Callable[[Figures, AllocationMeter], None],
    ) -> None:
        self._workspace, self._publish, self._match_length = workspace, publish, match_length or 0
        self._held = workspace.activities.enter_context(ExitStack())
        self._figures: Figures | None = None
        recorder, request = workspace.recorder, msgspec.convert(spec, Request, strict=False)
        self._driver = Driver(recorder, workspace.namespace, number, spec)
        self._matches = None
        with recorder.changed:
            present = [each.view for each in workspace.world.servers()]
            self._meter = AllocationMeter(self._driver.prefix, request, recorder.now(), present)
            self._held.enter_context(recorder.listening(self._meter.observe))
        if match_length is not None:
            self._matches = Matches(workspace, self._driver.prefix, match_length, then, session_in(request))
            self._held.callback(self._matches.chores.close)
            self._held.enter_context(recorder.listening(self._matches.observe))
        self._held.callback(self._driver.close)

    def stop(self) -> Self:
        """Send no more than is due within the next second."""
        self._driver.stop()
        return self

    def result(self) -> Figures:
        """Wait for every answer and for the matches to end. The figures also go into the run's summary."""
        if self._figures is None:
            figures = self._finish()
            if not self._meter.kept_up:
                raise Inconclusive(self._falling_behind())
            self._figures = figures
            self._publish(figures, self._meter)
        return self._figures

    def _finish(self) -> Figures:
        workspace, driver = self._workspace, self._driver
        # The driver ends by itself, since it waits only so long for any request.
        while not driver.wait(0.5):
            workspace.recorder.wait_for(lambda: True, timeout=0)  # which raises if the recording has failed
        if driver.trouble:
            raise Inconclusive(f"The load broke off after {driver.ordered} requests: {driver.trouble}")
        workspace.recorder.catch_up(GameServerSeen)
        figures = workspace.read(lambda: self._meter.figures(workspace.recorder.now()))
        if self._matches:
            chores = self._matches.chores
            ended = Goal(
                "the load's matches to end", lambda: not chores.unfinished, lambda: f"{chores.unfinished} go on"
            )
            workspace.wait(ended, self._match_length + workspace.wait_limit)
            workspace.recorder.catch_up(GameServerSeen)
        self._held.close()
        return figures

    def _falling_behind(self) -> str:
        delay = self._meter.generator_delay.percentile(99)
        return (
            f"The generator could not keep up: it held up 1% of its requests by {delay:.2f} s or more, so their "
            "latency is not Agones's. Lower the rate, or give it more with --load-workers or `connections`."
        )
