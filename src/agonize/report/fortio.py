"""A distribution of times as the Fortio JSON that upstream's `--perf-output` writes."""

import math
import re
from bisect import bisect_left
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from agonize.measure.figures import Durations

# Where Fortio's buckets end, in units of the resolution.
_BOUNDS = [
    *range(12), *range(12, 21, 2), *range(25, 51, 5), *range(60, 101, 10), *range(120, 201, 20), *range(250, 501, 50),
    *range(600, 1001, 100), *(step * scale for scale in (1, 10) for step in (2000, 3000, 4000, 5000, 7500, 10000)),
    math.inf,
]  # fmt: skip


def write_fortio(
    folder: Path, name: str, version: str, remark: str, times: Durations, seconds: float, resolution: float
) -> Path:
    now = datetime.now(UTC)
    counts, total = list(times.counts()), len(times)
    least, most, mean = counts[0][0], counts[-1][0], sum(time * count for time, count in counts) / total
    buckets: Counter[int] = Counter()
    for time, count in counts:
        # The histogram rounds up by as much as a thousandth, which must not move a time across a bound.
        buckets[max(1, bisect_left(_BOUNDS, time / 1.001 / resolution))] += count
    data, so_far = [], 0
    for index, count in buckets.items():
        so_far += count
        start, end = max(least, _BOUNDS[index - 1] * resolution), min(most, _BOUNDS[index] * resolution)
        data.append({"Start": start, "End": max(start, end), "Percent": 100 * so_far / total, "Count": count})
    results = {
        "RunType": "HTTP",
        "Labels": f"Agones {name}_{version} {remark}",
        "StartTime": now,
        "ActualQPS": total / seconds,
        "ActualDuration": round(seconds * 1e9),
        "DurationHistogram": {
            "Count": total,
            "Min": least,
            "Max": most,
            "Sum": mean * total,
            "Avg": mean,
            "StdDev": math.sqrt(sum((time - mean) ** 2 * count for time, count in counts) / total),
            "Data": data,
            "Percentiles": [{"Percentile": each, "Value": times.percentile(each)} for each in (50, 90, 95, 99, 99.9)],
        },
        "RetCodes": {},
    }
    stem = re.sub(r"[^\w.-]+", "_", f"{name}_{version}_{now:%Y-%m-%d_%H%M}")
    file = folder / f"{stem}.json"
    for number in range(2, 10_000):
        if not file.exists():
            break
        file = folder / f"{stem}_{number}.json"
    file.write_bytes(msgspec.json.format(msgspec.json.encode(results)) + b"\n")
    return file
