"""The list of planted bugs agrees with the stand-in's code, the checks, the scenarios and the manual."""

import json
import re
import sys
from pathlib import Path

import mutants
import pytest
from mutants import PLANTED_BUGS, PREVENTED
from rig import run

from agonize.checks.catalog import CHECKS

ROOT = Path(__file__).parents[2]


def test_every_check_has_a_planted_bug_or_a_reason_for_none():
    planted = {bug["check"] for bug in PLANTED_BUGS.values() if "budget" not in bug}

    assert planted.isdisjoint(PREVENTED)
    assert planted | PREVENTED.keys() == {check.name for check in CHECKS}


def test_the_code_plants_just_the_listed_bugs():
    code = "".join(file.read_text() for file in (ROOT / "src/agonize/standin").glob("*.py"))

    assert set(re.findall(r'planted\("(.+?)"\)', code)) == PLANTED_BUGS.keys()


def test_planted_bugs_name_ordinary_scenarios():
    files = sorted({each.partition("::")[0] for bug in PLANTED_BUGS.values() for each in bug["scenarios"]})
    options = ["--collect-only", "-q", "--assert=plain", "-pno:hypothesispytest", "-m", "not known_fault"]
    listed = run(sys.executable, "-m", "pytest", *files, *options, cwd=ROOT)

    assert all(file.startswith(("e2e/", "stress/")) for file in files)
    assert all(bug["scenarios"] for bug in PLANTED_BUGS.values())
    assert {each for bug in PLANTED_BUGS.values() for each in bug["scenarios"]} <= set(listed.stdout.splitlines())


def test_a_survivor_is_named_and_returned(capsys):
    survivors = mutants.report(["stale-reads", "keeps-finalizer"], {"keeps-finalizer": "SURVIVED"}.get)

    caught, survived = (line.split() for line in capsys.readouterr().out.splitlines()[1:3])
    assert survivors == ["keeps-finalizer"]
    assert (caught[:2], survived[::3]) == (["stale-reads", "sdk-reads-own-writes"], ["keeps-finalizer", "SURVIVED"])


@pytest.mark.parametrize(
    ("checks", "miss", "runs"),
    [
        (["single-allocation", "single-allocation"], "", 1),
        (["address-fixed", "single-allocation"], "", 2),
        (["address-fixed", "address-fixed"], "SURVIVED single-allocation, with violations of address-fixed", 2),
        ([None, "single-allocation"], "DID NOT RUN", 1),
    ],
    ids=["first", "second", "another check", "no run"],
)
def test_hunt_stops_at_the_first_catch_by_the_bugs_own_check(tmp_path, monkeypatch, checks, miss, runs):
    answers = list(checks)

    def failing_run(*arguments):
        if check := answers.pop(0):
            out = Path(arguments[-1].removeprefix("--out="))
            out.mkdir()
            summary = {"violations": [], "tests": [{"violations": [{"check": check}]}]}
            (out / "summary.json").write_text(json.dumps(summary))
        return 1, ""

    monkeypatch.setattr(mutants, "agonize", failing_run)

    found = mutants.hunt("no-compare-and-swap", "unused", tmp_path) or ""
    assert (found.partition(":")[0], len(checks) - len(answers)) == (miss, runs)


def test_unknown_fault_is_refused_before_a_cluster_starts(capsys):
    assert mutants.main(["stale-raeds"]) == 2
    assert "no planted bug 'stale-raeds'" in capsys.readouterr().err


def test_no_bug_is_hunted_if_the_healthy_standin_fails_the_suite(monkeypatch, tmp_path, capsys):
    commands = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(mutants, "agonize", lambda *words: commands.append(words[0]) or (int(words[0] == "run"), ""))

    assert (mutants.main([]), commands) == (1, ["up", "run", "down"])
    assert "does not pass the e2e suite" in capsys.readouterr().err
