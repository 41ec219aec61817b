"""What the harness costs beside Agones at 10,000 servers.

The arguments are passed to `agonize`. Exits 1 on a miss.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from start_up import agonize

from agonize.cluster.go_programs import KWOK
from agonize.history.events import Gap
from agonize.history.file import read_history
from agonize.history.standin import NOT_AGONES
from agonize.report.terminal import TerminalProgress

UP_AND_DOWN = "stress/test_scaling.py::test_fleets_scale_up_and_down_in_parallel"


def measurements(out: Path) -> list[tuple[str, float]]:
    return [(each["name"], each["value"]) for each in json.loads((out / "summary.json").read_bytes())["measurements"]]


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def level_100(out: Path, idle_memory: int) -> bool:
    """The harness is the whole of `agonize run`, from command to exit. KWOK counts with the cluster."""
    command = [sys.executable, "-m", "agonize", "run", UP_AND_DOWN, "--level=100", f"--name=bench-{os.getpid()}"]
    began, busy, memory, machine = time.monotonic(), 0.0, 0, 0
    at_rest = idle_memory - psutil.virtual_memory().available
    with psutil.Popen([*command, f"--out={out}"], stdout=subprocess.DEVNULL) as harness:
        while harness.poll() is None:
            with suppress(psutil.Error):
                busy, memory = sum(harness.cpu_times()[:2]), max(memory, harness.memory_info().rss)
            machine = max(machine, idle_memory - psutil.virtual_memory().available)
            time.sleep(0.1)
    if harness.returncode:
        sys.exit(f"Level 100 failed:\n{json.loads((out / 'summary.json').read_bytes())['tests'][0]['detail']}")
    share, figures = busy / (time.monotonic() - began), dict(measurements(out))
    histories = out.rglob("history.jsonl*")
    gaps = [isinstance(event, Gap) for history in histories for event in read_history(history, warn=print)]
    for phase in ("scale_up", "scale_down"):
        shown = ", ".join(
            f"{name} {figures[f'{phase}.{name}']:.0f}" for name in ("converge", "status_lag", "overshoot")
        )
        print(f"10,000 servers, {phase}: {shown}")
    print(f"{len(gaps):,} events with {sum(gaps)} gaps; target 0: {verdict(not any(gaps))}")
    print(f"The harness took {share:.1%} of a core; target 10%: {verdict(share < 0.1)}")
    print(f"It took {memory / 1e6:.0f} MB; target 600 MB: {verdict(memory < 600e6)}")
    print(f"With the cluster, that was {machine / 1e9:.1f} GB, from {at_rest / 1e9:.1f} GB at rest")
    return not any(gaps) and share < 0.1 and memory < 600e6


def main(build: list[str]) -> int:
    KWOK.obtain(TerminalProgress())
    idle_memory = psutil.virtual_memory().available
    try:
        if NOT_AGONES in agonize("up", *build):
            print(f"{NOT_AGONES} The stand-in is not made for 10,000 servers, so this is left out.")
            return 0
        with tempfile.TemporaryDirectory() as out:
            return 0 if level_100(Path(out), idle_memory) else 1
    finally:
        agonize("down")


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
