"""What 55ba6c4 stored still opens, whole.

The archive has a night of that release on the stand-in, less the cluster's logs, and in `said/` what its own commands
made of it: `agonize nightly --suite=test_ours.py --agones=standin --retries=1 --storm=5s --seed=4`.
"""

import json
import shutil
from pathlib import Path

import pytest
from command_line import invoke

from agonize.history.events import Effect, FaultBegun
from agonize.history.file import read_history
from agonize.measure.figures import as_measurements
from agonize.measure.recovery import RecoveryMeter
from agonize.nightly.state import NightlyFolder
from agonize.program.storm_plan import StormPlan
from agonize.report.baseline import Baseline
from agonize.report.saved import read_run
from agonize.run.folder import RunFolder

OUTCOMES = {
    "flaky": "flaky",
    "passes": "passed",
    "skipped": "skipped",
    "storm": "passed",
    "violation": "failed",
    "wait_runs_out": "failed",
}


@pytest.fixture(autouse=True)
def run(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name("55ba6c4.tar.gz"), tmp_path)
    monkeypatch.chdir(tmp_path)
    return next(Path().glob("nightly/nights/*/test_ours-py"))


def said(name):
    return json.loads(Path(f"said/{name}.json").read_bytes())


def says(*words):
    return json.loads(invoke(*map(str, words), "--json").stdout)


def outcomes(summary):
    return {test.id.partition("::test_")[2]: test.outcome for test in summary.tests}


def test_the_run_folder_is_read_drawn_and_compared_with(run):
    drawn = invoke("report", str(run), "--html=page.html")

    assert (drawn.exit_code, outcomes(read_run(run))) == (0, OUTCOMES)
    assert all(words in Path("page.html").read_text() for words in ("test_wait_runs_out", "legal-transitions", "<svg"))
    [storm] = (each for each in read_run(run).tests if each.id == "test_ours.py::test_storm")
    assert "kill-sidecar.recover" in Baseline.read(run).usual_values(storm)


def test_a_new_run_knows_the_folder_for_its_own(run):
    folder = RunFolder(run)

    with folder.reserved():
        folder.begin()

    assert list(run.iterdir()) == []


def test_the_histories_lose_no_event_and_get_the_same_verdict(run):
    now, then = says("check", run), said("check")

    assert now["events"] == sum(len(each.read_bytes().splitlines()) for each in run.rglob("history.jsonl"))
    assert (now["verdict"], now["doubts"]) == ("invalid", then["doubts"])
    assert [*map(by_its_times, now["violations"])] == [*map(by_its_times, then["violations"])]


def by_its_times(violation):
    """The same events are cited, in whatever words."""
    return violation | {"evidence": [each["time"] for each in violation["evidence"]]}


def test_its_faults_have_their_effects_and_cost_the_same(run):
    [storm] = [test for test in read_run(run).tests if test.faults]
    meter, events = RecoveryMeter(), list(read_history(run / storm.history))
    for event in events:
        meter.observe(event)

    assert [[*each.effects] for each in events if isinstance(each, FaultBegun)] == [[Effect.KILL], [Effect.FREEZE]]
    measured = [each for begun, figures in meter.figures() for each in as_measurements(begun.name, figures)]
    assert [each for each in measured if "recover" in each["name"]] == [
        each for each in storm.measurements if "recover" in each["name"]
    ]


def test_the_plan_opens_and_its_seed_still_draws_it(run):
    plan = StormPlan.read(next(run.rglob("plan.json")))

    assert [step.fault for step in plan.steps] == ["kill-sidecar", "pause-allocator"]
    assert StormPlan.draw(plan.seed, 5) == plan


def test_the_night_opens():
    [night] = NightlyFolder(Path("nightly").absolute()).nights(pytest.fail)

    assert (night.seed, night.finished, outcomes(night.runs[0].summary)) == (4, True, OUTCOMES)


def test_the_triage_database_says_the_same_and_knows_the_run(run):
    assert says("triage", "report", "--db=nightly/triage.db") == said("report")
    assert "Already there" in invoke("triage", "add", str(run), "--db=nightly/triage.db").stdout


@pytest.mark.parametrize("file", ["summary.json", "junit.xml"])
def test_its_failures_get_the_same_signatures(run, file):
    def signatures(parsed):
        return sorted((each["test"], each["signature"]) for each in parsed["attempts"] if each["outcome"] == "failed")

    alone = shutil.copy(run / file, ".")

    assert signatures(says("triage", "parse", alone)) == signatures(said("parse")) != []
