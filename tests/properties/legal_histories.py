"""Strategies for what a faultless Agones does under a random test, and for the ways in which that is recorded."""

from collections import defaultdict, deque

import msgspec
from agones_model import shapes
from agones_model.cluster import Cluster
from agones_model.user import User
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st

from agonize.checks.catalog import CHECKS
from agonize.checks.judge import judge
from agonize.history.events import AnyEvent

PATIENCE = 45  # longer than any check waits
PLAYERS = ("ann", "bob", "cy")

_decode = msgspec.json.Decoder(AnyEvent).decode


def examples(count):
    return settings(
        max_examples=count,
        derandomize=True,
        database=None,
        deadline=None,
        phases=(Phase.generate, Phase.shrink),
        suppress_health_check=[HealthCheck.too_slow],
    )


def _in_a_game(act):
    def action(user, number):
        if games := user.games():
            act(user, games[number % len(games)], number)

    return action


def _scale(user, number):
    if user.cluster.autoscaler.gone:
        user.scale(number % 4)


ACTIONS = {
    "allocate": lambda user, number: user.allocate("Ready", number),
    "allocate again": lambda user, number: user.allocate("Allocated", number),
    "scale": _scale,
    "edit the template": lambda user, number: user.edit_template(),
    "count": _in_a_game(lambda user, server, number: user.count(server, (1, 2, -1)[number % 3])),
    "join or leave": _in_a_game(lambda user, server, number: user.join_or_leave(server, PLAYERS[number % 3])),
    "label": _in_a_game(lambda user, server, number: user.label(server, PLAYERS[number % 3])),
    **{
        act.__name__: _in_a_game(lambda user, server, number, act=act: act(user, server))
        for act in (
            User.read_players,
            User.ready,
            User.reserve,
            User.shut_down,
            User.crash,
            User.delete_pod,
            User.delete,
        )
    },
}

fleets = st.lists(st.tuples(st.integers(1, 3), st.booleans()), min_size=1, max_size=2)
# An action, a number that chooses its details, and how many steps Agones takes before the next.
actions = st.tuples(st.sampled_from(list(ACTIONS)), st.integers(0, 11), st.sampled_from([0, 1, 3, 10, 30]))
randoms = st.randoms(use_true_random=True)


def play(fleets, script, random, finale=lambda user: None):
    """The lines of a whole test in their true order. `fleets` has each one's size, and whether it is autoscaled."""
    log = []
    users = [User(Cluster(f"fleet{number}", log)) for number in range(len(fleets))]

    def proceed(steps=10_000):
        due = {user.cluster: list(user.cluster.due()) for user in users}
        for _ in range(steps):
            if not (choices := [(cluster, step) for cluster, own in due.items() for step in own]):
                return
            cluster, step = random.choice(choices)
            step()
            due[cluster] = list(cluster.due())  # Fleets share nothing, so the others' steps still stand

    for user, (replicas, autoscaled) in zip(users, fleets, strict=True):
        user.create_fleet(replicas)
        if autoscaled:
            user.create_autoscaler()
    proceed()
    for action, number, steps in script:
        ACTIONS[action](random.choice(users), number)
        proceed(steps)
    proceed()
    finale(users[0])
    log.append({"type": "settled", "waited": PATIENCE})
    for user in users:
        user.clean_up()
    proceed()
    return [*shapes.opening(), *log, {"type": "end"}]


def use_everything(user):
    """A finale that gives each corruption something to spoil."""
    cluster = user.cluster
    for server in user.games("Reserved"):
        user.ready(server)
    if cluster.autoscaler.gone:
        user.scale(len(user.games("Allocated")) + 2)
    cluster.settle()
    user.edit_template()
    cluster.settle()
    server = user.allocate()
    user.allocate("Allocated", -1)
    for act in (user.count, user.join_or_leave, user.read_players, user.label):
        act(server)
    cluster.settle()


def interleaved(lines, random):
    """Each watch, each game's log and each reply lags by itself. Only the order that the manual gives holds."""
    recorded, lagging = [], defaultdict(deque)
    pace = defaultdict(lambda: random.choice([0, 0.02, 0.2, 1]))

    def deliver(wanted):
        while streams := [stream for stream, queue in lagging.items() if queue and wanted(stream, queue)]:
            recorded.append(lagging[stream := random.choice(streams)].popleft())
            if not lagging[stream]:
                del lagging[stream]

    addressee = {}
    for line in lines[len(opening := shapes.opening()) :]:
        if line["type"] == "invoke":
            addressee[line["operation"]] = line["target"].get("uid") or line["operation"]
            deliver(lambda stream, queue, line=line: _needed_before(line, stream, queue))
            recorded.append(line)
        elif line["type"] in ("settled", "end"):
            deliver(lambda stream, queue: True)
            recorded.append(line)
        else:
            source = addressee[line["operation"]] if "operation" in line else line.get("server", {}).get("uid")
            lagging[line["type"].removesuffix("-log-end"), source].append(line)
            deliver(lambda stream, queue: random.random() < pace[stream[0]])
    return opening + recorded


def _needed_before(invoke, stream, queue):
    """A test acts on a server that it has seen start, and waits for one reply before it sends the next command."""
    uid = invoke["target"].get("uid")
    if stream[0] == "gameserver":
        versions = (line["object"] for line in queue)
        return any(each["metadata"]["uid"] == uid and each["status"]["state"] == "Scheduled" for each in versions)
    return stream == ("complete", uid)


def with_gap(lines, watch, random):
    """The watch loses a run of versions, and lists what there is after it. It has caught up by `settled`."""
    settled = next(place for place, line in enumerate(lines) if line["type"] == "settled")
    phase = random.choice([range(settled), range(settled, len(lines))])
    places = [place for place in phase if lines[place]["type"] == watch]
    if not places:
        return lines
    lost = places[(first := random.randrange(len(places))) : first + random.randint(1, 12)]
    before, after = _present(lines[: lost[0]], watch), _present(lines[: lost[-1] + 1], watch)
    return [
        *(line for place, line in enumerate(lines[: lost[-1]]) if place not in lost),
        {"type": "gap", "watch": watch, "reason": "410 Gone"},
        *(line | {"change": "listed"} for line in after.values()),
        *(line | {"change": "vanished"} for uid, line in before.items() if uid not in after),
        {"type": "synced", "watch": watch},
        *lines[lost[-1] + 1 :],
    ]


def in_an_outage(lines):
    """The harness has killed the API server just before each gap."""
    victims = [{"kind": "APIServer"}]
    outage = [
        {"type": "fault", "fault": "1", "name": "restart", "action": "kill", "via": "native", "victims": victims},
        {"type": "fault-landed", "fault": "1", "landed": True, "proof": ""},
        {"type": "fault-healed", "fault": "1", "healed": True, "undone": 0},
    ]
    return [each for line in lines for each in ([*outage, line] if line["type"] == "gap" else [line])]


def _present(lines, watch):
    latest = {line["object"]["metadata"]["uid"]: line for line in lines if line["type"] == watch}
    return {uid: line for uid, line in latest.items() if line["change"] != "deleted"}


def judged(lines):
    events, clock = [], 0
    for line in lines:
        clock += PATIENCE if line["type"] in ("settled", "end") else 0.001
        events.append(_decode(msgspec.json.encode(line | {"time": clock})))
    judgement = judge(events, CHECKS)
    assert not [doubt for doubt in judgement.doubts if "crashed" in doubt]
    return judgement
