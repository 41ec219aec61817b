"""Each mistake gets one message, with the cause and the next step, before any cluster is made."""

import socket

import pytest
from rig import AGONIZE, CHART, agonize, python, run, write_hollow_image

from agonize.cluster import registry

pytestmark = pytest.mark.cluster


@pytest.fixture
def folder(tmp_path):
    whole = write_hollow_image(tmp_path / "image.tar").read_bytes()
    (tmp_path / "cut.tar").write_bytes(whole[: len(whole) // 2])
    return tmp_path


def assert_refused(done, status, cause, next_step):
    assert done.returncode == status
    assert done.stderr.count("agonize: ") == 1
    assert cause in done.stderr
    assert next_step in done.stderr
    assert "Traceback" not in done.output
    assert "Starting Kubernetes" not in done.output
    assert registry.all_clusters() == []


@pytest.mark.parametrize("command", [["up"], ["run", "e2e"]], ids=["up", "run"])
@pytest.mark.parametrize(
    ("option", "cause", "next_step"),
    [
        ("--agones=no/chart", "There is no chart at", "Give --agones"),
        ("--images=cut.tar", "cut.tar is corrupt", "docker save"),
        ("--gates=Exmaple=true", "no feature gate 'Exmaple'", "Did you mean Example?"),
        ("--cluster=minikube", "no cluster provider 'minikube'", "kind, embedded, existing"),
        ("--nodes=99", "1 to 32 nodes", "--nodes"),
    ],
)
def test_bad_option(folder, command, option, cause, next_step):
    done = agonize(*command, f"--agones={CHART}", "--images=image.tar", option, cwd=folder)

    assert_refused(done, 2, cause, next_step)
    assert not list(folder.glob("reports/*"))


def test_unreachable_release(folder):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        done = agonize("up", f"--chart-repo=http://127.0.0.1:{unused.getsockname()[1]}", cwd=folder)

    assert_refused(done, 3, "Cannot download Agones 1.60.0", "--agones CHART")
    assert "--agones standin" in done.stderr


@pytest.mark.parametrize(
    ("wrapper", "cause", "next_step"),
    [
        (["unshare", "--user"], "needs root", "sudo"),
        (["setpriv", "--bounding-set=-sys_admin"], "needs to make namespaces", "--privileged"),
        (["setpriv", "--bounding-set=-net_admin"], "needs to make namespaces", "--privileged"),
    ],
)
def test_too_few_privileges(folder, wrapper, cause, next_step):
    done = run(*wrapper, *AGONIZE, "up", f"--agones={CHART}", "--images=image.tar", cwd=folder)

    assert_refused(done, 3, cause, next_step)


@pytest.mark.parametrize("workers", ["-n0", "-n2"])
def test_plain_pytest_gives_the_same_message(folder, workers):
    (folder / "test_it.py").write_text("def test_it(agones): assert agones")

    done = python("pytest", workers, "--agonize-agones=no/chart", cwd=folder)

    assert_refused(done, 2, "There is no chart at", "Give --agones")
