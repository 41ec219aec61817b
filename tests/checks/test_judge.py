import pytest
from history_builder import CUT, SETTLED, deleted, history, pod, server, wait

from agonize.checks.base import Check, Tally, worst
from agonize.checks.eventual import EventualCheck, Standing
from agonize.checks.evidence import Evidence
from agonize.checks.judge import Judge, judge
from agonize.history.concealed import CONCEALED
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
    line = "GameServer demo/a is Unhealthy (version 2): address 10.0.0.1; ports [game:7001]"
    assert violation.evidence == [Evidence(0.2, line)]


class CitesLate(NothingUnhealthy):
    """It keeps the version that allocated `a`, and cites it only at the end."""

    def observe(self, event):
        if event.object.status.state == "Allocated" and event.object.metadata.name == "a":
            self.cited = event

    def finish(self):
        self.violated("demo/a", "It was allocated.", self.cited)


CROWD = [server("Ready", str(number)) for number in range(300)]


@pytest.mark.parametrize(
    ("others", "later", "ending"),
    [
        ([], [server("Shutdown"), deleted(server("Shutdown"))], "state Ready -> Allocated"),
        (CROWD, [], "state Ready -> Allocated"),
        (
            CROWD,
            [wait(100), server("Allocated", op="1"), wait(100), server("Shutdown")],
            "address 10.0.0.1; ports [game:7001]",
        ),
    ],
    ids=["gone since", "among many", "no longer known"],
)
def test_a_version_that_is_cited_late_says_what_it_changed_or_else_what_it_holds(others, later, ending):
    [violation] = judge(history(*others, server("Ready"), server("Allocated"), *later), [CitesLate]).violations

    assert violation.evidence[0].text.endswith(f"): {ending}")


def test_a_tally_gives_away_no_secret():
    class Careless(NothingUnhealthy):
        def observe(self, event):
            self.not_judged("it has Harbour-Lantern-0123456789")

    CONCEALED.add_secrets([b"Harbour-Lantern-0123456789"])

    [tally] = judge(history(server("Ready")), [Careless]).tallies.values()

    assert (tally.judged, list(tally.skipped.values()), "Harbour" in str(tally)) == (0, [1], False)


def test_a_check_that_said_nothing_has_no_tally():
    assert judge(history(), [NothingUnhealthy]).tallies == {}
    assert judge(history(server("Ready")), [NothingUnhealthy]).tallies == {"nothing-unhealthy": Tally(1)}


class Starts(EventualCheck):
    name, promise = "starts", "A server starts."

    def standings(self):
        for each in self.view.servers.values():
            lapse = f"{each.object.ref} is Starting" * (each.object.status.state == "Starting")
            yield Standing(each, lapse, (each,), (GameServerSeen,))


@pytest.mark.parametrize("last_look", [30, 34, 35, 36])
@pytest.mark.parametrize("asked", [34, 35.5, 36.5, 38, 50])
def test_what_is_overdue_is_a_violation_even_if_it_comes_right_at_once(last_look, asked):
    asked = max(asked, last_look + 0.2)
    so_far = (server("Starting"), wait(last_look), pod("Pending"))
    running = Judge([Starts])
    for event in history(*so_far, CUT):
        running.observe(event)

    overdue = running.overdue(asked)

    ended = judge(history(*so_far, wait(asked - last_look - 0.3), server("Ready"), SETTLED), [Starts])
    assert overdue == [("demo/a", "starts: demo/a is Starting")] * len(ended.violations)
    assert bool(running.worth_awaiting(asked)) != bool(overdue)


@pytest.mark.parametrize("since_last_look", [0, 1.85, 5])
@pytest.mark.parametrize(("backlog", "verdict"), [([server("Ready")], "valid"), ([], "invalid")])
def test_a_watch_that_was_cut_off_is_given_time_to_show_what_it_missed(since_last_look, backlog, verdict):
    unseen = server("Starting"), wait(40), pod("Running"), wait(since_last_look)
    reconnected = {"type": "reconnected", "watch": "gameserver"}

    assert judge(history(*unseen, reconnected, *backlog, wait(5), SETTLED), [Starts]).verdict == verdict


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
