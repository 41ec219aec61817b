"""One load: its requests, matches and meter at work, and the handle that a scenario gets."""

import math
from collections.abc import Callable
from contextlib import ExitStack
from typing import Self

import msgspec

from agonize.cluster.kube import Json
from agonize.errors import Inconclusive
from agonize.history.events import GameServerSeen
from agonize.load.dispatcher import Dispatcher
from agonize.load.matches import MatchKeeper, MatchPlan
from agonize.measure.allocations import AllocationMeter
from agonize.measure.figures import OUTCOMES, Figures
from agonize.model.allocation.messages import Request
from agonize.model.allocation.sessions import sessions_in
from agonize.scenario.workspace import Goal, Workspace

__tracebackhide__ = True


class RunningLoad:
    """It sends nothing until its `dispatcher` is started."""

    def __init__(self, workspace: Workspace, number: int, spec: Json, plan: MatchPlan | None) -> None:
        self._workspace, self._match_length = workspace, plan.length if plan else 0
        self.was_awaited = False
        self._held = workspace.activities.enter_context(ExitStack())
        recorder, request = workspace.recorder, msgspec.convert(spec, Request, strict=False)
        room = plan.room if plan else lambda: math.inf
        self.dispatcher = Dispatcher(recorder, workspace.namespace, number, spec, room)
        self._matches, dead, prefix = None, workspace.dead_servers, self.dispatcher.prefix
        with recorder.changed:
            present = [each.view for each in workspace.world.servers()]
            self.meter = AllocationMeter(prefix, request, recorder.now(), present, dead)
            self._held.enter_context(recorder.listening(self.meter.observe))
            if plan:
                self._matches = MatchKeeper(workspace, prefix, plan, sessions_in(request), dead)
                self._held.callback(self._matches.close)
                self._held.enter_context(recorder.listening(self._matches.observe))
        self._held.callback(self.dispatcher.close)

    def finish(self, ending_matches: bool = True) -> Figures:
        """Wait for every answer, and for the matches to end unless they are to go on."""
        workspace, dispatcher, self.was_awaited = self._workspace, self.dispatcher, True
        # The dispatcher ends by itself, since it waits only so long for any request.
        while not dispatcher.wait(0.5):
            workspace.recorder.raise_if_failed()
        if dispatcher.trouble:
            raise Inconclusive(f"The load broke off after {dispatcher.ordered} requests: {dispatcher.trouble}")
        workspace.recorder.catch_up(GameServerSeen)
        figures = workspace.read(lambda: self.meter.figures(workspace.recorder.now()))
        if self._matches and ending_matches:
            ends = self._matches.ends
            ended = Goal("the load's matches to end", lambda: not ends.unfinished, lambda: f"{ends.unfinished} go on")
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


class Load:
    def __init__(
        self, run: RunningLoad, publish: Callable[[Figures], None], work: Callable[[], Figures] = dict
    ) -> None:
        self._run = run
        self._publish = publish
        self._work = work
        self._published = False
        self._figures: Figures | None = None

    def stop(self) -> Self:
        """Send no more than is due within the next second."""
        self._run.dispatcher.stop()
        return self

    def answered(self) -> Self:
        """Wait for every answer. Matches that are on then last until the test ends, and nothing waits for them."""
        self._finish(ending_matches=False)
        return self

    def result(self) -> Figures:
        """Wait for every answer and for the matches to end. The figures also go into the run's summary."""
        figures = self._finish()
        self._run.require_kept_up()
        if not self._published:
            self._published = True
            self._publish(figures)
        return figures

    def outcomes(self) -> Figures:
        """Wait likewise, and return only the counts, which hold even if the generator fell behind."""
        return {name: self._finish()[name] for name in ("requests", *OUTCOMES)}

    def _finish(self, ending_matches: bool = True) -> Figures:
        if self._figures is None:
            self._figures = self._run.finish(ending_matches) | self._work()
        return self._figures
