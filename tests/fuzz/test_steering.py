import pytest
from fuzzing import program, subject

from agonize.errors import BadInput
from agonize.fuzz.corpus import Corpus
from agonize.fuzz.draw.chance import Chance
from agonize.fuzz.explorer import Explorer
from agonize.fuzz.steering import Steering
from agonize.program.steps.matches import Sdk, SdkCall
from agonize.program.steps.objects import CreateAutoscaler, CreateFleet, CreateServer, Edit
from agonize.program.steps.timing import Pause


def resize(name, capacity):
    return Sdk([SdkCall("PATCH", f"/v1beta1/lists/{name}", {"capacity": capacity})])


def chain(*kinds):
    return {"type": "Chain", "chain": [{"type": each} for each in kinds]}


SMALLEST, ALIKE = program(CreateServer(), resize("guests", 1)), program(Pause(1), CreateServer(), resize("teams", 3))
OTHER = program(CreateServer(), Sdk([SdkCall("GET", "/v1beta1/lists/guests")]))


def share_allowed(steering, candidate):
    return sum(steering.steered(candidate, Chance(str(seed))) == candidate for seed in range(300)) / 300


def test_a_program_like_a_finding_is_avoided_as_surely_as_it_shows_it():
    steering = Steering()
    assert share_allowed(steering, ALIKE) == 1

    steering.avoid("bug", SMALLEST, crashes=False)
    assert 0.03 < share_allowed(steering, ALIKE) < 0.2
    assert share_allowed(steering, OTHER) == 1

    for _ in range(9):
        steering.learn(ALIKE, [])
    assert 0.8 < share_allowed(steering, ALIKE) < 0.97


def test_a_program_like_a_finding_loses_only_the_steps_with_its_rarest_trait():
    steering, both = Steering(), program(*ALIKE.steps, OTHER.steps[1])
    share_allowed(steering, OTHER)

    steering.avoid("bug", SMALLEST, crashes=False)

    steered = {steering.steered(both, Chance(str(seed))).digest for seed in range(50)}
    assert steered == {both.digest, program(Pause(1), *OTHER.steps).digest}


def test_a_program_that_would_lose_its_server_is_passed_over():
    steering, lingers = Steering(), program(CreateServer({"linger": 1}), OTHER.steps[1])
    share_allowed(steering, OTHER)

    steering.avoid("bug", lingers, crashes=False)

    steered = [steering.steered(lingers, Chance(str(seed))) for seed in range(50)]
    assert 35 < steered.count(None) == 50 - steered.count(lingers)


def test_an_area_keeps_its_share_when_most_of_its_programs_are_passed_over(tmp_path):
    def share(steering):
        explorer, areas = Explorer("1", Corpus(tmp_path), steering), ["fleets", "autoscalers"]
        return sum(explorer.next_program(subject(areas=areas), False).area == "autoscalers" for _ in range(300))

    steering = Steering()
    steering.acquit([CreateAutoscaler({"type": "List"})])
    for kind in ("Buffer", "Chain"):
        steering.avoid(kind, program(CreateAutoscaler({"type": kind})), crashes=True)

    assert share(steering) > 0.6 * share(Steering())


def test_what_crashed_agones_never_runs_again_whether_in_a_creation_or_an_edit():
    steering, fleet = Steering(), CreateFleet(options={"linger": 1})
    steering.acquit([fleet, CreateAutoscaler(chain("Buffer"))])

    steering.avoid("crash", program(fleet, CreateAutoscaler(chain())), crashes=True)

    assert share_allowed(steering, program(CreateFleet(), Edit("autoscaler", {"spec": {"policy": chain()}}))) == 0
    assert share_allowed(steering, program(fleet, CreateAutoscaler(chain("List")))) == 1


def test_a_crash_that_comes_another_way_makes_what_both_ways_share_rare():
    steering = Steering()

    usual, by_chance = program(CreateAutoscaler({"type": "Buffer"}), Pause(1)), Pause(1)
    for _ in range(10):
        share_allowed(steering, usual)

    steering.widen("crash", *(program(CreateAutoscaler(each), by_chance) for each in (chain(), chain("Schedule"))))

    assert 0 < share_allowed(steering, program(CreateAutoscaler(chain("List")))) < 0.1
    assert share_allowed(steering, usual) == 1


def test_a_part_of_a_crash_that_was_not_shrunk_to_its_cause_is_tried_seldom():
    steering, fleet = Steering(), CreateFleet()
    steering.acquit([fleet])

    steering.avoid("crash", program(CreateFleet(options={"linger": 1}), CreateAutoscaler(chain())), crashes=True)

    assert 0.1 < share_allowed(steering, program(fleet, CreateAutoscaler(chain()))) < 0.3
    assert share_allowed(steering, program(fleet)) == 1


def test_a_corpus_keeps_only_what_showed_something_new_and_remembers_that(tmp_path):
    corpus = Corpus(tmp_path)

    corpus.offer(SMALLEST, {"a", "b"})
    corpus.offer(ALIKE, {"a"})
    corpus.offer(SMALLEST, {"c"})
    later = Corpus(tmp_path)
    later.offer(ALIKE, {"a", "c"})
    later.offer(OTHER, {"b", "d"})

    assert {each.digest: each.showed for each in Corpus(tmp_path).programs} == {
        SMALLEST.digest: ["a", "b", "c"],
        OTHER.digest: ["d"],
    }
    assert (corpus.added, later.added) == (1, 1)


def test_a_damaged_corpus_is_named(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    (tmp_path / "cut.json").write_bytes(SMALLEST.encoded()[:-9])

    with pytest.raises(BadInput, match=r"cut\.json: .* Mend or delete it"):
        Corpus(tmp_path)
    with pytest.raises(BadInput, match="Cannot keep a corpus in"):
        Corpus(tmp_path / "notes.txt")


def test_the_corpus_is_mutated_and_what_steering_forbids_is_not_drawn(tmp_path):
    corpus, steering, mark = Corpus(tmp_path), Steering(), Pause(0.123)
    corpus.offer(program(CreateServer(), *[mark] * 9), {"new"})
    steering.avoid("crash", program(CreateFleet(wait=False)), crashes=True)
    explorer = Explorer("1", corpus, steering)

    programs = [explorer.next_program(subject(), disruptive=False) for _ in range(150)]

    assert 25 < sum(mark in each.steps for each in programs) < 75
    assert all(step.wait for each in programs for step in each.steps if isinstance(step, CreateFleet))
