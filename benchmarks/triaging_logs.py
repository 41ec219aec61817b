"""Made-up Cloud Build logs of Agones's tests, in which no two failures have the same text."""

import random
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

TESTS = 3000
_FAILURES_A_LOG = 1000
_PRODUCTS = ("generic-1.33", "generic-1.34", "gke-autopilot-1.34")
_THINGS = ("Fleet", "GameServer", "Allocator", "Autoscaler", "Counter", "List", "Sidecar", "Webhook", "Port", "Node")
_ACTS = ("Create", "Scale", "Update", "Delete", "Reserve", "Restart", "Evict", "Watch", "Roll", "Patch")
_WAYS = ("Twice", "Slowly", "InParallel", "UnderLoad", "WithLabels", "AfterCrash")
_STATES = ("Starting", "Scheduled", "Unhealthy", "Creating", "RequestReady")
_ERRORS = (
    "waiting for GameServer {namespace}/{server} to be Ready: still {state} after {seconds}s",
    "could not {act} {thing} {namespace}/{server}: read udp 10.0.0.1:{port}->{address}: i/o timeout",
    'cannot {act} {thing} "{server}": the object has been modified; resourceVersion {number} is stale',
    "rpc error: code = Unavailable desc = {act} {thing}: dial tcp {address}: connect: connection refused",
    "{thing} did not {act}: status {{State:{state} Address:{address} Replicas:{seconds}}}, uid {uid}",
    "failed to {act} {thing} in state {state}: pod {server} (0xc000{number:06x}) was not found",
)


def write_logs(folder: Path, failures: int) -> None:
    """A log for each build, in which a third of the tests fail and a third pass."""
    folder.mkdir()
    chance = random.Random(1)
    for build, written in enumerate(range(0, failures, _FAILURES_A_LOG)):
        text = "".join(_build(chance, build, min(_FAILURES_A_LOG, failures - written), chatter=1))
        (folder / f"build-{build}.log").write_text(text)


def write_long_log(path: Path, megabytes: int) -> int:
    """One build after another, mostly chatter as real logs are. Returns the number of failures."""
    chance, builds, failures = random.Random(2), 0, 100
    with path.open("w") as log:
        while log.tell() < megabytes * 1e6:
            log.writelines(_build(chance, builds, failures, chatter=25))
            builds += 1
    return builds * failures


def _build(chance: random.Random, build: int, failures: int, chatter: int) -> Iterator[str]:
    now = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=3 * build)
    prefix = f'Step #22 - "e2e-test": {_PRODUCTS[build % len(_PRODUCTS)]}: '
    logged = f'{prefix}time="{now:%Y-%m-%d %H:%M:%S}.000" level=info'
    for place, number in enumerate(chance.sample(range(TESTS), 2 * failures)):
        test = f"Test{_THINGS[number % 10]}{_ACTS[number // 10 % 10]}{_WAYS[number // 100 % 6]}{number // 600 + 1}"
        server = "game-server" + "".join(chance.choices("bcdfghjklmnpqrstvwxz2456789", k=5))
        yield f"{prefix}=== RUN   {test}\n"
        yield f'{logged} msg="GameServer created, waiting for Ready" gs={server} test={test}\n' * chatter
        if failed := place % 2:
            yield from (f"{prefix}{line}\n" for line in _failure(chance, number, test, server, int(now.timestamp())))
        yield f"{prefix}--- {'FAIL' if failed else 'PASS'}: {test} ({chance.uniform(1, 300):.2f}s)\n"
    yield f"{prefix}FAIL\n{prefix}FAIL\tagones.dev/agones/test/e2e\t{chance.uniform(900, 1800):.3f}s\n"


def _failure(chance: random.Random, number: int, test: str, server: str, namespace: int) -> list[str]:
    thing, line = _THINGS[number % 10], 40 + number // 10
    error = chance.choice(_ERRORS).format(
        thing=thing,
        act=_ACTS[number // 10 % 10].lower(),
        state=chance.choice(_STATES),
        server=server,
        namespace=namespace,
        seconds=chance.randrange(300),
        port=chance.randrange(32768, 61000),
        address=f"10.{chance.randrange(256)}.{chance.randrange(256)}.7:{chance.randrange(7000, 8000)}",
        number=chance.randrange(1 << 24),
        uid="-".join(chance.randbytes(size).hex() for size in (4, 2, 2, 2, 6)),
    )
    file = f"{thing.lower()}_test.go:{line}"
    if number % 2:
        return [f"    {file}: {error}"]
    return [
        f"    {file}: ",
        f"        \tError Trace:\t/go/src/agones.dev/agones/test/e2e/{file}",
        "        \tError:      \tReceived unexpected error:",
        f"        \t            \t{error}",
        f"        \tTest:       \t{test}",
    ]
