"""Draws autoscalers of every policy that the CRD lists, and what users do to them."""

from agonize.cluster.kube import Json
from agonize.fuzz.draw.draft import Draft, Move
from agonize.fuzz.draw.fleets import a_fleet
from agonize.fuzz.draw.schema import Schema, amount_or_share
from agonize.program.steps.objects import CreateAutoscaler, Delete, Edit

_GATES = {
    "Counter": "CountsAndLists",
    "List": "CountsAndLists",
    "Schedule": "ScheduledAutoscaler",
    "Chain": "ScheduledAutoscaler",
    "Wasm": "WasmAutoscaler",
}
_PAST, _FUTURE, _END = (f"{year}-01-01T00:00:00Z" for year in (2020, 2120, 2121))
_PARTS = ("buffer", "counter", "list", "webhook", "wasm", "schedule", "chain")


def _policy(draft: Draft, schema: Schema) -> Json:
    chance = draft.chance
    listed = schema.at("type").choices or ["Buffer"]
    kind = chance.among("policy", [each for each in listed if _can_work(draft, each)])
    part = schema.at(kind.lower())
    match kind:
        case "Buffer":
            return {"type": kind, "buffer": _sizes(draft, "Replicas", scale=1)}
        case "Counter" | "List":
            key = draft.counter() if kind == "Counter" else draft.value_list()
            return {"type": kind, kind.lower(): {"key": key, **_sizes(draft, "Capacity", scale=2)}}
        case "Webhook" | "Wasm":  # never from the schema, which would make up an address to call
            call = _webhook(draft) if kind == "Webhook" else _module(draft)
            return {"type": kind, "stub": call | ({"tls": True} if chance.seldom("stub over TLS") else {})}
        case "Schedule":
            return {"type": kind, "schedule": _timetable(draft) | {"policy": _policy(draft, part.at("policy"))}}
        case "Chain":
            entries = (_policy(draft, part.at("*")) for _ in range(part.length(chance)))
            named = [chance.fields("chain entry", id=f"entry-{place}") | each for place, each in enumerate(entries)]
            return {"type": kind, "chain": named}
    return {"type": kind, kind[0].lower() + kind[1:]: schema.at(kind[0].lower() + kind[1:]).value(chance)}


def _can_work(draft: Draft, kind: str) -> bool:
    has_key = {"Counter": draft.counters, "List": draft.lists}.get(kind, True)
    has_stub = kind not in ("Webhook", "Wasm") or draft.ground != "simulated"  # no log is read there
    return bool(has_key and has_stub and draft.subject.gates.get(_GATES.get(kind, ""), kind not in _GATES))


def _sizes(draft: Draft, unit: str, scale: int) -> Json:
    """Mostly in the order that Agones asks for."""
    chance = draft.chance
    scale = 1 if draft.ground == "real" else scale
    buffer = amount_or_share(chance, "buffer")
    least, most = (chance.small(f"{end} {unit}") * scale for end in ("min", "max"))
    if not chance.one_in(20):
        floor = buffer if isinstance(buffer, int) else 1
        least = max(least, floor) if least or isinstance(buffer, str) else 0
        most = max(most, least, floor)
    return {"bufferSize": buffer, f"min{unit}": least, f"max{unit}": most}


def _webhook(draft: Draft) -> Json:
    chance = draft.chance
    size = min(chance.small("webhook size"), 3)
    path = chance.among("answer", (f"/replicas/{size}", f"/buffer/{min(size, 2)}", "/hold", "/fail", "/garbage"))
    return {"path": (chance.of(("/slow/1", "/once")) if chance.seldom("odd webhook") else "") + path}


def _module(draft: Draft) -> Json:
    calls: list[Json] = [{}, {"function": "hold"}, {"function": "lookup", "field": "allocatedReplicas"}]
    return draft.chance.among("function", [*calls, {"function": "missing"}])


def _timetable(draft: Draft) -> Json:
    chance = draft.chance
    between = chance.most_fields("between", start=chance.among("start", (_PAST, _FUTURE)), end=_END)
    period = chance.fields(
        "period",
        timezone=chance.among("zone", ("UTC", "Asia/Kathmandu")),
        startCron=chance.among("cron", ("* * * * *", "*/3 * * * *", "0 0 1 1 *", "0 0 31 2 *")),
        duration=chance.among("duration", ("0s", "30s", "1h")),
    )
    return {name: value for name, value in {"between": between, "activePeriod": period}.items() if value}


def create_autoscaler(draft: Draft) -> CreateAutoscaler:
    every = draft.chance.among("sync", (1, 1, 2, None))
    return CreateAutoscaler(_policy(draft, draft.subject.autoscaler.at("policy")), a_fleet(draft), every)


def _an_autoscaler(draft: Draft) -> int:
    return draft.position(draft.scope.all("autoscaler"))


def _edit(draft: Draft) -> Edit:
    chance, schema = draft.chance, draft.subject.autoscaler
    spec = schema.fields(chance, but=("fleetName", "policy")) if chance.one_in(4) else {}
    if not spec:
        policy = _policy(draft, schema.at("policy"))
        others = [each for each in _PARTS if each != policy["type"].lower()]
        spec = {"policy": policy | dict.fromkeys(others if chance.sometimes("edits drop the old policy") else ())}
    return Edit("autoscaler", {"spec": spec}, _an_autoscaler(draft))


MOVES = (
    Move("create-autoscaler", "autoscalers", "fleet", create_autoscaler),
    Move("edit-autoscaler", "autoscalers", "autoscaler", _edit),
    Move("delete-autoscaler", "autoscalers", "autoscaler", lambda draft: Delete("autoscaler", _an_autoscaler(draft))),
)
