"""Every figure of a phase, a load, a search, a soak, a fault or a rehearsal. The manual defines them."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

Figures = dict[str, float]

STARTING_STATES = ("PortAllocation", "Creating", "Starting", "Scheduled", "RequestReady")
OUTCOMES = ("allocated", "exhausted", "refused_while_free", "contention", "error", "unknown")
_LONGEST = 86_400.0


class Kind(NamedTuple):
    unit: str
    better: Literal["lower", "higher"] = "lower"
    # A headline figure is shown on the terminal and compared with a baseline. This much of a change may be chance.
    noise: float | None = None


def stay_figure(state: str, percentile: str) -> str:
    return f"in_{state.lower()}_{percentile}"


KINDS = {
    "converge": Kind("s", noise=10),
    "status_lag": Kind("s", noise=15),
    "status_lag_behind_sets": Kind("s"),
    "status_error": Kind("servers"),
    "status_error_against_sets": Kind("servers"),
    "overshoot": Kind("%", noise=25),
    "overshoot_servers": Kind("servers"),
    "empty_buffer": Kind("s", noise=10),
    "reversals": Kind("changes"),
    "discarded": Kind("servers"),
    "startup_p50": Kind("s"),
    "startup_p99": Kind("s"),
    **{stay_figure(state, each): Kind("s") for state in (*STARTING_STATES, "Shutdown") for each in ("p50", "p99")},
    "requests": Kind("requests", "higher"),
    "offered_rate": Kind("/s", "higher"),
    "allocation_rate": Kind("/s", "higher", noise=2),
    "p50": Kind("s", noise=0.5),
    "p90": Kind("s"),
    "p99": Kind("s", noise=2),
    "slowest": Kind("s"),
    **{outcome: Kind("requests", "higher" if outcome == "allocated" else "lower") for outcome in OUTCOMES},
    "unanswered": Kind("requests"),
    "failure_rate": Kind("%", noise=20),
    "error_rate": Kind("%"),
    "generator_delay": Kind("s"),
    "packing": Kind("%", "higher", noise=10),
    "highest_rate": Kind("/s", "higher", noise=10),
    "memory_growth": Kind("MB", noise=50),
    "heap_growth": Kind("MB", noise=20),
    "goroutine_growth": Kind("goroutines", noise=20),
    "leftovers": Kind("objects", noise=0),
    "detect": Kind("s", noise=15),
    "recover": Kind("s", noise=30),
    "failed_requests": Kind("requests", noise=100),
    "unknown_requests": Kind("requests", noise=100),
    "refused_requests": Kind("requests", noise=100),
    "matches_lost": Kind("matches", noise=5),
    "silence": Kind("s", noise=10),
    "orphaned": Kind("servers", noise=10),
    "sent_to_dead": Kind("requests", noise=100),
    "not_ready": Kind("s"),
    "whole": Kind("s", noise=60),
    "finished": Kind("drains", "higher", noise=0),
    "evicted": Kind("Pods"),
    "blocked_by": Kind("Pods", noise=10),
    "misuses": Kind("calls", noise=10),
    "took": Kind("s", noise=30),
    "refused": Kind("requests", noise=100),
    "lost": Kind("matches", noise=0),
    "failed_servers": Kind("servers", noise=0),
    "lowest_ready": Kind("servers", "higher", noise=10),
    "to_old_version": Kind("requests", noise=100),
    "idle_server_hours": Kind("server-hours", noise=1),
    "create_outage": Kind("s", noise=20),
    "allocate_outage": Kind("s", noise=20),
}


def figure_of(measurement: str) -> str:
    """`up.converge` is the figure `converge` of the phase `up`."""
    return measurement.rpartition(".")[2]


def as_measurements(prefix: str, figures: Figures) -> list[dict[str, Any]]:
    kinds = {name: KINDS[figure_of(name)] for name in figures}
    return [
        {"name": f"{prefix}.{name}", "value": round(value, 4), "unit": kinds[name].unit, "better": kinds[name].better}
        for name, value in figures.items()
    ]


class Durations:
    """Exact to three digits, from a microsecond to a day."""

    def __init__(self) -> None:
        self._counts: Counter[float] = Counter()

    def __len__(self) -> int:
        return self._counts.total()

    def add(self, seconds: float) -> None:
        self._counts[float(f"{round(min(max(seconds, 0), _LONGEST), 6):.4g}")] += 1

    def percentile(self, percent: float) -> float:
        """The least time that this share of them keeps within. 0 if there are none."""
        rank = math.ceil(percent * len(self) / 100 - 1e-9)
        for seconds, count in self.counts():
            if (rank := rank - count) <= 0:
                return seconds
        return 0.0

    def counts(self) -> Iterator[tuple[float, int]]:
        """Each time that occurred, rising, and how often."""
        return iter(sorted(self._counts.items()))
