import hashlib
import json
import math
from collections import Counter

import msgspec
import pytest

from agonize.errors import BadInput
from agonize.program.file import SIZE_LIMIT
from agonize.program.storm_plan import MAX_SECONDS, StormPlan, StormStep, storm_kinds

KINDS = storm_kinds()
HEAVY = {kind for kind in KINDS if kind.endswith(("-node", "-api-server"))}
PINNED = """\
{
  "format": 1,
  "seed": "7",
  "steps": [
    {"fault": "pause-allocator", "pause": 3.6, "hold": 7.7, "pick": 0.298},
    {"fault": "delete-allocator", "pause": 2.4, "hold": 0.0, "pick": 0.471},
    {"fault": "quota", "pause": 1.2, "hold": 5.8, "pick": 0.26},
    {"fault": "partition-controller", "pause": 2.9, "hold": 5.6, "pick": 0.321},
    {"fault": "partition-extensions", "pause": 3.4, "hold": 5.4, "pick": 0.279},
    {"fault": "partition-extensions", "pause": 2.8, "hold": 3.3, "pick": 0.673}
  ]
}
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "storm.json"


def test_a_seed_always_gives_this_plan(path):
    """Seeds are quoted in bug reports, so a change to the draw breaks them."""
    StormPlan.draw("7", 40).write(path)
    assert path.read_text() == PINNED


@pytest.mark.parametrize(
    ("seed", "seconds", "digest"),
    [("7 test_storm", 45, "3b9930be38937ecf"), ("1", 600, "c4dfedd915355a2e"), ("ünë", 3600, "dde369fd987334f4")],
)
def test_longer_plans_are_the_same_as_in_the_first_release(seed, seconds, digest):
    assert hashlib.sha256(msgspec.json.encode(StormPlan.draw(seed, seconds))).hexdigest().startswith(digest)


def test_another_seed_gives_another_plan():
    assert StormPlan.draw("7", 60).steps != StormPlan.draw("8", 60).steps


@pytest.mark.parametrize("seconds", [0, 1, 20, 300])
def test_a_plan_lasts_about_as_long_as_asked(seconds):
    for seed in range(100):
        assert seconds - 1e-6 <= StormPlan.draw(str(seed), seconds).seconds <= seconds + 12


def test_node_and_api_server_faults_count_as_longer():
    steps = [StormStep("pause-node", 1, 2, 0), StormStep("restart-api-server", 3, 0, 0), StormStep("quota", 4, 5, 0)]
    assert StormPlan(seed="", steps=steps).seconds == 15 + 2 * 15


def test_the_longest_plan_keeps_to_the_ranges_and_reads_back(path):
    plan = StormPlan.draw('a "long" ünë', MAX_SECONDS)
    for step in plan.steps:
        assert 1 <= step.pause <= 4
        assert 0 <= step.pick < 1
        assert step.hold == 0 if step.fault.startswith(("kill", "delete", "force", "restart")) else 2 <= step.hold <= 8
    counts = Counter(step.fault for step in plan.steps)
    assert set(counts) == set(KINDS)
    assert 2 * max(counts[kind] for kind in HEAVY) < min(counts[kind] for kind in set(KINDS) - HEAVY)
    plan.write(path)
    assert StormPlan.read(path) == plan


@pytest.mark.parametrize("seconds", [-1, math.inf, math.nan])
def test_a_storm_that_cannot_be_drawn(seconds):
    with pytest.raises(BadInput, match="A storm cannot last"):
        StormPlan.draw("1", seconds)


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("\ufeff" + PINNED, id="byte order mark"),
        pytest.param(PINNED.replace("\n", "\r\n"), id="CRLF"),
        pytest.param(json.dumps(json.loads(PINNED), indent="\t", sort_keys=True), id="tabs and sorted keys"),
        pytest.param("".join(PINNED.split()), id="no whitespace"),
        pytest.param(PINNED.replace('"hold": 0.0', '"hold": 0'), id="whole numbers"),
        pytest.param(PINNED.replace('"format": 1,', ""), id="no format"),
    ],
)
def test_saved_another_way_it_is_the_same_plan(path, text):
    path.write_bytes(text.encode())
    assert StormPlan.read(path) == StormPlan.draw("7", 40)


def edited(step=None, **fields):
    steps = [{"fault": "quota", "pause": 600, "hold": 600, "pick": 0} | each for each in ({}, step or {})]
    return json.dumps({"seed": "1", "steps": steps} | fields).encode()


REFUSED = {
    "misspelt fault": (edited({"fault": "Kill_Sidecar"}), "(did you mean kill-sidecar?) - at `$.steps[1]`"),
    "unheard-of fault": (edited({"fault": "x" * 10_000}), "docs/reference/programs.md lists them"),
    "half a character": (edited({"\ud800": 1}), "is not valid"),
    "unknown field of a step": (edited({"hlod": 1}), "unknown field `hlod`"),
    "unknown field": (edited(speed=2), "unknown field `speed`"),
    "missing field": (edited(steps=[{"fault": "quota"}]), "missing required field `pause`"),
    "negative": (edited({"pause": -1}), ">= 0.0 - at `$.steps[1].pause`"),
    "too long": (edited({"hold": 600.1}), "<= 600.0 - at `$.steps[1].hold`"),
    "more than a float": (edited({"hold": 10**400}), "$.steps[1].hold"),
    "not a number": (edited({"pause": math.nan}), "NaN is not a finite number"),
    "a number in quotes": (edited({"pause": "2"}), "got `str`"),
    "pick of one": (edited({"pick": 1}), "< 1.0 - at `$.steps[1].pick`"),
    "a held kill": (edited({"fault": "kill-game"}), "its hold must be 0"),
    "no steps": (edited(steps=[]), "it has no steps"),
    "newer": (edited({"target": "a"}, format=2), "has format 2"),
    "a list": (b"[]", "Expected `object`"),
    "empty": (b"", "Expecting value: line 1"),
    "a missing comma": (PINNED.replace("},", "}", 1).encode(), "line 6"),
    "deeply nested": (b"[" * 200_000, "Give --storm-plan a plan in JSON"),
    "UTF-16": (PINNED.encode("utf-16"), "is not UTF-8"),
}


def refusal(path):
    with pytest.raises(BadInput) as raised:
        StormPlan.read(path)
    assert str(path) in str(raised.value)
    assert len(str(raised.value)) < 1000
    return str(raised.value)


@pytest.mark.parametrize(("content", "says"), REFUSED.values(), ids=REFUSED)
def test_a_bad_plan_is_refused_with_the_cause(path, content, says):
    path.write_bytes(content)
    assert says in refusal(path)


def test_the_limits_themselves_are_allowed(path):
    path.write_bytes(edited().ljust(SIZE_LIMIT))
    assert StormPlan.read(path).seconds == 2400


def test_what_is_no_small_file_is_refused(path):
    assert "No such file" in refusal(path)
    assert "Is a directory" in refusal(path.parent)
    path.write_bytes(edited().ljust(SIZE_LIMIT + 1))
    assert "over the limit of 16 MiB" in refusal(path)
