"""Every figure of a phase, a load, a search, a soak, a fault or a rehearsal. The manual defines them."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

Figures = dict[str, float]

STARTING_STATES = ("PortAllocation", "Creating", "Starting", "Scheduled", "RequestReady")
OUTCOMES = ("allocated", "exhausted", "refused_while_free", "contention", "error", "unknown")
_WORK = {
    "api_requests": "requests",
    "api_writes": "writes",
    "stored_writes": "writes",
    "conflicts": "requests",
    "cpu": "s",
}
_PER = ("server", "allocation")
_LONGEST = 86_400.0


class Kind(NamedTuple):
    unit: str
    better: Literal["lower", "higher"] = "lower"
    is_headline: bool = False  # shown on the terminal


def stay_figure(state: str, percentile: str) -> str:
    return f"in_{state.lower()}_{percentile}"


KINDS = {
    "converge": Kind("s", is_headline=True),
    "status_lag": Kind("s", is_headline=True),
    "status_lag_behind_sets": Kind("s"),
    "status_error": Kind("servers"),
    "status_error_against_sets": Kind("servers"),
    "overshoot": Kind("%", is_headline=True),
    "overshoot_servers": Kind("servers"),
    "empty_buffer": Kind("s", is_headline=True),
    "reversals": Kind("changes"),
    "discarded": Kind("servers"),
    "startup_p50": Kind("s"),
    "startup_p99": Kind("s"),
    **{stay_figure(state, each): Kind("s") for state in (*STARTING_STATES, "Shutdown") for each in ("p50", "p99")},
    "requests": Kind("requests", "higher"),
    "offered_rate": Kind("/s", "higher"),
    "allocation_rate": Kind("/s", "higher", is_headline=True),
    "p50": Kind("s", is_headline=True),
    "p90": Kind("s"),
    "p99": Kind("s", is_headline=True),
    "slowest": Kind("s"),
    **{outcome: Kind("requests", "higher" if outcome == "allocated" else "lower") for outcome in OUTCOMES},
    "unanswered": Kind("requests"),
    "failure_rate": Kind("%", is_headline=True),
    "error_rate": Kind("%"),
    "generator_delay": Kind("s"),
    "packing": Kind("%", "higher", is_headline=True),
    "highest_rate": Kind("/s", "higher", is_headline=True),
    **{name: Kind(unit) for name, unit in _WORK.items()},
    **{f"{name}_per_{each}": Kind("ms" if name == "cpu" else unit) for name, unit in _WORK.items() for each in _PER},
    "peak_memory": Kind("MB"),
    "memory_growth": Kind("MB", is_headline=True),
    "heap_growth": Kind("MB", is_headline=True),
    "goroutine_growth": Kind("goroutines", is_headline=True),
    "leftovers": Kind("objects", is_headline=True),
    "detect": Kind("s", is_headline=True),
    "recover": Kind("s", is_headline=True),
    "failed_requests": Kind("requests", is_headline=True),
    "unknown_requests": Kind("requests", is_headline=True),
    "refused_requests": Kind("requests", is_headline=True),
    "matches_lost": Kind("matches", is_headline=True),
    "silence": Kind("s", is_headline=True),
    "orphaned": Kind("servers", is_headline=True),
    "sent_to_dead": Kind("requests", is_headline=True),
    "not_ready": Kind("s"),
    "whole": Kind("s", is_headline=True),
    "finished": Kind("drains", "higher", is_headline=True),
    "evicted": Kind("Pods"),
    "blocked_by": Kind("Pods", is_headline=True),
    "misuses": Kind("calls", is_headline=True),
    "took": Kind("s", is_headline=True),
    "refused": Kind("requests", is_headline=True),
    "lost": Kind("matches", is_headline=True),
    "failed_servers": Kind("servers", is_headline=True),
    "lowest_ready": Kind("servers", "higher", is_headline=True),
    "to_old_version": Kind("requests", is_headline=True),
    "idle_server_hours": Kind("server-hours", is_headline=True),
    "create_outage": Kind("s", is_headline=True),
    "allocate_outage": Kind("s", is_headline=True),
}


def figure_of(measurement: str) -> str:
    """`up.converge` is the figure `converge` of the phase `up`."""
    return measurement.rpartition(".")[2]


def is_compared(measurement: str) -> bool:
    """With a baseline: headline figures, a user's own, and the work for each server or allocation."""
    figure = figure_of(measurement)
    return figure not in KINDS or KINDS[figure].is_headline or figure.rpartition("_per_")[2] in _PER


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
