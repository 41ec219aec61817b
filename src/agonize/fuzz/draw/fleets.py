"""Draws Fleets and quotas, and what users do to them."""

from agonize.cluster.kube import Json
from agonize.fuzz.draw import servers
from agonize.fuzz.draw.draft import Draft, Move
from agonize.program.steps.objects import ChangeQuota, CreateFleet, CreateQuota, Delete, Edit, RollOut, Scale
from agonize.program.steps.timing import Wait

MOST_REAL_REPLICAS = 3
_COUNTED = ("count/gameservers.agones.dev", "count/gameserversets.agones.dev", "pods")


def priorities(draft: Draft) -> list[Json]:
    keys = [*(("Counter", name) for name in draft.counters), *(("List", name) for name in draft.lists)]
    return [
        {"type": kind, "key": key, "order": draft.chance.of(("Ascending", "Descending"))}
        for kind, key in (draft.chance.some_of(keys) if keys else ())
    ]


def _replicas(draft: Draft) -> int:
    replicas = draft.subject.fleet.at("replicas").number(draft.chance)
    return min(replicas, MOST_REAL_REPLICAS) if draft.ground == "real" else replicas


def _spec(draft: Draft) -> Json:
    spec = draft.subject.fleet.fields(draft.chance, but=("replicas", "template", "priorities"))
    if draft.chance.sometimes("fleet priorities") and (order := priorities(draft)):
        spec["priorities"] = order
    return spec


def create_fleet(draft: Draft) -> CreateFleet:
    chance = draft.chance
    name = chance.name("fleet") if chance.seldom("fleets have names") else ""
    replicas = _replicas(draft) or chance.between(0, 2)
    return CreateFleet(replicas, servers.options(draft), _spec(draft), name, not chance.seldom("no wait for a fleet"))


def a_fleet(draft: Draft) -> int:
    return draft.position(draft.scope.all("fleet"))


def _scale(draft: Draft) -> Scale:
    return Scale(_replicas(draft), a_fleet(draft), draft.chance.sometimes("scale subresource"))


def _roll_out(draft: Draft) -> RollOut:
    last = next((each.options.get("labels") for each in reversed(draft.steps) if isinstance(each, RollOut)), None)
    versions = [labels for number in "123" if (labels := {"version": number}) != last]
    drawn = servers.options(draft) | {"labels": draft.chance.of(versions)}
    names = draft.chance.some_of(list(drawn)) if draft.chance.sometimes("wide rollouts") else ["labels"]
    return RollOut({name: drawn[name] for name in names}, a_fleet(draft))


def _edit(draft: Draft) -> Edit:
    if spec := _spec(draft):
        return Edit("fleet", {"spec": spec}, a_fleet(draft))
    return Edit("fleet", {"metadata": {"labels": servers.labels(draft, "fleet")}}, a_fleet(draft))


def _scale_set(draft: Draft) -> Edit:
    return Edit("set", {"spec": {"replicas": _replicas(draft)}}, a_fleet(draft), draft.chance.place())


def _limits(draft: Draft) -> dict[str, int]:
    counted = _COUNTED[:2] if draft.ground == "development" else _COUNTED
    return {draft.chance.among("quota", counted): draft.chance.small("quota limit")}


def create_quota(draft: Draft) -> CreateQuota:
    return CreateQuota(_limits(draft))


def _wait(draft: Draft) -> Wait:
    return Wait("ready" if draft.chance.sometimes("wait for ready") else "settled", a_fleet(draft))


MOVES = (
    Move("create-fleet", "fleets", "", create_fleet),
    Move("scale", "fleets", "fleet", _scale),
    Move("scale", "autoscalers", "fleet", _scale),
    Move("roll-out", "fleets", "fleet", _roll_out),
    Move("edit-fleet", "fleets", "fleet", _edit),
    Move("delete-fleet", "fleets", "fleet", lambda draft: Delete("fleet", a_fleet(draft))),
    Move("scale-set", "fleets", "fleet", _scale_set),
    Move("delete-set", "fleets", "fleet", lambda draft: Delete("set", a_fleet(draft), draft.chance.place())),
    Move("wait-for-fleet", "fleets", "fleet", _wait),
    Move("create-quota", "fleets", "", create_quota),
    Move("change-quota", "fleets", "quota", lambda draft: ChangeQuota(_limits(draft))),
    Move("delete-quota", "fleets", "quota", lambda draft: Delete("quota")),
)
