"""The harness's own requests, which excuse what would otherwise be Agones's fault."""

from collections import deque
from collections.abc import Callable
from typing import Any

from agonize.history.events import Completed, Event, Invoked
from agonize.history.objects import Metadata

# A deleted Fleet's servers do not outlast this many more deletions of Fleets and sets.
_OWNERS_KEPT = 4096
# By then every watch has shown the patch of a Fleet, and Agones has acted on it.
_FLEET_PATCH_SECONDS = 600


class Intents:
    """The requests that a check cares about, less those known to have failed."""

    def __init__(self, wanted: Callable[[Invoked], object]) -> None:
        self._wanted = wanted
        self._by_target: dict[tuple[str, str, str], list[Invoked]] = {}
        self._unanswered: dict[str, Invoked] = {}
        self._gone_owners: deque[tuple[tuple[str, str, str], str]] = deque()

    def observe(self, event: Event) -> None:
        if isinstance(event, Invoked) and self._wanted(event):
            requests = self._by_target.setdefault(_key(event), [])
            if event.target.kind == "Fleet":
                requests[:] = [each for each in requests if self._may_yet_show(each, event.time)]
            requests.append(event)
            self._unanswered[event.operation] = event
        elif isinstance(event, Completed):
            request = self._unanswered.pop(event.operation, None)
            if request is not None and event.outcome == "failed":
                key = _key(request)
                self._keep(key, [other for other in self._by_target.get(key, ()) if other is not request])

    def unanswered(self, request: Invoked) -> bool:
        return request.operation in self._unanswered

    def aimed_at(self, kind: str, namespace: str, name: str, uid: str = "") -> list[Invoked]:
        """Names are reused, so UIDs must agree wherever both are known."""
        requests = self._by_target.get((kind, namespace, name), ())
        return [request for request in requests if not uid or request.target.uid in ("", uid)]

    def aimed_at_server(self, server: Metadata) -> list[Invoked]:
        return self.aimed_at("GameServer", server.namespace, server.name, server.uid)

    def may_have_edited(self, server: Metadata, *path: str) -> bool:
        return any(
            may_edit(each.request.get("patch"), *path)
            for each in self.aimed_at_server(server)
            if each.action == "patch"
        )

    def forget(self, gone: Metadata, kind: str = "GameServer") -> None:
        """The deletion of an owner is kept, since its servers go later."""
        key = (kind, gone.namespace, gone.name)
        if requests := self._by_target.get(key):
            owner = kind in ("Fleet", "GameServerSet")
            self._keep(key, [r for r in requests if r.target.uid != gone.uid or (owner and r.action == "delete")])
            if owner:
                self._gone_owners.append((key, gone.uid))
        if len(self._gone_owners) > _OWNERS_KEPT:
            key, uid = self._gone_owners.popleft()
            self._keep(key, [each for each in self._by_target.get(key, ()) if each.target.uid != uid])

    def _may_yet_show(self, request: Invoked, now: float) -> bool:
        return request.action != "patch" or self.unanswered(request) or now - request.time < _FLEET_PATCH_SECONDS

    def _keep(self, key: tuple[str, str, str], requests: list[Invoked]) -> None:
        if requests:
            self._by_target[key] = requests
        else:
            self._by_target.pop(key, None)


def patches_a_server(request: Invoked) -> bool:
    return request.action == "patch" and request.target.kind == "GameServer"


def patched_state(request: Invoked) -> str | None:
    """The state that a request writes straight into a GameServer, if any."""
    match request.action, request.target.kind, request.request:
        case "patch", "GameServer", {"patch": {"status": {"state": str(state)}}}:
            return state
    return None


def may_edit(patch: Any, *path: str) -> bool:
    """Whether a patch reaches this field. Anything but a merge patch is taken to."""
    for key in path:
        if not isinstance(patch, dict):
            return True
        if key not in patch:
            return False
        patch = patch[key]
    return True


def _key(request: Invoked) -> tuple[str, str, str]:
    return request.target.kind, request.target.namespace, request.target.name


def routes_called(command: Invoked) -> list[str]:
    """Of the SDK, by a command to a game that holds one call or several."""
    return [each["path"] for each in command.request.get("calls") or [command.request] if "path" in each]
