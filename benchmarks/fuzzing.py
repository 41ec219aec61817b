"""How many trials and operations the fuzzer gets through without faults, from an empty corpus.

The arguments are passed to `agonize`. Exits 1 if a rate misses its target.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

LENGTH = "10m"
TARGETS = {"trials": 1500, "operations": 50_000}  # an hour


def main(build: list[str]) -> int:
    out = Path("reports", time.strftime("bench-fuzz-%Y%m%d-%H%M%S"))  # kept, since it may find a bug
    with tempfile.TemporaryDirectory() as corpus:
        options = [f"--for={LENGTH}", "--no-faults", "--seed=1", f"--out={out}", f"--corpus={corpus}"]
        done = subprocess.run(
            [sys.executable, "-m", "agonize", "fuzz", *options, *build], capture_output=True, text=True
        )
        if done.returncode not in (0, 1):  # a finding does not spoil the rate
            sys.exit(done.stdout + done.stderr)
    summary = json.loads((out / "summary.json").read_text())
    rates = {name: summary[name] * 3600 / summary["exploration"]["seconds"] for name in TARGETS}
    print(f"Fuzzing for {LENGTH} on {os.cpu_count()} cores, with shrinking and the changes of gates:")
    for name, target in TARGETS.items():
        print(f"{name}: {rates[name]:,.0f} an hour; target {target:,}: {'met' if rates[name] >= target else 'MISSED'}")
    for finding in (each for each in summary["findings"] if not each["known_fault"]):
        print(f"It also found {finding['signature']}, which is no known fault: {out / finding['test']}")
    print(summary["caveat"] or "", end="\n" * bool(summary["caveat"]))
    return 0 if all(rates[name] >= target for name, target in TARGETS.items()) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
