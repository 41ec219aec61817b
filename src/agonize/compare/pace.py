"""How fast the machine is at the moment. On a shared one, the same work takes up to twice the CPU time."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import msgspec

from agonize.cluster.kube import ApiError, Kube
from agonize.report.terminal import every

PACE = "pace"
_EVERY = 0.04
# Turning this into objects and back is much like the control plane's work, and takes a millisecond or two.
_SAMPLE = msgspec.json.encode(
    [
        {"metadata": {"name": f"server-{each}", "labels": {"a": "b"}}, "ports": [{"port": each}] * 3}
        for each in range(300)
    ]
)


@contextmanager
def pace_samples() -> Iterator[list[float]]:
    """The CPU seconds of a fixed piece of work, which is done again and again during the block."""
    samples: list[float] = []

    def sample() -> None:
        began = time.thread_time()
        msgspec.json.encode(msgspec.json.decode(_SAMPLE))
        samples.append(time.thread_time() - began)

    sample()
    with every(_EVERY, sample):
        yield samples


def collect_garbage(kube: Kube) -> None:
    """The API server's collections are rare and take half a second.

    Else one that an earlier part has earned falls into this part, and always on the same side.
    """
    with suppress(ApiError):  # its profiling may be off
        kube.read("GET", "/debug/pprof/heap", gc=1)
