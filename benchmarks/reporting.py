"""How long the page of a run with 2,000 servers takes, and how large it is. Exits 1 on a miss.

The history here is generated. at_scale.py holds a real run to the same targets.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from agones_model.history import write_history

from agonize.report.files import PAGE_FILE, SUMMARY_FILE
from agonize.report.story.story import Story
from agonize.report.summary import Result, Summary, combined

SERVERS = 2000
EVENTS = 160_000


def page_meets_targets(run: Path) -> bool:
    times = []
    for _ in range(3):
        began = time.monotonic()
        subprocess.run([sys.executable, "-m", "agonize", "report", run], check=True, capture_output=True)
        times.append(time.monotonic() - began)
    seconds, megabytes = statistics.median(times), (run / PAGE_FILE).stat().st_size / 1e6
    met = seconds <= 10 and megabytes < 10
    print(
        f"Its page takes {seconds:.1f} s ({min(times):.1f}-{max(times):.1f}) and {megabytes:.2f} MB; "
        f"targets 10 s and 10 MB: {'met' if met else 'MISSED'}"
    )
    return met


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        run, history = Path(folder), "attempts/test/history.jsonl"
        (run / history).parent.mkdir(parents=True)
        write_history(run / history, EVENTS)
        servers = len(Story(run / history).lives.all())
        print(f"A failed test with {servers:,} servers and {EVENTS:,} events")
        test = combined([Result(id="test", outcome="failed", reason="so that it has a timeline", history=history)])
        Summary(seed=1, cluster="generated", system={}, gates={}, images={}, tests=[test]).write(run / SUMMARY_FILE)
        return 0 if page_meets_targets(run) and servers >= SERVERS else 1


if __name__ == "__main__":
    sys.exit(main())
