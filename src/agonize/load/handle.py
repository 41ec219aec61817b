"""One load: its requests, matches and meter at work, and the handle that a scenario gets."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from typing import Literal, Self

import msgspec

from agonize.cluster.kube import Json
from agonize.errors import Inconclusive
from agonize.history import objects
from agonize.history.events import Event, GameServerSeen
from agonize.load.dispatcher import Dispatcher
from agonize.measure.allocations import AllocationMeter, session_in
from agonize.measure.figures import OUTCOMES, Figures
from agonize.model.allocation.messages import Request
from agonize.record.world import Tracked
from agonize.scenario.background import TaskQueue
from agonize.scenario.game import GameSilent, takes_commands
from agonize.scenario.server import GameServer
from agonize.scenario.simulation import counted, write_status
from agonize.scenario.workspace import Goal, Refused, Workspace

__tracebackhide__ = True

Afterwards = Literal["ready", "shutdown"]


class Matches:
    """It goes by the watch, and so also frees a server whose client never heard of it."""

    def __init__(
        self, workspace: Workspace, prefix: str, seconds: float, then: Afterwards, session: tuple[str, int] | None
    ) -> None:
        self.ends = TaskQueue(workspace.recorder, "Ending matches", delay=seconds)
        self._workspace, self._prefix, self._then = workspace, prefix, then
        self._counter, self._amount = session or ("", 0)
        self._latest: dict[str, str] = {}
        self._empty_at: dict[str, int] = {}  # each server's count before its first session

    def observe(self, event: Event) -> None:
        if not isinstance(event, GameServerSeen):
            return
        metadata = event.object.metadata
        operation = metadata.annotations.get(objects.OPERATION_ANNOTATION, "")
        if event.gone:
            self._latest.pop(metadata.uid, None)
            self._empty_at.pop(metadata.uid, None)
        elif operation.startswith(self._prefix) and self._latest.get(metadata.uid) != operation:
            self._latest[metadata.uid] = operation
            if counter := (event.object.status.counters or {}).get(self._counter):
                self._empty_at.setdefault(metadata.uid, max(0, counter.count - self._amount))
            self.ends.add(partial(self._end, self._workspace.world.server(metadata.uid)))

    def _end(self, server: Tracked[objects.GameServer]) -> None:
        # Through the SDK, leaving when the last session ends would race with the next one.
        if self._counter or not takes_commands(self._workspace, server.view):
            write_status(self._workspace, server, self._after_match)
            return
        game = self._workspace.read(lambda: GameServer(self._workspace, server)).game
        with suppress(GameSilent, Refused):  # the checks judge a game or a sidecar that has gone
            if self._then == "ready":
                game.ready()
            else:
                game.shutdown()

    def _after_match(self, server: objects.GameServer) -> Json:
        if server.status.state != "Allocated":
            return {}
        status = (
            counted(server, self._counter, -self._amount) if self._counter in (server.status.counters or ()) else {}
        )
        if status and status["counters"][self._counter]["count"] > self._empty_at.get(server.metadata.uid, 0):
            return status
        return status | {"state": "RequestReady" if self._then == "ready" else "Shutdown"}


class RunningLoad:
    """It sends nothing until its `dispatcher` is started."""

    def __init__(
        self, workspace: Workspace, number: int, spec: Json, match_length: float | None, then: Afterwards
    ) -> None:
        self._workspace, self._match_length = workspace, match_length or 0
        self._held = workspace.activities.enter_context(ExitStack())
        recorder, request = workspace.recorder, msgspec.convert(spec, Request, strict=False)
        self.dispatcher = Dispatcher(recorder, workspace.namespace, number, spec)
        self._matches = None
        with recorder.changed:
            present = [each.view for each in workspace.world.servers()]
            self.meter = AllocationMeter(self.dispatcher.prefix, request, recorder.now(), present)
            self._held.enter_context(recorder.listening(self.meter.observe))
        if match_length is not None:
            self._matches = Matches(workspace, self.dispatcher.prefix, match_length, then, session_in(request))
            self._held.callback(self._matches.ends.close)
            self._held.enter_context(recorder.listening(self._matches.observe))
        self._held.callback(self.dispatcher.close)

    def finish(self, ending_matches: bool = True) -> Figures:
        """Wait for every answer, and for the matches to end unless they are to go on."""
        workspace, dispatcher = self._workspace, self.dispatcher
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
    def __init__(self, run: RunningLoad, publish: Callable[[Figures], None]) -> None:
        self._run = run
        self._publish = publish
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
            self._figures = self._run.finish(ending_matches)
        return self._figures
