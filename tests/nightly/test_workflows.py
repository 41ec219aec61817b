from pathlib import Path

import pytest
from rig import PROGRESS, run

from agonize.cluster.programs import Bundle

ACTIONLINT = Bundle("actionlint", ("actionlint==1.7.12",))


@pytest.mark.compiles
def test_actionlint_accepts_the_workflows():
    workflows = sorted(Path(__file__).parents[2].glob(".github/workflows/*.yml"))

    done = run(ACTIONLINT.obtain(PROGRESS) / "bin/actionlint", *workflows)

    assert (done.returncode, [each.stem for each in workflows]) == (0, ["nightly", "test"])
