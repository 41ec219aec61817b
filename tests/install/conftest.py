import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from agonize.cluster.cache import cache_folder
from agonize.cluster.processors import architecture
from agonize.install.build import ImageGatherer, resolve_build
from agonize.settings import Settings

CHART = {
    "Chart.yaml": "apiVersion: v2\nname: agones\nversion: 9.1.0\nappVersion: 9.1.0\n",
    "defaultfeaturegates.yaml": "Lanterns: true\nMoats: false\nTurrets: false\n",
    "values.yaml": """\
agones:
  featureGates: ""
  cloudProduct: auto
  registerServiceAccounts: true
  image: {registry: "127.0.0.1:1/toy", tag: one}
gameservers:
  namespaces: [arena]
""",
    "templates/all.yaml": """\
{{- $agones := .Values.agones }}
apiVersion: apps/v1
kind: Deployment
metadata: {name: brain, namespace: {{ .Release.Namespace }}}
spec:
  template:
    spec:
      containers:
        - name: brain
          image: {{ $agones.image.registry }}/brain:{{ $agones.image.tag }}
          env:
            - {name: SIDECAR_IMAGE, value: "{{ $agones.image.registry }}/helper:{{ $agones.image.tag }}"}
            - {name: SDK_SERVICE_ACCOUNT, value: player}
            - {name: FEATURE_GATES, value: {{ $agones.featureGates | quote }}}
{{- range .Values.gameservers.namespaces }}
{{- if $agones.registerServiceAccounts }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: player
  namespace: {{ . }}
  labels: {product: {{ $agones.cloudProduct }}}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: player, namespace: {{ . }}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: scenery, namespace: {{ . }}}
{{- end }}
""",
}


class Notes(list):
    """A Progress that keeps its notes."""

    note = list.append

    @contextmanager
    def step(self, title):
        yield self.append


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    """An empty cache but for the programs, which are too slow to download for each test."""
    programs = cache_folder() / "programs"
    programs.mkdir(exist_ok=True)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path_factory.mktemp("docker")))
    (cache_folder() / "programs").symlink_to(programs)


@pytest.fixture
def progress():
    return Notes()


@pytest.fixture
def chart(tmp_path):
    folder = tmp_path / "agones"
    (folder / "templates").mkdir(parents=True)
    for name, text in CHART.items():
        (folder / name).write_text(text)
    return folder


@pytest.fixture
def build(chart, progress):
    """Resolves the small chart with these settings. It pulls nothing unless told to."""

    def resolve(pull=False, **settings):
        gathering = ImageGatherer(architecture(), False, progress) if pull else None
        return resolve_build(Settings(**{"agones": str(chart)} | settings), progress, gathering)

    return resolve


@pytest.fixture
def closed_address():
    with socket.socket() as held:  # bound, so that nothing else can listen there
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


class _Files(BaseHTTPRequestHandler):
    def handle(self):
        # A registry's client tries TLS first, and would wait long for an answer to its greeting.
        if self.rfile.peek(1)[:1] == b"\x16":
            self.wfile.write(b"HTTP/1.0 400 Bad Request\r\n\r\n")
        else:
            super().handle()

    def do_GET(self):
        self.server.asked.append(self.path)
        content = self.server.files.get(self.path)
        if isinstance(content, tuple):
            status, location = content
            self.send_response(status)
            self.send_header("Location", location)
            content = None
        elif self.server.login and self.headers["Authorization"] != f"Basic {self.server.login}":
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="toy"')
            content = None
        else:
            self.send_response(404 if content is None else 200)
        self.send_header("Content-Length", str(len(content or b"")))
        if "/manifests/" in self.path:
            self.send_header("Content-Type", "application/vnd.oci.image.manifest.v1+json")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content or b"")

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture
def site():
    """A read-only server on loopback. It serves `files`, and notes in `asked` what it was asked for.

    In place of a file's content there may be a status and a location.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), _Files) as server:
        server.files, server.asked, server.address = {}, [], f"127.0.0.1:{server.server_port}"
        server.login = None
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()
