"""Saves the log of every container in a game's Pod while it runs, since it goes when the Pod does."""

from contextlib import closing
from pathlib import Path

from agonize.cluster.kube import Kube
from agonize.history.concealed import Place
from agonize.history.events import Event, PodSeen, Target
from agonize.history.objects import SIDECAR_CONTAINER
from agonize.history.redact import redact_bytes
from agonize.record.container_log import ContainerLog
from agonize.record.log_followers import LogFollowers
from agonize.record.recorder import Recorder
from agonize.record.sdk_log import SdkLog

# On a Pod of our own game, it names the container whose log holds the SDK calls.
GAME_CONTAINER_LABEL = "agonize.dev/game-container"


class PodLogs:
    def __init__(self, kube: Kube, recorder: Recorder, folder: Path) -> None:
        self._recorder = recorder
        self._folder = folder
        self._followers = LogFollowers(kube, recorder, "The log of", self._copy)
        folder.mkdir(parents=True, exist_ok=True)
        recorder.listeners.append(self._notice)

    def stop(self, patience: float) -> None:
        """Give logs this long to end by themselves, then cut them off."""
        self._followers.stop(patience)

    def _notice(self, event: Event) -> None:
        if isinstance(event, PodSeen) and event.object.owner("GameServer"):
            self._followers.notice(event.object, event.gone)

    def _copy(self, log: ContainerLog) -> None:
        metadata, owner = log.pod.metadata, log.pod.owner("GameServer")
        assert owner
        is_game = metadata.labels.get(GAME_CONTAINER_LABEL) == log.container
        calls = SdkLog(Target("GameServer", metadata.namespace, owner.name, owner.uid))
        place = Place.TEXT if log.container == SIDECAR_CONTAINER else Place.GAME_OUTPUT
        name = f"{metadata.name}.{log.container}{f'.restart-{log.life}' if log.life else ''}.log"
        with (self._folder / name).open("ab", buffering=0) as file, closing(log.lines(awaited=is_game)) as lines:
            for line in lines:
                file.write(redact_bytes(line, place))
                self._record(calls.read(line) if is_game else [])
                if calls.exited:
                    break
        self._record(calls.end() if is_game else [])

    def _record(self, events: list[Event]) -> None:
        for event in events:
            self._recorder.record(event)
