import ast
import json
import re
from collections import Counter
from pathlib import Path
from random import Random
from statistics import median
from typing import get_args

import pytest
from fuzzing import program, subject

from agonize.checks.known_faults import KNOWN_FAULTS
from agonize.faults.base import FAULT_KINDS
from agonize.fuzz import draw
from agonize.fuzz.draw.chance import Chance
from agonize.fuzz.draw.draft import Draft
from agonize.fuzz.draw.programs import drawn, ground_of, is_drawn_for, mutated
from agonize.fuzz.draw.schema import Schema
from agonize.fuzz.needs import needs_of
from agonize.program.file import AnyStep
from agonize.program.listing import lines_of
from agonize.program.player import rehearsed
from agonize.program.steps.faults import Inject
from agonize.program.steps.objects import CreateFleet


def many(count=400, disruptive=False, **changes):
    return [drawn(subject(**changes), str(seed), disruptive) for seed in range(count)]


def text_of(programs):
    return "".join(each.encoded().decode() for each in programs)


def faults_in(programs):
    return {step.fault for each in programs for step in each.steps if isinstance(step, Inject)}


@pytest.fixture(scope="module")
def programs():
    return many(1200)


def test_a_seed_gives_one_program(programs):
    assert programs[:20] == many(20)
    assert len({each.digest for each in programs}) > 0.99 * len(programs)


def test_every_kind_of_step_and_every_ground_is_drawn_and_no_program_has_most_kinds(programs):
    kinds = [{type(step) for step in each.steps} for each in programs]

    assert set().union(*kinds) == set(get_args(AnyStep))
    assert sum(map(len, kinds)) / len(kinds) < len(get_args(AnyStep)) / 2
    assert {ground_of(each) for each in programs} == {"real", "development", "simulated"}


@pytest.mark.parametrize(
    "words",
    [
        *(f'"type": "{each}"' for each in ("Buffer", "Counter", "List", "Webhook", "Wasm", "Schedule", "Chain")),
        *('"route": "grpc"', '"route": "rest"', '"priorities"', '"preferred"', '"addValues"', '"Decrement"'),
        *(f'"/{each}"' for each in ("ready", "allocate", "reserve", "shutdown", "gameserver", "alpha/player/connect")),
        *("/metadata/annotation", ":removeValue", '"countDiff"', '"at_once"', '"when"', '"after"', '"ready_after"'),
    ],
)
def test_all_that_users_and_games_do_is_drawn(programs, words):
    assert words in text_of(programs)


@pytest.mark.parametrize("words", ['"weather": "snow"', '"capacity": 77', '"periodSeconds": 99', '"replicas": -1'])
def test_the_schema_gives_new_fields_its_bounds_and_what_lies_just_past_them(programs, words):
    assert words in text_of(programs)


def test_no_size_is_large_and_no_address_is_made_up(programs):
    text = text_of(programs)

    assert max(map(int, re.findall(r'"(?:replicas|m..Replicas|m..Capacity)": (\d+)', text))) <= 10
    assert not re.search(r'"(url|service)"', text)
    assert set(re.findall(r'"development": "(\d+)\.', text)) == {"127"}


def test_faults_beyond_the_namespace_are_drawn_only_for_trials_that_run_alone(programs):
    alone = many(disruptive=True)

    assert faults_in(programs) == {name for name, kind in FAULT_KINDS.items() if not kind.aim.disruptive}
    assert faults_in(alone) == FAULT_KINDS.keys() - faults_in(programs)
    assert not any(needs_of(each).disruptive for each in programs)
    assert faults_in(many(faults=[])) == set()


def test_the_kind_of_fault_that_has_landed_least_is_drawn_most():
    landed = Counter(FAULT_KINDS.keys() - {"pause-game"})

    kinds = Counter(
        kind for each in many(areas=["gameservers"], count=100, landed=landed) for kind in faults_in([each])
    )

    (first, most), (_, fewer) = kinds.most_common(2)
    assert first == "pause-game"
    assert most > 2 * fewer


