"""What `agonize triage` costs on 200,000 failures, and on one long log. It needs 1 GB in the temporary folder.

Times are by the clock, of whole commands with their start-up. Exits 1 if a median misses its target.
"""

import argparse
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from judging import Cost, meets
from triaging_logs import TESTS, write_logs, write_long_log


def triage(*arguments: str | Path) -> Cost:
    began = time.monotonic()
    command = subprocess.Popen([sys.executable, "-m", "agonize", "triage", *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(command.pid, 0)
    command.returncode = os.waitstatus_to_exitcode(status)
    if command.returncode:
        raise subprocess.CalledProcessError(command.returncode, command.args)
    return Cost(time.monotonic() - began, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6)


def stored(db: Path, expected: int) -> str:
    """To lose failures would be quick."""
    with closing(sqlite3.connect(db)) as database:
        failures, tests, signatures = database.execute(
            "SELECT count(*), count(DISTINCT test), count(DISTINCT signature) FROM attempts WHERE outcome = 'failed'"
        ).fetchone()
    if failures != expected:
        raise ValueError(f"{failures:,} failures were stored, where the logs have {expected:,}")
    return f"{failures:,} failures of {tests:,} tests with {signatures:,} signatures"


def add_and_report(logs: Path, failures: int) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        db = Path(folder, "triage.db")
        adding = triage("add", logs, "--db", db)
        reporting = triage("report", "--db", db, "--html", db.with_suffix(".html"))
        print(
            f"  {stored(db, failures)}: "
            f"added in {adding.seconds:.1f} s and {adding.megabytes:.0f} MB, "
            f"reported in {reporting.seconds:.1f} s and {reporting.megabytes:.0f} MB, "
            f"{db.stat().st_size / 1e6:.0f} MB on disk",
            flush=True,
        )
    return Cost(adding.seconds + reporting.seconds, max(adding.megabytes, reporting.megabytes))


def read_long_log(megabytes: int) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        log, db = Path(folder, "long.log"), Path(folder, "triage.db")
        failures = write_long_log(log, megabytes)
        cost = triage("add", log, "--db", db)
        found = stored(db, failures)
    print(f"  {found} in a log of {megabytes} MB: added in {cost.seconds:.1f} s and {cost.megabytes:.0f} MB")
    return cost


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--failures", type=int, default=200_000)
    parser.add_argument("--megabytes", type=int, default=500, help="of the long log")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    failures, tenth = options.failures, options.failures // 10
    with tempfile.TemporaryDirectory() as folder:
        many, few = Path(folder, "many"), Path(folder, "few")
        write_logs(many, failures)
        write_logs(few, tenth)
        size = sum(log.stat().st_size for log in many.iterdir()) / 1e6
        print(f"{failures:,} failures and as many passes of {TESTS:,} tests, in {size:.0f} MB of logs:", flush=True)
        rounds = [(add_and_report(many, failures), add_and_report(few, tenth)) for _ in range(options.runs)]
    long, short = read_long_log(options.megabytes), read_long_log(options.megabytes // 10)
    results = [
        meets("add and report", [whole.seconds for whole, _ in rounds], "s", 15),
        meets("peak memory", [whole.megabytes for whole, _ in rounds], "MB", 500),
        meets(f"against {tenth:,} failures", [whole.seconds / part.seconds for whole, part in rounds], "times", 12),
        meets("memory against a log a tenth as long", [long.megabytes / short.megabytes], "times", 1.25),
    ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
