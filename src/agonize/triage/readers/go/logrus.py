"""The log lines of Agones's tests. Parallel tests interleave them, and a `test=` field says whose each is."""

import re

_MOST_TESTS = 10_000
_FIELD = re.compile(r'(?<!\S)(\w++)=(?:"((?:[^"\\]|\\.)*+)"|(\S*+))')
_TEST = re.compile(r' test="?([^\s"]+)')
_CURRENT = re.compile(r' currentState="?(\w*)')
_AWAITED = re.compile(r' awaitingState="?(\w*)')
_WRECKED = re.compile(r"\{State:(Error|Unhealthy) ")


class Sightings:
    """What each test last saw while it waited, which is all that tells one time-out from another."""

    def __init__(self) -> None:
        self._seen: dict[str, str] = {}

    def read(self, line: str) -> None:
        if "State" not in line and "fleetStatus" not in line:
            return
        if (seen := _sighting(line)) is not None and (test := _TEST.search(line)):
            if len(self._seen) == _MOST_TESTS:
                del self._seen[next(iter(self._seen))]
            self._seen[test[1][:1000]] = seen

    def take(self, test: str) -> str:
        return self._seen.pop(test, "")


def _sighting(line: str) -> str | None:
    if current := _CURRENT.search(line):
        awaited = _AWAITED.search(line)
        return "" if awaited and awaited[1] == current[1] else f"last seen {current[1][:40] or 'with no state'}"
    if " fleetStatus=" in line and " expected=" in line:
        return "last seen with no replicas" if "{Replicas:0 " in line and " expected=0 " not in line else ""
    if wrecked := _WRECKED.search(line):
        return f"last seen with a server {wrecked[1]}"
    return None


def is_chatter(line: str) -> bool:
    """Most of a log is, so this is the first test that a line meets."""
    if not line.startswith('time="') or " level=info " not in line[:60] or " test=" not in line:
        return False
    return not ("State" in line or "fleetStatus" in line or "--- " in line)


def complaint_in(line: str) -> str | None:
    if " level=error " not in line and " level=fatal " not in line:
        return None
    fields = {key: quoted.replace('\\"', '"') or plain for key, quoted, plain in _FIELD.findall(line)}
    return ": ".join(filter(None, [fields.get("msg"), fields.get("error")]))
