"""Runs a studio's bot in a network that holds nothing but one server's ports.

A script: `bot_cell.py CHANNEL UDP:7654,TCP:7655 COMMAND...`, as the first process of new namespaces. It opens those
ports on loopback, and hands them to the harness, which carries their traffic. When the harness closes the channel, or
dies, the bot is told to stop. All that the bot started ends with this process.
"""

import fcntl
import socket
import struct
import subprocess
import sys
import threading
from contextlib import suppress

SIOCSIFFLAGS, IFF_UP = 0x8914, 0x1
GRACE_SECONDS = 2


def listen(transport: str, port: str) -> socket.socket:
    if transport == "TCP":
        return socket.create_server(("127.0.0.1", int(port)))
    datagrams = socket.socket(type=socket.SOCK_DGRAM)
    datagrams.bind(("127.0.0.1", int(port)))
    return datagrams


def stop_when_closed(channel: socket.socket, bot: "subprocess.Popen[bytes]") -> None:
    with suppress(OSError):
        channel.recv(1)
    bot.terminate()
    with suppress(subprocess.TimeoutExpired):
        bot.wait(GRACE_SECONDS)
    bot.kill()


def main(descriptor: str, ports: str, *command: str) -> int:
    channel = socket.socket(fileno=int(descriptor))
    with socket.socket() as control:
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    listeners = [listen(*each.split(":")) for each in ports.split(",")]
    socket.send_fds(channel, [b"."], [each.fileno() for each in listeners])
    bot = subprocess.Popen(command)
    threading.Thread(target=stop_when_closed, args=(channel, bot), daemon=True).start()
    return bot.wait()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
