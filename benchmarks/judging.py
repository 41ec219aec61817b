"""What `agonize check` costs on a million events of busy Fleets, and on 2,000 servers at rest.

It needs no cluster, and 2 GB in the temporary folder.

Times are CPU time, each in a new process and without its start-up. Exits 1 if a median misses its target.
"""

import argparse
import json
import multiprocessing
import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from agones_model.history import fleets_at_rest, write_history, write_lines

from agonize.report.saved import judge_paths


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def generate(long: Path, short: Path, idle: Path, events: int) -> tuple[int, int]:
    write_lines(idle, fleets_at_rest(fleets=10, replicas=200, seconds=600))
    return write_history(long, events), write_history(short, events // 10)


def parse(path: Path) -> None:
    with path.open("rb") as lines:
        for line in lines:
            json.loads(line)


def judge(path: Path) -> None:
    judgement, _ = judge_paths([path])
    # A check that has crashed costs nothing, and one that reports costs more than it should.
    if judgement.verdict != "valid":
        raise ValueError(f"The history is {judgement.verdict}: {[*judgement.violations, *judgement.doubts][0]}")


def cost_here(work: Callable[[Path], None], path: Path) -> Cost:
    began = time.process_time()
    work(path)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(time.process_time() - began, peak / 1e6)


def cost(work: Callable[[Path], None], path: Path) -> Cost:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(cost_here, work, path).result()


def meets(what: str, figures: list[float], unit: str, target: float) -> bool:
    median = statistics.median(figures)
    met = "met" if median <= target else "MISSED"
    print(f"{what}: median {median:.2f} {unit} ({min(figures):.2f}-{max(figures):.2f}); target {target:g}: {met}")
    return median <= target


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    rounds, resting = [], []
    with tempfile.TemporaryDirectory() as folder:
        long, short, idle = (Path(folder, f"{name}.jsonl") for name in ("long", "short", "idle"))
        with ProcessPoolExecutor(1) as process:  # a later process starts with the peak memory of its parent
            events, tenth = process.submit(generate, long, short, idle, options.events).result()
        print(f"{events:,} events of {long.stat().st_size // events:,} bytes on average:", flush=True)
        for _ in range(options.runs):
            rounds.append((cost(judge, long), cost(parse, long), cost(judge, short)))
            times = "  judged in {:.1f} s, json.loads in {:.1f} s, a tenth as many judged in {:.2f} s"
            print(times.format(*(each.seconds for each in rounds[-1])), flush=True)
            resting.append(cost(judge, idle).seconds / cost(parse, idle).seconds)
    results = [
        meets("against json.loads", [whole.seconds / parsed.seconds for whole, parsed, _ in rounds], "times", 3),
        meets("the same for servers at rest", resting, "times", 3),
        meets("peak memory", [whole.megabytes for whole, _, _ in rounds], "MB", 500),
        meets(f"against {tenth:,} events", [whole.seconds / part.seconds for whole, _, part in rounds], "times", 12),
    ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
