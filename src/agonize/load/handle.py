"""A load, as a scenario holds it."""

from collections.abc import Callable
from typing import Self

from agonize.load.run import LoadRun
from agonize.measure.figures import OUTCOMES, Figures

__tracebackhide__ = True


class Load:
    def __init__(self, run: LoadRun, publish: Callable[[Figures], None]) -> None:
        self._run = run
        self._publish = publish
        self._published = False
        self._figures: Figures | None = None

    def stop(self) -> Self:
        """Send no more than is due within the next second."""
        self._run.driver.stop()
        return self

    def answered(self) -> Self:
        """Wait for every answer. Matches that are on then last until the test ends, and nothing waits for them."""
        self._finish(ending_matches=False)
        return self

    def result(self) -> Figures:
        """Wait for every answer and for the matches to end. The figures also go into the run's summary."""
        figures = self._finish()
        self._run.require_kept_up()
        if not self._published:
            self._published = True
            self._publish(figures)
        return figures

    def outcomes(self) -> Figures:
        """Wait likewise, and return only the counts, which hold even if the generator fell behind."""
        return {name: self._finish()[name] for name in ("requests", *OUTCOMES)}

    def _finish(self, ending_matches: bool = True) -> Figures:
        if self._figures is None:
            self._figures = self._run.finish(ending_matches)
        return self._figures
