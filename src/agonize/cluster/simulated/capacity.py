"""Whether this machine has the memory for so many simulated servers."""

from agonize.cluster.docker import engine
from agonize.cluster.processors import usable_memory
from agonize.errors import BadInput

# Of the control plane, Agones, KWOK and the harness together. docs/performance.md has the measurement.
_IDLE = 1.5e9
_PER_SERVER = 1.7e6


class TooManyServers(BadInput):
    def __init__(self, need: str, fitting: int) -> None:
        advice = f"Level {fitting // 100} is the most that fits." if fitting else "Not even level 1 fits."
        super().__init__(f"{need} {advice}")
        self.need, self.fitting = need, fitting


def require_memory(servers: int, provider: str) -> None:
    needed = _IDLE + servers * _PER_SERVER
    there = engine().mem_total if provider == "kind" else usable_memory()  # the first may be a virtual machine's
    if needed > there:
        raise TooManyServers(
            f"{servers:,} simulated servers need about {needed / 1e9:.1f} GB of memory, "
            f"and the cluster can have {there / 1e9:.1f} GB.",
            fitting=max(0, int((there - _IDLE) / _PER_SERVER / 100)) * 100,
        )
