"""What agonize's own stub has answered, and so what the Webhook and Wasm policies that call it may choose."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import urlsplit

from agonize.history.events import Event, Invoked, WebhookAnswered
from agonize.history.objects import Fleet
from agonize.model.autoscaling.outcome import UNREADABLE, Outcome, Sync, failed, unknown
from agonize.model.autoscaling.specs import Json
from agonize.model.view import Model, View

# On the stub's Pod, whose log holds its answers.
STUB_LABEL = "agonize.dev/stub"
METADATA_GATE = "FleetAutoscaleRequestMetaData"
# The function `scale` of the stub's module answers 1, then 2, and this for as long as its state lasts.
LAST_COUNT = 3

FOREIGN = unknown("the answers of that webhook or module are not in the history")
UNREACHED = failed("no answer came in time")

_CLOCK_ERROR = 2.0
# Agones waits 15 s for an answer, which it does not promise.
_PROMPT = 5.0
_STREAKS = 32


class Address(NamedTuple):
    namespace: str
    name: str
    path: str  # with no slash at either end


@dataclass(slots=True)
class _Streak:
    """Answers in a row that say the same."""

    says: Outcome | str  # or the hash of the module that was served
    first: WebhookAnswered
    last: WebhookAnswered
    length: int = 1


@dataclass(slots=True)
class _Log:
    offset: float  # from the clock of the stub's node to the history's, erring early
    reached: float = -math.inf  # the history's time of its last line
    # By the path, and the Fleet that the request names. A download names none.
    streaks: dict[tuple[str, str], deque[_Streak]] = field(default_factory=dict)


class Stubs(Model):
    observes = (Invoked, WebhookAnswered)

    def __init__(self, view: View) -> None:
        super().__init__(view)
        self._logs: dict[tuple[str, str], _Log] = {}

    def observe(self, event: Event) -> None:
        if isinstance(event, WebhookAnswered):
            self._hear(event)
        elif isinstance(event, Invoked) and event.target.kind == "Pod":
            labels = event.request.get("metadata", {}).get("labels", {})
            if STUB_LABEL in labels and not self.view.coverage.header.simulated:  # where no log is read
                self._log(event.target.namespace, event.target.name)

    def began(self, answer: WebhookAnswered) -> float:
        """When the request came, in the history's time, if anything too early."""
        return answer.start + self._logs[answer.stub.namespace, answer.stub.name].offset

    def downloads(self, settings: Json) -> int:
        """How often in a row the module of this Wasm policy has been served."""
        streaks = self._streaks(_source(settings), "")
        return streaks[-1].length if streaks else 0

    def webhook_outcomes(self, settings: Json, fleet: Fleet, sync: Sync) -> Iterator[Outcome]:
        for says in self._heard(address_in(settings), fleet.metadata.name, sync):
            yield says if isinstance(says, Outcome) else UNREADABLE

    def wasm_outcomes(self, settings: Json, fleet: Fleet, sync: Sync) -> Iterator[Outcome]:
        for says in self._heard(_source(settings), "", sync, lasts=True):
            if isinstance(says, Outcome):
                yield says
            elif (settings.get("hash") or says).lower() != says:
                yield failed("the module's hash is not the one given")
            else:
                yield from self._called(settings, fleet, sync)

    def _heard(self, address: Address | None, fleet: str, sync: Sync, lasts: bool = False) -> Iterator[Outcome | str]:
        """What the stub can have told this sync. An answer that `lasts` serves all later syncs too."""
        if address is None or (log := self._logs.get(address[:2])) is None:
            yield from (FOREIGN, UNREACHED)
            return
        streaks = self._streaks(address, fleet)
        fresh = [each for each in streaks if each.last.time >= sync.since]
        if not sync.at_rest:
            sync.log_is_behind |= log.reached <= sync.until + _CLOCK_ERROR and not (lasts and streaks)
            sync.answer = next((each.first for each in reversed(streaks) if each.first.time <= sync.until), sync.answer)
            yield from (UNREACHED, *(each.says for each in (streaks if lasts else fresh)))
            if len(fresh) == _STREAKS:
                yield unknown("the stub's answers changed too often")
        elif fresh or (lasts and streaks):
            latest = streaks[-1]
            sync.answer = latest.first
            yield latest.says
            if not fresh or latest.last.end - latest.last.start > _PROMPT:
                yield UNREACHED
        else:
            yield from (UNREACHED, unknown("the stub has not been called lately"))

    def _called(self, settings: Json, fleet: Fleet, sync: Sync) -> Iterator[Outcome]:
        """As `fixtures/autoscaler/module.wat` answers."""
        match settings.get("function") or "scale":
            case "scale":  # the state is lost at a restart, and may be at an edit
                yield from (Outcome("size", each) for each in range(LAST_COUNT if sync.at_rest else 1, LAST_COUNT + 1))
            case "hold":
                yield Outcome("declined")
            case "lookup":
                fields = {"name": fleet.metadata.name} | _numbers_in_status(fleet)
                if self.view.coverage.gate_may_be_on(METADATA_GATE):
                    fields = fleet.metadata.annotations | fleet.metadata.labels | fields
                digit = fields.get((settings.get("config") or {}).get("field", ""), "")[:1]
                yield Outcome("size", int(digit)) if digit.isdecimal() else failed("the module finds no such field")
            case _:
                yield failed("the module has no such function")

    def _log(self, namespace: str, name: str) -> _Log:
        return self._logs.setdefault((namespace, name), _Log(-self.view.coverage.header.started))

    def _streaks(self, address: Address | None, fleet: str) -> list[_Streak]:
        log = self._logs.get(address[:2]) if address else None
        return list(log.streaks.get((address.path, fleet), ())) if address and log else []

    def _hear(self, event: WebhookAnswered) -> None:
        log, says = self._log(event.stub.namespace, event.stub.name), said(event)
        log.offset = min(log.offset, event.time - event.end)
        log.reached = event.end + log.offset
        place = event.path.strip("/"), str(request_in(event).get("name", ""))
        streaks = log.streaks.setdefault(place, deque(maxlen=_STREAKS))
        if streaks and streaks[-1].says == says:
            streaks[-1].last = event
            streaks[-1].length += 1
        else:
            streaks.append(_Streak(says, event, event))


