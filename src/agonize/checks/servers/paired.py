"""What the eventual promises about a server and its Pod have in common."""

from typing import ClassVar

from agonize.checks.eventual import EventualCheck
from agonize.model.pairs import WATCHES, Pairs
from agonize.model.view import Model


class PairCheck(EventualCheck):
    consults: ClassVar[tuple[type[Model], ...]] = (Pairs,)

    def kept(self) -> None:
        """Agones did its part. That is usually over long before a quiet stretch, and so must be counted here."""
        if self.coverage.untimed:
            self.not_judged("saved kubectl output has no times")
        elif all(self.coverage.watched(kind.watch) for kind in WATCHES):
            self.judged()
        else:
            self.not_judged("the history does not have both servers and Pods")

    def conclude(self) -> None:
        if not self.coverage.untimed:
            super().conclude()
