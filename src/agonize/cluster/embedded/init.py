"""The first process of one machine, the control plane or a node. A script, with its plan on standard input.

It makes the machine's namespaces, sets it up, prints the process id and returns, leaving behind a
process that keeps the services running. When that process ends, the kernel ends all the others and
takes the mounts and network devices with them. It imports only the standard library, and all of it
before the set-up hides parts of the file system.
"""

import ctypes
import json
import os
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Any, NoReturn

# Mount, cgroup, UTS, IPC, PID and network.
NAMESPACES = 0x00020000 | 0x02000000 | 0x04000000 | 0x08000000 | 0x20000000 | 0x40000000


def main(plan: dict[str, Any]) -> None:
    join(plan["cgroups"])
    if ctypes.CDLL(None, use_errno=True).unshare(NAMESPACES):
        sys.exit(f"unshare: {os.strerror(ctypes.get_errno())}")
    # The machine sees its group as the root, and under cgroup v2 a root with children holds no process.
    join([f"{group}/init" for group in plan["cgroups"]])
    done_read, done_write = os.pipe()
    if first_process := os.fork():
        os.close(done_write)
        if not os.read(done_read, 1):
            sys.exit(1)
        print(first_process)
        return
    os.setsid()
    os.chdir("/")
    os.umask(0o022)
    socket.sethostname(plan["name"])
    for command in plan["setup"]:
        if subprocess.run(command, env=plan["env"]).returncode:
            sys.exit(f"Failed: {' '.join(command)}")
    log = os.open(f"{plan['logs']}/{plan['name']}.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(log, sys.stdout.fileno())
    os.dup2(log, sys.stderr.fileno())
    os.write(done_write, b"1")
    if plan["lifeline"]:
        threading.Thread(target=end_with_owner, args=plan["lifeline"], daemon=True).start()
    supervise(plan)


def join(groups: list[str]) -> None:
    for group in groups:
        Path(group, "cgroup.procs").write_text("0")


def end_with_owner(pipe: int, kept_marker: str) -> None:
    """The pipe closes when the process that started the cluster ends, even by SIGKILL."""
    os.read(pipe, 1)
    if not Path(kept_marker).exists():
        os._exit(0)


def supervise(plan: dict[str, Any]) -> NoReturn:
    """Start each service once the files that it needs exist, and again a second after it ends."""
    waiting = [(0.0, service) for service in plan["services"]]
    running: dict[int, tuple[dict[str, Any], subprocess.Popen[bytes]]] = {}
    while True:
        for entry in list(waiting):
            due, service = entry
            if due <= time.monotonic() and all(Path(file).exists() for file in service["needs"]):
                waiting.remove(entry)
                process = start(service, plan)
                running[process.pid] = service, process
        # Orphans, such as containers' shims, are ours to reap too.
        pid, status = os.waitpid(-1, os.WNOHANG if waiting else 0) if running else (0, 0)
        if pid in running:
            service, process = running.pop(pid)
            process.returncode = os.waitstatus_to_exitcode(status)
            print(f"{service['name']} ended with status {process.returncode}", flush=True)
            waiting.append((time.monotonic() + 1, service))
        elif not pid:
            time.sleep(0.05)


def start(service: dict[str, Any], plan: dict[str, Any]) -> subprocess.Popen[bytes]:
    with Path(plan["logs"], f"{plan['name']}-{service['name']}.log").open("ab") as log:
        return subprocess.Popen(
            service["command"],
            env=plan["env"],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=service["inherits"],
        )


if __name__ == "__main__":
    main(json.loads(sys.stdin.read()))
