"""The settings that storms use, checked before a cluster starts."""

from pathlib import Path

from msgspec import Struct

from agonize.agones.settings import Settings
from agonize.cluster.errors import BadInput
from agonize.faults.plan import Plan
from agonize.load.profiles import seconds_in


class StormOptions(Struct, frozen=True):
    seconds: float
    replayed: Plan | None

    @classmethod
    def of(cls, settings: Settings) -> "StormOptions":
        if settings.storm and settings.storm_plan:
            raise BadInput("A saved plan has its own length. Give --storm or --storm-plan, not both.")
        try:
            seconds = seconds_in((settings.storm or "45s").strip())
            Plan.draw("", seconds)
        except (ValueError, BadInput) as error:
            raise BadInput(f"--storm: {str(error).rstrip('.')}.") from None
        return cls(seconds, Plan.read(Path(settings.storm_plan)) if settings.storm_plan else None)

    def plan(self, seed: str) -> Plan:
        return self.replayed or Plan.draw(seed, self.seconds)
