"""Locust takes most of a second to import. This program imports it once, and forks a process for each request."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress

import psutil

_REQUEST_LIMIT = 4096


class Forker:
    def __init__(self):
        self._control, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen([sys.executable, __file__], stdin=theirs)

    def fork(self, options, log, channel, set_up):
        """`set_up` is code to run before the program."""
        request = json.dumps([options, str(log), set_up]).encode()
        socket.send_fds(self._control, [request], [] if channel is None else [channel])
        return Forked(int(self._control.recv(_REQUEST_LIMIT)), log)

    def close(self):
        self._control.close()
        self._process.wait()


class Forked:
    """Acts as a BackgroundProcess."""

    def __init__(self, pid, log):
        self.pid, self._log, self._closed = pid, log, False

    @property
    def ended(self):
        return not psutil.pid_exists(self.pid)

    def last_words(self):
        return self._log.read_text()

    def close(self):
        if not self._closed:
            self._closed = True
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)


def serve():
    # Taken before Locust patches them, so that gevent starts only in the children.
    control, fork, close = socket.socket(fileno=0), os.fork, os.close
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    from agonize.load import locustfile

    while True:
        request, channels, *_ = socket.recv_fds(control, _REQUEST_LIMIT, 1)
        if not request:
            return
        if not (pid := fork()):
            break
        control.sendall(str(pid).encode())
        for channel in channels:
            close(channel)

    control.close()
    options, log, set_up = json.loads(request)
    os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND), sys.stderr.fileno())
    sys.argv[1:] = [*options, *(f"--channel={each}" for each in channels)]  # the last of its kind counts
    exec(set_up)
    locustfile.main()


if __name__ == "__main__":
    serve()
