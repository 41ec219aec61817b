"""What a Fleet says reaches its sets, and what a set says reaches its servers."""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from agonize.checks.eventual import EventualCheck, Standing
from agonize.checks.fleets.creations import Creation, CreationCheck
from agonize.checks.fleets.steps import KEPT, StepCheck
from agonize.history.describe import title
from agonize.history.events import FleetSeen, GameServerSetSeen
from agonize.history.objects import FLEET_LABEL, GameServer, GameServerSet, ReplicaSpec
from agonize.model.fleets.families import Families, latest
from agonize.model.fleets.freeze import is_frozen
from agonize.model.fleets.steps import Step
from agonize.model.strategy import is_current

# Agones sets these itself, whatever the template says.
_OVERWRITTEN = frozenset({FLEET_LABEL, "agones.dev/gameserverset", "agones.dev/sdk-version"})
_OF_A_PORT = {"name": "name", "portPolicy": "port_policy", "protocol": "protocol", "containerPort": "container_port"}
_OF_HEALTH = {
    "disabled": "disabled",
    "initialDelaySeconds": "initial_delay_seconds",
    "periodSeconds": "period_seconds",
    "failureThreshold": "failure_threshold",
}


class SetInherits(StepCheck):
    name = "set-inherits"
    promise = "A new GameServerSet has its Fleet's scheduling, priorities and allocationOverflow."
    needs_siblings = False

    def concerns(self, step: Step) -> bool:
        return step.before is None

    def ruling(self, step: Step, edition: FleetSeen) -> str | None:
        own, wanted = step.after.object.spec, edition.object.spec
        errors = _order_errors(own, wanted)
        if any(_marks(wanted)) and _marks(own) != _marks(wanted):
            errors.append(_difference("allocationOverflow", own.allocation_overflow, wanted.allocation_overflow))
        return f"made a set whose {'; '.join(errors)}" if errors else KEPT


class EditsReachSet(EventualCheck):
    name = "edits-reach-set"
    promise = "At rest, a Fleet's newest GameServerSet has the Fleet's scheduling and priorities."
    consults = (Families,)

    def standings(self) -> Iterator[Standing]:
        for seen, family in self.view[Families].fleets():
            fleet = seen.object
            if current := [each for each in family.members() if is_current(each[0].object, fleet)]:
                # Of several that look current, Agones tends only one.
                errors = min((_order_errors(each.object.spec, fleet.spec) for each, _ in current), key=len)
                lapse = f"{title(seen)} has a set whose {'; '.join(errors)}" if errors else ""
                causes = family.editions[-1], *latest(*(member.editions[-1] for _, member in current))
                standing = Standing(seen, lapse, causes, (FleetSeen, GameServerSetSeen))
                if errors and len(family.sets) > 1:
                    standing.not_before = max(member.reported.time for _, member in family.members() if member.reported)
                    standing.skip = "a Fleet was frozen" if is_frozen(family, self.view) else ""
                yield standing


class TemplateFollowed(CreationCheck):
    name = "template-followed"
    promise = "A set's new GameServer has the set's scheduling, and the labels, annotations and spec of its template."

    def flaw(self, creation: Creation, server_set: GameServerSet) -> str:
        server = creation.server.object
        for path, found, wanted in _comparisons(server, server_set):
            if found != wanted:
                return f"created {server.metadata.name}, whose {_difference(path, found, wanted)}"
        return ""

    def excuse(self, creation: Creation) -> str:
        return "an observed cluster may have webhooks that change servers" if self.coverage.observed else ""


def _comparisons(server: GameServer, server_set: GameServerSet) -> Iterator[tuple[str, object, object]]:
    """Each field that the set states, with what the server has and should have. Agones gives the rest defaults.

    It also takes an only container for the game's, whatever the template says.
    """
    metadata, spec = (server_set.spec.template.get(part) or {} for part in ("metadata", "spec"))
    yield "scheduling", server.spec.scheduling, server_set.spec.scheduling
    if fleet := server_set.owner("Fleet"):
        yield f"label {FLEET_LABEL}", server.metadata.labels.get(FLEET_LABEL), fleet.name
    for kind, own in (("label", server.metadata.labels), ("annotation", server.metadata.annotations)):
        for key, value in (metadata.get(f"{kind}s") or {}).items():
            if key not in _OVERWRITTEN:
                yield f"{kind} {key}", own.get(key), value
    if len(((spec.get("template") or {}).get("spec") or {}).get("containers") or ()) != 1:
        yield from _stated("", server.spec, spec, {"container": "container"})
    yield from _stated("health.", server.spec.health, spec.get("health") or {}, _OF_HEALTH)
    ports = server.spec.ports or []
    for place, port in enumerate(spec.get("ports") or ()):
        if port.get("protocol") != "TCPUDP":  # which becomes two
            candidates = (each for each in ports[place:] if each.name == port.get("name", ""))
            yield from _stated(f"ports[{place}].", next(candidates, None), port, _OF_A_PORT)


def _stated(
    prefix: str, own: object, template: Mapping[str, Any], fields: Mapping[str, str]
) -> Iterator[tuple[str, object, object]]:
    for key, field in fields.items():
        if template.get(key):
            yield prefix + key, getattr(own, field, None), template[key]


def _order_errors(own: ReplicaSpec, wanted: ReplicaSpec) -> list[str]:
    pairs = (
        ("scheduling", own.scheduling, wanted.scheduling),
        ("priorities", own.priorities or [], wanted.priorities or []),
    )
    return [_difference(name, found, value) for name, found, value in pairs if found != value]


def _marks(spec: ReplicaSpec) -> tuple[dict[str, str], dict[str, str]]:
    overflow = spec.allocation_overflow
    return (overflow.labels or {}, overflow.annotations or {}) if overflow else ({}, {})


def _difference(path: str, found: object, wanted: object) -> str:
    return f"{path} is {msgspec.json.encode(found).decode()} and should be {msgspec.json.encode(wanted).decode()}"
