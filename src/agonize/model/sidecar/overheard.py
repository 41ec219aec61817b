"""Puts the calls that a tap overheard through the model of the sidecar, once a server's log is complete.

The model needs each call before the version that it causes, and a log comes late. So each server's events are sorted
by time and played to a model of its own, whose findings go where the checks look for all the others.
"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from agonize.history.events import Completed, Event, GameServerSeen, Invoked, PodSeen, SdkCall, Synced
from agonize.history.pod_spec import TAP_CONTAINER
from agonize.model.intents import patches_a_server
from agonize.model.sidecar.calls import CLOCK_ERROR, OVERHEARD
from agonize.model.sidecar.game_logs import GameLog, GameLogs
from agonize.model.sidecar.sidecars import Sidecars
from agonize.model.view import Model, View

_MODELLED = ("/metadata/", "/v1beta1/")
# The sidecar may hear this much sooner than the watch that its server is going, and then stops keeping its word.
_WATCH_LAG = 2.0


@dataclass
class _Record:
    versions: list[GameServerSeen] = field(default_factory=list)
    patches: list[Invoked | Completed] = field(default_factory=list)
    calls: list[SdkCall] = field(default_factory=list)
    offset: float = math.inf  # the history's time less the node's, at most


class OverheardCalls(Model):
    observes = (GameServerSeen, SdkCall, Invoked, Completed)
    consults = (GameLogs, Sidecars)

    def __init__(self, view: View) -> None:
        super().__init__(view)
        self.skipped: Counter[str] = Counter()  # calls, by the reason
        self._records: dict[str, _Record] = {}
        self._patching: dict[str, _Record] = {}
        view[GameLogs].when_complete.append(self._judge)

    def observe(self, event: Event) -> None:
        if isinstance(event, GameServerSeen):
            server = event.object
            if event.change == "added" and any(
                each.name == TAP_CONTAINER for each in server.spec.template.spec.init_containers
            ):
                self._records[server.metadata.uid] = _Record()
            if record := self._records.get(server.metadata.uid):
                record.versions.append(event)
        elif not self._records:
            return
        elif isinstance(event, SdkCall) and (record := self._records.get(event.server.uid)):
            record.offset = min(record.offset, event.time - event.end)
            record.calls += [event] * event.path.startswith(_MODELLED)
        elif isinstance(event, Invoked) and patches_a_server(event) and (record := self._records.get(event.target.uid)):
            self._patching[event.operation] = record
            record.patches.append(replace(event, time=event.time - CLOCK_ERROR))
        elif isinstance(event, Completed) and (record := self._patching.pop(event.operation, None)):
            record.patches.append(event)

    def judge_the_rest(self) -> None:
        for log in self.view[GameLogs]:
            self._judge(log)

    def _judge(self, log: GameLog) -> None:
        if not (record := self._records.pop(log.server.object.metadata.uid, None)) or not record.calls:
            return
        if not (log.ended and log.whole) or log.after_gap:
            self.skipped["no whole log shows all the calls to the sidecar"] += len(record.calls)
        elif log.sidecar_restarted or self.view.faults.during(record.versions[0].time, log.server.time):
            self.skipped["a fault or a restart overlapped a game that makes its own calls"] += len(record.calls)
        else:
            self._hand_over(self._played(record), record)

    def _played(self, record: _Record) -> Sidecars:
        own = View()
        own.add(Sidecars)
        opening = [self.view.coverage.header, Synced(GameServerSeen.watch), Synced(PodSeen.watch)]
        timed = sorted([*record.versions, *record.patches, *_as_commands(record)], key=lambda each: each.time)
        for event in (*opening, *timed):
            own[Sidecars].catch_up(math.floor(event.time))
            own.apply(event)
            for model in own.models.values():
                if isinstance(event, model.observes):
                    model.observe(event)
        own[Sidecars].catch_up(math.inf)
        return own[Sidecars]

    def _hand_over(self, played: Sidecars, record: _Record) -> None:
        shared = self.view[Sidecars]
        going = next((each.time for each in record.versions if not each.object.live), math.inf) - _WATCH_LAG
        shared.judged += played.judged
        shared.unanswered += played.unanswered
        shared.jams += played.jams
        if played.overgrown:
            self.skipped["the game made too many calls at once"] += len(played.overgrown)
        for kind, mismatches in played.mismatches.items():
            shared.mismatches[kind] += [each for each in mismatches if not each.call or each.call.invoked.time < going]


def _as_commands(record: _Record) -> Iterator[Event]:
    shift = record.offset - CLOCK_ERROR
    for number, call in enumerate(record.calls, 1):
        operation, request = f"{OVERHEARD}{number}", {"method": call.method, "path": call.path, "body": call.body}
        result = {"status": call.status, "reply": call.reply, "error": call.error}
        yield Invoked(operation, "game", call.server, {"do": "sdk", **request}, time=round(call.start + shift, 6))
        yield Completed(operation, "ok", result, time=round(call.end + shift, 6))
