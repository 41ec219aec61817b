"""A load, as a scenario holds it."""

from collections.abc import Callable
from functools import cached_property
from typing import Self

from agonize.load.run import LoadRun
from agonize.measure.figures import OUTCOMES, Figures

__tracebackhide__ = True


class Load:
    def __init__(self, run: LoadRun, publish: Callable[[Figures], None]) -> None:
        self._run = run
        self._publish = publish
        self._published = False

    def stop(self) -> Self:
        """Send no more than is due within the next second."""
        self._run.driver.stop()
        return self

    def result(self) -> Figures:
        """Wait for every answer and for the matches to end. The figures also go into the run's summary."""
        figures = self._finished
        self._run.require_kept_up()
        if not self._published:
            self._published = True
            self._publish(figures)
        return figures

    def outcomes(self) -> Figures:
        """Wait likewise, and return only the counts, which hold even if the generator fell behind."""
        return {name: self._finished[name] for name in ("requests", *OUTCOMES)}

    @cached_property
    def _finished(self) -> Figures:
        return self._run.finish()
