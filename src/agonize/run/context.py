"""What every process of a run knows about it."""

import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from agonize.checks.known_faults import KNOWN_FAULTS
from agonize.install.helm_settings import only_harmless
from agonize.install.installation import Installation
from agonize.program.storm_plan import StormPlan
from agonize.report.baseline import Baseline
from agonize.report.text import shown_path
from agonize.run.retries import Quarantine
from agonize.settings import OPTIONS, Settings


class RunContext(Struct, kw_only=True):
    settings: Settings  # with the seed and the folder that were chosen
    installation: Installation
    pod_budget: int
    program: str  # how the user calls agonize
    command: str = ""  # what repeats the whole run, where `agonize run` cannot
    # Read once: they may be pipes, or lie in the folder that this run clears.
    baseline: Baseline | None = None
    storm_plan: StormPlan | None = None
    quarantine: Quarantine = Quarantine()

    @property
    def out(self) -> Path:
        return Path(str(self.settings.out))

    @property
    def expected_faults(self) -> list[str]:
        """The known faults of this Agones, of which nobody has claimed a fix."""
        version, fixed = self.installation.system["version"], self.settings.expect_fixed
        return [name for name, fault in KNOWN_FAULTS.items() if fault.expected_in(version) and name not in fixed]

    @property
    def repeat_options(self) -> list[str]:
        names = (name for name, each in OPTIONS.items() if each.option.repeated)
        repeated = self.settings.only(*names).over(self.installation.build)
        return repeated.replace(set=tuple(map(only_harmless, repeated.set))).as_arguments()

    def repeating(self, selection: Sequence[str]) -> str:
        """The command that runs these tests again. None does for a test that plain Python made."""
        words = shlex.join([*selection, *self.repeat_options])
        return self.command or (f"{self.program} run {words}" if selection else "")


def program() -> str:
    """A way to call this very agonize: under `make` it is not on the PATH."""
    script = Path(sys.executable).with_name("agonize")
    if not script.exists():
        return f"{shlex.quote(sys.executable)} -m agonize"
    return "agonize" if shutil.which("agonize") == str(script) else shlex.quote(shown_path(script))
