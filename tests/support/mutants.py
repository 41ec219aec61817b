"""`make mutants`: plant each bug in the stand-in, and see its check catch it. Arguments name the bugs to try."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

from agonize.cluster.signals import interrupted_status, termination_interrupts, uninterrupted
from agonize.history.standin import NOT_AGONES
from agonize.install.chart import STANDIN_CHART

PLANTED_BUGS = yaml.safe_load((STANDIN_CHART / "planted-bugs.yaml").read_bytes())
# The checks of what the stand-in leaves out.
BEYOND_THE_STANDIN = {
    *("servers-advance", "ends-have-cause", "defaults-applied", "pod-as-specified", "placement-reported"),
    *("wasm-policy", "schedule-policy", "chain-policy", "removed-autoscaler-idle", "scale-time-recorded"),
    *("sync-interval", "metrics-true"),
}
# The checks that no bug can be planted for, and why. Their proof is in tests/checks and tests/properties.
PREVENTED = {
    "unique-host-ports": "the Kubernetes scheduler keeps host ports apart",
    "faults-landed": "it judges the harness, and not Agones",
    "defaults-valid": "the stand-in's defaults are those of its CRDs, which Kubernetes validates",
    **dict.fromkeys(BEYOND_THE_STANDIN, "the stand-in lacks what it judges"),
}
# Long enough for a Pod to start and an eventual promise to become overdue.
TIME_LIMIT = 50


def agonize(*arguments):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    command = [sys.executable, "-m", "agonize", *arguments]
    with subprocess.Popen(command, env=inherited, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as child:
        try:
            output = child.communicate()[0]
        except KeyboardInterrupt:
            with uninterrupted():
                child.terminate()
                child.communicate()
            raise
    return child.returncode, output


def catcher(bug):
    return bug.get("check") or bug["budget"]


def hunt(name, cluster, out):
    """None once the bug's own check has caught it, or else what happened. A failed assertion is no catch."""
    bug, miss = PLANTED_BUGS[name], None
    for number, scenario in enumerate(bug["scenarios"], 1):
        folder = out / f"{name}-{number}"
        options = [f"--set=fault={name}", f"--time-limit={bug.get('seconds', TIME_LIMIT)}", f"--out={folder}"]
        log = folder.with_suffix(".log")
        log.write_text(agonize("run", scenario, "--agones=standin", f"--name={cluster}", *options)[1])
        if not (folder / "summary.json").exists():
            return f"DID NOT RUN: see {log}"
        summary = json.loads((folder / "summary.json").read_bytes())
        fired = {each["check"] for part in (summary, *summary["tests"]) for each in part["violations"]}
        fired |= {each.split()[0].rpartition(".")[2] for test in summary["tests"] for each in test.get("timing", ())}
        if catcher(bug) in fired:
            return None
        miss = f"SURVIVED {catcher(bug)}, with violations of {', '.join(sorted(fired)) or 'no check'}: see {log}"
    return miss


def control(cluster, out):
    """None if the whole e2e suite passes with no bug planted. Otherwise a catch would prove nothing."""
    print("Running the e2e suite with no bug planted...", flush=True)
    status, output = agonize("run", "e2e", f"--name={cluster}", f"--out={out / 'healthy'}")
    return f"{output}\nThe healthy stand-in does not pass the e2e suite." if status else None


def report(names, miss_of):
    """Print a row as each bug is hunted, and return those that were not caught."""
    row = "{:26}  {:26}  {:>7}  {}".format
    print(row("Planted bug", "Caught by", "Seconds", "").rstrip(), flush=True)
    survivors = []
    for name in names:
        began = time.monotonic()
        if miss := miss_of(name):
            survivors.append(name)
        check = "-" if miss else catcher(PLANTED_BUGS[name])
        print(row(name, check, f"{time.monotonic() - began:.0f}", miss or "").rstrip(), flush=True)
    for check, reason in PREVENTED.items():
        print(f"No bug can be planted for {check}: {reason}.")
    print(f"Caught {len(names) - len(survivors)} of {len(names)}.")
    return survivors


def main(names):
    if unknown := set(names) - PLANTED_BUGS.keys():
        print(f"There is no planted bug {min(unknown)!r}. Choose from: {', '.join(PLANTED_BUGS)}.", file=sys.stderr)
        return 2
    print(NOT_AGONES, flush=True)
    Path("reports").mkdir(exist_ok=True)
    out = Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-mutants-"), dir="reports"))
    cluster = f"mutants-{os.getpid()}"
    try:
        status, output = agonize("up", "--agones=standin", f"--name={cluster}")
        if status:
            print(output, file=sys.stderr)
            return status
        if not names and (failure := control(cluster, out)):
            print(failure, file=sys.stderr)
            return 1
        survivors = report(names or list(PLANTED_BUGS), lambda name: hunt(name, cluster, out))
    finally:
        with uninterrupted():
            agonize("down", f"--name={cluster}")
    print(f"Results: {os.path.relpath(out)}\n{NOT_AGONES}")
    return 1 if survivors else 0


if __name__ == "__main__":
    try:
        with termination_interrupts():
            sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt as interrupt:
        sys.exit(interrupted_status(interrupt))
