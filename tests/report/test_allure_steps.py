from fault_steps import begun, healed, landed, node
from history_builder import allocate, complete, granted, history
from saved_runs import scaled_under_load

from agonize.report.allure import steps_of


def test_operations_and_faults_are_steps_that_last_as_they_did():
    steps = steps_of(
        history(
            *(allocate("1"), begun("kill", node()), granted("1"), landed(), healed()),
            *(allocate("2"), complete("2", "unknown"), allocate("3"), complete("3", "failed"), allocate("4")),
            *(begun("pause", node(), fault="f2"), landed(fault="f2", well=False), healed(fault="f2")),
        )
    )

    assert [step.status for step in steps] == ["passed", "passed", "broken", "skipped", "broken", "broken"]
    assert [(round(step.start, 1), round(step.stop, 1)) for step in steps[:2]] == [(0.1, 0.3), (0.2, 0.5)]
    assert [part.name for part in steps[1].parts] == ["Fault f1 landed: it ended", "Fault f1 is healed"]


def test_a_load_is_one_step_and_so_are_the_operations_past_the_limit():
    steps = steps_of(history(*scaled_under_load(requests=30), *(allocate(str(number)) for number in range(205))))

    assert (len(steps), steps[1].name, steps[-1].name) == (
        203,
        "load-1: 30 requests",
        "Further operations: 5 operations",
    )
