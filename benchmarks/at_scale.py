"""What the harness costs beside Agones: at 2,000 servers, and under allocation load.

The arguments are passed to `agonize`. Exits 1 on a miss.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from reporting import page_meets_targets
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


def level_20(out: Path, idle_memory: int) -> bool:
    """The harness is the whole of `agonize run`, from command to exit. KWOK counts with the cluster."""
    command = [sys.executable, "-m", "agonize", "run", UP_AND_DOWN, "--level=20", f"--name=bench-{os.getpid()}"]
    began, busy, memory, machine = time.monotonic(), 0.0, 0, 0
    at_rest = idle_memory - psutil.virtual_memory().available
    with psutil.Popen([*command, f"--out={out}"], stdout=subprocess.DEVNULL) as harness:
        while harness.poll() is None:
            with suppress(psutil.Error):
                busy, memory = sum(harness.cpu_times()[:2]), max(memory, harness.memory_info().rss)
            machine = max(machine, idle_memory - psutil.virtual_memory().available)
            time.sleep(0.1)
    if harness.returncode:
        sys.exit(f"Level 20 failed:\n{json.loads((out / 'summary.json').read_bytes())['tests'][0]['detail']}")
    share, figures = busy / (time.monotonic() - began), dict(measurements(out))
    histories = out.rglob("history.jsonl*")
    gaps = [isinstance(event, Gap) for history in histories for event in read_history(history, warn=print)]
    for phase in ("scale_up", "scale_down"):
        shown = ", ".join(
            f"{name} {figures[f'{phase}.{name}']:.0f}" for name in ("converge", "status_lag", "overshoot")
        )
        print(f"2,000 servers, {phase}: {shown}")
    print(f"{len(gaps):,} events with {sum(gaps)} gaps; target 0: {verdict(not any(gaps))}")
    print(f"The harness took {share:.1%} of a core; target 15%: {verdict(share <= 0.15)}")
    print(f"It took {memory / 1e6:.0f} MB; target 400 MB: {verdict(memory <= 400e6)}")
    print(f"With the cluster, that was {machine / 1e9:.1f} GB, from {at_rest / 1e9:.1f} GB at rest")
    return page_meets_targets(out) and not any(gaps) and share <= 0.15 and memory <= 400e6


def beside_a_bare_client(out: Path) -> bool:
    agonize("run", str(Path(__file__).with_name("at_scale_trial.py")), f"--out={out}")
    rates = {name: [value for each, value in measurements(out) if each == name] for name in ("bare", "ours")}
    for name, values in rates.items():
        print(f"Allocations a second, {name}: {', '.join(f'{each:.0f}' for each in values)}")
    ratio = statistics.median(rates["ours"]) / statistics.median(rates["bare"])
    print(f"Ours reached {ratio:.2f} times the bare client's; target 0.9: {verdict(ratio >= 0.9)}")
    return ratio >= 0.9


def main(build: list[str]) -> int:
    KWOK.obtain(TerminalProgress())
    idle_memory = psutil.virtual_memory().available
    try:
        if NOT_AGONES in agonize("up", *build):
            print(f"{NOT_AGONES} The stand-in is not made for 2,000 servers, so these are left out.")
            return 0
        with tempfile.TemporaryDirectory() as out:
            results = [level_20(Path(out), idle_memory)]
            agonize("down")  # removing the namespace would go on for minutes
            agonize("up", *build)
            results.append(beside_a_bare_client(Path(out)))
    finally:
        agonize("down")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
