"""Carries connections from the host's loopback to the API server. A script: `api_proxy.py SOCKET PORT`.

It runs inside the cluster's network and inherits a listening socket that was made outside it. The
port is the same on both sides, so one kubeconfig serves both.
"""

import socket
import sys
import threading
from contextlib import suppress


def main(listener: socket.socket, port: int) -> None:
    while True:
        client, _ = listener.accept()
        threading.Thread(target=carry, args=(client, port), daemon=True).start()


def carry(client: socket.socket, port: int) -> None:
    with client, suppress(OSError), socket.create_connection(("127.0.0.1", port)) as server:
        for end in (client, server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        replies = threading.Thread(target=copy, args=(server, client), daemon=True)
        replies.start()
        copy(client, server)
        replies.join()


def copy(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(1 << 18):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)


if __name__ == "__main__":
    main(socket.socket(fileno=int(sys.argv[1])), int(sys.argv[2]))
