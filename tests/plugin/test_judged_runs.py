"""Whole runs on a kept cluster, with scenarios that play Agones themselves."""

import json
import shlex
from xml.etree import ElementTree

import pytest
from rig import CHART, agonize, python, summary_of, write_hollow_image

pytestmark = pytest.mark.cluster

SCENARIOS = """
import time
from pathlib import Path
import pytest
from agonize import WaitFailed
from playing_agones import give_pod, move

LIFE = ("PortAllocation", "Creating", "Starting", "Scheduled", "RequestReady", "Ready")

def test_legal(agones):
    server = agones.server()
    move(agones, server, *LIFE)
    assert server.becomes("Starting").ready().states[-6:] == list(LIFE)

def test_illegal(agones):
    move(agones, agones.server(), *LIFE, "Unhealthy", "Ready")

@pytest.mark.xfail
def test_illegal_and_expected_to_fail(agones):
    move(agones, agones.server(), *LIFE, "Unhealthy", "Ready")
    assert False

def test_skipped(agones):
    pytest.skip("not today")

def test_nothing_to_judge(agones):
    assert agones.gates == {"Example": False}

@pytest.mark.xfail
def test_doubtful(agones):
    agones.server("doubtful")

@pytest.mark.time_limit(5)
def test_hanging(agones):
    server = agones.server("slowcoach")
    move(agones, server, *LIFE[:3])
    server.ready()

def test_hopeless_wait(agones):
    server = agones.server()
    move(agones, server, *LIFE[:3], "Unhealthy")
    server.ready(timeout=9999)

def test_crashing_game(agones):
    server = agones.server()
    give_pod(agones, server, host_port=7000)
    assert server.listening().game.echo("hello") == "hello"
    server.game.reserve(seconds=7)
    server.game.exit(3)
    assert False, "on purpose"

@pytest.mark.xfail
def test_dead_watcher(agones):
    agones._workspace.recorder.in_background("A watcher", lambda: 1 / 0).join()

@pytest.fixture
def broken(agones):
    agones.server()
    raise ValueError("a broken fixture")

def test_broken_fixture(broken):
    assert False

def test_permissions(agones):
    def may(verb):
        user = f"system:serviceaccount:{agones.namespace}:sdk"
        asked = {"namespace": agones.namespace, "group": "agones.dev", "resource": "gameservers", "verb": verb}
        review = {"spec": {"user": user, "resourceAttributes": asked}}
        answer = agones._workspace.kube.create("/apis/authorization.k8s.io/v1/subjectaccessreviews", review)
        return answer["status"]["allowed"]

    assert [verb for verb in ("get", "list", "update", "patch") if may(verb)] == ["list"]
"""

OWN_CHECK = """
from agonize import Check, events

class Doubter(Check):
    name = "doubter"
    promise = "No server is doubtful."
    observes = (events.GameServerSeen,)

    def observe(self, event):
        if event.object.metadata.name == "doubtful" and event.change == "added":
            self.cannot_tell("there is a doubtful server")

def pytest_agonize_checks():
    return [Doubter]
"""

