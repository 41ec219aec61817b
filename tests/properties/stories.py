"""Scripted tests on the model. Each gives the corruptions of its area something to spoil."""

from agones_model import shapes
from agones_model.user import PLAYERS, ROOMS, buffer

QUIET = 60  # longer than any check waits, after the longest lag of a watch
AGAIN = {"gameServerState": "Allocated"}
FULLEST_FIRST = [{"type": "Counter", "key": "rooms", "order": "Ascending"}]


def ready_fleet(user, replicas, **spec):
    fleet = user.create_fleet(replicas, **spec)
    user.settle()
    return fleet


def a_match(user):
    fleet = ready_fleet(user, 2)
    server = user.allocate(fleet, counters={"rooms": {"action": "Increment", "amount": 1}})
    user.settle()
    user.allocate(fleet, AGAIN, route="grpc")
    user.settle()
    user.watch(server)
    for act in (user.count, user.join, user.label):
        act(server)
    user.call(server, "GET", PLAYERS)
    user.settle()
    user.call(server, "GET", "/gameserver")
    user.wait(QUIET)


def a_rollout(user, **spec):
    fleet = ready_fleet(user, 4, **spec)
    user.allocate(fleet)
    user.settle()
    user.edit_template(fleet)
    user.settle()
    user.wait(QUIET)


def a_recreation(user):
    a_rollout(user, strategy={"type": "Recreate"})


def a_reservation(user):
    ready_fleet(user, 1)
    user.ask_for(user.games()[0], "reserve", seconds=20)
    user.wait(20 + QUIET)


def a_silence(user):
    ready_fleet(user, 1)
    user.wait(10)
    user.stop_pings(user.games()[0])
    user.wait(20 + QUIET)


def two_readings(user):
    fleet = ready_fleet(user, 1)
    user.create_autoscaler(fleet, buffer(1))
    user.allocate(fleet)
    user.settle()
    user.read_metrics()
    user.wait(QUIET)
    user.read_metrics()


def autoscaled(user, policy):
    fleet = ready_fleet(user, 1)
    user.allocate(fleet)
    user.settle()
    scaler = user.create_autoscaler(fleet, policy)
    user.wait(QUIET)
    return scaler


def webhook(user, path="replicas/3"):
    return {"type": "Webhook", "webhook": {"service": user.create_stub(path)}}


def schedule(start, policy):
    between = {"start": shapes.stamp(start), "end": shapes.stamp(start + 1000)}
    return {"type": "Schedule", "schedule": {"between": between, "policy": policy}}


def a_buffer(user):
    autoscaled(user, buffer(2))


def a_counter_policy(user):
    limits = {"bufferSize": 2 * shapes.CAPACITY + 1, "minCapacity": 0, "maxCapacity": 100}
    autoscaled(user, {"type": "Counter", "counter": {"key": "rooms"} | limits})


def a_webhook(user):
    autoscaled(user, webhook(user))


def a_failing_webhook(user):
    autoscaled(user, webhook(user, "fail"))


def a_wasm_module(user):
    autoscaled(user, {"type": "Wasm", "wasm": {"from": {"url": {"service": user.create_stub("module")}}}})


def a_schedule(user):
    autoscaled(user, schedule(user.clock.now + 30, buffer(2)))


def a_chain(user):
    entries = schedule(10_000, buffer(4)), webhook(user, "fail"), buffer(2), buffer(3)
    autoscaled(user, {"type": "Chain", "chain": [each | {"id": f"e{place}"} for place, each in enumerate(entries)]})


def a_deleted_autoscaler(user):
    user.delete(autoscaled(user, buffer(2)))
    user.wait(QUIET)


def change_the_capacity(user, server, capacity):
    user.call_and_wait(server, "PATCH", ROOMS, {"capacity": capacity})
    user.wait(60)