def address_in(settings: Json) -> Address | None:
    """Of the Service that a webhook's settings lead to, if any."""
    if service := settings.get("service"):
        return Address(service.get("namespace") or "default", service["name"], (service.get("path") or "").strip("/"))
    try:
        url = urlsplit(settings.get("url") or "")
    except ValueError:
        return None
    match (url.hostname or "").split("."):
        case [name, namespace, "svc", *_]:
            return Address(namespace, name, url.path.strip("/"))
    return None


def address_of(answer: WebhookAnswered) -> Address:
    return Address(answer.stub.namespace, answer.stub.name, answer.path.strip("/"))


def request_in(answer: WebhookAnswered) -> Json:
    """Empty for a download."""
    request = answer.request.get("request") if isinstance(answer.request, dict) else None
    return request if isinstance(request, dict) else {}


def said(answer: WebhookAnswered) -> Outcome | str:
    match answer.status, answer.reply:
        case 200, {"response": {"scale": True, "replicas": int(replicas)}}:
            return Outcome("size", replicas)
        case 200, {"response": dict()}:
            return Outcome("declined")
        case 200, {"sha256": str(digest)}:
            return digest
    return failed("the stub's answer was of no use")


def _source(settings: Json) -> Address | None:
    return address_in((settings.get("from") or {}).get("url") or {})


def _numbers_in_status(fleet: Fleet) -> dict[str, str]:
    status = fleet.status
    return {
        "replicas": str(status.replicas),
        "readyReplicas": str(status.ready_replicas),
        "reservedReplicas": str(status.reserved_replicas),
        "allocatedReplicas": str(status.allocated_replicas),
    }
