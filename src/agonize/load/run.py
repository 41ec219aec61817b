"""One load at work: its requests, its matches and its meter."""

from contextlib import ExitStack

import msgspec

from agonize.checks.allocation.messages import Request
from agonize.cluster.kube import Json
from agonize.errors import Inconclusive
from agonize.history.events import GameServerSeen
from agonize.load.dispatcher import Dispatcher
from agonize.load.matches import Afterwards, Matches
from agonize.measure.allocations import AllocationMeter, session_in
from agonize.measure.figures import Figures
from agonize.scenario.workspace import Goal, Workspace

__tracebackhide__ = True


class LoadRun:
    """It sends nothing until its `driver` is started."""

    def __init__(
        self, workspace: Workspace, number: int, spec: Json, match_length: float | None, then: Afterwards
    ) -> None:
        self._workspace, self._match_length = workspace, match_length or 0
        self._held = workspace.activities.enter_context(ExitStack())
        recorder, request = workspace.recorder, msgspec.convert(spec, Request, strict=False)
        self.driver = Dispatcher(recorder, workspace.namespace, number, spec)
        self._matches = None
        with recorder.changed:
            present = [each.view for each in workspace.world.servers()]
            self.meter = AllocationMeter(self.driver.prefix, request, recorder.now(), present)
            self._held.enter_context(recorder.listening(self.meter.observe))
        if match_length is not None:
            self._matches = Matches(workspace, self.driver.prefix, match_length, then, session_in(request))
            self._held.callback(self._matches.chores.close)
            self._held.enter_context(recorder.listening(self._matches.observe))
        self._held.callback(self.driver.close)

    def finish(self, ending_matches: bool = True) -> Figures:
        """Wait for every answer, and for the matches to end unless they are to go on."""
        workspace, driver = self._workspace, self.driver
        # The driver ends by itself, since it waits only so long for any request.
        while not driver.wait(0.5):
            workspace.recorder.wait_for(lambda: True, timeout=0)  # which raises if the recording has failed
        if driver.trouble:
            raise Inconclusive(f"The load broke off after {driver.ordered} requests: {driver.trouble}")
        workspace.recorder.catch_up(GameServerSeen)
        figures = workspace.read(lambda: self.meter.figures(workspace.recorder.now()))
        if self._matches and ending_matches:
            chores = self._matches.chores
            ended = Goal(
                "the load's matches to end", lambda: not chores.unfinished, lambda: f"{chores.unfinished} go on"
            )
            workspace.wait(ended, self._match_length + workspace.wait_limit)
            workspace.recorder.catch_up(GameServerSeen)
        self._held.close()
        return figures

    def require_kept_up(self) -> None:
        if not self.meter.kept_up:
            delay = self.meter.generator_delay.percentile(99)
            raise Inconclusive(
                f"The generator could not keep up: it held up 1% of its requests by {delay:.2f} s or more, so their "
                "latency is not Agones's. Lower the rate, or give it more with --load-workers or `connections`."
            )
