"""The fuzzer on the stand-in, with a bug planted in it. This tests the harness, not Agones."""

import re
import signal
import subprocess
import sys

import pytest
from rig import assert_disclaimed, standin_agonize, summary_of

pytestmark = [pytest.mark.cluster, pytest.mark.compiles, pytest.mark.usefixtures("cluster")]

PLANTED = "--set=fault=ignores-match-labels"


@pytest.fixture(scope="module")
def fuzzed(tmp_path_factory):
    """It is ended by Ctrl-C once a finding is shrunk and steady. If the run ends without one, every test fails."""
    home = tmp_path_factory.mktemp("fuzz")
    options = ["--for=10m", "--seed=1", "--area=allocation", "--no-faults", PLANTED, "--out=run"]
    command = [sys.executable, "-m", "agonize", "fuzz", *options]
    with subprocess.Popen(command, cwd=home, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        while not any(map(is_shrunk_and_steady, home.glob("run/findings/selector-matched-*.md"))):
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.5)
        process.send_signal(signal.SIGINT)
        return home, process.communicate()[0], process.returncode


def is_shrunk_and_steady(report):
    """The bug has many signatures, and one that needs a race may be the first to be measured."""
    return re.search(r"in (8|9|10) of 10 tries of [1-5] step", report.read_text())


def shrunk_findings(home):
    findings = summary_of(home / "run")["findings"]
    steady = (each for each in findings if each["check"] == "selector-matched" and each["reproduced"] >= 8)
    return [each for each in steady if each["steps"] <= 5]


def test_it_finds_the_planted_bug_shrinks_it_and_keeps_it_on_ctrl_c(fuzzed):
    home, output, status = fuzzed
    summary, finding = summary_of(home / "run"), shrunk_findings(home)[0]

    assert (status, summary["interrupted"]) == (130, True), output
    assert finding["known_fault"] is None
    assert summary["operations"] > summary["trials"] > finding["tries"]
    assert finding["signature"] in (home / "run/report.html").read_text()
    assert list(home.glob("reports/corpus/*.json"))
    assert_disclaimed(output.removesuffix("agonize: interrupted\n"))


def test_its_test_and_its_program_fail_while_the_bug_is_there_and_pass_without(fuzzed):
    home, finding = fuzzed[0], shrunk_findings(fuzzed[0])[0]
    commands = [["run", f"run/{finding['test']}"], ["fuzz", f"--replay=run/{finding['program']}"]]

    runs = [standin_agonize(*command, *planted, cwd=home) for planted in ([PLANTED], []) for command in commands]

    assert [status for status, _ in runs] == [1, 1, 0, 0], runs
    assert all("selector-matched" in output for _, output in runs[:2])
