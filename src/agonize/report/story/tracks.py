"""The counter, list, label or replica count that a violation is about, as it changed."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from agonize.checks.base import Violation
from agonize.history import events
from agonize.history.fields import Field, telling_fields
from agonize.report.story.lives import DELETING, GONE, Life

Steps = list[tuple[float, Any]]  # each value, and from when. It is None while there is none

_MOST_TRACKS = 3
_HELD = ("counter", "list", "players", "label", "annotation")
_COUNTED_STATES = ("Ready", "Reserved", "Allocated")
_SDK_PREFIX = "agones.dev/sdk-"


@dataclass
class Track:
    title: str
    lines: dict[str, Steps]  # by what each shows, such as "count" and "capacity"


class FieldHistories:
    """Of the objects that are named, and of all Fleets and autoscalers, which are few."""

    def __init__(self, refs: Collection[str]) -> None:
        self._refs = refs
        self._steps: defaultdict[str, defaultdict[Field, Steps]] = defaultdict(lambda: defaultdict(list))
        # An autoscaler often has its Fleet's name, so it is kept apart, by the Fleet that it scales.
        self._answers: defaultdict[str, Steps] = defaultdict(list)
        self._scaled: dict[str, str] = {}

    def observe(self, event: events.Event) -> None:
        if not self._refs:
            return
        if isinstance(event, events.FleetAutoscalerSeen):
            scaler = event.object
            fleet = self._scaled[scaler.ref] = f"{scaler.metadata.namespace}/{scaler.spec.get('fleetName')}"
            _step(self._answers[fleet], event.time, None if event.gone else scaler.status.get("desiredReplicas"))
        elif isinstance(event, events.FleetSeen) or (
            isinstance(event, events.GameServerSeen | events.GameServerSetSeen) and event.object.ref in self._refs
        ):
            steps, fields = self._steps[event.object.ref], {} if event.gone else telling_fields(event.object)
            for field in (*steps, *fields):
                _step(steps[field], event.time, fields.get(field))

    def at_fault(self, violation: Violation, lives: Iterable[Life]) -> list[Track]:
        """Those that its message names, or else its evidence. An owner of servers also has its replicas drawn."""
        ref = violation.object if violation.object in self._steps else self._scaled.get(violation.object, "")
        steps = self._steps.get(ref, defaultdict(list))
        held = dict.fromkeys(Field(each.kind, each.key) for each in steps if each.kind in _HELD)
        evidence = " ".join(each.text for each in violation.evidence)
        named = [each for each in held if _names(violation.message, each)]
        if Field("spec.replicas") not in steps:
            named = named or [each for each in held if str(each) in evidence]
            return [_held_track(each, steps) for each in named[:_MOST_TRACKS]]
        replicas, *by_state = self._replica_tracks(ref, violation.message, lives)
        return [*(_held_track(each, steps) for each in named[:1]), replicas, *by_state][:_MOST_TRACKS]

    def _replica_tracks(self, ref: str, message: str, lives: Iterable[Life]) -> Iterator[Track]:
        (namespace, _, name), steps = ref.partition("/"), self._steps[ref]
        members = [life for life in lives if life.namespace == namespace and name in life.owners]
        lines = {"real": _counted(members, None), "reported": steps[Field("status.replicas")]}
        lines["desired"] = steps[Field("spec.replicas")]
        yield Track(f"replicas of {name}", lines | ({"autoscaler": self._answers[ref]} if ref in self._answers else {}))
        for state in (each for each in _COUNTED_STATES if re.search(rf"\b{each}|{each.lower()}Replicas", message)):
            reported = steps[Field(f"status.{state.lower()}Replicas")]
            yield Track(f"{state} servers of {name}", {"real": _counted(members, state), "reported": reported})
        if re.search(r"\ballocations?\b", message):
            yield Track(f"allocations of {name}", {"reported": steps[Field("status.allocations")]})


def _step(steps: Steps, time: float, value: object) -> None:
    if value != (steps[-1][1] if steps else None):
        steps.append((time, value))


def _names(message: str, field: Field) -> bool:
    names = {field.key, field.key.removeprefix(_SDK_PREFIX)} if field.key else {"players", "player"}
    return any(re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w-])", message) for name in names)


def _held_track(field: Field, steps: dict[Field, Steps]) -> Track:
    parts = {each.part: found for each, found in steps.items() if (each.kind, each.key) == (field.kind, field.key)}
    capacities = [str(value) for _, value in parts.get("capacity", ()) if value is not None]
    is_number = all(isinstance(value, int | None) for _, value in parts[""])
    # Only a number has its capacity drawn, and only if that is near.
    told = len(capacities) == 1 or (bool(capacities) and not is_number)
    title = str(field) + f", capacity {', then '.join(capacities)}" * told
    if is_number:
        drawn = ("", "capacity", "allocated")
        return Track(title, {part or "count": found for part, found in parts.items() if part in drawn})
    return Track(title, {"value": parts[""]})


def _counted(members: list[Life], state: str | None) -> Steps:
    """How many servers were in that state, or live."""
    changes: Counter[float] = Counter({0.0: 0})
    for life in members:
        was = False
        for time, entered in life.states:
            counts = entered == state if state else entered not in (GONE, DELETING, "Shutdown")
            changes[time], was = changes[time] + counts - was, counts
    steps: Steps = []
    total = 0
    for time in sorted(changes):
        _step(steps, time, total := total + changes[time])
    return steps
