"""GetGameServer and the watch show the game its GameServer as Kubernetes has it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from agonize.checks.eventual import EventualCheck, Standing
from agonize.checks.sdk.modelled import sidecars_own
from agonize.history.events import Completed, Effect, Event, GameServerSeen, Invoked, SdkCall, SdkLogEnded
from agonize.history.objects import GameServer
from agonize.model.coverage import follows_directly
from agonize.model.quiet import PATIENCE, RECONNECTION, sidecar_free_since
from agonize.model.sidecar.game_logs import GameLogs
from agonize.model.sidecar.sidecars import Sidecars
from agonize.model.sidecar.summaries import differences, version_of
from agonize.model.versions import RecentVersions

_WATCH = "/watch/gameserver"


@dataclass(slots=True)
class _Stream:
    opening: SdkCall
    last: SdkCall
    version: int
    messages: int = 1


@dataclass(slots=True)
class _Showing:
    """It waits until the recorder's own watch has got as far."""

    event: Completed | SdkCall
    summary: dict[str, Any]
    version: int
    asked: Invoked | None = None
    follows: _Stream | None = None  # the stream as it was before, if no version may lie in between


class SdkShowsServer(EventualCheck):
    name = "sdk-shows-server"
    promise = "GetGameServer shows the game a recent version of its GameServer, and the watch shows it every version."
    observes = (GameServerSeen, Invoked, Completed, SdkCall, SdkLogEnded)
    consults = (RecentVersions, Sidecars, GameLogs)

    def __init__(self) -> None:
        super().__init__()
        self._reads: dict[str, Invoked] = {}
        # By the server's UID.
        self._streams: dict[str, dict[float, _Stream]] = {}
        self._early: dict[str, list[_Showing]] = {}
        self._stopped: set[str] = set()  # the test has told its game to hang or exit

    def observe(self, event: Event) -> None:
        if isinstance(event, SdkCall):
            if event.path == _WATCH and event.server.uid in self.view.servers:
                self._hear(event)
        elif isinstance(event, GameServerSeen):
            if self._early or self._streams or self._stopped:
                self._see(event)
        elif isinstance(event, Invoked):
            if event.action == "game":
                self._see_command(event)
        elif isinstance(event, Completed):
            if (asked := self._reads.pop(event.operation, None)) and event.result.get("status") == 200:
                self._read(asked, event)
        elif isinstance(event, SdkLogEnded):
            self._streams.pop(event.server.uid, None)

    def standings(self) -> Iterator[Standing]:
        for uid, streams in self._streams.items():
            versions = self.view[RecentVersions].of(uid)
            for start, stream in streams.items():
                # A change while the stream was opening may be missed.
                unshown = (each for each in versions if each.object.version > stream.version)
                if missed := next((each for each in unshown if each.time > stream.opening.time), None):
                    lapse = f"The watch of GameServer {missed.object.ref} has not shown version {missed.object.version}"
                    standing = sidecars_own(self.view, versions[-1], lapse, (stream.last, missed), topic=str(start))
                    yield self._as_far_as_the_game_reads(standing, stream, missed.object)

    def _as_far_as_the_game_reads(self, standing: Standing, stream: _Stream, server: GameServer) -> Standing:
        """Only the game's own log tells what its watch has shown."""
        faults = [each for each in self.faults if each.healed > stream.opening.time]
        if server.metadata.uid in self._stopped or any(
            each.hits_server(server, "game", Effect.KILL) for each in faults
        ):
            standing.skip = "the game had stopped reading its watch"
        elif (log := self.view[GameLogs].get(server.metadata.uid)) and log.is_overheard:
            standing.skip = "somebody else's game may have stopped reading its watch"
        thawed = (each.healed for each in faults if each.hits_server(server, "game", Effect.FREEZE))
        standing.not_before = max([standing.not_before, *thawed])
        return standing

    def finish(self) -> None:
        for uid, showings in self._early.items():
            for showing in showings:
                if self.coverage.ended_whole:
                    self._report(
                        self.view.servers[uid], f"version {showing.version}, which it never had", showing.event
                    )
                else:
                    self.not_judged("the history ends before the version that was shown")

    def _see_command(self, command: Invoked) -> None:
        if command.request.get("path") in ("/gameserver", _WATCH) or command.request.get("do") == "watch":
            self._reads[command.operation] = command
        elif command.request.get("do") in ("hang", "exit"):
            self._stopped.add(command.target.uid)

    def _read(self, asked: Invoked, event: Completed) -> None:
        reply = event.result.get("reply")
        summary = reply.get("result", reply) if isinstance(reply, dict) else {}
        if (version := version_of(summary)) is None:
            self.not_judged("the reply names no version")
        elif asked.target.uid in self.view.servers:
            self._judge_or_keep(asked.target.uid, _Showing(event, summary, version, asked))

    def _hear(self, call: SdkCall) -> None:
        uid, summary = call.server.uid, call.reply.get("result", {}) if isinstance(call.reply, dict) else {}
        if (version := version_of(summary)) is None:  # the stream has ended, or is not logged whole
            self._streams.get(uid, {}).pop(call.start, None)
            return
        streams = self._streams.setdefault(uid, {})
        before = streams.get(call.start)
        streams[call.start] = (
            _Stream(before.opening, call, version, before.messages + 1) if before else _Stream(call, call, version)
        )
        # The first message is read from the cache, apart from the updates that follow.
        is_sure = before is not None and (before.messages > 1 or self._was_at_rest(uid, before))
        self._judge_or_keep(uid, _Showing(call, summary, version, follows=before if is_sure else None))

    def _was_at_rest(self, uid: str, stream: _Stream) -> bool:
        versions = self.view[RecentVersions].of(uid)
        return all(each.object.version <= stream.version or each.time > stream.opening.time for each in versions)

    def _see(self, event: GameServerSeen) -> None:
        uid = event.object.metadata.uid
        early = self._early.pop(uid, ())
        if event.gone:
            self._streams.pop(uid, None)
            self._stopped.discard(uid)
        else:
            for showing in early:
                self._judge_or_keep(uid, showing)

    def _judge_or_keep(self, uid: str, showing: _Showing) -> None:
        versions = self.view[RecentVersions].of(uid)
        if not versions or showing.version < versions[0].object.version:
            self.not_judged("the version that was shown is no longer at hand")
        elif showing.version > versions[-1].object.version:
            self._early.setdefault(uid, []).append(showing)
        elif not all(follows_directly(each) for each in versions[1:]):
            self.not_judged("a gap may hide the version that was shown")
        else:
            self.judged()
            self._compare(showing, versions)

    def _compare(self, showing: _Showing, versions: list[GameServerSeen]) -> None:
        event, latest = showing.event, versions[-1]
        shown = next((each for each in versions if each.object.version == showing.version), None)
        if shown is None:
            self._report(latest, f"version {showing.version}, which it never had", event)
            return
        if flaws := differences(showing.summary, shown.object, self.coverage):
            self._report(shown, f"version {showing.version} wrongly: {'; '.join(flaws)}", event)
        if not self._was_undisturbed(latest, event):
            self.not_judged("a fault may have held up the sidecar's cache")
        elif (asked := showing.asked) and (
            newer := [
                each for each in versions if each.object.version > showing.version and asked.time - each.time > PATIENCE
            ]
        ):
            self._report(
                newer[0], f"version {showing.version}, {asked.time - newer[0].time:.0f} s after the next", event
            )
        elif before := showing.follows:
            if showing.version < before.version and before.messages > 1:
                self._report(shown, f"version {showing.version} after version {before.version}", before.last, event)
            elif skipped := [each for each in versions if before.version < each.object.version < showing.version]:
                finding = f"version {showing.version} without the earlier {skipped[0].object.version}"
                self._report(skipped[0], finding, before.last, event)

    def _was_undisturbed(self, server: GameServerSeen, event: Event) -> bool:
        """A sidecar that was cut off catches up late, and by listing."""
        freed = sidecar_free_since(server.object, self.faults)
        return not freed or event.time - freed > RECONNECTION + PATIENCE

    def _report(self, server: GameServerSeen, finding: str, *events: Event) -> None:
        ref = server.object.ref
        self.violated(ref, f"The SDK of GameServer {ref} showed its game {finding}.", server, *events)
