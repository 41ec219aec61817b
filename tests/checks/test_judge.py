import pytest
from history_builder import history, pod, server

from agonize.checks.base import Check, worst
from agonize.checks.evidence import Evidence
from agonize.checks.judge import Judge, judge
from agonize.history.events import GameServerSeen


class NothingUnhealthy(Check):
    name = "nothing-unhealthy"
    promise = "No server is Unhealthy."
    observes = (GameServerSeen,)

    def observe(self, event):
        self.judged()
        if event.object.status.state == "Unhealthy":
            self.violated(event.object.ref, "It is Unhealthy.", event)


def crashing_in(method):
    class Crashing(NothingUnhealthy):
        name = "crashing"

        def finish(self):
            self.violated("demo/a", "A conclusion drawn from broken state.")

    setattr(Crashing, method, lambda *_: 1 / 0)
    return Crashing


@pytest.mark.parametrize(
    ("verdicts", "expected"),
    [
        ([], "not-checked"),
        (["not-checked", "valid"], "valid"),
        (["unknown", "valid"], "unknown"),
        (["unknown", "invalid", "valid"], "invalid"),
    ],
)
def test_the_worst_verdict_wins(verdicts, expected):
    assert worst(verdicts) == expected


def test_a_violation_names_its_check_promise_and_evidence():
    events = history(pod("Running"), server("Unhealthy"))

    judgement = judge(events, [NothingUnhealthy])

    [violation] = judgement.violations
    assert (judgement.verdict, judgement.events, judgement.doubts) == ("invalid", len(events), [])
    assert (violation.check, violation.promise) == ("nothing-unhealthy", "No server is Unhealthy.")
    assert violation.evidence == [Evidence(0.2, "GameServer demo/a is Unhealthy (version 2)")]


@pytest.mark.parametrize("method", ["observe", "awaited", "finish"])
def test_a_check_that_crashes_is_unknown_and_the_others_go_on(method):
    running = Judge([crashing_in(method), NothingUnhealthy])

    for event in history(server("Ready"), server("Allocated")):
        running.observe(event)
        assert running.awaited() == []
    judgement = running.finish()

    assert judgement.checks == {"crashing": "unknown", "nothing-unhealthy": "valid"}
    assert judgement.doubts == ["crashing: the check crashed: ZeroDivisionError('division by zero')"]


def test_a_check_keeps_its_own_attribute_named_coverage():
    class Counting(Check):
        name, promise = "counting", "Events come."

        def __init__(self):
            self.coverage = 0

        def observe(self, event):
            self.coverage += 1
            self.judged()

    assert judge(history(), [Counting]).verdict == "valid"
