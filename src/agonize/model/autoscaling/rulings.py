"""Comparing what an autoscaler did with what it may do."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from agonize.history.events import Event, FleetAutoscalerSeen, FleetSeen
from agonize.history.objects import Fleet, FleetAutoscaler
from agonize.model.autoscaling.outcome import Outcome
from agonize.model.autoscaling.specs import able, kind_of, policy_of, settings_of, with_buffer

# A ruling's topic is the type of its policy, or one of these.
FAILURE, REMOVAL = "failure", "removal"

_IDLE_STATUS = ("currentReplicas", "desiredReplicas", "scalingLimited", "lastAppliedPolicy")
_MOST_NAMED = 4


@dataclass(frozen=True)
class WrongSize:
    """What is known of a wrong decision, for telling the known faults."""

    scaler: FleetAutoscaler
    fleet: Fleet
    shown_by: Literal["resize", "status", "rest"]
    size: int
    allowed: Sequence[Outcome]
    if_those_in_use_could_go: Sequence[Outcome]


class Ruling(NamedTuple):
    """On one decision, or on an autoscaler at rest. With neither a `flaw` nor a `skip`, all is well."""

    topic: str
    subject: FleetAutoscalerSeen
    flaw: str = ""  # a clause that names the autoscaler
    causes: tuple[Event, ...] = ()
    skip: str = ""
    final: bool = True  # nothing that is still on its way can change it
    slight: bool = False  # only currentReplicas lags, as it does after most resizes
    excuse: str = ""  # what the history cannot rule out
    oddity: str = ""  # how a decision that is allowed departs from the docs
    facts: WrongSize | None = None


class Difference(NamedTuple):
    name: str
    found: object
    right: object

    def __str__(self) -> str:
        return f"{self.name} is {self.found!r} and should be {self.right!r}"


def differences(scaler: FleetAutoscaler, fleet: FleetSeen | None, outcome: Outcome) -> list[Difference]:
    """Between its status, and the one that this outcome calls for."""
    status = scaler.status
    if fleet is None or outcome.chooses_nothing or not able(scaler):
        return [Difference("ableToScale", able(scaler), not able(scaler))] * (able(scaler) == outcome.chooses_nothing)
    spec, counts = fleet.object.spec, fleet.object.status
    # The docs do not say which of the two an autoscaler that declines should report.
    sizes = (spec.replicas, counts.replicas) if outcome.kind == "declined" else (outcome.size,)
    figures: list[tuple[str, object, tuple[object, ...]]] = [
        ("currentReplicas", status.get("currentReplicas") or 0, (counts.replicas,))
    ]
    if outcome.kind != "unknown":
        figures.append(("desiredReplicas", status.get("desiredReplicas", 0), sizes))
        figures.append(("scalingLimited", status.get("scalingLimited", False), (outcome.limited,)))
    if "lastAppliedPolicy" in status:  # older releases lack it
        figures.append(("lastAppliedPolicy", status["lastAppliedPolicy"], outcome.applied))
    return [Difference(name, found, right[0]) for name, found, right in figures if found not in right]


def flaw_in_itself(scaler: FleetAutoscaler) -> str:
    """What is wrong with a status, whichever version of the Fleet it rests on."""
    status, policy = scaler.status, policy_of(scaler)
    if not able(scaler):
        stale = [f"{name} is {status[name]}" for name in _IDLE_STATUS if status.get(name)]
        return f"is unable to scale, yet {' and '.join(stale)}" if stale else ""
    if kind_of(policy) != "Buffer":
        return ""
    settings, desired = settings_of(policy), status.get("desiredReplicas", 0)
    least, most = settings.get("minReplicas", 0), settings.get("maxReplicas", 0)
    if not least <= desired <= most:
        return f"wants {desired} replicas, outside its limits of {least} to {most}"
    if status.get("scalingLimited") and desired not in (least, most):
        return f"wants {desired} replicas, and calls that limited, though its limits are {least} and {most}"
    if desired < min(with_buffer(0, settings.get("bufferSize")) or 0, most):
        return f"wants {desired} replicas, fewer than its buffer of {settings['bufferSize']}"
    return ""


def topic_of(scaler: FleetAutoscaler, outcomes: Sequence[Outcome]) -> str:
    return FAILURE if all(each.kind == "failed" for each in outcomes) else kind_of(policy_of(scaler))


def in_words(outcomes: Sequence[Outcome]) -> str:
    """What a policy with these outcomes asks for."""
    if sizes := sorted({each.size for each in outcomes if each.kind == "size"}):
        named = " or ".join(map(str, sizes)) if len(sizes) <= _MOST_NAMED else f"between {sizes[0]} and {sizes[-1]}"
        return f"its policy gives {named}"
    if any(each.kind == "declined" for each in outcomes):
        return "it was told not to scale"
    return outcomes[-1].why
