"""`comparison.json`: what a comparison found, and what that comes to."""

from msgspec import Struct

from agonize.compare.ratios import FEWEST_PAIRS, Ratio, Verdict
from agonize.compare.rounds import SideName
from agonize.report.verdict import Standing

FORMAT = 1


class Side(Struct, kw_only=True):
    options: list[str]  # those that were given for this side alone
    system: dict[str, str] = {}
    gates: dict[str, bool] = {}
    images: dict[str, str] = {}
    failed: list[str] = []  # workloads


class Comparison(Struct, kw_only=True):
    generator: str = "agonize compare"
    format: int = FORMAT
    before: Side
    after: Side
    cluster: str = ""
    cores: int = 0
    caveat: str | None = None
    rounds: int = 0
    seconds: float = 0.0
    interrupted: bool = False
    repeat: str = ""
    figures: list[Ratio] = []
    left_out: dict[str, str] = {}  # the workloads that were given up, and why
    violations: list[str] = []  # in the run's own history, which both sides share
    doubts: list[str] = []

    def side(self, name: SideName) -> Side:
        return self.before if name == "from" else self.after

    @property
    def measured(self) -> list[Ratio]:
        return [each for each in self.figures if each.before]

    def having(self, verdict: Verdict) -> list[Ratio]:
        return [each for each in self.measured if each.verdict == verdict]

    @property
    def standing(self) -> Standing:
        """It passes only if every workload that this cluster can run was measured often enough to show a change."""
        if self.having("worse") or set(self.after.failed) - set(self.before.failed) or self.violations:
            return "failed"
        if self.interrupted:
            return "unfinished"
        too_few = not self.measured or any(len(each.before) < FEWEST_PAIRS for each in self.measured)
        return "inconclusive" if self.before.failed or too_few or self.doubts else "passed"
