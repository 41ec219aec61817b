"""Starting the relay's Pod, and asking it for connections. `server.py` has the protocol."""

import errno
import os
import selectors
import socket
import ssl
import threading
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import websocket

from agonize.cluster.kube import NAMESPACES, PODS, SERVICE_ACCOUNTS, Json, Kube
from agonize.cluster.progress import wait_out
from agonize.cluster.provider import RUN_LABEL, Transport
from agonize.cluster.relay import server
from agonize.errors import RelayDown, Unavailable

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

_NAME = "relay"
_PORT = 7600
_TIMEOUT = 180
_NO_IMAGE = ("ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
_FAILURES = {server.REFUSED: errno.ECONNREFUSED, server.SILENT: errno.ETIMEDOUT, server.UNREACHABLE: errno.EHOSTUNREACH}
_DATA = 0  # the first byte of a message is its channel, and the other channel brings an error


class Relay:
    def __init__(self, kubeconfig: Path, run: str) -> None:
        self._kubeconfig = kubeconfig
        self._run = run
        self._namespace = f"agonize-{run}"

    @cached_property
    def _kube(self) -> Kube:
        return Kube(self._kubeconfig)

    def start(self, image: str, node: str | None = None) -> None:
        metadata = {"name": self._namespace, "labels": {RUN_LABEL: self._run}}
        with closing(Kube(self._kubeconfig)) as kube:
            kube.create(NAMESPACES.path(), NAMESPACES.manifest(metadata=metadata))
            accounts = SERVICE_ACCOUNTS.path(self._namespace)
            wait_out(lambda: None if kube.items(accounts) else "none", "the relay's service account", _TIMEOUT)
            kube.create(PODS.path(self._namespace), _manifest(image, node))
            wait_out(lambda: self._obstacle(kube, image), "the relay's Pod", _TIMEOUT, interval=0.2)

    def connect(self, address: str, port: int, transport: Transport, timeout: float) -> socket.socket:
        return connect_through(forward(self._kube, self._namespace, _NAME, _PORT), address, port, transport, timeout)

    def _obstacle(self, kube: Kube, image: str) -> str | None:
        status = kube.get(PODS.path(self._namespace, _NAME))["status"]
        for container in status.get("containerStatuses", ()):
            waiting = container["state"].get("waiting", {})
            if waiting.get("reason") in (*_NO_IMAGE, "CrashLoopBackOff", "RunContainerError"):
                raise Unavailable(
                    f"The cluster cannot run {image}: {waiting.get('message', waiting['reason'])}\n"
                    "Give --python-image an image with Python 3.11 or later that its nodes can pull."
                )
        if status["phase"] != "Running":
            messages = [each["message"] for each in status.get("conditions", ()) if "message" in each]
            return messages[-1] if messages else str(status["phase"])
        try:
            self.connect("127.0.0.1", _PORT, "TCP", timeout=5).close()
        except (OSError, RelayDown) as error:
            return str(error)
        return None


def _manifest(image: str, node: str | None) -> Json:
    container = {
        "name": _NAME,
        "image": image,
        "command": ["python", "-I", "-S", "-c", Path(server.__file__).read_text(encoding="utf-8"), str(_PORT)],
        "resources": {"requests": {"cpu": "10m", "memory": "32Mi"}},  # so that it is not the first to be evicted
        "securityContext": {"runAsUser": 65532, "allowPrivilegeEscalation": False},
    }
    placement = {"nodeName": node} if node else {"nodeSelector": {"kubernetes.io/os": "linux"}}
    return PODS.manifest(
        metadata={"name": _NAME, "annotations": {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}},
        spec={"containers": [container], "automountServiceAccountToken": False, "terminationGracePeriodSeconds": 1}
        | placement,
    )


def connect_through(
    line: socket.socket, address: str, port: int, transport: Transport, timeout: float
) -> socket.socket:
    """Turn a line to the relay into one to this address, or close it."""
    try:
        line.settimeout(timeout)
        line.sendall(f"{transport} {address} {port} {timeout}\n".encode())
        outcome = line.recv(1)
        if not outcome:
            raise ConnectionResetError("the relay hung up")
        if number := _FAILURES.get(outcome):
            raise OSError(number, os.strerror(number))
    except OSError:
        line.close()
        raise
    return _Datagrams(line) if transport == "UDP" else line


class _Datagrams(socket.socket):
    """Acts as a connected UDP socket, as far as `send` and `recv` go."""

    def __init__(self, line: socket.socket) -> None:
        timeout = line.gettimeout()
        super().__init__(fileno=line.detach())
        self.settimeout(timeout)
        self._unread = b""  # a time-out may come in the middle of a datagram

    def send(self, data: "ReadableBuffer", flags: int = 0, /) -> int:
        self.sendall(server.framed(bytes(data)))
        return len(bytes(data))

    def recv(self, size: int, flags: int = 0, /) -> bytes:
        length = self._first(2)
        if length == server.PORT_CLOSED:
            self._unread = self._unread[2:]
            raise ConnectionRefusedError(errno.ECONNREFUSED, os.strerror(errno.ECONNREFUSED))
        frame = self._first(2 + int.from_bytes(length, "big"))
        self._unread = self._unread[len(frame) :]
        return frame[2 : 2 + size]

    def _first(self, count: int) -> bytes:
        while len(self._unread) < count:
            if not (more := super().recv(1 << 16)):
                raise ConnectionResetError("the relay hung up")
            self._unread += more
        return self._unread[:count]


def forward(kube: Kube, namespace: str, pod: str, port: int) -> socket.socket:
    """The library's own forwarder gives no real socket, and lets its thread die of a reset."""
    try:
        tunnel = kube.websocket(PODS.path(namespace, pod, "portforward"), ports=port)
    except (OSError, websocket.WebSocketException) as error:
        raise RelayDown(f"There is no port-forward to the Pod {namespace}/{pod}: {str(error)[:200]}") from None
    ours, pumped = socket.socketpair()
    threading.Thread(target=_pump, args=(tunnel, pumped), daemon=True).start()
    return ours


def _pump(tunnel: websocket.WebSocket, local: socket.socket) -> None:
    wire = tunnel.sock
    assert wire
    greeted = set()
    with local, wire, selectors.DefaultSelector() as ends, suppress(OSError, websocket.WebSocketException):
        ends.register(local, selectors.EVENT_READ)
        ends.register(wire, selectors.EVENT_READ)
        while True:
            decrypted = isinstance(wire, ssl.SSLSocket) and wire.pending()
            if not decrypted and ends.select()[0][0].fileobj is local:
                if not (data := local.recv(1 << 16)):
                    return tunnel.send_close()
                tunnel.send_binary(bytes([_DATA]) + data)
                continue
            kind, message = tunnel.recv_data(control_frame=True)
            if kind == websocket.ABNF.OPCODE_CLOSE:
                return None
            if kind != websocket.ABNF.OPCODE_BINARY:
                continue
            if message[0] not in greeted:  # each channel opens with the port's number
                greeted.add(message[0])
            elif message[0] == _DATA:
                local.sendall(message[1:])
            else:
                return None
