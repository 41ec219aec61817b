"""A history, boiled down to what can be drawn."""

from pathlib import Path

from agonize.history.events import Header, Settled
from agonize.history.file import read_history
from agonize.history.lines import WHAT_TO_GIVE, HistoryError
from agonize.measure.scaling import ScalingMeter
from agonize.report.story.faults import FaultSpans
from agonize.report.story.lives import Lives
from agonize.report.story.requests import Requests


class Story:
    """Of as much of the file as can be read. `trouble` says why that is not all."""

    def __init__(self, history: Path) -> None:
        self.logs = history.with_name("logs")
        self.started = self.end = 0.0
        self.settled: float | None = None
        self.namespace = self.trouble = ""
        self.lives, self.faults, self.requests, self.scaling = Lives(), FaultSpans(), Requests(), ScalingMeter(0)
        try:
            for event in read_history(history):
                self.end = event.time
                if isinstance(event, Header):
                    self.started, self.namespace = event.started, event.namespace
                elif isinstance(event, Settled):
                    self.settled = event.time
                for part in (self.lives, self.faults, self.requests, self.scaling):
                    part.observe(event)
        except HistoryError as error:
            self.trouble = str(error).removesuffix(WHAT_TO_GIVE)
        except OSError as error:
            self.trouble = f"Cannot read {history}: {error.strerror}."
