"""Adding up the failures of a test or of a signature."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

from agonize.triage.evidence import Alike, Run
from agonize.triage.findings import GATE, RERUN_SECONDS, Sighting


class Totals:
    def __init__(self, one: Alike) -> None:
        self.first = self.last = one
        self.failures = self.unrated = 0
        self.seconds = 0.0
        self.days: Counter[str] = Counter()
        self.causes: Counter[str] = Counter()
        self.failed_under: Counter[int] = Counter()
        self.ran_under: set[int] = set()
        # Sets of runs, with a bit for each.
        self.runs_hit = self.rated_runs = 0

    def add(self, failed: Alike) -> None:
        run = failed.run
        self.failures += failed.failures
        self.seconds += failed.seconds
        self.days[run.day] += failed.failures
        self.runs_hit |= 1 << run.place
        self.failed_under[failed.label_set] += failed.failures
        if not run.lists_passes:
            self.unrated += failed.failures
        if failed.cause:
            self.causes[failed.cause] += failed.failures
        if run.place < self.first.run.place:
            self.first = failed
        if run.place > self.last.run.place:
            self.last = failed

    def fields(self, label_sets: Mapping[int, dict[str, str]]) -> dict[str, Any]:
        """Those of `Failures`."""
        return {
            "failures": self.failures,
            "unrated": self.unrated,
            "runs": self.runs_hit.bit_count(),
            "seconds": round(self.seconds, 2),
            "cost": round(self.seconds + RERUN_SECONDS * self.runs_hit.bit_count(), 2),
            "first": _sighting(self.first.run),
            "last": _sighting(self.last.run),
            "only_on": self._only_on(label_sets),
            "causes": dict(self.causes.most_common()),
        }

    def by_label(self, label_sets: Mapping[int, dict[str, str]]) -> dict[str, dict[str, int]]:
        counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for label_set, failures in self.failed_under.items():
            for key, value in label_sets[label_set].items():
                counts[key][value] += failures
        return {key: dict(values.most_common()) for key, values in sorted(counts.items()) if not key.startswith(GATE)}

    def _only_on(self, label_sets: Mapping[int, dict[str, str]]) -> dict[str, str]:
        """The labels that every failure has, of which the same tests have also run with another value."""
        if self.failures == 1:
            return {}
        # Pastes do not say where a test has passed, so any other run will do for comparison.
        ran_under = label_sets.keys() if self.unrated == self.failures else self.ran_under
        return {
            key: value
            for key, value in label_sets[self.first.label_set].items()
            if all(label_sets[each].get(key) == value for each in self.failed_under)
            and any(label_sets[each].get(key, value) != value for each in ran_under)
        }


def _sighting(run: Run) -> Sighting:
    return Sighting(run.day, run.name, run.commit)
