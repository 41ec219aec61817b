"""The API client, and the clean-up of an existing cluster, against a server on loopback."""

import base64
import json
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from typer.testing import CliRunner

from agonize.cli.main import app
from agonize.cluster import registry
from agonize.cluster.existing.provider import ExistingCluster
from agonize.cluster.kube import Kube, client_settings
from agonize.cluster.relay.pod import Relay
from agonize.errors import RelayDown, Unavailable
from agonize.settings import Settings


class _Api(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200 if self.headers["Authorization"] == "Bearer good" else 401)
        self.end_headers()
        self.wfile.write(b'{"items": []}')

    def log_message(self, *arguments):
        pass


@pytest.fixture
def kubeconfig(tmp_path):
    def write(user, scheme="http"):
        config = {
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "c"}}],
            "clusters": [{"name": "c", "cluster": {"server": f"{scheme}://127.0.0.1:{server.server_port}"}}],
            "users": [{"name": "c", "user": user}],
        }
        (tmp_path / "config").write_text(json.dumps(config))
        return tmp_path / "config"

    with ThreadingHTTPServer(("127.0.0.1", 0), _Api) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield write
        server.shutdown()


@pytest.mark.parametrize(("every", "runs"), [(3600, 1), (-1, 4)])
def test_token_near_its_end_is_renewed_but_not_for_every_request(kubeconfig, tmp_path, monkeypatch, every, runs):
    monkeypatch.setattr("agonize.cluster.kube._REFRESH_EVERY", every)
    version = "client.authentication.k8s.io/v1"
    end = (datetime.now(UTC) + timedelta(minutes=2)).strftime("%Y-%m-%dT%H:%M:%SZ")
    reply = {"apiVersion": version, "kind": "ExecCredential", "status": {"token": "good", "expirationTimestamp": end}}
    script = ["-c", 'echo run >> "$0"; echo "$1"', str(tmp_path / "runs"), json.dumps(reply)]
    kube = Kube(kubeconfig({"exec": {"apiVersion": version, "command": "sh", "args": script}}))

    assert [kube.items("/api") for _ in range(3)] == [[], [], []]
    assert (tmp_path / "runs").read_text().count("run") == runs


def test_users_hosts_without_a_proxy_are_kept(kubeconfig, monkeypatch):
    monkeypatch.setenv("no_proxy", ".internal")

    assert client_settings(kubeconfig({})).no_proxy == "127.0.0.1,.internal"


def test_key_is_written_only_beside_the_kubeconfig(kubeconfig, tmp_path):
    key = base64.b64encode(bytes(tmp_path)).decode()

    assert client_settings(kubeconfig({"client-key-data": key}, "https")).key_file.startswith(str(tmp_path))


def test_missing_key_gets_a_message(kubeconfig):
    with pytest.raises(Unavailable, match=r"File does not exist: .*gone"):
        Kube(kubeconfig({"client-key": "gone"}, "https"))


def test_relay_that_is_gone_is_not_taken_for_a_silent_game(kubeconfig):
    with pytest.raises(RelayDown, match="agonize-run/relay"):
        Relay(kubeconfig({}), "run").connect("127.0.0.1", 1, "UDP", timeout=1)


def test_clean_up_that_fails_holds_up_no_other_and_is_tried_again_with_a_fresh_login(kubeconfig):
    folder, other = (registry.cluster_named(name).folder for name in ("run-a", "run-b"))
    cluster = ExistingCluster(
        folder, Settings(cluster="existing", context="c", kubeconfig=str(kubeconfig({"token": "old"})))
    )
    cluster._copy_login()
    (folder / "written-to").touch()
    other.mkdir()

    first = CliRunner().invoke(app, ["down"])

    assert (first.exit_code, cluster.kubeconfig.exists(), other.exists()) == (3, False, False)
    assert "agonize.dev/run=run-a may be left" in first.stderr
    kubeconfig({"token": "good"})
    assert (CliRunner().invoke(app, ["down"]).exit_code, folder.exists()) == (0, False)
