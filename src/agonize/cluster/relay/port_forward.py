"""A port of a Pod, as a socket, through the API server's WebSocket."""

import selectors
import socket
import ssl
import threading
from contextlib import suppress

import websocket

from agonize.cluster.kube import PODS, Kube
from agonize.errors import RelayDown

_DATA = 0  # the first byte of a message is its channel, and the other channel brings an error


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
