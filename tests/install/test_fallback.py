"""When Make goes on with the stand-in. Helm is the real one, and every repository is on loopback."""

import json
import shutil
import signal
import socket
import ssl
import sys
import threading
from datetime import UTC, datetime, timedelta
from http.server import ThreadingHTTPServer
from ipaddress import ip_address
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from rig import run

from agonize.cli.fallback import reason_to_fall_back
from agonize.cluster.commands import CommandFailed
from agonize.cluster.embedded.provider import EmbeddedCluster
from agonize.errors import SetupError
from agonize.history.standin import NOT_AGONES
from agonize.install import chart as chart_module
from agonize.install.chart import find_chart
from agonize.settings import Settings

REAL_AGONES = {
    "agones": "1.58.0",
    "images": "tars",
    "values": "mine.yaml",
    "set": "agones.image.tag=mine",
    "gates": "Example=true",
    "game-image": "game:1",
    "expect-fixed": "false-unallocated",
    "upgrade-from": "1.59.0",
    "context": "staging",
    "kubeconfig": "staging.yaml",
}


@pytest.fixture(autouse=True)
def default_repository(tmp_path, monkeypatch, closed_address):
    """Moves it. Until then, nothing listens where it is."""

    def move(url):
        monkeypatch.setattr(Settings, "chart_repo", url)

    monkeypatch.chdir(tmp_path)
    move(f"http://{closed_address}/stable")
    return move


@pytest.fixture
def online(site, chart, default_repository):
    site.files["/index.yaml"] = index_of("agones.tgz")
    site.files["/agones.tgz"] = Path(shutil.make_archive("packed", "gztar", chart.parent, chart.name)).read_bytes()
    default_repository(f"http://{site.address}")
    return site


def index_of(url, version=Settings.agones):
    entry = {"apiVersion": "v2", "name": "agones", "version": version, "urls": [url]}
    return json.dumps({"apiVersion": "v1", "entries": {"agones": [entry]}}).encode()


def as_make_runs_it(set_up, *arguments):
    start = "runpy.run_module('agonize.cli.fallback', run_name='__main__')"
    program = f"import runpy, agonize.install.chart as chart; from agonize.settings import Settings; {set_up}; {start}"
    return run(sys.executable, "-c", program, *arguments)


def test_with_no_network_it_gives_the_option_and_the_cause(closed_address):
    done = as_make_runs_it(f"Settings.chart_repo = 'http://{closed_address}/'", "-k", "a or b", "--seed=3")

    assert (done.returncode, done.stdout) == (0, "--agones=standin\n")
    assert f"{NOT_AGONES} Agones 1.60.0 cannot be downloaded: dial tcp {closed_address}: connect: " in done.stderr


def test_ctrl_c_during_the_download_stops_make_too():
    done = as_make_runs_it(f"import signal; chart.find_chart = lambda *_: signal.raise_signal({signal.SIGINT:d})")

    assert (done.returncode, done.output) == (-signal.SIGINT, "")


@pytest.mark.parametrize(
    ("words", "offline"),
    [
        ("dial tcp: lookup charts.invalid on 192.0.2.53:53: no such host", True),
        ("dial tcp: lookup charts.invalid on 127.0.0.53:53: server misbehaving", True),
        ("dial tcp: lookup charts.invalid on [::1]:53: read udp [::1]:4->[::1]:53: read: connection refused", True),
        ("dial tcp 192.0.2.1:443: connect: network is unreachable", True),
        ("proxyconnect tcp: dial tcp: lookup proxy.invalid: no such host", True),
        ("Proxy Authentication Required", False),
        ("read tcp 192.0.2.2:4->192.0.2.1:443: read: connection reset by peer", False),
        ("net/http: TLS handshake timeout", False),
    ],
)
def test_failures_that_loopback_cannot_give_go_by_helms_words(monkeypatch, default_repository, words, offline):
    def helm(*arguments, **options):
        start = 'Error: looks like "https://charts.invalid" is not a valid chart repository or cannot be reached'
        raise CommandFailed(["helm"], f'{start}: Get "https://charts.invalid/index.yaml": {words}')

    monkeypatch.setattr(chart_module, "helm", helm)
    default_repository("https://charts.invalid")

    assert reason_to_fall_back([]) == (words if offline else None)


def test_a_release_that_can_be_had_is_downloaded_once_and_then_needs_no_network(online, progress):
    assert reason_to_fall_back([]) is None
    online.files.clear()

    assert reason_to_fall_back([]) is None
    assert find_chart(Settings.agones, Settings.chart_repo, progress).released
    assert online.asked == ["/index.yaml", "/agones.tgz"]