SHARING = """
import os, time
from pathlib import Path
import pytest

def stay(agones, name):
    began = time.time()
    time.sleep(1)
    Path(f"{name}.stay").write_text(f"{began} {time.time()}")

@pytest.mark.pods(2)
@pytest.mark.parametrize("name", ["a", "b", "c", "d"])
def test_sharing(agones, name):
    stay(agones, name)

@pytest.mark.alone
def test_alone(agones):
    stay(agones, "alone")
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = tmp_path_factory.mktemp("project")
    (project / "test_it.py").write_text(SCENARIOS)
    (project / "test_sharing.py").write_text(SHARING)
    (project / "conftest.py").write_text(OWN_CHECK)
    image = write_hollow_image(project / "hollow.tar")
    assert agonize("up", f"--agones={CHART}", f"--images={image}", "--nodes=1").returncode == 0
    return project


@pytest.fixture(scope="module", params=["agonize run", "pytest"])
def outcome(project, request):
    """All the scenarios, once under xdist and once without."""
    out = project / request.param
    if request.param == "pytest":
        done = python("pytest", "-phollow", "test_it.py", f"--agonize-out={out}", cwd=project)
    else:
        done = agonize("run", "test_it.py", f"--out={out}", "--", "-n3", cwd=project)
    done.out = out
    done.tests = {test["id"].partition("::test_")[2]: test for test in summary_of(out)["tests"]}
    return done


def kubectl_names(*arguments):
    return agonize("exec", "--", "kubectl", "get", *arguments, "-A", "-o", "name").stdout.split()


def test_each_test_has_its_outcome_and_verdict(outcome):
    assert outcome.returncode == 1
    assert {name: (test["outcome"], test["verdict"]) for name, test in outcome.tests.items()} == {
        "legal": ("passed", "valid"),
        "illegal": ("failed", "invalid"),
        "illegal_and_expected_to_fail": ("failed", "invalid"),
        "skipped": ("skipped", "valid"),
        "nothing_to_judge": ("passed", "valid"),
        "doubtful": ("inconclusive", "unknown"),
        "hanging": ("failed", "valid"),
        "hopeless_wait": ("failed", "valid"),
        "crashing_game": ("failed", "unknown"),  # nothing stores what its SDK acknowledged
        "dead_watcher": ("failed", "unknown"),
        "broken_fixture": ("failed", "valid"),
        "permissions": ("passed", "valid"),
    }


def test_violation_fails_the_test_itself_and_names_the_server(outcome):
    (violation,) = outcome.tests["illegal"]["violations"]

    assert violation["check"] == "legal-transitions"
    assert violation["object"].endswith("/server-1")
    assert violation["message"] in outcome.stdout
    assert "FAILED test_it.py::test_illegal at test_it.py:" in outcome.stdout
    assert "at teardown" not in outcome.stdout


@pytest.mark.parametrize(
    ("test", "words"),
    [
        ("hanging", "The time limit of 5 s ran out while the test was waiting for slowcoach to become Ready"),
        ("hanging", "PortAllocation > Creating > Starting"),
        ("hopeless_wait", "Gave up waiting for server-1 to become Ready: it is Unhealthy"),
        ("dead_watcher", "A watcher died: ZeroDivisionError"),
        ("doubtful", "doubter: there is a doubtful server"),
    ],
)
def test_failure_says_why(outcome, test, words):
    assert words in outcome.tests[test]["detail"]


def test_failure_keeps_the_evidence_and_a_crashed_games_calls(outcome):
    history = outcome.out / outcome.tests["crashing_game"]["history"]
    folder = history.parent
    recorded = [json.loads(line) for line in history.read_text().splitlines()]

    (reserve,) = (event for event in recorded if event["type"] == "sdk" and event["path"] == "/reserve")
    assert reserve["body"] == {"seconds": 7}
    assert reserve["start"] <= reserve["end"]
    assert [event["whole"] for event in recorded if event["type"] == "sdk-log-end"] == [True]
    assert '"exit"' in (folder / "logs/server-1.game.log").read_text()
    assert "the sidecar listens" in (folder / "logs/server-1.sidecar.log").read_text()
    assert list(folder.glob("logs/controller-*.log"))
    assert "Started" in (folder / "events.txt").read_text()
    assert "called POST /reserve" in (folder / "timeline.txt").read_text()


def test_pass_keeps_only_its_history(outcome):
    history = outcome.out / outcome.tests["legal"]["history"]

    assert list(history.parent.iterdir()) == [history]


def test_junit_agrees(outcome):
    suite = ElementTree.parse(outcome.out / "junit.xml").find("testsuite")

    assert [suite.get(count) for count in ("tests", "failures", "errors", "skipped")] == ["12", "7", "1", "1"]


def test_check_agrees_from_the_files(outcome):
    done = agonize("check", outcome.out, "--json")

    assert done.returncode == 1
    assert len(json.loads(done.stdout)["violations"]) == 2


def test_printed_command_repeats_the_test(outcome, project, tmp_path):
    command = outcome.tests["illegal"]["repeat"]
    words = shlex.split(command)

    again = agonize(*words[words.index("run") :], f"--out={tmp_path}", cwd=project)

    assert f"Repeat: {command}" in outcome.stdout
    assert f"--agones={CHART}" in words  # which only `up` was given
    assert (again.returncode, summary_of(tmp_path)["seed"]) == (1, summary_of(outcome.out)["seed"])
    assert [test["id"] for test in summary_of(tmp_path)["tests"]] == ["test_it.py::test_illegal"]


@pytest.mark.parametrize(("test", "status"), [("legal", 0), ("doubtful", 3)])
def test_exit_status(project, test, status):
    assert agonize("run", f"test_it.py::test_{test}", cwd=project).returncode == status


def test_keep_on_failure_leaves_the_objects_until_the_next_run(project):
    done = agonize("run", "test_it.py", "-k", "test_legal or doubtful", "--keep-on-failure", cwd=project)

    assert "Its objects are kept in the namespace doubtful-" in done.stdout
    assert kubectl_names("gameservers") == ["gameserver.agones.dev/doubtful"]
    assert agonize("run", "test_it.py::test_legal", cwd=project).returncode == 0
    assert kubectl_names("gameservers") == []


def test_pdb_lifts_the_time_limit_and_finds_the_objects_still_there(project):
    (project / "test_slow.py").write_text(
        "import time, pytest\n@pytest.mark.time_limit(0.1)\ndef test_slow(agones):\n"
        "    agones.server()\n    time.sleep(1)\n    raise ValueError('on purpose')\n"
    )
    look = "p len(agones._workspace.kube.items(f'/apis/agones.dev/v1/namespaces/{agones.namespace}/gameservers')) * 111"

    done = agonize("run", "test_slow.py", "--pdb", cwd=project, stdin=f"{look}\ncontinue\n")

    assert "ValueError: on purpose" in done.stdout
    assert "time limit" not in done.stdout
    assert "(Pdb) 111" in done.stdout


def test_workers_keep_to_the_budget_and_a_test_can_be_alone(project):
    done = python("pytest", "-phollow", "test_sharing.py", "-n4", "--agonize-pod-budget=4", cwd=project)

    stays = {file.stem: tuple(map(float, file.read_text().split())) for file in project.glob("*.stay")}
    company = {
        name: {other for other, (began, ended) in stays.items() if began <= arrival < ended}
        for name, (arrival, _) in stays.items()
    }
    assert (done.returncode, len(stays)) == (0, 5)
    assert max(map(len, company.values())) <= 2
    assert [names for names in company.values() if "alone" in names] == [{"alone"}]


def test_failed_subtest_keeps_the_evidence(project, tmp_path):
    (project / "test_parts.py").write_text("def test_it(agones, subtests):\n    with subtests.test(): assert False\n")

    assert agonize("run", "test_parts.py", f"--out={tmp_path}", cwd=project).returncode == 1
    assert list(tmp_path.glob("attempts/*/timeline.txt"))


def test_cluster_that_fails_before_a_test_makes_it_inconclusive(project, tmp_path):
    (project / "test_outage.py").write_text(
        "from agonize.install import namespaces\nfrom agonize.cluster.kube import ApiError\n"
        "def fail(*arguments): raise ApiError(503, 'away')\n"
        "namespaces.create_namespace = fail\ndef test_it(agones): assert agones\n"
    )

    done = agonize("run", "test_outage.py", f"--out={tmp_path}", cwd=project)

    assert (done.returncode, summary_of(tmp_path)["tests"][0]["outcome"]) == (3, "inconclusive")
    assert "The cluster failed before the test began: 503: away" in done.stdout
