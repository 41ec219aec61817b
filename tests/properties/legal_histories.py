"""Strategies for what a faultless Agones does under a random test, and for the ways in which that is recorded."""

import os
from random import Random

import msgspec
from actions import ACTIONS, create_fleet
from agones_model.cluster import Cluster
from agones_model.recording import recorded
from agones_model.user import User
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st

from agonize.checks.catalog import CHECKS
from agonize.checks.judge import judge
from agonize.history.events import AnyEvent

# For a longer search after a change to a check: PROPERTY_EFFORT=50 tries fifty times as many examples.
EFFORT = int(os.environ.get("PROPERTY_EFFORT", "1"))
# How far Agones's caches and the recorder's watches can be behind, in seconds.
CACHE_LAGS, WATCH_LAGS = (0.01, 0.3, 2), (0.05, 1, 10)

_decode = msgspec.json.Decoder(AnyEvent).decode


def examples(count):
    return settings(
        max_examples=count * EFFORT,
        derandomize=True,
        database=None,
        deadline=None,
        phases=(Phase.generate, Phase.shrink),
        suppress_health_check=[HealthCheck.too_slow],
    )


# An action, and how many seconds Agones has before the next. The longest is a quiet stretch.
steps = st.tuples(st.sampled_from(list(ACTIONS)), st.sampled_from([0, 0, 0, 0.2, 0.2, 1, 1, 5, 5, 45]))
seeds = st.integers(0, 2**32)


def play(script, seed):
    """The log of a whole test, with true times. The seed chooses the Fleets, the lags and each action's details."""
    random = Random(seed)
    user = User(Cluster(random, random.choice(CACHE_LAGS)))
    fleets = [create_fleet(user, random) for _ in range(random.randint(1, 2))]
    user.settle()
    for action, pause in script:
        ACTIONS[action](user, random.choice(fleets), random)
        user.wait(pause)
    user.finish()
    return user.store.log


def history_of(script, seed):
    random = Random(f"recording {seed}")
    return recorded(play(script, seed), random, random.choice(WATCH_LAGS))


def with_gap(lines, watch, random):
    """The watch loses a run of versions, and lists what there is after it. It has caught up by `settled`."""
    settled = next(place for place, line in enumerate(lines) if line["type"] == "settled")
    phase = random.choice([range(settled), range(settled), range(settled, len(lines))])
    places = [place for place in phase if lines[place]["type"] == watch]
    if not places:
        return lines
    lost = places[(first := random.randrange(len(places))) : first + random.randint(1, 12)]
    # The recorder would find the gap at the latest as it catches up for a reading of the metrics.
    reading = next((place for place in range(lost[0], len(lines)) if lines[place]["type"] == "metrics"), len(lines))
    lost = [place for place in lost if place < reading and lines[place]["time"] < lines[lost[0]]["time"] + 10]
    before, after = _present(lines[: lost[0]], watch), _present(lines[: lost[-1] + 1], watch)
    relisting = [
        {"type": "gap", "watch": watch, "reason": "410 Gone"},
        *(line | {"change": "listed"} for line in after.values()),
        *(line | {"change": "vanished"} for uid, line in before.items() if uid not in after),
        {"type": "synced", "watch": watch},
    ]
    return [
        *(line for place, line in enumerate(lines[: lost[-1]]) if place not in lost),
        *(line | {"time": lines[lost[-1]]["time"]} for line in relisting),
        *lines[lost[-1] + 1 :],
    ]


def outage(time):
    """The harness kills the API server, which is back at once."""
    victims = [{"kind": "APIServer"}]
    lines = [
        {"type": "fault", "name": "restart", "action": "kill", "via": "native", "victims": victims},
        {"type": "fault-landed", "landed": True, "proof": ""},
        {"type": "fault-healed", "healed": True, "undone": time},
    ]
    return [line | {"fault": "1", "time": time} for line in lines]


def in_an_outage(lines):
    """There is one just before each gap."""
    return [each for line in lines for each in ([*outage(line["time"]), line] if line["type"] == "gap" else [line])]


def _present(lines, watch):
    latest = {line["object"]["metadata"]["uid"]: line for line in lines if line["type"] == watch}
    return {uid: line for uid, line in latest.items() if line["change"] != "deleted"}


def judged(lines):
    judgement = judge((_decode(msgspec.json.encode(line)) for line in lines), CHECKS)
    assert not [doubt for doubt in judgement.doubts if "crashed" in doubt]
    return judgement


def complaints(judgement):
    return [f"{each.check}: {each.message}" for each in judgement.violations] + judgement.doubts
