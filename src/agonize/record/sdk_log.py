"""Turns the lines that one run of the game prints into events."""

import msgspec

from agonize.cluster.kube import Json
from agonize.history.events import Event, SdkCall, SdkLogEnded, Target


class SdkLog:
    def __init__(self, server: Target) -> None:
        self.exited = False
        self._server = server
        self._whole = False
        self._lines = 0
        self._in_flight: dict[int, Json] = {}

    def read(self, line: bytes) -> list[Event]:
        try:
            entry = msgspec.json.decode(line, type=Json)
        except msgspec.DecodeError:
            return []  # a traceback
        self._lines += 1
        match entry.get("log"):
            case "exit":
                self.exited, self._whole = True, entry.get("lines") == self._lines
            case "sdk-begin":
                self._in_flight[entry["call"]] = entry
            case "sdk":
                self._in_flight.pop(entry.get("call", 0), None)
                return [self._call(entry)]
        return []

    def end(self) -> list[Event]:
        """The game's last line counts its lines, since the kubelet can drop some unnoticed when it rotates a log."""
        cut_off = {"error": "the log ended during the call"}
        unanswered = [self._call({"end": entry["start"]} | entry | cut_off) for entry in self._in_flight.values()]
        return [*unanswered, SdkLogEnded(self._server, whole=self._whole)]

    def _call(self, entry: Json) -> Event:
        return SdkCall(
            self._server,
            entry["method"],
            entry["path"],
            entry["start"],
            entry["end"],
            status=entry.get("status", 0),
            body=entry.get("body"),
            reply=entry.get("reply"),
            error=entry.get("error") or "",
        )
