"""All that is drawn of one history."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from agonize.checks.base import Violation
from agonize.measure.figures import figure_of
from agonize.report.budgets import Budget
from agonize.report.page.scenes import Scene, scene_of_failure, scene_of_violation
from agonize.report.plots.canvas import Plot
from agonize.report.plots.load import load_plots
from agonize.report.plots.scaling import scaling_plots
from agonize.report.story import Story
from agonize.report.summary import Result

_MOST_SCENES = 3
# A smaller Fleet's counts are drawn only if they were measured, or if its test went wrong.
_LARGE_FLEET = 10
_OF_SCALING = {"status_lag", "lowest_ready"}


@dataclass
class Drawings:
    trouble: str
    scenes: list[Scene] = field(default_factory=list)  # of the first violations, or one of a failure without any
    plots: list[Plot] = field(default_factory=list)


def draw(history: Path, test: Result | None, violations: Sequence[Violation], failure: str) -> Drawings:
    story = Story(history)
    drawings = Drawings(story.trouble, [scene_of_violation(story, each) for each in violations[:_MOST_SCENES]])
    if failure and not violations:
        drawings.scenes.append(scene_of_failure(story, failure))
    measured = {figure_of(each["name"]) for each in test.measurements} if test else set()
    if drawings.scenes or measured & _OF_SCALING or story.scaling.largest_fleet(story.end) >= _LARGE_FLEET:
        drawings.plots += scaling_plots(story)
    drawings.plots += load_plots(story, _latency_marks(test) if test else {})
    return drawings


def _latency_marks(test: Result) -> dict[str, float]:
    """The loads of a test share a plot, which shows the highest of their budgets and baselines for p99."""
    budgets = [Budget.parse(text) for name, texts in test.budgets.items() if figure_of(name) == "p99" for text in texts]
    found = {
        "budget": [budget.limit for budget in budgets],
        "baseline": [value for name, value in test.baseline.items() if figure_of(name) == "p99"],
    }
    return {name: max(values) for name, values in found.items() if values}
