"""A studio's own Fleet, as the steps with which every program starts."""

from collections.abc import Sequence
from typing import Any

import msgspec

from agonize.cluster.kube import Json
from agonize.errors import BadInput
from agonize.fuzz.draw.servers import GAME_PORT
from agonize.history.concealed import CONCEALED
from agonize.program.file import AnyStep
from agonize.program.player import Played
from agonize.program.steps.objects import CreateAutoscaler, CreateFleet
from agonize.rehearse.fitting import Fit, fitted
from agonize.rehearse.manifests import Manifests, read_manifests
from agonize.scenario.workspace import Refused

_MOST_REPLICAS = 3
_OWN_OPTIONS = ("health", "counters", "lists")


def opening_from(file: str) -> tuple[list[AnyStep], list[str]]:
    """The steps, and what was left out. It keeps all that Agones reads, and nothing of the Pod.

    Only the built-in game takes commands, and a written test must not quote the studio's images or variables.
    """
    given = read_manifests(file)
    own = [each for each in given.autoscalers if not _calls_out(each.body["spec"]["policy"])]
    replicas = min(max(given.fleet.body["spec"].get("replicas") or 0, 1), _MOST_REPLICAS)
    small = fitted(Manifests(given.fleet, own), Fit(replicas=replicas)).manifests
    spec = {name: each for name, each in small.fleet.body["spec"].items() if name not in ("replicas", "template")}
    try:
        steps: list[AnyStep] = [CreateFleet(replicas, _options(small.template), spec)]
    except ValueError as error:
        raise BadInput(f"{given.fleet.place}: {given.fleet} cannot be fuzzed: {error}.") from None
    steps += [CreateAutoscaler(each.body["spec"]["policy"]) for each in small.autoscalers]
    # A label may say what a variable says, and a written test with it masked would be another test.
    CONCEALED.declare_public(msgspec.json.encode(steps).decode())
    given.conceal()
    left_out = [f"{each}, which no step has a use for" for each in (*given.supporting, *given.left_out)]
    left_out += [f"{each}, which calls a service of yours" for each in given.autoscalers if each not in own]
    return steps, [f"the Pod and the annotations of {given.fleet}: the built-in game runs in their place", *left_out]


def require_accepted(opening: Sequence[AnyStep], played: list[Played]) -> None:
    """Or else every trial would go on without the studio's Fleet, and pass."""
    for each in played:
        if each.step < len(opening) and isinstance(each.error, Refused):
            raise BadInput(f"Agones does not take what --from gives: {each.error}")


def _options(template: Json) -> Json:
    spec = template["spec"]
    ports = [{name: value for name, value in each.items() if name != "container"} for each in spec.get("ports") or ()]
    if ports and ports[0].get("portPolicy") != "Passthrough":
        ports[0]["containerPort"] = GAME_PORT
    options = {
        "labels": (template.get("metadata") or {}).get("labels"),
        **{name: spec.get(name) for name in _OWN_OPTIONS},
        "ports": ports,
        "companion": len(spec["template"]["spec"]["containers"]) > 1,
        "spec": {
            name: each for name, each in spec.items() if name not in (*_OWN_OPTIONS, "ports", "container", "template")
        },
    }
    return {name: value for name, value in options.items() if value}


def _calls_out(policy: Any) -> bool:
    if isinstance(policy, dict):
        return bool(policy.keys() & {"webhook", "wasm"}) or _calls_out(list(policy.values()))
    return isinstance(policy, list) and any(map(_calls_out, policy))