@pytest.mark.parametrize(
    ("path", "answer", "complaint"),
    [
        ("/index.yaml", lambda nowhere: None, "404"),
        ("/index.yaml", lambda nowhere: (500, ""), "500"),
        ("/index.yaml", lambda nowhere: b"<html>Log in</html>", "not a valid chart repository"),
        ("/index.yaml", lambda nowhere: (302, nowhere), "refused"),
        ("/index.yaml", lambda nowhere: index_of("agones.tgz", "1.0.0"), "has no Agones"),
        ("/index.yaml", index_of, "refused"),
        ("/agones.tgz", lambda nowhere: b"<html>Log in</html>", "no whole chart"),
    ],
    ids=["404", "500", "login page", "redirect to nowhere", "no such release", "archive is nowhere", "spoilt archive"],
)
def test_any_answer_shows_a_network_and_is_an_error(online, closed_address, progress, path, answer, complaint):
    online.files[path] = answer(f"http://{closed_address}/elsewhere.tgz")

    assert reason_to_fall_back([]) is None
    with pytest.raises(SetupError, match=complaint):
        find_chart(Settings.agones, Settings.chart_repo, progress)


@pytest.fixture
def over_tls(online, default_repository, tmp_path):
    """The same repository, with a certificate that signs itself. Gives that certificate's file."""
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    write_certificate(certificate, key)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with ThreadingHTTPServer(("127.0.0.1", 0), online.RequestHandlerClass) as server:
        server.files, server.asked, server.login = online.files, online.asked, None
        server.socket = context.wrap_socket(server.socket, server_side=True)
        default_repository(f"https://127.0.0.1:{server.server_port}")
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield certificate
        server.shutdown()
        thread.join()


def write_certificate(certificate, key_file):
    key = ec.generate_private_key(ec.SECP256R1())
    name, now = x509.Name.from_rfc4514_string("CN=charts"), datetime.now(UTC)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False)
    certificate.write_bytes(builder.sign(key, SHA256()).public_bytes(Encoding.PEM))
    key_file.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))


def test_a_certificate_that_is_not_trusted_is_an_error(over_tls, progress):
    assert reason_to_fall_back([]) is None
    with pytest.raises(SetupError, match="certificate"):
        find_chart(Settings.agones, Settings.chart_repo, progress)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere Helm asks the system's keychain")
def test_it_does_not_matter_that_python_trusts_no_certificate(over_tls, online, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(over_tls))
    monkeypatch.setattr(ssl.SSLContext, "load_default_certs", lambda *arguments: None)

    assert reason_to_fall_back([]) is None
    assert online.asked == ["/index.yaml", "/agones.tgz"]


def test_a_repository_that_is_slow_to_answer_is_an_error(monkeypatch, default_repository, progress):
    helm = chart_module.helm
    monkeypatch.setattr(chart_module, "helm", lambda *words, **options: helm(*words, **options | {"timeout": 0.2}))

    with socket.create_server(("127.0.0.1", 0)) as silent:
        default_repository(f"http://127.0.0.1:{silent.getsockname()[1]}")

        assert reason_to_fall_back([]) is None
        with pytest.raises(SetupError, match="no answer within"):
            find_chart(Settings.agones, Settings.chart_repo, progress)


@pytest.mark.parametrize("place", ["option", "pytest's option", "override", "table", "addopts", "ini", "environment"])
@pytest.mark.parametrize("name", [*REAL_AGONES, "chart-repo"])
def test_whoever_meant_a_real_agones_never_gets_the_standin(name, place, closed_address, monkeypatch):
    value = REAL_AGONES.get(name, f"http://{closed_address}")
    for_pytest = f"--agonize-{name}={value}"
    arguments = {
        "option": [f"--{name}", value],
        "pytest's option": ["--", for_pytest],
        "override": ["-o", f"addopts={for_pytest}"],
    }
    files = {
        "table": ("pyproject.toml", f'[tool.agonize]\n{name} = "{value}"'),
        "addopts": ("pyproject.toml", f'[tool.pytest.ini_options]\naddopts = "{for_pytest}"'),
        "ini": ("pytest.ini", f"[pytest]\naddopts = {for_pytest}"),
    }
    if place in files:
        Path(files[place][0]).write_text(files[place][1])
    if place == "environment":
        monkeypatch.setenv("PYTEST_ADDOPTS", for_pytest)

    assert reason_to_fall_back(arguments.get(place, [])) is None


def test_options_that_suit_any_agones_do_not_stand_in_the_way():
    Path("pyproject.toml").write_text("[tool.agonize]\nretries = 2")

    assert "refused" in reason_to_fall_back(["--cluster=embedded", "--images=", "e2e/test_fleets.py", "--setup-show"])


def test_a_kept_cluster_goes_on_with_its_build(monkeypatch):
    monkeypatch.setattr(EmbeddedCluster, "running", True)

    assert reason_to_fall_back([]) is None


@pytest.mark.parametrize("mistake", ["--agones", "--cluster=existing", "--name=not a name"])
def test_mistakes_are_left_for_the_command_to_explain(mistake):
    assert reason_to_fall_back([mistake]) is None
