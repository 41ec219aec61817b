"""What a random test may do. Each action takes the user, a Fleet and the source of its details."""

from agones_model import shapes
from agones_model.store import QUOTAS
from agones_model.user import PLAYERS, ROOMS, buffer, rolling

ACTIONS = {}
NAMES = ("ann", "bob", "cy")


def action(act):
    ACTIONS[act.__name__] = act
    return act


def in_a_game(act):
    def with_a_server(user, fleet, random):
        if games := user.games():
            # Mostly the same one, so that calls meet in a batch.
            act(user, random.choice([games[0], games[0], random.choice(games)]), random)

    ACTIONS[act.__name__] = with_a_server
    return act


def create_fleet(user, random):
    fleet = user.create_fleet(random.randint(1, 4), strategy=_strategy(random), **_order(random))
    if random.random() < 0.3:
        change_autoscaler(user, fleet, random)
    return fleet


def _strategy(random):
    amounts = 1, 1, 2, "25%", "50%"
    return {"type": "Recreate"} if random.random() < 0.25 else rolling(random.choice(amounts), random.choice(amounts))


def _order(random):
    held = random.choice([{"type": "Counter", "key": "rooms"}, {"type": "List", "key": "players"}])
    priorities = random.choice([[], [held | {"order": random.choice(["Ascending", "Descending"])}]])
    return {"scheduling": random.choice(["Packed", "Distributed"]), "priorities": priorities}


def _policy(user, random, nested=False):
    kind = random.choice(
        ["Buffer", "Buffer", "Counter", "List", "Webhook", "Wasm"] + ["Schedule", "Chain"] * (not nested)
    )
    match kind:
        case "Buffer":
            return buffer(random.choice([1, 2, "50%"]), random.choice([2, 3]), random.choice([3, 5]))
        case "Counter" | "List":
            limits = {"bufferSize": random.randint(2, 6), "minCapacity": random.choice([0, 8]), "maxCapacity": 18}
            settings = limits | {"key": random.choice(["rooms" if kind == "Counter" else "players"] * 4 + ["missing"])}
        case "Webhook":
            settings = {"service": user.create_stub(random.choice(["replicas/1", "replicas/3", "hold", "fail"]))}
        case "Wasm":
            settings = {"from": {"url": {"service": user.create_stub("module")}}}
        case "Schedule":
            start = user.clock.now + random.choice([-100, 10, 1000])
            between = {"start": shapes.stamp(start), "end": shapes.stamp(start + random.choice([50, 2000]))}
            settings = {"between": between, "policy": _policy(user, random, nested=True)}
        case _:
            settings = [_policy(user, random, nested=True) | {"id": name} for name in ("first", "second")]
    return {"type": kind, kind.lower(): settings}


@action
def change_autoscaler(user, fleet, random):
    scaler = next(
        (each for each in user.store.objects["FleetAutoscaler"] if each["spec.fleetName"] == fleet.name), None
    )
    if scaler is None:
        user.create_autoscaler(fleet, _policy(user, random))
    elif random.random() < 0.7:
        user.edit(scaler, policy=_policy(user, random))
    else:
        user.delete(scaler)


@action
def scale(user, fleet, random):
    user.edit(fleet, replicas=random.randint(0, 5))


@action
def edit_template(user, fleet, random):
    user.edit_template(fleet)


@action
def edit_strategy(user, fleet, random):
    user.edit(fleet, strategy=rolling() | _strategy(random))


@action
def edit_order(user, fleet, random):
    user.edit(fleet, **_order(random))


@action
def change_quotas(user, fleet, random):
    if user.store.quotas and random.random() < 0.6:
        user.delete_quota(random.choice(list(user.store.quotas)))
    else:
        resource = random.choice([*QUOTAS.values(), QUOTAS["GameServer"], "count/configmaps"])
        user.create_quota({resource: random.randint(1, 4)}, refused=random.random() < 0.2)


@action
def allocate(user, fleet, random):
    user.allocate(fleet, route=random.choice(["kubernetes", "grpc", "rest"]), times=random.choice([1, 1, 3]))


@action
def allocate_by_choice(user, fleet, random):
    again = {"gameServerState": "Allocated", "counters": {"rooms": {"minAvailable": random.randint(1, 3)}}}
    counting = {"action": random.choice(["Increment", "Increment", "Decrement"]), "amount": random.randint(1, 2)}
    listing = {random.choice(["addValues", "addValues", "deleteValues"]): random.sample(NAMES, 2)}
    for each in (counting, listing):
        each |= {"capacity": random.randint(1, 6)} if random.random() < 0.3 else {}
    spec = _order(random) | {"counters": {"rooms": counting}, "lists": {"players": listing}}
    spec |= {"scheduling": "Wrong"} if random.random() < 0.1 else {}
    selectors = random.choice([[again, {}], [again, {}], [{}, again], [again], [{}]])
    user.allocate(
        fleet, *selectors, route=random.choice(["kubernetes", "grpc"]), times=random.choice([1, 1, 2]), **spec
    )


@action
def read_metrics(user, fleet, random):
    user.read_metrics()


def _call(random):
    name = random.choice(NAMES)
    return random.choice(
        [
            ("PATCH", ROOMS, {"countDiff": random.choice([1, 1, 2, -1, 5])}),
            ("PATCH", ROOMS, {"count": random.randint(0, 5)}),
            ("POST", f"{PLAYERS}:addValue", {"value": name}),
            ("POST", f"{PLAYERS}:addValue", {"value": name}),
            ("POST", f"{PLAYERS}:removeValue", {"value": name}),
            ("PUT", f"/metadata/{random.choice(['label', 'annotation'])}", {"key": "map", "value": name}),
            ("GET", random.choice([ROOMS, PLAYERS, "/v1beta1/counters/missing"]), None),
        ]
    )


@in_a_game
def call_in_turn(user, server, random):
    for _ in range(random.randint(1, 6)):
        if server in user.games():
            user.call(server, *_call(random))


@in_a_game
def call_at_once(user, server, random):
    user.call_at_once(server, *(_call(random) for _ in range(random.randint(2, 4))))


@in_a_game
def change_capacity(user, server, random):
    user.call_and_wait(server, "PATCH", random.choice([ROOMS, PLAYERS]), {"capacity": random.randint(1, 6)})


@in_a_game
def look_at_itself(user, server, random):
    if random.random() < 0.5:
        user.watch(server)
    else:
        user.call(server, "GET", "/gameserver")


@in_a_game
def reserve(user, server, random):
    user.ask_for(server, "reserve", seconds=random.choice([0, 3, 20]))


@in_a_game
def ask_for_a_state(user, server, random):
    user.ask_for(server, random.choice(["ready", "ready", "allocate", "shutdown"]))


@in_a_game
def fall_silent(user, server, random):
    if random.random() < 0.5:
        user.skip_pings(server, random.choice([5, 9]))
    else:
        user.stop_pings(server)


@in_a_game
def end(user, server, random):
    if (way := random.randrange(4)) < 2:
        user.exit(server, code=way)
    else:
        user.delete(server if way == 2 else server.members[0])
