"""Only a promise of Agones's own reads as Agones's fault."""

from unittest.mock import Mock

from history_builder import history, server

from agonize.checks.base import Check
from agonize.checks.judge import judge
from agonize.checks.servers.catalog import CHECKS
from agonize.history.events import GameServerSeen
from agonize.measure.figures import as_measurements
from agonize.report.summary import Result, broke_a_promise
from agonize.report.verdict import whose
from agonize.run.causes import cause_of
from agonize.run.conclusion import FaultTrial, _cause
from agonize.run.timing import judge_damage
from agonize.scenario.workspace import GameFailed


class NeverReady(Check):
    name, promise, observes = "never-ready", "No server is Ready.", (GameServerSeen,)

    def observe(self, event):
        self.violated(event.object.ref, "It is.", event)


class Clumsy(NeverReady):
    def observe(self, event):
        raise KeyError("oops")


def blamed(checks, *steps):
    return FaultTrial(None, False, judge(history(*steps), checks).violations, None).blame


def test_a_users_check_is_not_agones_and_is_neither_retried_nor_quarantined():
    cause = blamed([NeverReady], server("Ready"))
    result = Result(id="test", outcome="failed", cause=cause, quarantine="flaky")

    assert (cause.kind, whose(cause)) == ("test", "your own check failed (never-ready)")
    assert (broke_a_promise(result), result.excused) == (True, False)


def test_a_promise_of_agones_comes_first():
    cause = blamed([NeverReady, *CHECKS], server("Shutdown"), server("Ready", by="controller"))

    assert whose(cause) == "Agones broke a guarantee (legal-transitions)"


def test_a_check_that_raises_is_not_the_environment():
    doubts = judge(history(server("Ready")), [Clumsy]).doubts

    assert whose(_cause(None, [], doubts, [])) == "a check crashed"


def test_lost_matches_break_their_limit_though_the_rehearsal_could_not_tell_all():
    result = Result(id="test", measurements=as_measurements("load", {"lost": 2, "refused": 9}))

    judge_damage(result, ["lost <= 0", "refused <= 0"], Mock(settings=Mock(budget=())))

    assert result.timing == ["load.lost is 2 matches, which breaks the budget lost <= 0"]


def test_a_game_that_crashes_is_its_own_fault():
    assert whose(cause_of(GameFailed("No server is Ready."))) == "the game's own fault"
