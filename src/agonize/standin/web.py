"""Serving JSON over HTTP."""

import json
import ssl
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any
from urllib.parse import unquote

from agonize.standin.objects import Json

# Those of the sidecar.
SDK_PORT, PROBE_PORT = 9358, 8080

# A status, and one document or a stream of them.
Reply = tuple[int, Json | Iterator[Json]]
# Takes the method, the steps of the path and the body.
Answer = Callable[[str, list[str], Json], Reply]


def spawn(work: Callable[..., object], *arguments: object) -> None:
    threading.Thread(target=work, args=arguments, daemon=True).start()


def server_tls(*, verify_clients: bool) -> ssl.SSLContext:
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile="/tls/ca.crt")
    tls.load_cert_chain("/tls/tls.crt", "/tls/tls.key")
    tls.verify_mode = ssl.CERT_REQUIRED if verify_clients else ssl.CERT_NONE
    return tls


def serve(answer: Answer, port: int, host: str = "", tls: ssl.SSLContext | None = None) -> None:
    spawn(_Server((host, port), answer, tls).serve_forever, None)


class _Server(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 128

    def __init__(self, address: tuple[str, int], answer: Answer, tls: ssl.SSLContext | None) -> None:
        super().__init__(address, _Handler)
        self.answer = answer
        self._tls = tls

    def finish_request(self, request: Any, client_address: Any) -> None:
        with suppress(OSError), self._tls.wrap_socket(request, server_side=True) if self._tls else request as line:
            super().finish_request(line, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        steps = [unquote(step) for step in self.path.partition("?")[0].strip("/").split("/")]
        try:
            body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
            status, content = self.server.answer(self.command, steps, body)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            status, content = 400, {"code": 3, "message": f"a malformed request: {error!r}"}
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        if isinstance(content, dict):
            text = json.dumps(content).encode()
            self.send_header("Content-Length", str(len(text)))
            self.end_headers()
            self.wfile.write(text)
        else:
            self.send_header("Connection", "close")
            self.end_headers()
            for document in content:
                self.wfile.write(json.dumps(document).encode() + b"\n")

    do_PATCH = do_POST = do_PUT = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        """The history holds every request that matters."""
