"""All that is drawn of one history, and the choice of which servers, seconds and lines of the logs to show."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from agonize.checks.base import Violation
from agonize.measure.figures import figure_of
from agonize.report.budgets import Budget
from agonize.report.plots.canvas import Plot
from agonize.report.plots.rehearsed import rehearsal_plots
from agonize.report.plots.timeline import NARROW, WIDE, timeline
from agonize.report.plots.whole_test import load_plots, scaling_plots
from agonize.report.plots.zoom import Span, windows_around
from agonize.report.story.lives import Life
from agonize.report.story.story import LogLine, Story, lines_around
from agonize.report.story.tracks import Track
from agonize.report.summary import Result

_MOST_SCENES = 3
# A smaller Fleet's counts are drawn only if they were measured, or if its test went wrong.
_LARGE_FLEET = 10
_OF_SCALING = {"status_lag", "lowest_ready"}

_MOST_LANES = 6
_LEAST_MARGIN = 0.25


@dataclass
class Scene:
    namespace: str
    faults: list[str] = field(default_factory=list)  # those that came before it, in words
    wide: Plot | None = None
    narrow: Plot | None = None
    left_out: int = 0  # servers
    logs: list[LogLine] = field(default_factory=list)

    def brief(self, text: str) -> str:
        """Without the test's namespace before each name."""
        return text.replace(f" {self.namespace}/", " ") if self.namespace else text


@dataclass
class Drawings:
    trouble: str
    scenes: list[Scene] = field(default_factory=list)  # of the first violations, or one of a failure without any
    plots: list[Plot] = field(default_factory=list)


def draw(history: Path, test: Result | None, violations: Sequence[Violation], failure: str) -> Drawings:
    is_rehearsal = bool(test and test.question)
    story = Story(history, {each.object for each in violations[:_MOST_SCENES]}, is_rehearsal)
    drawings = Drawings(story.trouble, [scene_of_violation(story, each) for each in violations[:_MOST_SCENES]])
    if test and is_rehearsal:
        *_, latency, outcomes = load_plots(story, _latency_marks(test)) or (None, None)
        drawings.plots += filter(None, [outcomes, *rehearsal_plots(story), latency])
        return drawings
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


def scene_of_violation(story: Story, violation: Violation) -> Scene:
    moments = [each.time for each in violation.evidence]
    windows = windows_around(moments) if moments else [(0.0, story.end + _LEAST_MARGIN)]
    span = (windows[0][0], windows[-1][1])
    namespace, _, name = violation.object.partition("/")
    words = _names_in(violation.message, *(each.text for each in violation.evidence))
    lives = sorted(story.lives.all(), key=lambda life: (life.name != name, life.namespace != namespace))
    involved = [life for life in lives if life.name == name or life.name in words]
    if not any(life.name == name for life in involved):  # it is of a Fleet, a set or an autoscaler
        members = [life for life in lives if life.namespace == namespace and life.name not in words]
        involved += _busiest([life for life in members if life.owners & {name, *words}] or members, span, story.end)
    tracks = story.fields.at_fault(violation, lives)
    return _scene(story, involved, tracks, windows, moments or [story.end], numbered=moments)


def scene_of_failure(story: Story, account: str) -> Scene:
    """The whole test, without its clean-up, for the servers that the failure names or else the busiest."""
    end = story.settled or story.end
    span, words = (0, end + _LEAST_MARGIN), _names_in(account)
    servers = [life for life in story.lives.all() if life.kind == "server"]
    named = [life for life in servers if life.name in words]
    return _scene(story, named or _busiest(servers, span, story.end), [], [span], [end], numbered=[])


def _scene(
    story: Story,
    lives: list[Life],
    tracks: list[Track],
    windows: list[Span],
    moments: Sequence[float],
    numbered: Sequence[float],
) -> Scene:
    shown, last, span = lives[:_MOST_LANES], max(moments), (windows[0][0], windows[-1][1])
    earlier = story.faults.during(0, last)
    scene = Scene(story.namespace, left_out=len(lives) - len(shown), logs=lines_around(story, shown, moments, span))
    for fault in [each for each in earlier if each.healed >= span[0]][-3:] or earlier[-1:]:
        until = f"to {fault.healed:.1f} s" if fault.healed <= story.end else "on"
        scene.faults.append(f"{fault.name}, aimed at {fault.victims}, from {fault.begun:.1f} s {until}")
    if shown or tracks:
        scene.wide, scene.narrow = (timeline(story, shown, tracks, windows, numbered, each) for each in (WIDE, NARROW))
    return scene


def _names_in(*texts: str) -> set[str]:
    return set(re.findall(r"[a-z0-9](?:[a-z0-9.-]*[a-z0-9])?", " ".join(texts)))


def _busiest(lives: list[Life], span: tuple[float, float], end: float) -> list[Life]:
    """Of those that were there during the span."""

    def changes(life: Life) -> int:
        return sum(start <= span[1] and stop >= span[0] for start, stop, _ in life.spans(end))

    return sorted(filter(changes, lives), key=changes, reverse=True)
