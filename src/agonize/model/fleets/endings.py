"""Whether each server's game ended by itself, by what its Pod and its log show."""

from dataclasses import dataclass
from typing import Literal

from agonize.history.events import Event, GameServerSeen, PodSeen, SdkCall, SdkLogEnded
from agonize.model.coverage import follows_directly
from agonize.model.fleets.lag import AFTERLIFE
from agonize.model.view import Model, View

_FEW = 256


@dataclass(slots=True)
class Ending:
    noted_at: float
    # What happened to the Pod first. A game may exit cleanly after it is "stopped", but as the effect of that.
    pod: Literal["", "succeeded", "stopped", "hidden"] = ""
    stopped_at: float | None = None
    called_shutdown: bool = False
    log_is_whole: bool | None = None
    kept: bool = False


class Endings(Model):
    observes = (GameServerSeen, PodSeen, SdkCall, SdkLogEnded)

    def __init__(self, view: View) -> None:
        super().__init__(view)
        self._endings: dict[str, Ending] = {}
        self._sweep_at = _FEW
        self._departed = ""

    def of(self, server: GameServerSeen) -> Ending:
        """It goes on being updated while the server is there, or while it is `kept`."""
        return self._note(server.object.metadata.uid, server.time)

    def observe(self, event: Event) -> None:
        if isinstance(event, GameServerSeen):
            if event.gone:  # the one before, since the checks have yet to see this one
                if (last := self._endings.get(self._departed)) and not last.kept:
                    del self._endings[self._departed]
                self._departed = event.object.metadata.uid
        elif isinstance(event, PodSeen):
            self._see_pod(event)
        elif isinstance(event, SdkLogEnded):
            ending = self._note(event.server.uid, event.time)
            ending.log_is_whole = event.whole and ending.log_is_whole is not False
        elif isinstance(event, SdkCall) and event.path == "/shutdown":
            self._note(event.server.uid, event.time).called_shutdown = True

    def _see_pod(self, event: PodSeen) -> None:
        pod = event.object
        stopped = pod.terminating or event.gone
        if (stopped or pod.status.phase == "Succeeded") and (owner := pod.owner("GameServer")):
            ending = self._note(owner.uid, event.time)
            if ending.pod:
                return
            if stopped:
                ending.pod, ending.stopped_at = "stopped" if follows_directly(event) else "hidden", event.time
            else:
                ending.pod = "succeeded"

    def _note(self, uid: str, now: float) -> Ending:
        if uid not in self._endings:
            if len(self._endings) >= self._sweep_at:
                self._sweep(now - AFTERLIFE)
            self._endings[uid] = Ending(now)
        return self._endings[uid]

    def _sweep(self, before: float) -> None:
        """What came after its server had gone."""
        self._endings = {
            uid: each
            for uid, each in self._endings.items()
            if each.kept or each.noted_at >= before or uid in self.view.servers
        }
        self._sweep_at = max(_FEW, 2 * len(self._endings))
