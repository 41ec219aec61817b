"""How long a user waits: for `agonize up` with a warm cache, and for one test on a kept cluster.

The arguments are passed to `agonize`. Exits 1 if a median misses its target.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time

from agonize.history.standin import NOT_AGONES

RUNS = 5
ONE_SERVER_TEST = "e2e/test_game_servers.py::test_server_becomes_ready_and_answers_on_its_host_port[UDP]"


def agonize(*arguments: str) -> str:
    """The command's output, on a cluster that is the benchmark's own."""
    command = [sys.executable, "-m", "agonize", arguments[0], f"--name=bench-{os.getpid()}", *arguments[1:]]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        sys.exit(done.stdout)
    return done.stdout


def timed(*arguments: str) -> float:
    """Seconds from the command to its exit."""
    started = time.monotonic()
    agonize(*arguments)
    return time.monotonic() - started


def meets(what: str, seconds: list[float], target: float) -> bool:
    median = statistics.median(seconds)
    spread = f"{min(seconds):.1f}-{max(seconds):.1f} s over {len(seconds)} runs"
    print(f"{what}: median {median:.1f} s ({spread}); target {target:g} s: {'met' if median <= target else 'MISSED'}")
    return median <= target


def main(build: list[str]) -> int:
    try:
        caveat = f"{NOT_AGONES}\n" if NOT_AGONES in agonize("up", *build) else ""  # which also warms the cache
        print(caveat, end="")
        ups = []
        for _ in range(RUNS):
            agonize("down")
            ups.append(timed("up", *build))
        with tempfile.TemporaryDirectory() as out:
            tests = [timed("run", ONE_SERVER_TEST, *build, f"--out={out}") for _ in range(RUNS)]
    finally:
        agonize("down")
    print(f"On {os.cpu_count()} cores:")
    results = [meets("agonize up", ups, 35), meets("a one-server test on a kept cluster", tests, 8)]
    print(caveat, end="")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
