"""A mock sidecar, a game process and its clients, all on loopback."""

import json
import socket
import subprocess
import sys
import threading
import time
import uuid
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

GAME_FILE = Path(__file__).parents[2] / "fixtures" / "game" / "game.py"
HOST = "127.0.0.1"
DEADLINE_SECONDS = 30


def wait_until(condition):
    deadline = time.monotonic() + DEADLINE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.005)
    return result


def free_port():
    while True:
        with socket.create_server((HOST, 0)) as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
            port = tcp.getsockname()[1]
            with suppress(OSError):
                udp.bind((HOST, port))
                return port


class SidecarHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.sidecar.connections.append(self.connection)
        with suppress(OSError):
            super().handle()

    def log_message(self, *_):
        pass

    def answer(self):
        sidecar = self.server.sidecar
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        sidecar.requests.append((self.command, self.path, json.loads(raw) if raw else None))
        if self.path == "/slow":
            sidecar.release_slow_calls.wait()
        if self.path in sidecar.dropped_paths:
            self.close_connection = True
        elif self.path in sidecar.canned:
            self.send_whole(*sidecar.canned[self.path])
        elif self.path == "/watch/gameserver":
            self.stream(sidecar)
        else:
            self.send_whole(200, json.dumps(sidecar.gameserver() if self.path == "/gameserver" else {}))

    do_GET = do_POST = do_PUT = do_PATCH = answer

    def send_whole(self, status, text):
        self.send_response(status)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def stream(self, sidecar):
        self.close_connection = True
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        sent = None
        while self.server is sidecar.server:
            if (current := sidecar.gameserver()) != sent:
                sent = current
                # The real sidecar can send a message and its newline as separate chunks.
                for chunk in json.dumps({"result": current}).encode(), b"\n":
                    self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
            time.sleep(0.005)


class MockSidecar:
    def __init__(self):
        self.port = free_port()
        self.server = None
        self.state = "Scheduled"
        self.ports = []
        self.requests = []
        self.connections = []
        self.canned = {}
        self.dropped_paths = set()
        self.release_slow_calls = threading.Event()

    def start(self):
        self.server = ThreadingHTTPServer((HOST, self.port), SidecarHandler)
        self.server.sidecar = self
        threading.Thread(target=self.server.serve_forever, args=(0.005,), daemon=True).start()

    def stop(self):
        self.release_slow_calls.set()
        server, self.server = self.server, None
        if server:
            server.shutdown()
            server.server_close()
        while self.connections:
            with suppress(OSError):
                self.connections.pop().shutdown(socket.SHUT_RDWR)

    def gameserver(self):
        return {"object_meta": {"name": "mock"}, "status": {"state": self.state, "ports": self.ports}}

    def count(self, path):
        return sum(requested == path for _, requested, _ in self.requests)

    def wait_for(self, path, times=1):
        wait_until(lambda: self.count(path) >= times)

    def wait_for_more_pings(self, pings=5):
        """Shows that the game has had time to do whatever it should not."""
        self.wait_for("/health", self.count("/health") + pings)


class Client:
    def __init__(self, protocol, port):
        self.socket = socket.socket(type=socket.SOCK_STREAM if protocol == "tcp" else socket.SOCK_DGRAM)
        self.socket.settimeout(DEADLINE_SECONDS)
        self.socket.connect((HOST, port))
        self.lines = self.socket.makefile("rb") if protocol == "tcp" else None

    def send_raw(self, raw):
        self.socket.sendall(raw + b"\n" if self.lines else raw)

    def send(self, do, **fields):
        request = {"id": uuid.uuid4().hex, "do": do, **fields}
        self.send_raw(json.dumps(request).encode())
        return request["id"]

    def receive(self):
        return json.loads(self.lines.readline() if self.lines else self.socket.recv(65_535))

    def ask(self, do, **fields):
        """The reply without its id, which has to match."""
        request_id = self.send(do, **fields)
        reply = self.receive()
        assert reply.pop("id") == request_id
        return reply

    def close(self):
        if self.lines:
            self.lines.close()
        self.socket.close()


class GameProcess:
    def __init__(self, sidecar, log_file, options):
        self.port = free_port()
        self.log_file = log_file
        self.clients = []
        defaults = ["--host", HOST, "--port", self.port, "--health-period", 0.02]
        with log_file.open("wb") as stdout:
            self.process = subprocess.Popen(
                [sys.executable, "-I", "-S", GAME_FILE, *map(str, [*defaults, *options])],
                env={"AGONES_SDK_HTTP_PORT": str(sidecar.port)},
                stdout=stdout,
            )

    def connect(self, protocol):
        self.clients.append(Client(protocol, self.port))
        return self.clients[-1]

    def is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0

    def log(self, **wanted):
        lines = map(json.loads, self.log_file.read_bytes().split(b"\n")[:-1])
        return [line for line in lines if wanted.items() <= line.items()]

    def wait_for_log(self, **wanted):
        return wait_until(lambda: self.log(**wanted))[0]

    def exit_code(self):
        return self.process.wait(DEADLINE_SECONDS)

    def close(self):
        self.process.kill()
        self.process.wait()
        for client in self.clients:
            client.close()
