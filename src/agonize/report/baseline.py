"""Comparing a run's measurements with an earlier run's."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import msgspec
from msgspec import Struct

from agonize.errors import BadInput
from agonize.measure.figures import KINDS, figure_of
from agonize.report.budgets import Measurement
from agonize.report.summary import FORMAT, Summary

# Chosen wide: timings on a small machine vary from run to run, and a false alarm costs more than a late one.
_NOISE_FACTOR = 1.5
_SIZE_LIMIT = 256 * 2**20


class _Figure(Struct):
    name: str
    value: float | None  # as JSON has what is not a number


class _Test(Struct):
    id: str
    outcome: str
    nodes: str = "real"
    measurements: list[_Figure] = []


class Baseline(Struct):
    """As much of a `summary.json` as a comparison needs."""

    format: int
    cluster: str
    system: dict[str, str]
    tests: list[_Test]
    kubernetes: str = ""
    conditions: dict[str, int | str] = {}

    @classmethod
    def read(cls, run: Path) -> "Baseline":
        file = run / "summary.json" if run.is_dir() else run
        try:
            if not file.is_file() or file.stat().st_size > _SIZE_LIMIT:
                raise ValueError(f"there is no such file of up to {_SIZE_LIMIT >> 20} MiB")
            baseline = msgspec.json.decode(file.read_text(encoding="utf-8-sig"), type=cls)
        except (OSError, ValueError, RecursionError, msgspec.DecodeError) as error:
            raise BadInput(f"Cannot read the baseline {file}: {error}. Give --baseline a run's folder.") from None
        if baseline.format > FORMAT:
            raise BadInput(f"The baseline {file} has format {baseline.format}. Upgrade agonize.")
        baseline.tests = [test for test in baseline.tests if test.measurements and test.outcome == "passed"]
        if not baseline.tests:
            raise BadInput(f"The baseline {file} has no test that passed and measured something. Give another.")
        return baseline

    def unlikenesses(self, now: Mapping[str, object]) -> list[str]:
        then = conditions_of(self)
        return [f"{name} {then.get(name)}, not {now[name]}" for name in now if then.get(name) != now[name]]

    def regressions(self, test: str, nodes: str, measurements: Iterable[Measurement]) -> Iterator[str]:
        earlier = self.figures_of(test, nodes)
        for each in measurements:
            if (before := earlier.get(each["name"])) is not None and is_clearly_worse(each, each["value"], before):
                yield f"{each['name']} is {each['value']:g} {each['unit']}, and was {before:g} in the baseline"

    def figures_of(self, test: str, nodes: str) -> dict[str, float | None]:
        alike = (each for each in self.tests if (each.id, each.nodes) == (test, nodes))
        return {figure.name: figure.value for each in alike for figure in each.measurements}


def is_clearly_worse(measurement: Measurement, value: float, than: float) -> bool:
    """Of two values of that measurement. Only headline figures, and a user's own, are ever so."""
    kind = KINDS.get(figure_of(measurement["name"]))
    noise = kind.noise if kind else 0
    worse, better = (value, than) if measurement["better"] == "lower" else (than, value)
    return noise is not None and worse - better > abs(better) * (_NOISE_FACTOR - 1) + noise


def conditions_of(run: Baseline | Summary) -> dict[str, object]:
    """Agones's version and gates may differ: comparing those is what a baseline is for."""
    return {"cluster": run.cluster, "Kubernetes": run.kubernetes, "system": run.system.get("name"), **run.conditions}
