import pytest
from fault_steps import begun, sidecar
from history_builder import history, server

from agonize import Check, events
from agonize.checks.judge import judge
from agonize.errors import BadInput
from agonize.run.runner import all_checks


class Forgetful(Check):
    name, promise = "forgetful", "Nothing happens."

    def __init__(self):
        self.seen = 0

    def observe(self, event):
        self.seen += 1

    def finish(self):
        self.violated("demo/a", f"{self.seen} events")


def test_a_check_works_without_calling_super():
    assert judge(history(server("Ready")), [Forgetful]).verdict == "invalid"


@pytest.mark.parametrize(
    ("check", "flaw"),
    [
        (Forgetful(), "Give the class itself"),
        (type("Mine", (Check,), {"name": "mine"}), "Mine needs a `promise`"),
        (type("Mine", (Forgetful,), {"observes": [dict]}), "Mine needs a tuple"),
        (type("Mine", (Forgetful,), {"__init__": lambda self, limit: None}), "Mine cannot be made .*limit"),
    ],
)
def test_one_that_cannot_work_is_named_as_bad_input(check, flaw):
    with pytest.raises(BadInput, match=flaw):
        all_checks([check])


def test_a_users_check_need_not_name_the_effects_that_it_asks_about():
    class Asking(Check):
        name, promise = "asking", "No sidecar is hit."

        def observe(self, event):
            if isinstance(event, events.GameServerSeen):
                for fault in self.faults.during(event.time, event.time):
                    if fault.hits_server(event.object, "sidecar"):
                        self.violated(event.object.ref, "It was hit.", event)

    assert judge(history(begun("kill", sidecar()), server("Ready")), [Asking]).verdict == "invalid"
    assert judge(history(begun("kill", sidecar("b")), server("Ready")), [Asking]).violations == []
