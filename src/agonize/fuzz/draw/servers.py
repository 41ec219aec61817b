"""Draws servers, their templates, and what users do to them."""

from agonize.cluster.kube import Json
from agonize.fuzz.draw.chance import NAMES
from agonize.fuzz.draw.draft import Draft, Move
from agonize.model.sidecar.calls import METADATA_PREFIX
from agonize.program.steps.objects import CreateServer, Delete, Edit

VALUES = ("ann", "bob", "cy")
GAME_PORT = 7654
_STATIC_PORTS = (6001, 6002)
# They have options of their own, or would only stop the game from running.
_DRAWN_APART = ("template", "container", "ports", "health", "counters", "lists", "sdkServer", "immutableReplicas")
_GATED = {"players": "PlayerTracking"}
_UNSCHEDULABLE = {"nodeSelector": {"agonize.dev/nowhere": "true"}}


def labels(draft: Draft, topic: str) -> dict[str, str]:
    """Also those that a game sets, which the docs have matchmakers select by and write."""
    chance = draft.chance
    prefix = METADATA_PREFIX * (draft.ground == "real" and chance.one_in(2))
    return {prefix + chance.of(NAMES): chance.name(f"{topic} value")}


def options(draft: Draft) -> Json:
    chance, schema = draft.chance, draft.subject.server
    ungated = [name for name, gate in _GATED.items() if not draft.has_gate(gate)]
    drawn = {
        "development": draft.ground == "development" and chance.among("address", ("127.0.0.1", "127.0.0.2")),
        "counters": {name: counter(draft) for name in draft.counters},
        "lists": {name: value_list(draft) for name in draft.lists},
        "labels": chance.sometimes("server labels") and labels(draft, "server"),
        "spec": schema.fields(chance, but=(*_DRAWN_APART, *ungated)) if chance.sometimes("server spec") else {},
    }
    drawn = {name: value for name, value in drawn.items() if value}
    return drawn | (_of_the_pod(draft) if draft.ground != "development" else {})


def counter(draft: Draft) -> Json:
    schema = draft.subject.server.at("counters.*")
    count, capacity = (schema.at(name).number(draft.chance) for name in ("count", "capacity"))
    count, capacity = (count, capacity) if draft.chance.one_in(20) else sorted([count, capacity])
    return {"count": count, "capacity": capacity}


def value_list(draft: Draft) -> Json:
    capacity = draft.subject.server.at("lists.*.capacity").number(draft.chance)
    values = draft.chance.some_of(VALUES) if draft.chance.sometimes("list has values") else []
    return {"capacity": capacity if draft.chance.one_in(20) else max(capacity, len(values)), "values": values}


def _of_the_pod(draft: Draft) -> Json:
    chance, areas, drawn = draft.chance, draft.subject.areas, dict[str, object]()
    # Each port makes a Pod dearer, and trials wait for each other's.
    if "ports" in areas and (chance.sometimes if draft.area == "ports" else chance.seldom)("ports"):
        drawn["ports"] = _ports(draft)
    if chance.seldom("unschedulable") and chance.one_in(2):
        drawn["pod"] = _UNSCHEDULABLE
    if draft.ground != "real":
        return drawn
    if health := draft.subject.server.at("health").fields(chance):
        drawn["health"] = health
    if chance.sometimes("companion"):
        drawn["companion"] = True
    if chance.seldom("sidecar ports"):  # ports that are free: a clash would be the user's own mistake
        drawn["spec"] = {"sdkServer": chance.fields("sidecar", grpcPort=9400, httpPort=65535, logLevel="Debug")}
    if chance.sometimes("game"):
        habits = {
            "never_ready": True,
            "ready_after": chance.small("start"),
            "crash_before_ready": chance.between(0, 1),
            "shutdown_after": chance.small("match"),
            "linger": chance.small("linger"),
        }
        habit = chance.among("habit", list(habits))
        drawn[habit] = habits[habit]
    return drawn


def _ports(draft: Draft) -> list[Json]:
    """The first is the game's own. Those from a small range come in numbers up to its size."""
    chance, schema, ranges = draft.chance, draft.subject.server.at("ports.*"), draft.subject.port_ranges
    more, source = chance.between(0, 2), {}
    if ranges and chance.sometimes("named range"):
        size = ranges[name := chance.among("range", sorted(ranges))]
        more, source = chance.of((1, size // 2, size - 1, size, size + 1)) - 1, {"range": name}
    policy, protocol = (schema.at(name).value(chance) for name in ("portPolicy", "protocol"))
    ports = []
    for number in range(1 + more):
        if not source:
            policy, protocol = (schema.at(name).value(chance) for name in ("portPolicy", "protocol"))
        port = {"name": f"port-{number}", **source, **chance.fields("port", portPolicy=policy, protocol=protocol)}
        if port.get("portPolicy") != "Passthrough":
            port["containerPort"] = GAME_PORT + 10 * number
        if port.get("portPolicy") == "Static":
            port["hostPort"] = chance.of(_STATIC_PORTS) + 10 * number
        ports.append(port)
    return ports


def create_server(draft: Draft) -> CreateServer:
    chance = draft.chance
    name = chance.name("server") if chance.seldom("servers have names") else ""
    return CreateServer(options(draft), name, wait=not chance.seldom("no wait for a server"))


def _edit(draft: Draft) -> Edit:
    chance = draft.chance
    patches: list[Json] = [{"metadata": {part: labels(draft, "edit")}} for part in ("labels", "annotations")]
    patches += [{"status": {"counters": {draft.counter(): counter(draft)}}}] * bool(draft.counters)
    patches += [{"status": {"lists": {draft.value_list(): value_list(draft)}}}] * bool(draft.lists)
    return _editing(draft, chance.among("server edit", patches))


def _set_state(draft: Draft) -> Edit:
    """As the docs have users do for a development server, and as a sidecar would."""
    return _editing(
        draft, {"status": {"state": draft.chance.among("state", ("Shutdown", "RequestReady", "Allocated"))}}
    )


def _editing(draft: Draft, patch: Json) -> Edit:
    position = draft.position(servers := draft.scope.servers())
    return Edit("server", patch, position, draft.member(servers, position))


def _delete(draft: Draft, of_pod: bool = False) -> Delete:
    position = draft.position(servers := draft.scope.servers(with_pods=of_pod))
    waits = draft.chance.sometimes("wait for a deletion")
    return Delete("pod" if of_pod else "server", position, draft.member(servers, position), waits)


MOVES = (
    Move("create-server", "gameservers", "", create_server),
    Move("create-server", "ports", "", create_server, lambda draft: draft.ground != "development"),
    Move("edit-server", "gameservers", "server", _edit),
    Move("edit-server", "sdk", "server", _edit),
    Move("delete-server", "gameservers", "server", _delete),
    Move("delete-server", "ports", "server", _delete, lambda draft: draft.ground != "development"),
    Move("delete-pod", "gameservers", "pod", lambda draft: _delete(draft, of_pod=True)),
    Move("set-state", "", "server", _set_state, lambda draft: draft.ground != "real"),
)
