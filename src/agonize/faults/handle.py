"""A fault at work, as a scenario holds it."""

from types import TracebackType
from typing import Self

from agonize.faults.course import Course

__tracebackhide__ = True


class Injection:
    """Leaving a `with` block heals it. If it does not land or cannot be healed, the test is inconclusive."""

    def __init__(self, course: Course) -> None:
        self._course = course

    def landed(self) -> Self:
        """Wait until an aimed fault has landed."""
        self._course.require_landed()
        return self

    def undo(self) -> Self:
        """Undo it once it has landed, and go on while its victims recover."""
        self.landed()._course.undo()
        return self.landed()

    def heal(self) -> Self:
        """Undo it, and wait until its victims work again."""
        self.undo()._course.require_healed()
        return self

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        if error is None:  # otherwise the end of the test heals it, and the error stays the test's
            self.heal()
