"""Draws allocation requests. Their kind has no CRD, so the fields are those of `Reference/gameserverallocation.md`."""

from typing import cast

from agonize.cluster.endpoint import Route
from agonize.cluster.kube import Json
from agonize.fuzz.draw.draft import Draft, Move
from agonize.fuzz.draw.fleets import MOST_REAL_REPLICAS, priorities
from agonize.fuzz.draw.servers import VALUES, create_server, labels
from agonize.history.objects import LARGEST_LIST
from agonize.program.file import AnyStep
from agonize.program.steps.matches import Allocate
from agonize.program.steps.objects import Scale

_MOST_SERVERS = {"real": MOST_REAL_REPLICAS, "simulated": 6, "development": 6}


def _allocate_or_restock(draft: Draft) -> AnyStep:
    """A request that finds no server shows little. So one is made first, or it asks to join a match."""
    restocks = draft.chance.seldom("more Pods") if draft.ground == "real" else not draft.chance.one_in(4)
    if draft.allocations < draft.servers_made:
        return _allocate(draft, _choice(draft))
    if not restocks:
        joins = draft.chance.one_in(2)
        return _allocate(draft, {"selectors": [{"gameServerState": "Allocated"}]} if joins else _choice(draft))
    if not draft.scope.all("fleet"):
        return create_server(draft)
    wanted = draft.allocations + draft.chance.between(1, 3)
    return Scale(min(wanted, _MOST_SERVERS[draft.ground]))


def _allocate(draft: Draft, choice: Json) -> Allocate:
    chance, spec = draft.chance, choice | _effects(draft)
    sources = draft.scope.all("fleet", "server")
    # A source narrows `selectors`, and Agones then ignores the older fields.
    is_narrowed = sources and not spec.keys() & {"required", "preferred"} and not chance.sometimes("any source")
    clients = chance.between(2, 5) if chance.sometimes("many clients") and chance.one_in(2) else 1
    routes = ["kubernetes"] if "'players'" in repr(spec) else draft.subject.routes  # only it has that selector
    route = cast(Route, chance.among("route", routes))
    return Allocate(draft.position(sources) if is_narrowed else None, spec, route, clients)


def _choice(draft: Draft) -> Json:
    chance = draft.chance
    if not chance.sometimes("selectors"):
        return {}
    selectors = [_selector(draft) for _ in range(chance.between(1, 2))]
    forms: list[Json] = [
        {"selectors": selectors},
        {"required": selectors[0], **chance.fields("old", preferred=selectors[1:])},
    ]
    order = chance.fields("order", scheduling=chance.of(("Packed", "Distributed")), priorities=priorities(draft))
    return {name: value for name, value in (chance.among("form", forms) | order).items() if value != []}


def _selector(draft: Draft) -> Json:
    chance, small = draft.chance, draft.chance.small
    given = [pair for step in draft.steps for pair in getattr(step, "options", {}).get("labels", {}).items()]
    key, value = chance.of([*given * 3, *labels(draft, "selector").items()])
    operator = chance.among("operator", ("In", "NotIn", "Exists", "DoesNotExist"))
    expression = {"key": key, "operator": operator, **({"values": [value]} if operator.endswith("In") else {})}
    state = chance.of(("Ready", "Allocated"))
    selector = chance.fields("selector", gameServerState=state)
    if given or chance.one_in(4):
        selector |= chance.fields("selector", matchLabels={key: value}, matchExpressions=[expression])
    room = {"minAvailable": small("room"), "maxAvailable": chance.of((0, 5, 5))}
    if draft.counters and chance.sometimes("counter selector"):
        bounds = chance.fields("counter selector", minCount=small("count"), maxCount=chance.of((0, 3, 5)), **room)
        selector["counters"] = {draft.counter(): bounds}
    if draft.lists and chance.sometimes("list selector"):
        selector["lists"] = {
            draft.value_list(): chance.fields("list selector", containsValue=chance.of(VALUES), **room)
        }
    if draft.has_gate("PlayerAllocationFilter") and chance.seldom("player selector"):
        selector["players"] = {"minAvailable": small("players"), "maxAvailable": 5}
    return selector


def _effects(draft: Draft) -> Json:
    chance, effects = draft.chance, dict[str, object]()
    if marks := chance.fields("marks", labels=labels(draft, "mark"), annotations=labels(draft, "mark")):
        effects["metadata"] = marks
    capacity = chance.of((-1, LARGEST_LIST, LARGEST_LIST + 1)) if chance.one_in(20) else chance.small("new capacity")
    if draft.counters and chance.sometimes("counter action"):
        action = {"action": chance.among("action", ("Increment", "Decrement")), "amount": chance.small("amount") or 1}
        effects["counters"] = {draft.counter(): action | chance.fields("counter action", capacity=capacity)}
    if draft.lists and chance.sometimes("list action"):
        added, removed = chance.some_of(VALUES), chance.some_of(VALUES)
        action = chance.fields("list action", addValues=added, deleteValues=removed, capacity=capacity)
        effects["lists"] = {draft.value_list(): action or {"addValues": added}}
    return effects


MOVES = (Move("allocate", "allocation", "server", _allocate_or_restock),)
