"""`--cluster existing`, aimed at an embedded cluster that has the stand-in."""

import json
from contextlib import closing

import pytest
import yaml
from rig import context_of, eventually, python, summary_of

from agonize.cluster import registry
from agonize.cluster.existing.access import NEEDED
from agonize.cluster.kube import NAMESPACES, SECRETS, SERVICE_ACCOUNTS, Kube
from agonize.history.standin import NOT_AGONES

pytestmark = pytest.mark.cluster

RBAC = "/apis/rbac.authorization.k8s.io/v1"
SCENARIOS = """
import pytest

def test_game(agones):
    assert agones.allocate(agones.fleet(replicas=1).ready(), route="rest").server.game.echo("hi") == "hi"
    assert agones.gates["CountsAndLists"]
    assert agones._workspace.kube.get(f"/api/v1/namespaces/{agones.namespace}/secrets/pull")["data"] == {"a": "Yg=="}

@pytest.mark.disruptive
def test_disruptive(agones):
    assert agones

@pytest.mark.since("9.0")
def test_of_the_future(agones):
    assert agones
"""


@pytest.fixture(scope="module")
def kube(cluster):
    with closing(Kube(cluster.kubeconfig)) as kube:
        labels = {"agonize.dev/test": "true", "agonize.dev/run": "run-of-a-colleague"}
        kube.create(NAMESPACES.path(), {"metadata": {"name": "colleague", "labels": labels}})
        kube.create(SECRETS.path("default"), {"metadata": {"name": "pull"}, "data": {"a": "Yg=="}})
        kube.patch(SERVICE_ACCOUNTS.path("default", "standin-sdk"), {"imagePullSecrets": [{"name": "pull"}]})
        eventually(lambda: all(each["status"]["phase"] == "Active" for each in kube.items(NAMESPACES.path())))
        yield kube
        kube.patch(SERVICE_ACCOUNTS.path("default", "standin-sdk"), {"imagePullSecrets": None})


@pytest.fixture(scope="module")
def token_with(kube):
    def token_with(name, permissions):
        rules = []
        for what, verbs in permissions.items():
            name_and_group, slash, subresource = what.partition("/")
            resource, _, group = name_and_group.partition(".")
            rules.append({"apiGroups": [group], "resources": [resource + slash + subresource], "verbs": verbs.split()})
        kube.create(SERVICE_ACCOUNTS.path("default"), {"metadata": {"name": name}})
        kube.create(f"{RBAC}/clusterroles", {"metadata": {"name": name}, "rules": rules})
        binding = {
            "roleRef": {"kind": "ClusterRole", "name": name},
            "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": "default"}],
        }
        kube.create(f"{RBAC}/clusterrolebindings", {"metadata": {"name": name}, **binding})
        return kube.create(SERVICE_ACCOUNTS.path("default", name, "token"), {"spec": {}})["status"]["token"]

    return token_with


@pytest.fixture
def visit(cluster, kube, tmp_path):
    """Runs a command with a credential plugin that runs this script, and sees that it leaves nothing."""

    def namespaces():
        return [(each["metadata"]["name"], each["status"]["phase"]) for each in kube.items(NAMESPACES.path())]

    def visit(script, *command):
        (tmp_path / "log-in").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "log-in").chmod(0o755)
        config = yaml.safe_load(cluster.kubeconfig.read_bytes()) | {"current-context": "production"}
        plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": "./log-in", "interactiveMode": "Never"}
        config["users"][0]["user"] = {"exec": plugin}
        (tmp_path / "config").write_text(written := yaml.safe_dump(config))
        (tmp_path / "test_it.py").write_text(SCENARIOS)
        before = namespaces()

        where = ["--cluster=existing", f"--context={context_of(cluster)}", "--kubeconfig=config"]
        image = [f"--python-image={cluster.python_image}"] * (command[0] == "run")
        done = python("agonize", command[0], *where, *image, "--out=out", *command[1:], cwd=tmp_path)

        assert (namespaces(), (tmp_path / "config").read_text()) == (before, written)
        assert [each.folder for each in registry.all_clusters()] == [cluster.folder]
        return done

    return visit


def giving(token):
    reply = {"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": token}}
    return f"echo '{json.dumps(reply)}'"


def test_listed_permissions_are_enough_and_disruption_must_be_allowed(visit, token_with, tmp_path):
    token = token_with("enough", NEEDED)

    done = visit(giving(token), "run", "test_it.py", "-n0")

    summary = summary_of(tmp_path / "out")
    assert (done.returncode, summary["cluster"], summary["caveat"]) == (0, "existing", NOT_AGONES)
    assert [test["reason"] for test in summary["tests"]] == [
        "it can disturb the rest of the cluster, which takes --allow-disruption",
        "",
        "it needs Agones 9.0 or later",
    ]
    assert summary["images"]["agonize.invalid/standin:1"].startswith("sha256:")
    assert not any(token in file.read_text() for file in tmp_path.glob("out/**/*.*"))
    assert "1 passed" in visit(giving(token), "run", "test_it.py::test_disruptive", "--allow-disruption").stdout


def test_watching_needs_no_permission_to_write(visit, token_with, tmp_path):
    token = token_with("reader", dict.fromkeys(NEEDED, "get list watch"))

    done = visit(giving(token), "watch", "--", "true")

    assert (done.returncode, "\nvalid: " in done.stdout) == (0, True)
    assert "agones-controller" in (tmp_path / "out/history.jsonl").read_text()


@pytest.mark.parametrize(
    ("script", "option", "status", "message"),
    [
        (giving("expired"), "-q", 3, "Its credentials may have expired"),
        ("echo 'please log in again' >&2; exit 1", "-q", 3, "please log in again"),
        (None, "-q", 3, "lacks these permissions across the cluster:\n  pods/log: get\nAsk"),
        ("", "--context=nowhere", 2, "There is no context 'nowhere'"),
        ("", "--gates=Example=true", 2, "--gates would change the cluster's Agones"),
        ("", "--agones=standin", 2, "cannot be loaded into an existing cluster"),
        ("", "--name=shared", 2, "not kept or named"),
    ],
    ids=["expired", "plugin-fails", "permission", "context", "gates", "images", "name"],
)
def test_bad_input_gets_one_message(visit, token_with, script, option, status, message):
    if script is None:
        script = giving(token_with("almost", {what: verbs for what, verbs in NEEDED.items() if what != "pods/log"}))

    done = visit(script, "run", "test_it.py", option)

    assert (done.returncode, f"\n{done.stderr}".count("\nagonize: ")) == (status, 1)
    assert message in done.stderr
    assert "Traceback" not in done.output
