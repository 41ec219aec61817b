"""A load, as a scenario holds it."""

from collections.abc import Callable
from typing import Self

from agonize.load.run import LoadRun
from agonize.measure.figures import Figures

__tracebackhide__ = True


class Load:
    def __init__(self, run: LoadRun, publish: Callable[[Figures], None]) -> None:
        self._run = run
        self._publish = publish
        self._figures: Figures | None = None

    def stop(self) -> Self:
        """Send no more than is due within the next second."""
        self._run.driver.stop()
        return self

    def result(self) -> Figures:
        """Wait for every answer and for the matches to end. The figures also go into the run's summary."""
        if self._figures is None:
            figures = self._run.finish()
            self._run.require_kept_up()
            self._figures = figures
            self._publish(figures)
        return self._figures
