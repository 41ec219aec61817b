"""Every example of the manual, run on the stand-in."""

import pytest
from examples import write_examples
from rig import python, run, standin_agonize, summary_of

pytestmark = [pytest.mark.cluster, pytest.mark.usefixtures("cluster")]


def test_the_tutorials_commands_pass_and_its_check_can_fail(installed, tutorial_commands, tmp_path):
    write_examples(tmp_path)
    folder, runs = tmp_path / "tutorial", tutorial_commands[2:-1]

    statuses = [run(installed, *words, cwd=folder).returncode for words in runs]

    assert statuses == [int("test_unlabelled.py" in words) for words in runs]
    assert summary_of(folder / "first")["tests"][0]["id"].startswith("e2e/test_fleets.py::")
    assert summary_of(folder / "mine")["tests"][0]["checks"]["allocated-has-mode"] == "valid"
    assert summary_of(folder / "caught")["tests"][0]["violations"][0]["check"] == "allocated-has-mode"


def test_the_other_scenarios_pass(tmp_path):
    files = [each for each in write_examples(tmp_path) if each.match("test_*.py") and each.parent.name != "tutorial"]
    files.sort(key=lambda file: any(f"mark.{name}" in file.read_text() for name in ("alone", "simulated")))

    status, _ = standin_agonize("run", *files, "-n3", "--level=1", "--out=out", cwd=tmp_path)

    assert (status, [test["outcome"] for test in summary_of(tmp_path / "out")["tests"]]) == (0, ["passed"] * len(files))


def test_plain_python_runs_tests_side_by_side(tmp_path):
    [script] = [each for each in write_examples(tmp_path) if each.match("run_*.py")]

    done = python(script.stem, cwd=script.parent)

    tests = summary_of(script.with_name("plain"))["tests"]
    assert (done.returncode, [(test["outcome"], test["verdict"]) for test in tests]) == (0, [("passed", "valid")] * 3)
    assert len({test["history"] for test in tests}) == 3