def test_a_program_for_the_sdk_makes_much_of_its_pod_and_spares_its_game_until_late():
    programs = [each for each in many(200) if each.area == "sdk"]

    early = [program(*each.steps[:-120]) for each in programs if len(each.steps) > 120]

    assert median(sum(step.kind == "sdk" for step in each.every_step()) for each in programs) > 100
    assert max(sum(step.kind == "game" for step in each.steps) for each in early) == 2
    assert {"partition-sidecar", "quota"} < faults_in(early)
    assert not [name for name in faults_in(early) if "game" in name]


def test_the_replies_to_a_loop_fit_in_a_datagram(programs):
    loops = [step for each in programs for step in each.steps if step.kind == "sdk" and step.times > 1]

    assert 0 < max(each.times for each in loops if each.calls[0].path == "/gameserver") * 2000 < 65_507


def test_an_area_gets_only_its_own_steps_and_those_that_serve_it():
    kinds = {step.kind for each in many(areas=["sdk"], faults=[]) for step in each.every_step()}

    assert kinds == {"server", "edit", "sdk", "game", "allocate", "pause", "wait"}


def test_what_the_gates_or_the_crds_lack_is_not_drawn():
    bare = dict.fromkeys(("server", "fleet", "autoscaler"), Schema({}))

    text = text_of(many(gates={}, routes=["kubernetes"], can_simulate=False, **bare))

    assert '"Buffer"' in text
    assert not re.search("Chain|Wasm|counters|/alpha/|route|simulated|weather", text)


def test_most_requests_come_while_a_server_is_left_and_few_steps_end_an_object():
    requests = served = endings = steps = 0
    for each in many(areas=["allocation", "fleets"], faults=[]):
        draft = Draft(subject(), Chance(""), "development")
        for step in each.steps:
            requests += step.kind == "allocate"
            served += step.kind == "allocate" and draft.allocations < draft.servers_made
            endings, steps = endings + (step.kind == "delete"), steps + 1
            draft.add(step)

    assert 0.5 < served / requests < 1
    assert 0 < endings / steps < 0.08


def test_any_subsequence_is_still_python(programs):
    for number, whole in enumerate(programs[:150]):
        steps = [each for each in whole.steps if Random(f"{number} {each}").random() < 0.6]
        body = "\n".join(lines_of(rehearsed(steps, whole.simulated).played, 15))

        [function] = ast.parse(f"def test():\n{body}\n    pass").body

        names = [each for each in ast.walk(function) if isinstance(each, ast.Name) and each.id.islower()]
        bound = {each.id for each in names if isinstance(each.ctx, ast.Store)}
        assert {each.id for each in names} <= bound | {"agones", "chaos", "enters", "new_set"}


def test_a_mutant_differs_from_its_parent_and_keeps_much_of_it(programs):
    pairs = [
        (parent, mutated(subject(), str(seed), parent, programs[seed + 1]))
        for seed, parent in enumerate(programs[:100])
    ]

    assert sum(parent.steps != child.steps for parent, child in pairs) > 90
    assert sum(sum(each in parent.steps for each in child.steps) > len(child.steps) / 2 for parent, child in pairs) > 70


def test_every_program_and_mutant_begins_with_the_studios_fleet(programs):
    own = CreateFleet(2, {"counters": {"tables": {"capacity": 4}}}, {"scheduling": "Distributed"})
    studio = subject(opening=[own])

    fresh = many(100, opening=[own])
    mutants = [mutated(studio, str(seed), each, fresh[0]) for seed, each in enumerate(fresh)]

    assert all(is_drawn_for(each, studio) and each.steps[0].spec == own.spec for each in fresh + mutants)
    assert "/v1beta1/counters/tables" in text_of(fresh)
    assert not any(is_drawn_for(each, studio) for each in programs)
    assert json.loads(fresh[0].encoded())["steps"][0]["do"] == "fleet"


def test_drawing_knows_of_no_fault_of_agones():
    source = "".join(each.read_text() for each in Path(draw.__file__).parent.glob("*.py"))

    assert not [name for name in (*KNOWN_FAULTS, "known_fault", "agonize.checks") if name in source]
