"""What Agones tells a webhook."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from agonize.checks.autoscalers.scalers import WATCHES
from agonize.checks.eventual import EventualCheck, Standing
from agonize.history.describe import title
from agonize.history.events import Event, FleetAutoscalerSeen, FleetSeen, WebhookAnswered
from agonize.history.objects import Fleet, ReplicaStatus
from agonize.model.autoscaling.recent import LATE, MEMORY, Recent
from agonize.model.autoscaling.specs import FleetKey, Json, fleet_key, kind_of, leaves, policy_of, settings_of
from agonize.model.autoscaling.stub import METADATA_GATE, Address, Stubs, address_in, address_of, request_in

_UIDS_KEPT = 64


class _Request(NamedTuple):
    answer: WebhookAnswered
    since: float  # it rests on nothing that was replaced earlier
    caller: FleetAutoscalerSeen


class WebhookRequests(EventualCheck):
    name = "webhook-requests"
    promise = "A webhook is sent a new uid, and the name, namespace, status, labels and annotations of its Fleet."
    observes = (WebhookAnswered,)
    consults = (Recent, Stubs)

    def __init__(self) -> None:
        super().__init__()
        self._last: deque[WebhookAnswered] = deque(maxlen=_UIDS_KEPT)
        self._repeating = False  # until a request has a new uid
        # For each autoscaler, the first request since its last right one. The Fleet's watch may yet explain it.
        self._unexplained: dict[str, _Request] = {}

    def observe(self, event: Event) -> None:
        if not isinstance(event, WebhookAnswered) or event.request is None:  # a download has no body
            return
        recent = self.view[Recent]
        since = min(recent.horizon(event.time), self.view[Stubs].began(event) - MEMORY)
        if (caller := self._caller(event, since)) is None:
            self.not_judged("no autoscaler is known to call that path")
            return
        self._judge_uid(event, caller)
        request, uid = _Request(event, since, caller), caller.object.metadata.uid
        if not self._lapse(request)[0]:
            self.judged()
        elif blind_spot := recent.blind_spot(_named(event), since):
            self.not_judged(blind_spot)
        elif uid in self._unexplained and self._lapse(self._unexplained[uid])[0]:
            self.not_judged("an earlier request is still unexplained")
        else:
            self._unexplained[uid] = request

    def take_stock(self, now: Event) -> None:
        super().take_stock(now)
        reported = {each.key[0] for each in self.overdue(now.time)}
        for uid, request in list(self._unexplained.items()):
            if not self._lapse(request)[0]:
                self.judged()
            elif blind_spot := self.view[Recent].blind_spot(_named(request.answer), request.since):
                self.not_judged(blind_spot)
            elif uid not in reported:
                continue
            del self._unexplained[uid]

    def standings(self) -> Iterator[Standing]:
        for request in self._unexplained.values():
            lapse, fleet = self._lapse(request)
            if lapse and not self.view[Recent].blind_spot(_named(request.answer), request.since):
                causes = (fleet, request.answer) if fleet else (request.answer,)
                yield Standing(request.caller, lapse, causes, WATCHES, patience=LATE)

    def _caller(self, answer: WebhookAnswered, since: float) -> FleetAutoscalerSeen | None:
        """An autoscaler with this webhook: that of the Fleet which the request names, or else any."""
        address, trail = address_of(answer), self.view[Recent].trails.get(_named(answer))
        own = [term.latest for term in trail.terms_since(since)] if trail else []
        return next((each for each in (*own[::-1], *self.view.autoscalers.values()) if _calls(each, address)), None)

    def _judge_uid(self, answer: WebhookAnswered, caller: FleetAutoscalerSeen) -> None:
        uid = request_in(answer).get("uid")
        earlier = next((each for each in self._last if request_in(each).get("uid") == uid), None)
        self._last.append(answer)
        if (earlier or not uid) and not self._repeating:
            flaw = f"the uid {uid} again" if uid else "no uid"
            events = filter(None, (caller, earlier, answer))
            self.violated(caller.object.ref, f"{title(caller)} sent its webhook {flaw}.", *events)
        self._repeating = bool(earlier or not uid)

    def _lapse(self, request: _Request) -> tuple[str, FleetSeen | None]:
        """What is wrong with it, beside the version of the Fleet that was the latest then."""
        answer, since, _ = request
        key, caller = _named(answer), self._caller(answer, since) or request.caller
        trail = self.view[Recent].trails.get(key)
        versions = [each for each in trail.fleets_since(since) if each] if trail else []
        if fleet_key(caller.object) != key or not versions:
            return f"{title(request.caller)} asked its webhook about {key[0]}/{key[1]}, which is not its Fleet", None
        sent = request_in(answer)
        if any(not self._differences(sent, each.object) for each in reversed(versions)):
            return "", None
        fleet = next((each for each in reversed(versions) if each.time <= answer.time), versions[0])
        errors = "; ".join(self._differences(sent, fleet.object))
        return f"{title(request.caller)} told its webhook what was never true of {title(fleet)}: {errors}", fleet

    def _differences(self, sent: Json, fleet: Fleet) -> list[str]:
        told, true = _figures(msgspec.convert(sent.get("status") or {}, ReplicaStatus)), _figures(fleet.status)
        gate = self.coverage.header.gates.get(METADATA_GATE)
        for name, marks in (("labels", fleet.metadata.labels), ("annotations", fleet.metadata.annotations)):
            told[name] = sent.get(name) or {}
            true[name] = marks if gate or (gate is None and told[name]) else {}
        return [f"{name} {told[name]} in place of {true[name]}" for name in true if told[name] != true[name]]


def _named(answer: WebhookAnswered) -> FleetKey:
    request = request_in(answer)
    return str(request.get("namespace", "")), str(request.get("name", ""))


def _calls(scaler: FleetAutoscalerSeen, address: Address) -> bool:
    webhooks = (each for each in leaves(policy_of(scaler.object)) if kind_of(each) == "Webhook")
    return any(address_in(settings_of(each)) == address for each in webhooks)


def _figures(status: ReplicaStatus) -> Json:
    """Go writes an empty map as null, and Kubernetes stores neither."""
    fields = zip(status.__struct_encode_fields__, msgspec.structs.astuple(status), strict=True)
    return {name: None if value == {} else value for name, value in fields}
