"""What one Locust worker can send and the harness record, and whether a stall shows. Exits 1 on a miss."""

import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, cast

from agonize.checks.catalog import CHECKS
from agonize.cluster.endpoint import Endpoint
from agonize.errors import Inconclusive
from agonize.history.events import FORMAT, Completed, Header, Invoked
from agonize.history.file import read_history
from agonize.load.arrivals import Arrivals
from agonize.load.generator import Crew
from agonize.load.handle import Load, RunningLoad
from agonize.record.recorder import Recorder
from agonize.scenario.workspace import Workspace

_ONE_WORKER = Crew()
_SPEC = {"selectors": [{"matchLabels": {"agones.dev/fleet": "fleet"}}]}


@contextmanager
def stub(stall_at: int = 0, stall: float = 0) -> Iterator[Endpoint]:
    command = [sys.executable, str(Path(__file__).with_name("generating_stub.py")), str(stall_at), str(stall)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        assert server.stdout
        yield Endpoint("kubernetes", "127.0.0.1", int(server.stdout.readline()), None, "/allocate")


@contextmanager
def running(
    folder: Path, endpoint: Endpoint, arrivals: Arrivals, crew: Crew = _ONE_WORKER, connections: int = 900
) -> Iterator[Load]:
    """A load with no cluster, recorded and judged as a test's would be."""
    nothing = cast(Any, None)
    header = Header(FORMAT, "a load", time.time(), "games")
    with closing(Recorder(nothing, folder / "history.jsonl", header, CHECKS)) as recorder:
        workspace = Workspace(nothing, nothing, "games", recorder)
        with workspace.activities:
            run = RunningLoad(workspace, 1, _SPEC, None)
            run.dispatcher.start(endpoint, arrivals, random.Random(1), crew, connections, folder)
            yield Load(run, publish=lambda figures: None)


def latencies(folder: Path) -> list[float]:
    """Of the requests that the file shows to have been granted."""
    events = list(read_history(folder / "history.jsonl", warn=print))
    due = {each.operation: each.due or 0 for each in events if isinstance(each, Invoked)}
    granted = (each for each in events if isinstance(each, Completed) and each.outcome == "ok")
    return [(each.answered or 0) - due[each.operation] for each in granted]


def holds_the_rate(folder: Path, rate: int = 2000, seconds: int = 15) -> bool:
    with stub() as endpoint, running(folder, endpoint, Arrivals.constant(rate, seconds)) as load:
        try:
            figures = load.result()
        except Inconclusive as reason:
            print(f"{rate} requests a second: MISSED. {reason}")
            return False
    recorded = len(latencies(folder))
    met = recorded == rate * seconds and figures["allocation_rate"] >= 0.99 * rate
    print(
        f"{rate} requests a second for {seconds} s: {recorded} recorded at {figures['allocation_rate']:.0f}/s, "
        f"p99 {1000 * figures['p99']:.0f} ms: {'met' if met else 'MISSED'}"
    )
    return met


def shows_a_stall(folder: Path) -> bool:
    with stub(stall_at=200, stall=2) as endpoint, running(folder, endpoint, Arrivals.constant(100, 6)) as load:
        figures = load.result()
    late = sum(each > 0.05 for each in latencies(folder))
    met = 180 <= late <= 220
    print(
        f"A stall of 2 s at 100 requests a second: {late} over 50 ms late, p90 {figures['p90']:.2f} s; "
        f"target about 200: {'met' if met else 'MISSED'}"
    )
    return met


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if all([holds_the_rate(Path(scratch)), shows_a_stall(Path(scratch))]) else 1)
