"""The built-in game, which logs each call to its sidecar."""

import math
from typing import Any

from agones_model import shapes
from agones_model.shapes import Json
from agones_model.sidecar import Refusal, Sidecar
from agones_model.store import Store, Version


class Game:
    def __init__(self, store: Store, sidecar: Sidecar, ping_every: float) -> None:
        self.sidecar = sidecar
        self.silent_until = 0.0
        self._store, self._ping_every = store, ping_every
        self._target = shapes.target(sidecar.server.now.body)
        self._ping()
        self.call("POST", "/ready", {})

    def call(self, method: str, path: str, body: Json | None = None) -> Json:
        try:
            status, reply = 200, self.sidecar.answer(method, path, body or {})
        except Refusal as refusal:
            status, reply = 500, {"code": 2, "message": str(refusal), "details": []}
        self._log(method, path, self._store.clock.now, status=status, body=body, reply=reply)
        return {"status": status, "reply": reply, "error": None}

    def watch(self) -> None:
        opened = self._store.clock.now

        def hear(server: Version) -> None:
            self._log("GET", "/watch/gameserver", opened, status=200, reply={"result": shapes.summary(server.body)})

        self.sidecar.watch(hear)

    def end(self) -> None:
        self.sidecar.running, self.silent_until = False, math.inf
        self._store.record("sdk-log-end", server=self._target, whole=True)

    def _ping(self) -> None:
        if self.sidecar.running:
            if self._store.clock.now >= self.silent_until:
                self.call("POST", "/health", {})
            self._store.clock.after(self._ping_every, self._ping)

    def _log(self, method: str, path: str, start: float, **rest: Any) -> None:
        times = {"start": shapes.EPOCH + start, "end": shapes.EPOCH + self._store.clock.now}
        self._store.record("sdk", server=self._target, method=method, path=path, **times, **rest)
