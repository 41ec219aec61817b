import base64
import json
from types import SimpleNamespace

import pytest

from agonize.cluster.kube import ApiError
from agonize.history.redact import redact_text
from agonize.record import shared_logs
from agonize.record.shared_logs import NamespaceFilter, save_cluster_logs
from agonize.record.used_secrets import THROWAWAY, UsedSecrets


def kept(*lines):
    concern = NamespaceFilter(["mine", "agones-system"], existing=["mine", "mine-too", "team"])
    return b"".join(concern.lines_of(line.encode() + b"\n" for line in lines)).decode().splitlines()


@pytest.mark.parametrize("namespace", ["team", "mine-too", "deleted-since"])
@pytest.mark.parametrize(
    "line",
    [
        '{"gs":{"metadata":{"name":"a","namespace":"NS"}},"message":"failed"}',
        '{"gsKey":"NS/a","message":"Synchronising"}',
        r'{"message":"Event(v1.ObjectReference{Kind:\"Fleet\", Namespace:\"NS\"})"}',
        'Put "https://10.0.0.1/apis/agones.dev/v1/namespaces/NS/gameservers/a": refused',
        'I0101 kubelet.go:1] "SyncLoop ADD" pod="NS/a"',
    ],
)
def test_a_line_is_kept_only_if_its_object_is_ours(line, namespace):
    assert kept(line.replace("NS", namespace), "\tmore", line.replace("NS", "mine")) == [line.replace("NS", "mine")]


def test_a_namespace_that_exists_is_known_in_any_message():
    assert kept("error syncing team/a", "start failed in pod a_team(1234)", "a steam/engine") == ["a steam/engine"]


def test_what_is_about_no_object_is_kept():
    lines = ["panic: nil map", "\t/go/src/agones.dev/agones/pkg/a.go:1", "lease at /namespaces/agones-system/leases/x"]

    assert kept(*lines) == lines


def test_our_own_objects_lose_their_environment_values():
    [line] = kept('{"namespace":"mine","env":[{"name":"KEY","value":"x"}]}')

    assert json.loads(line)["env"] == [{"name": "KEY", "value": "REDACTED"}]


def test_of_the_clusters_logs_only_those_of_kubernetes_are_saved(tmp_path, monkeypatch):
    files = {
        "worker/kubelet.log": 'pod="team/a"\npod="mine/a"\n',
        "worker/containers/etcd_kube-system_etcd-1.log": "etcd",
        "worker/containers/a_team_game-1.log": "theirs",
        "worker/pods/agones-system_controller_1/controller/0.log": "dumps",
    }

    def export_logs(folder):
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)

    monkeypatch.setattr(shared_logs, "Kube", lambda config: SimpleNamespace(items=lambda path: [], close=lambda: None))

    save_cluster_logs(
        SimpleNamespace(folder=tmp_path, kubeconfig=None, export_logs=export_logs), tmp_path / "out", ["mine"]
    )

    assert sorted(file.read_text() for file in tmp_path.rglob("*.log")) == ["etcd", 'pod="mine/a"\n']


@pytest.mark.parametrize(
    "use",
    [
        {"valueFrom": {"secretKeyRef": {"key": "k", "name": "keys"}}},
        {"envFrom": [{"secretRef": {"name": "absent"}}, {"secretRef": {"name": "keys"}}]},
        {"secret": {"secretName": "keys"}},
        {"sources": [{"secret": {"items": [{"key": "k", "path": "p"}], "name": "keys"}}]},
    ],
)
def test_a_secret_that_an_object_names_is_concealed_whoever_made_it(use):
    def get(path):
        if path != "/api/v1/namespaces/mine/secrets/keys":
            raise ApiError(404, "not found")
        return {"metadata": {"resourceVersion": "1"}, "data": {"k": base64.b64encode(b"swordfish").decode()}}

    found = []
    secrets = UsedSecrets(SimpleNamespace(get=get), "mine", on_finding=lambda: found.append(True))
    for _ in range(2):
        secrets.conceal_those_in(json.dumps(use, separators=(",", ":")).encode())

    assert (redact_text("with swordfish"), found) == ("with REDACTED", [True])


def test_a_secret_that_the_harness_made_up_is_masked_and_withholds_no_logs():
    made_up = {"metadata": {"resourceVersion": "1"}, "type": THROWAWAY, "data": {"k": base64.b64encode(b"stub-key-1")}}
    found = []
    secrets = UsedSecrets(SimpleNamespace(get=lambda path: made_up), "mine", on_finding=lambda: found.append(True))

    secrets.conceal_those_in(b'{"secret":{"secretName":"stub"}}')

    assert (redact_text("with stub-key-1"), found) == ("with REDACTED", [])


def test_a_stubs_own_certificate_adds_nothing_to_search_every_event_for():
    pair = dict.fromkeys(("tls.crt", "tls.key"), base64.b64encode(b"made-up-pem"))
    secret = {"metadata": {"resourceVersion": "1"}, "data": pair}

    for fields, saved in (({"type": THROWAWAY}, "made-up-pem"), ({}, "REDACTED")):
        kube = SimpleNamespace(get=lambda path, fields=fields: secret | fields)
        UsedSecrets(kube, "mine", on_finding=lambda: None).conceal_those_in(b'{"secret":{"secretName":"stub"}}')
        assert redact_text("made-up-pem") == saved
