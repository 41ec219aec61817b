"""A test that set out to break something proves nothing unless it did."""

from agonize.checks.base import Check
from agonize.history.events import Event, FaultBegun, FaultHealed, FaultLanded, Header


class FaultsLanded(Check):
    name = "faults-landed"
    promise = "Every fault that a test injects takes effect, and is healed."
    observes = (Header, FaultBegun, FaultLanded, FaultHealed)

    def __init__(self) -> None:
        self._of_a_test = True  # the run's own history only has copies, which their tests answer for
        self._begun: list[FaultBegun] = []
        self._landings: dict[str, FaultLanded] = {}
        self._healings: dict[str, FaultHealed] = {}

    def observe(self, event: Event) -> None:
        match event:
            case Header():
                self._of_a_test = bool(event.namespace)
            case FaultBegun() if self._of_a_test:
                self._begun.append(event)
            case FaultLanded():
                self._landings[event.fault] = event
            case FaultHealed():
                self._healings[event.fault] = event

    def finish(self) -> None:
        for begun in self._begun:
            self.judged()
            fault = f"fault {begun.fault} ({begun.name})"
            if (landing := self._landings.get(begun.fault)) is None:
                self.cannot_tell(f"the history does not say whether {fault} landed")
            elif not landing.landed:
                self.cannot_tell(f"{fault} did not land: {landing.proof}")
            if (healing := self._healings.get(begun.fault)) is None:
                self.cannot_tell(f"the history does not say whether {fault} was healed")
            elif not healing.healed:
                self.cannot_tell(f"{fault} was not healed: {healing.error}")
