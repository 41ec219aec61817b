"""The plots that answer a rehearsal's question."""

from agonize.report.plots.canvas import BLUE, GREY, INK, SKY, Plot, drawing, over_time
from agonize.report.plots.whole_test import step_line
from agonize.report.story.story import Story


def rehearsal_plots(story: Story) -> list[Plot]:
    """Without the clean-up, in which every server goes."""
    end = story.settled or story.end
    span, plots = (0.0, end or 1), []
    faults, versions, seats = story.faults.during(*span), list(story.rehearsed.versions.values()), story.rehearsed.seats
    if versions:
        is_rollout = len(versions) > 1
        title = "Old and new servers" if is_rollout else "Servers, and those in matches"
        names = (("old", GREY), ("new", BLUE)) if is_rollout else (("servers", BLUE),)
        with drawing(plot := Plot(title), columns=2) as axes:
            for (serving, playing), (name, colour) in zip(versions, names, strict=False):
                step_line(axes, serving, story.end, name, colour, "-")
                step_line(axes, playing, story.end, f"{name} in matches", colour, ":")
            over_time(axes, "servers", span, faults)
        plots.append(plot)
    if seats:
        with drawing(plot := Plot(f"Seats in use, by the {seats.seats}")) as axes:
            step_line(axes, seats.used, story.end, "in use", BLUE, "-")
            step_line(axes, seats.allocated, story.end, "in matches", SKY, ":")
            step_line(axes, seats.offered, story.end, "in the Fleet", INK, "--")
            over_time(axes, "seats", span, faults)
        plots.append(plot)
    return plots
